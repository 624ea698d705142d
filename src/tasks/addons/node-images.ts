import { OCI_ARCHITECTURES } from '../../bundle/contents.js';
import { wantedTaints } from '../../cluster/kubeadm-config.js';
import { liveCluster, nodeOf } from '../../cluster/live.js';
import { imagesOf, mayRunOn, type PodSpec } from '../../cluster/objects/pods.js';
import type { NodeContext } from '../../cluster/feature.js';
import { kernel } from '../../facts/system.js';

/** The images of those pods that the scheduler could put on this host. */
export async function imagesOnHost(context: NodeContext, pods: readonly PodSpec[]): Promise<string[]> {
  const { host, inventory, read } = context;
  const [cluster, { architecture }] = await Promise.all([liveCluster(context), read(kernel)]);
  const node = cluster && nodeOf(cluster, host);
  // A taint keeps pods away only while the Node has it.
  const taints = wantedTaints(inventory, host).filter(
    (taint) => !node || node.spec.taints?.some(({ key, effect }) => key === taint.key && effect === taint.effect),
  );
  const labels = {
    'kubernetes.io/os': 'linux',
    'kubernetes.io/arch': Object.entries(OCI_ARCHITECTURES).find(([name]) => name === architecture)?.[1],
    'kubernetes.io/hostname': node?.metadata.labels?.['kubernetes.io/hostname'] ?? host.name,
  };
  return imagesOf(pods.filter((pod) => mayRunOn(pod, { taints, labels })));
}
