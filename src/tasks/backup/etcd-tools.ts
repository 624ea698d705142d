import { manifestPath } from '../kubernetes/static-pods.js';
import { sh, type Script } from '../../ssh/script.js';

const PKI = '/etc/kubernetes/pki/etcd';

export const ownEtcdImage = sh`$(sed -n 's/^ *image: //p' ${manifestPath('etcd')})`;

/**
 * Defines `etcdctl` and `etcdutl` as those of the image in `$image`, with the folder `$work` at /work. They run under
 * containerd alone, so they need neither the API nor a shell in the image.
 */
export const etcdTools: Script = sh`
  in_image() {
    ctr -n k8s.io run --rm --net-host --mount "type=bind,src=$work,dst=/work,options=rbind:rw" "\${mounts[@]}" \
      "$image" "provision-etcd-$$-$RANDOM" "$@" </dev/null
  }
  etcdctl() {
    local mounts=(--mount type=bind,src=${PKI},dst=/pki,options=rbind:ro)
    in_image etcdctl --endpoints=https://127.0.0.1:2379 --cacert=/pki/ca.crt \
      --cert=/pki/healthcheck-client.crt --key=/pki/healthcheck-client.key "$@"
  }
  # An image that is too old to have etcdutl has its commands in etcdctl.
  etcdutl() {
    local mounts=(--env ETCDCTL_API=3)
    if in_image etcdutl version >/dev/null 2>&1; then in_image etcdutl "$@"; else in_image etcdctl "$@"; fi
  }`;
