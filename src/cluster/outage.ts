// kubernetes.maxUnavailable: how many workers may be out of service at once.
import type { FleetReader } from '../engine/context.js';
import { Refusal } from '../engine/errors.js';
import type { Outage } from '../engine/turns.js';
import { CONTROL_PLANE_LABEL, readiness, type KubeNode } from '../facts/kubectl.js';
import { isWorker, type Host, type Inventory } from '../inventory/model.js';
import { isCordonedByUs, takesPods } from './cordon.js';
import { liveCluster, nodeOf, type LiveCluster } from './live.js';
import { someOf } from './os-updates.js';
import { kubernetesSettings } from './settings/kubernetes.js';

/** The setting as a count. A percentage is of the inventory's workers, and is rounded down, but not below one. */
export function maxUnavailable(inventory: Inventory): number | undefined {
  const setting = inventory.get(kubernetesSettings).maxUnavailable;
  if (typeof setting !== 'string') return setting;
  return Math.max(1, Math.floor((inventory.hosts.filter(isWorker).length * parseInt(setting)) / 100));
}

function isDown(node: KubeNode): boolean {
  return readiness(node) !== true || node.spec.unschedulable === true;
}

function downWorkers({ nodes }: LiveCluster): KubeNode[] {
  return nodes.filter((node) => isDown(node) && !(CONTROL_PLANE_LABEL in (node.metadata.labels ?? {})));
}

export function workerOutage(inventory: Inventory): Outage | undefined {
  const most = maxUnavailable(inventory) ?? 1;
  if (most === 1) return undefined;
  return {
    most,
    mayShare: isWorker,
    async canSpare(fleet, hosts) {
      const cluster = await liveCluster(fleet);
      if (!cluster) return false;
      const out = hosts.map((host) => nodeOf(cluster, host));
      const othersDown = downWorkers(cluster).filter((node) => !out.includes(node));
      // A node is not drained if no other takes pods, so the last one would go down with its pods and their budgets.
      const hasRefuge = cluster.nodes.some((node) => takesPods(node) && !out.includes(node));
      return hasRefuge && hosts.length + othersDown.length <= most;
    },
  };
}

/**
 * Why a worker that is in service cannot be drained, if the inventory's limit is used up already. provision's own
 * cordon does not count on a host of this run, or the run after an interrupted one could not go on.
 */
export function outageRefusal(
  { inventory, selected }: FleetReader,
  cluster: LiveCluster,
  host: Host,
): Refusal | undefined {
  const most = isWorker(host) ? maxUnavailable(inventory) : undefined;
  const own = most && nodeOf(cluster, host);
  if (!own || isDown(own)) return undefined;
  const comesBack = (node: KubeNode): boolean =>
    isCordonedByUs(node) && selected.some((one) => nodeOf(cluster, one) === node);
  const down = downWorkers(cluster).flatMap((node) => (comesBack(node) ? [] : node.metadata.name));
  if (down.length < most) return undefined;
  return new Refusal(
    `kubernetes.maxUnavailable allows ${most} out of service, and has no room beside ${someOf(down)}`,
    {
      hint: 'Bring a worker back or remove it, or raise the setting. `--limit NAME` works on one that is down.',
    },
  );
}
