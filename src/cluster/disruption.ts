import pLimit, { type LimitFunction } from 'p-limit';
import type { ApplyContext, CheckContext, FleetReader } from '../engine/context.js';
import { Refusal, StepError } from '../engine/errors.js';
import { guardsOf } from '../engine/guards.js';
import type { DrainCost } from '../engine/plan.js';
import type { AfterDisruption, DisruptionHook } from '../engine/turns.js';
import { isDisruptive } from '../engine/task.js';
import { membership } from '../facts/kubeadm.js';
import { CONTROL_PLANE_LABEL, kubectl, readiness, type KubeNode } from '../facts/kubectl.js';
import { unitState } from '../facts/units.js';
import { hostsWithRole, isNode, type Host } from '../inventory/model.js';
import { change } from '../resources/compose.js';
import { sh } from '../ssh/script.js';
import { clusterIsOurs } from './adoption.js';
import { isCordonedByUs, setCordon, takesPods } from './cordon.js';
import { drainedAmong } from './drained.js';
import { lostInDrain } from './empty-dirs.js';
import { hasExternalEtcd, memberOfHost, requireEtcd, type Etcd, type EtcdMember } from './etcd/members.js';
import { outageFault } from './etcd/quorum.js';
import { waitUntilHealthy } from './health.js';
import { API_RETRY } from './kubeadm.js';
import { liveCluster, nodeOf, type LiveCluster } from './live.js';
import { maxUnavailable, outageRefusal } from './outage.js';
import { PROBE_LABEL } from './probes.js';
import { awaitCluster, brokenPods, memberWatch, othersHaveSettled, waitUntilSettled } from './settled.js';
import { moveVirtualIpAway } from './virtual-ip.js';

const DRAIN_SECONDS = 600;
const SHARED_DRAIN_SECONDS = 120;
const ROOM_SECONDS = 300;

const nothing: AfterDisruption = () => Promise.resolve();

/** Drains a member before a change that asks for it, and holds up the next host until this one is back. */
export const aroundDisruption: DisruptionHook = async (context, changes) => {
  const { host } = context;
  if (!isNode(host) || !changes.some(isDisruptive)) return nothing;
  const isPlane = host.roles.includes('control-plane');
  const asksForDrain = changes.some((change) => change.drains === true);
  // Other changes go ahead without an API, as they may be what brings it back.
  const needsApi = guardsOf(changes).includes(othersHaveSettled);
  const cluster = needsApi ? await awaitCluster(context) : await liveCluster(context);
  if (!cluster) {
    const skipsDrain = asksForDrain && (await context.read(membership)).joined;
    if (skipsDrain) context.warn('it is not drained first, as no API server answers');
    return isPlane ? memberWatch(context) : nothing;
  }
  await requireSpareMember(context, cluster);
  await moveVirtualIpAway(context);
  const node = nodeOf(cluster, host);
  // What was already down is not waited for afterwards, as a later step may be the one that repairs it.
  const wasUp = node && readiness(node) === true && (await context.read(unitState('kubelet.service'))).active;
  if (!wasUp) return isPlane ? memberWatch(context) : nothing;
  const broken = isPlane ? await brokenPods(context, host) : [];

  const drains = asksForDrain && cluster.nodes.some((other) => other !== node && takesPods(other));
  if (drains) {
    if (outageRefusal(context, cluster, host)) await waitForRoom(context);
    // A user's own task has no guards, and a drain changes the cluster.
    await context.converge([clusterIsOurs]);
    for (const { download } of changes) await download?.(context);
    await drainBesideOthers(context, cluster, node);
  }
  return async (later) => {
    await waitUntilHealthy(later);
    if (isPlane) await waitUntilSettled(later, host, broken);
    if (drains) await uncordon(later);
  };
};

const firstRefusal = (): { error?: Refusal } => ({});

export const drainCost: DrainCost = async (context) => {
  const cluster = isNode(context.host) ? await liveCluster(context) : undefined;
  const node = cluster && nodeOf(cluster, context.host);
  if (!node) return undefined;
  const refusal = outageRefusal(context, cluster, context.host);
  // One error for all workers, so that a plan tells it once.
  if (refusal) throw (context.once(firstRefusal).error ??= refusal);
  // By its turn, this run may have joined or repaired a node that takes its pods.
  const isAlone = cluster.nodes.length === 1 && context.inventory.hosts.filter(isNode).length === 1;
  const lost = isAlone ? undefined : await lostInDrain(context, node);
  return lost && `a drain erases ${lost}`;
};

/** The plan had room, so what is down now may be a node that this run has just joined. */
function waitForRoom(context: ApplyContext): Promise<void> {
  return context.waitFor('room to take this worker out', ROOM_SECONDS, async () => {
    return outageRefusal(context, await awaitCluster(context), context.host)?.message ?? true;
  });
}

const heldUpDrains = (): LimitFunction => pLimit(1);

/**
 * Two drains can block each other for good, if each has evicted a pod that cannot move and needs the other's to be back.
 * So one that is held up gives its node back, and such drains then go one after another.
 */
async function drainBesideOthers(context: ApplyContext, cluster: LiveCluster, node: KubeNode): Promise<void> {
  if ((maxUnavailable(context.inventory) ?? 1) === 1) return drain(context, cluster, node);
  try {
    await drain(context, cluster, node, SHARED_DRAIN_SECONDS);
  } catch (error) {
    if (!(error instanceof StepError) || !/global timeout reached|deadline/.test(error.output ?? '')) throw error;
    await context.once(heldUpDrains)(async () => {
      context.rollout.requireGoingOn();
      const now = await awaitCluster(context);
      await drain(context, now, nodeOf(now, context.host) ?? node).catch((again: unknown) => {
        context.rollout.halt(context.host);
        throw again;
      });
    });
  }
}

/** Evicts the node's pods within their disruption budgets. A cordon that was there before stays the user's. */
export async function drain(
  context: ApplyContext,
  cluster: LiveCluster,
  node: KubeNode,
  seconds = DRAIN_SECONDS,
): Promise<void> {
  const { name } = node.metadata;
  const via = context.on(cluster.via);
  context.progress(`draining ${name}`);
  // Under --yes no plan was shown, and pods may have moved here since.
  const lost = await lostInDrain(context, node);
  if (lost) context.warn(`the drain of ${name} erases ${lost}`);
  if (!node.spec.unschedulable) await via.run(setCordon(node, true), { retry: API_RETRY });
  // The test pods that a killed run has left have no controller, so they would hold the node.
  const pods = sh`--pod-selector ${`!${PROBE_LABEL}`} --ignore-daemonsets --delete-emptydir-data`;
  try {
    await via.run(sh`${kubectl} drain ${name} ${pods} --timeout=${seconds}s`, {
      timeoutSeconds: seconds + 30,
      retry: API_RETRY,
      hint: 'A disruption budget or a pod without a controller holds the node. Move that pod, and run again.',
    });
  } catch (error) {
    if (!node.spec.unschedulable || isCordonedByUs(node)) await via.run(setCordon(node, false), { retry: API_RETRY });
    throw error;
  }
}

export const liftCordon = change({ summary: 'lift the cordon that an interrupted run left', apply: uncordon });

async function uncordon(context: ApplyContext): Promise<void> {
  const cluster = await awaitCluster(context);
  const node = nodeOf(cluster, context.host);
  if (node && isCordonedByUs(node)) await context.on(cluster.via).run(setCordon(node, false), { retry: API_RETRY });
}

/**
 * Fails if the cluster would go down with this host, though it has enough control planes not to. A drained one counts
 * as down, since it may be switched off at any moment.
 */
export async function requireSpareMember(context: CheckContext, cluster: LiveCluster): Promise<void> {
  const planes = cluster.nodes.filter(({ metadata }) => CONTROL_PLANE_LABEL in (metadata.labels ?? {}));
  const isPlane =
    context.host.roles.includes('control-plane') || planes.some((node) => node === nodeOf(cluster, context.host));
  if (!isPlane || planes.length < 2 || hasExternalEtcd(cluster)) return;
  const etcd = await requireEtcd(context);
  const member = memberOfHost(context, cluster, etcd, context.host);
  const { members, drained } = await withDrainedDown(context, cluster, etcd, context.host.name);
  const fault = member && outageFault(members, member);
  if (!fault) return;
  throw new StepError(`this control plane is not disrupted now: ${fault}`, {
    hint: drained[0]
      ? `${drained[0].name} is drained, which counts as down. Bring it back first, with \`provision uncordon\`.`
      : 'Mend what is down first, with `provision up --limit HOST`, or take it out with `provision remove-node`.',
  });
}

/** The same for a guard, so that a plan says it and a run stops before its first change. */
export function refuseUnlessSpare(context: CheckContext, cluster: LiveCluster): Promise<void> {
  return requireSpareMember(context, cluster).catch((error: unknown) => {
    throw error instanceof StepError ? new Refusal(error.message, error) : error;
  });
}

/** etcd's members, with those of the drained control planes, apart from the one named, counted as down. */
export async function withDrainedDown(
  fleet: FleetReader,
  cluster: LiveCluster,
  etcd: Etcd,
  except: string,
): Promise<{ members: EtcdMember[]; drained: Host[] }> {
  const others = hostsWithRole(fleet.inventory, 'control-plane').filter(({ name }) => name !== except);
  const drained = await drainedAmong(fleet, others);
  const away = drained.map((host) => memberOfHost(fleet, cluster, etcd, host));
  return { drained, members: etcd.members.map((one) => (away.includes(one) ? { ...one, healthy: false } : one)) };
}
