import { guarded } from '../../engine/guards.js';
import { etcdFlag } from '../../facts/etcd.js';
import { ETCD_METRICS, kubectl } from '../../facts/kubectl.js';
import { smallFact } from '../../facts/small.js';
import { linesOf } from '../../facts/text.js';
import { packages } from '../../platform/index.js';
import { lazily } from '../../resources/compose.js';
import { sh, type Script } from '../../ssh/script.js';
import { clusterIsOurs } from '../adoption.js';
import { noteKeys, requireSameKeys } from '../encryption/archives.js';
import { manifestPath } from '../static-pods.js';
import { ABOUT, CLUSTER_CONFIG, FILES, FORMAT_VERSION, KUBELET_SETTINGS, SNAPSHOT, SUMS } from './format.js';
import { roomFunctions } from './room.js';

const PKI = '/etc/kubernetes/pki/etcd';

export const ownEtcdImage = sh`$(sed -n 's/^ *image: //p' ${manifestPath('etcd')})`;

/**
 * Defines `etcdctl` and `etcdutl` as those of the image in `$image`, with the folder `$work` at /work. They run under
 * containerd alone, so they need neither the API nor a shell in the image.
 * shellcheck disable=SC2054 (the commas belong to the mount)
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

/** Where archives wait on their way to or from this machine. Not /run, as one can be larger than the memory. */
export const TRANSIT = '/var/lib/provision/transit';

export const ARCHIVE_TOOLS = ['tar', 'gzip'];

export const missingTools = smallFact(
  'missing archive tools',
  sh`for tool in ${ARCHIVE_TOOLS}; do type "$tool" >&2 || echo "$tool"; done`,
  ({ stdout }) => linesOf(stdout),
);

/** Installs tar and gzip where they are missing, as on a minimal install. */
export const archiveTools = lazily(async ({ read }) => {
  const missing = await read(missingTools);
  return [missing.length > 0 && guarded([clusterIsOurs], packages({ packages: missing }))];
});

/** `20261225T170000Z`, which sorts by time. */
export function timeStamp(time: Date): string {
  return time.toISOString().replace(/[-:]|\.\d+/g, '');
}

const stored = (name: string, key: string): Script =>
  sh`${kubectl} -n kube-system get configmap ${name} -o ${`jsonpath={.data.${key}}`}`;

const FROM_API = sh`${stored('kubeadm-config', 'ClusterConfiguration')} >${CLUSTER_CONFIG}
    ${stored('kubelet-config', 'kubelet')} >${KUBELET_SETTINGS}
    etcdctl snapshot save /work/${SNAPSHOT}
    etcdutl snapshot status /work/${SNAPSHOT}`;

/** For an etcd whose data has another path on the host than in its pod. */
const SIZE_BY_METRICS = sh`curl -sS --noproxy '*' --max-time 10 ${ETCD_METRICS}/metrics |
  awk '$1 == "etcd_mvcc_db_total_size_in_bytes" { printf "%.0f", $2 }'`;

/**
 * Makes the folder `$work`, if the disk has room for so many copies of etcd's data. One script at a time gets this
 * far, so what an earlier one left at a power cut can go.
 */
export function workFolder(copies: number): Script {
  return sh`umask 077
    ${roomFunctions}
    mkdir -p ${TRANSIT}
    exec 9<${TRANSIT}
    flock 9
    rm -rf ${TRANSIT}/archive.*
    data_dir=${etcdFlag('data-dir')}
    data=$(stat -c %s "$data_dir/member/snap/db" 2>/dev/null || ${SIZE_BY_METRICS})
    files=$(du -sbL --exclude=tmp /etc/kubernetes | cut -f1)
    (($(room ${TRANSIT}) > data * ${copies} + files)) || no_room ${TRANSIT}
    work=$(mktemp -d ${TRANSIT}/archive.XXXXXX)`;
}

/**
 * Makes an archive on a control plane. It appears under its name only when it is whole. `gather` puts the snapshot and
 * the two configs into the current folder, and may need a scratch copy of the data. Others may be able to write to the
 * archive's folder, so the draft has a random name, and is opened only once, when it is created.
 */
export function makeArchive(path: Script, gather = FROM_API): Script {
  return sh`# archive etcd and the keys
    ${workFolder(gather === FROM_API ? 1 : 3)}
    archive=${path}
    folder=\${archive%/*}/
    draft=$folder.provision-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ').part
    trap 'rm -rf -- "$work" "$draft"' EXIT
    mkdir -p -- "$folder"
    find "$folder" -maxdepth 1 -name '.provision-*.part' -mmin +60 -delete || true
    image=${ownEtcdImage}
    ${etcdTools}
    cd "$work"
    printf '{"version":%d,"created":"%s","host":"%s"}\n' ${FORMAT_VERSION} "$(date -u +%FT%TZ)" "$HOSTNAME" >${ABOUT}
    ${noteKeys}
    ${gather}
    mkdir ${FILES}
    tar -C /etc/kubernetes --exclude=./tmp -chf - --hard-dereference . | tar -C ${FILES} -xpf -
    ${requireSameKeys(FILES)}
    find ${[ABOUT, CLUSTER_CONFIG, KUBELET_SETTINGS, SNAPSHOT, FILES]} -type f -exec sha256sum {} + >${SUMS}
    most=$(room "$folder")
    tar -czf - ${[ABOUT, SUMS, CLUSTER_CONFIG, KUBELET_SETTINGS, FILES, SNAPSHOT]} | head -c "$most" |
      dd of="$draft" bs=1M conv=excl,fsync status=none && whole=true || whole=false
    written=$(stat -c %s -- "$draft")
    ((written < most)) || { rm -f -- "$draft"; no_room "$folder"; }
    $whole
    mv -T -- "$draft" "$archive"
    sync -- "$folder" || true`;
}
