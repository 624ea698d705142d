import type { CheckContext } from '../engine/context.js';
import type { Guard } from '../engine/task.js';
import { membership } from '../facts/kubeadm.js';
import { CONTROL_PLANE_LABEL, internalAddress, type KubeNode } from '../facts/kubectl.js';
import { isNode } from '../inventory/model.js';
import { installedPackages } from '../platform/index.js';
import { requireNoContradiction } from './contradictions.js';
import { CLUSTER_GUARDS, otherClusterProblems, problems, refusing } from './guards.js';
import { liveCluster, nodeOf, unlistedNodes } from './live.js';
import { keptName } from './node-names.js';
import { clusterSpec } from './spec.js';
import { minorOf, OLDEST_MINOR } from './versions.js';

/** Whether the host, as it is, can be or become a member of this cluster. */
export async function membershipProblems(context: CheckContext): Promise<string[]> {
  const { host, read } = context;
  if (!isNode(host)) return [];
  const [own, installed, cluster, elsewhere, nodeName] = await Promise.all([
    read(membership),
    installedPackages(context),
    liveCluster(context),
    otherClusterProblems(context),
    keptName(context),
    requireNoContradiction(context),
  ]);
  if (elsewhere.length > 0) return elsewhere;
  const node = cluster && nodeOf(cluster, host);
  if (own.joined && nodeName) {
    context.warn(`its Node keeps the name ${nodeName}, as Kubernetes cannot rename one; /etc/hosts lists both names`);
  }
  return problems(
    own.joined &&
      !installed.has('kubelet') &&
      'its kubelet is not from a package, so provision could not keep or upgrade it',
    ...(node ? nodeProblems(context, node, own.joined) : []),
  );
}

function nodeProblems({ host }: CheckContext, node: KubeNode, joined: boolean): (string | false)[] {
  const [runtime] = node.status.nodeInfo.containerRuntimeVersion.split('://');
  const address = internalAddress(node) ?? host.address;
  return [
    joined &&
      runtime !== 'containerd' &&
      runtime !== '' &&
      `its kubelet uses ${runtime}, and provision keeps only containerd`,
    address !== host.address &&
      `the Node ${node.metadata.name} has the address ${address}, not ${host.address}; ` +
        'correct the inventory or, if that machine is gone, free the name with `provision remove-node`',
  ];
}

/** A join resets its host and replaces a Node of its name, so these checks hold under any tags. */
export const JOIN_GUARDS: readonly Guard[] = [...CLUSTER_GUARDS, refusing(membershipProblems)];

/** These are about the cluster as a whole, so only the first node tells them. */
export async function clusterProblems(fleet: CheckContext): Promise<string[]> {
  if (fleet.selected.find(isNode)?.name !== fleet.host.name) return [];
  const [spec, cluster] = await Promise.all([clusterSpec(fleet), liveCluster(fleet)]);
  if (spec.origin === 'new') return [];
  for (const { metadata } of cluster ? unlistedNodes(fleet.inventory, cluster) : []) {
    const kind = CONTROL_PLANE_LABEL in (metadata.labels ?? {}) ? 'control plane' : 'Node';
    fleet.warn(
      `the ${kind} ${metadata.name} is not in the inventory; it stays until \`provision remove-node\` takes it out`,
    );
  }
  return problems(
    minorOf(spec.version) < OLDEST_MINOR &&
      `the cluster runs ${spec.version}, and provision needs 1.${OLDEST_MINOR} or later`,
  );
}
