// A backup without the API, from the data that a control plane has on its disk.
import { withApiServerFlags } from '../../cluster/api-server-files.js';
import { CLUSTER_CONFIG, KUBELET_SETTINGS, SNAPSHOT } from '../../cluster/backup/format.js';
import { etcdTools, ownEtcdImage, workFolder } from '../../cluster/backup/make-archive.js';
import { ENCRYPTION_FLAGS, KEY_FILE, keyFileOf } from '../../cluster/encryption/keys.js';
import { apiEndpoint } from '../../cluster/endpoint.js';
import { scratchConfig } from '../../cluster/kubeadm.js';
import { clusterConfiguration, yamlDocuments } from '../../cluster/kubeadm-config.js';
import { controlPlanes, readOnEach } from '../../cluster/live.js';
import { clusterSpec } from '../../cluster/spec.js';
import { staticPods } from '../../cluster/static-pods.js';
import type { ApplyContext, FleetReader, HostWriter } from '../../engine/context.js';
import { etcdFlag, ownEtcd } from '../../facts/etcd.js';
import { KUBELET_CONFIG } from '../../facts/kubeadm.js';
import { ETCD_HEALTH } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';

/** The selected control planes that have an etcd member. Those that a restore left behind count only if no other does. */
export async function survivors(fleet: FleetReader): Promise<Host[]> {
  const planes = (await controlPlanes(fleet)).filter(({ host }) => fleet.selected.includes(host));
  const built = planes.filter(({ membership }) => membership?.controlPlane && !membership.unfinishedInit);
  const current = built.filter(({ leftBehind }) => !leftBehind);
  const hosts = (current.length > 0 ? current : built).map(({ host }) => host);
  return (await readOnEach(fleet, hosts, ownEtcd)).map(({ host }) => host);
}

/**
 * A member without a quorum may not open its client port. It applies no writes either, so a copy of its database that
 * still equals the original is whole. A snapshot is that file followed by its SHA-256.
 */
const TAKE_DATA = sh`
  if curl -sf -o /dev/null --noproxy '*' --max-time 3 ${ETCD_HEALTH}; then
    etcdctl snapshot save /work/${SNAPSHOT}
  else
    db=${etcdFlag('data-dir')}/member/snap/db
    for tries in 4 3 2 1 0; do
      cp "$db" ${SNAPSHOT}
      sum=$(sha256sum <${SNAPSHOT})
      [ "$sum" != "$(sha256sum <"$db")" ] || break
      [ $tries != 0 ] || { echo "$db keeps changing"; exit 1; }
    done
    printf %b "$(cut -c-64 <<<"$sum" | sed 's/../\\x&/g')" >>${SNAPSHOT}
  fi
  etcdutl snapshot status /work/${SNAPSHOT} --write-out=fields`;

/** The survivor whose data is the newest, as one may have been down for long. One whose data is damaged is passed over. */
export async function freshest(context: ApplyContext, hosts: readonly Host[]): Promise<Host | undefined> {
  if (hosts.length < 2) return hosts[0];
  const script = sh`# find the revision of etcd's data
    ${workFolder(1)}
    image=${ownEtcdImage}
    trap 'rm -rf -- "$work"' EXIT
    ${etcdTools}
    cd "$work"
    ${TAKE_DATA}`;
  const outputs = await Promise.allSettled(hosts.map((host) => context.on(host).job('snapshot', script)));
  const revisions = outputs.map((output) =>
    output.status === 'fulfilled' ? Number(/^"Revision" : (\d+)/m.exec(output.value)?.[1] ?? 0) : 0,
  );
  return hosts[revisions.indexOf(Math.max(...revisions))];
}

/**
 * Defines `stored CONFIGMAP KEY`, which reads from a scratch etcd on a copy of the snapshot. That has a network of its
 * own, so nothing can reach it. The object is a protobuf, in which a value follows its key and its length.
 */
const SCRATCH_ETCD = sh`
  scratch=provision-etcd-$$
  end_scratch() { ctr -n k8s.io tasks delete --force $scratch; ctr -n k8s.io containers delete $scratch; } &>/dev/null
  trap 'end_scratch || true; rm -rf -- "$work" "$draft"' EXIT
  etcdutl snapshot restore /work/${SNAPSHOT} --data-dir /work/scratch --initial-cluster default=http://127.0.0.1:2380 \
    --initial-advertise-peer-urls http://127.0.0.1:2380
  ctr -n k8s.io run --detach --null-io --mount "type=bind,src=$work,dst=/work,options=rbind:rw" "$image" $scratch \
    etcd --data-dir /work/scratch --listen-peer-urls http://127.0.0.1:2380 --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379
  in_scratch() { ctr -n k8s.io tasks exec --exec-id "get-$RANDOM" $scratch etcdctl --dial-timeout=2m --command-timeout=2m "$@" </dev/null; }
  in_scratch get none
  stored() {
    local at byte length=0 bits=0
    in_scratch get --print-value-only "/registry/configmaps/kube-system/$1" >object || return
    at=$(grep -abo "$2"$'\x12' object | tail -n 1 | cut -d: -f1) || return
    at=$((at + \${#2} + 1))
    for byte in $(od -An -tu1 -j $at -N 4 object); do
      length=$((length | (byte & 127) << bits)) bits=$((bits + 7)) at=$((at + 1))
      ((byte > 127)) || break
    done
    head -c $((at + length)) object | tail -c $length
  }`;

export const NO_STORED_CONFIG = "kubeadm's config could not be read from etcd's data";

/** What `makeArchive` runs in place of asking the API. Where ConfigMaps are encrypted, it falls back on the inventory. */
export async function fromOwnData(context: ApplyContext, source: HostWriter): Promise<Script> {
  const [spec, endpoint] = await Promise.all([clusterSpec(context), apiEndpoint(context)]);
  const flags = keyFileOf(await source.read(staticPods)) === KEY_FILE ? ENCRYPTION_FLAGS : [];
  const config = withApiServerFlags(clusterConfiguration(context.inventory, spec, endpoint), flags);
  const fallback = await scratchConfig(source, 'backup', yamlDocuments([config]));
  return sh`${TAKE_DATA}
    ${SCRATCH_ETCD}
    stored kubeadm-config ClusterConfiguration >${CLUSTER_CONFIG} || { cp ${fallback} ${CLUSTER_CONFIG}; echo ${NO_STORED_CONFIG}; }
    stored kubelet-config kubelet >${KUBELET_SETTINGS} || cp ${KUBELET_CONFIG} ${KUBELET_SETTINGS}`;
}
