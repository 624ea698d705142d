import { ownerFile } from '../../cluster/adoption.js';
import { clusterToCompare } from '../../cluster/api-needed.js';
import { apiServerFilesOf } from '../../cluster/api-server-files.js';
import { requireKeysFit } from '../../cluster/encryption/goal.js';
import { keyFileIn, keyFileOf } from '../../cluster/encryption/keys.js';
import { QUORUM_CURE } from '../../cluster/etcd/faults.js';
import {
  hasExternalEtcd,
  identityOf,
  isMemberOf,
  memberOfHost,
  readEtcd,
  removeMember,
  requireEtcd,
} from '../../cluster/etcd/members.js';
import { removalFault } from '../../cluster/etcd/quorum.js';
import { privateFiles } from '../../cluster/file-modes.js';
import { join } from '../../cluster/join.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { localApiEndpoint } from '../../cluster/kubeadm-config.js';
import { controlPlanes, nodeOf, requireCluster, type ControlPlane, type LiveCluster } from '../../cluster/live.js';
import { JOIN_GUARDS } from '../../cluster/membership.js';
import { STATIC_PODS, staticPods, stopPods } from '../../cluster/static-pods.js';
import type { ApplyContext, CheckContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { task, type Resource, type Resources } from '../../engine/task.js';
import { ETCD_MANIFEST, etcdFlag, FENCED_MANIFEST } from '../../facts/etcd.js';
import { fileState } from '../../facts/files.js';
import { CONTROL_PLANE_LABEL, kubectl } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';
import { admittedByPeers } from './limit.js';

const PKI = '/etc/kubernetes/pki';
const OLD_DATA = '/var/lib/provision/backups';
const SHARED = ['ca.crt', 'ca.key', 'sa.pub', 'sa.key', 'front-proxy-ca.crt', 'front-proxy-ca.key'];
const STACKED_ETCD = ['etcd/ca.crt', 'etcd/ca.key'];

interface EtcdConfig {
  readonly external?: { readonly caFile?: string; readonly certFile?: string; readonly keyFile?: string };
}

export const controlPlaneJoin = task('control-plane-join', 'Join the control plane', joinIfNeeded, JOIN_GUARDS);

async function joinIfNeeded(context: CheckContext): Promise<Resources> {
  const planes = await controlPlanes(context);
  const own = planes.find(({ host }) => host.name === context.host.name);
  const others = planes.filter((plane) => plane !== own);
  const files = own?.membership;
  if (!files || files.unfinishedInit) return [];
  const cluster = others.find(({ api }) => api)?.api ?? own.api;

  if (await isMember(context, own, cluster)) {
    await clusterToCompare(context);
    const origin = others.find(({ membership }) => membership?.origin)?.membership?.origin;
    return [origin && !files.origin && ownerFile(origin), cluster && registered(cluster, context.host)];
  }
  const exists = planes.some(({ membership }) => membership?.controlPlane || membership?.unfinishedInit);
  if (!exists && own === planes[0]) return [];
  // A join that died has no Node with this label, and nor has a host that `remove-node` took out.
  const labels = (cluster && nodeOf(cluster, context.host)?.metadata.labels) ?? {};
  const hasOldCluster = own.leftBehind || (files.etcdData && files.joined && CONTROL_PLANE_LABEL in labels);
  const first = hasOldCluster
    ? `stop the old cluster here, keep its etcd data in ${OLD_DATA}, and `
    : files.touched && 'clear what is left of an earlier membership, and ';
  const summary = `${first || ''}run kubeadm join as a control plane`;
  return [
    admittedByPeers,
    cluster && !hasExternalEtcd(cluster) && staleMembers,
    change({ summary, risk: hasOldCluster ? 'remove' : undefined, deferred: !cluster, apply: joinControlPlane }),
  ];
}

/** A host with etcd data counts as a member, even while it is down, unless etcd's member list lacks it. */
async function isMember(context: CheckContext, own: ControlPlane, cluster: LiveCluster | undefined): Promise<boolean> {
  if (!own.membership?.controlPlane) return false;
  if (!cluster || cluster === own.api) return true;
  if (!own.membership.joined || own.leftBehind) return false;
  if (own.api || hasExternalEtcd(cluster)) return true;
  const etcd = await readEtcd(context, context.host);
  if ('problem' in etcd) return true;
  const member = memberOfHost(context, cluster, etcd.value, context.host);
  return member !== undefined && member.voting && (member.healthy || own.membership.etcdData);
}

/** Mends a member whose Node was deleted, or whose join died just before its last step. */
function registered(cluster: LiveCluster, host: Host): Resource | undefined {
  const node = nodeOf(cluster, host);
  if (node && CONTROL_PLANE_LABEL in (node.metadata.labels ?? {})) return undefined;
  const label = sh`${kubectl} label node --overwrite ${node?.metadata.name ?? host.name} ${`${CONTROL_PLANE_LABEL}=`}`;
  const retry = { ...API_RETRY, on: new RegExp(`${API_RETRY.on.source}|NotFound`) };
  return change({
    summary: `${node ? 'mark' : 'register'} the Node as a control plane`,
    async apply(context) {
      // A kubelet registers only when it starts, and its restart leaves the pods running.
      if (!node) await context.run(sh`systemctl restart kubelet`);
      await context.on(cluster.via).run(label, { retry });
    },
  });
}

/** Removes the old etcd members of this and other reinstalled hosts, as kubeadm joins only if every member is up. */
const staleMembers: Resource = async (context) => {
  const [etcd, planes] = await Promise.all([requireEtcd(context, context.host), controlPlanes(context)]);
  const emptied = planes.filter(({ membership }) => membership && !membership.etcdData).map(({ host }) => host);
  const hasData = !emptied.some(({ name }) => name === context.host.name);
  const stale = etcd.members.filter((member) =>
    member.healthy
      ? member.address === context.host.address || (hasData && member.name === context.host.name)
      : [context.host, ...emptied].some((host) => isMemberOf(member, host)),
  );
  const fault = stale.map((member) => removalFault(etcd.members, member)).find(Boolean);
  if (fault) throw new StepError(`its earlier etcd member cannot be removed: ${fault}`);
  return stale.map((member) => ({
    summary: `remove the stale etcd member ${member.name}`,
    risk: member.healthy && member.voting ? 'remove' : undefined,
    apply: (host) => removeMember(host, etcd, member),
  }));
};

// Without admin.conf, `kubeadm reset` does not spend minutes on leaving an etcd that it has left already.
const SET_DATA_ASIDE = sh`
  systemctl stop kubelet
  ${stopPods(STATIC_PODS)}
  install -d -m 700 ${OLD_DATA}
  data=/var/lib/etcd
  [ ! -e ${ETCD_MANIFEST} ] || data=${etcdFlag('data-dir')}
  [ ! -e "$data/member" ] || mv "$data/member" ${OLD_DATA}/etcd."$(date +%Y%m%dT%H%M%S)"
  rm -f /etc/kubernetes/admin.conf ${FENCED_MANIFEST}`;

/** kubeadm finds etcd by its pods. After a restore they include those of hosts left behind, which would answer for the old cluster. */
async function forgetFormerMembers(context: ApplyContext): Promise<void> {
  const { via, members } = await requireEtcd(context, context.host);
  const { nodes } = await requireCluster(context);
  const former = nodes.filter((node) => !members.some((member) => isMemberOf(member, identityOf(node))));
  const pods = former.flatMap(({ metadata }) =>
    CONTROL_PLANE_LABEL in (metadata.labels ?? {}) ? `etcd-${metadata.name}` : [],
  );
  if (pods.length === 0) return;
  const script = sh`${kubectl} -n kube-system delete pod --ignore-not-found --force --wait=false ${pods}`;
  await context.on(via).run(script, { retry: API_RETRY });
}

async function joinControlPlane(context: ApplyContext): Promise<void> {
  const planes = await controlPlanes(context);
  const isOwn = ({ host }: ControlPlane): boolean => host.name === context.host.name;
  const source = planes.find((plane) => plane.api && !isOwn(plane));
  if (!source?.api) {
    const reasons = planes.flatMap((plane) => (isOwn(plane) ? [] : `${plane.host.name}: ${plane.problem}`));
    throw new StepError(`there is no control plane to join (${reasons.join('; ')})`, {
      hint: QUORUM_CURE,
    });
  }
  if (!hasExternalEtcd(source.api)) await awaitWholeEtcd(context);
  const from = context.on(source.host);
  const [keys, apiFiles, pods] = await Promise.all([
    clusterKeys(context, source.api),
    apiServerFilesOf(from),
    from.read(staticPods),
  ]);
  // The new API server gets its flags from kubeadm's config, and must be able to read what the others write.
  await requireKeysFit(context, keyFileOf(pods), keyFileIn(source.api.config));
  if (planes.find(isOwn)?.membership?.controlPlane) await context.job('kubeadm-reset', SET_DATA_ASIDE);
  if (!hasExternalEtcd(source.api)) await forgetFormerMembers(context);
  const config = { controlPlane: { localAPIEndpoint: localApiEndpoint(context) } };
  await join(context, source.api, config, [ownerFile(source.membership?.origin ?? 'adopted'), ...keys, ...apiFiles]);
  await context.converge([privateFiles]);
}

function awaitWholeEtcd(context: ApplyContext): Promise<void> {
  return context.waitFor('every etcd member to be up, as kubeadm requires', 45, async () => {
    const etcd = await readEtcd(context, context.host);
    if ('problem' in etcd) return etcd.problem;
    const down = etcd.value.members.filter(({ healthy }) => !healthy).map(({ name }) => name);
    return down.length === 0 || `${down.join(', ')} is down; start it, or take it out with \`provision remove-node\``;
  });
}

/**
 * The keys that all control planes share, as files for a new one. They travel over SSH alone, where kubeadm's
 * `--upload-certs` would leave them in a Secret, with one more key to guard.
 */
function clusterKeys(context: ApplyContext, cluster: LiveCluster): Promise<Resource[]> {
  const { external } = (cluster.config?.['etcd'] ?? {}) as EtcdConfig;
  const paths = [
    ...[...SHARED, ...(external ? [] : STACKED_ETCD)].map((name) => `${PKI}/${name}`),
    ...[external?.caFile, external?.certFile, external?.keyFile].flatMap((path) => path || []),
  ];
  const { read } = context.on(cluster.via);
  return Promise.all(
    paths.map(async (path) => {
      const found = await read(fileState(path));
      if (found) return file({ path, content: found.content, mode: found.mode, secret: true });
      throw new StepError(`${cluster.via.name} has no ${path}, which a new control plane needs`, {
        hint: 'A cluster whose CA key is kept elsewhere gets its control planes by hand.',
      });
    }),
  );
}
