import { describeFault, memberTrouble, type EtcdFault } from '../../cluster/etcd/faults.js';
import { etcdHealth, type MemberHealth } from '../../cluster/etcd/health.js';
import { quorumOf } from '../../cluster/etcd/quorum.js';
import type { StatusItem } from '../../cluster/feature.js';
import { collect, controlPlanes } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { restoredShape } from '../../cluster/spec.js';
import { holdersOf } from '../../cluster/virtual-ip.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { isNode } from '../../inventory/model.js';
import { isSelected } from './limit.js';

export function availabilityStatus(fleet: FleetReader): Promise<StatusItem[]> {
  return collect([virtualIpStatus, etcdStatus], (itemsOf) => itemsOf(fleet));
}

async function virtualIpStatus(fleet: FleetReader): Promise<StatusItem[]> {
  const { virtualIp } = fleet.inventory.get(kubernetesSettings);
  if (virtualIp === undefined) return [];
  const [holders, planes] = await Promise.all([holdersOf(fleet, virtualIp), controlPlanes(fleet)]);
  const problem = planes.find(({ host }) => host.name === holders[0]?.name)?.problem;
  const fault = holders.length > 1 ? ' at once: VRRP does not pass between them' : problem && `, but ${problem}`;
  const names = holders.map(({ name }) => name).join(' and ');
  const detail = names ? `on ${names}${fault ?? ''}` : 'on no control plane that is reachable';
  return [{ kind: 'virtual-ip', name: virtualIp, state: names && !fault ? 'ok' : 'failed', detail }];
}

/** A single member that is well gets no item, as its API answers only if it is up. */
async function etcdStatus(fleet: FleetReader): Promise<StatusItem[]> {
  const { members = [], faults = [] } = (await etcdHealth(fleet)) ?? {};
  const failed = (fault: EtcdFault): StatusItem => {
    const name = fault.kind === 'left-behind' ? 'split' : fault.kind;
    return { kind: 'etcd', name, state: 'failed', detail: describeFault(fault) };
  };
  const items = faults.filter(({ kind }) => kind !== 'member').map(failed);
  const counts = members.length > 1 && members.some(({ healthy }) => healthy);
  return counts ? [...items, { kind: 'etcd', name: 'members', ...etcdVerdict(members) }] : items;
}

export function etcdVerdict(members: readonly MemberHealth[]): Pick<StatusItem, 'state' | 'detail'> {
  const voters = members.filter(({ voting }) => voting);
  const up = voters.filter(({ healthy }) => healthy).length;
  const faults = members.flatMap((member) => memberTrouble(member) ?? []);
  const detail = [`${up} of ${voters.length} up, ${quorumOf(voters.length)} needed`, ...faults].join('; ');
  return { state: faults.length > 0 ? 'failed' : 'ok', detail };
}

/**
 * Has `plan` and `up` name what is wrong with the control planes. Only a split without a plain winner stops the run,
 * as any change might go to the wrong cluster. A restore is the cure for that, so it is let through.
 */
export async function controlPlaneFaults(context: CheckContext): Promise<string[]> {
  if (!isNode(context.host) || context.parameter(restoredShape)) return [];
  const [planes, health] = await Promise.all([controlPlanes(context), etcdHealth(context)]);
  // One host tells it all, and that must be one which is within reach.
  const reached = planes.find(({ host, membership }) => membership && isSelected(context, host))?.host;
  const teller = reached ?? context.selected.find((host) => isNode(host) && !host.roles.includes('control-plane'));
  if (teller?.name !== context.host.name) return [];
  const faults = health?.faults ?? [];
  const splits = faults.filter(({ kind }) => kind === 'split');
  for (const fault of faults) if (!splits.includes(fault)) context.warn(describeFault(fault));
  const answers = planes.some(({ api }) => api);
  for (const { host, membership, problem } of planes) {
    const isTold = faults.some(({ kind, hosts }) => kind !== 'alarm' && hosts.includes(host.name));
    if (answers && problem && membership?.controlPlane && !isTold)
      context.warn(`the control plane ${host.name} does not serve the API: ${problem}`);
  }
  return splits.map(describeFault);
}
