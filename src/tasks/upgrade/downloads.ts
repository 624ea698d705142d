// All nodes get what their upgrade needs at the same time, before the first of them is drained. This comes after the
// control planes' upgrade, which settles the patch where the inventory names only a minor version.
import { bundleOf } from '../../bundle/settings.js';
import type { CheckContext } from '../../engine/context.js';
import { task, type Change, type Resource } from '../../engine/task.js';
import { criPull } from '../../facts/runtime.js';
import { isWorker } from '../../inventory/model.js';
import { change, downloadsOf, group, withChangeOptions } from '../../resources/compose.js';
import { kubernetesPackages, repositoryFor } from './control-plane.js';
import { dueNode, waitsForControlPlanes } from './kubelet.js';
import { movesControlPlane } from './progress.js';

const PULL_SECONDS = 300;

/** A pull that fails is left to the kubelet, which may have a login for the registry, and reports its own errors. */
function pulling(image: string): Resource {
  const apply: Change['apply'] = ({ attempt }) =>
    attempt(criPull(image, PULL_SECONDS), { timeoutSeconds: PULL_SECONDS + 10 });
  return change({ summary: `try to pull ${image}`, passive: true, apply });
}

async function preparation(context: CheckContext): Promise<readonly Change[]> {
  const due = await dueNode(context);
  if (!due) return [];
  const { target, cluster } = due.progress;
  const waits = movesControlPlane(due.progress);
  // A bundle's images are there already, and a control plane has its kubeadm.
  const image = waits || (await bundleOf(context)) ? undefined : cluster?.kubeProxyImage;
  const kubeadm = group([repositoryFor(target), kubernetesPackages(['kubeadm'], target)]);
  const changes = await group([
    isWorker(context.host) && withChangeOptions({ deferred: !due.joined }, kubeadm),
    downloadsOf(`download kubelet and kubectl ${target}`, kubernetesPackages(['kubelet', 'kubectl'], target)),
    image !== undefined && pulling(image),
  ])(context);
  return changes.map((found) => ({
    ...found,
    async apply(turn) {
      if (waits) throw waitsForControlPlanes();
      turn.rollout.requireGoingOn();
      await found.apply(turn).catch((error: unknown) => {
        // No node is drained unless all have what they need.
        turn.rollout.halt(turn.host);
        throw error;
      });
    },
  }));
}

export const upgradeDownloads = task('upgrade-downloads', "Download the node's new packages", () => preparation);
