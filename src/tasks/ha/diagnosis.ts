import {
  causesAnywhere,
  causesOn,
  hostCommand,
  provisionCommand,
  type Examination,
  type Finding,
  type ReportFile,
} from '../../cluster/diagnosis.js';
import type { EtcdFault } from '../../cluster/etcd/faults.js';
import { etcdHealth } from '../../cluster/etcd/health.js';
import { collect, controlPlanes } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { holdersOf } from '../../cluster/virtual-ip.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { ownEtcd } from '../../facts/etcd.js';
import { journalTail, unitState } from '../../facts/units.js';
import type { Host, Inventory } from '../../inventory/model.js';
import { GUARD_UNIT } from './split-guard.js';
import { vrrpHosts } from './virtual-ip.js';

function commandFor({ kind, hosts }: EtcdFault, inventory: Inventory, alarm: string | undefined): string | undefined {
  const listed = hosts.every((name) => inventory.hosts.some((host) => host.name === name));
  if (kind === 'left-behind' && listed) return provisionCommand(inventory, 'up', '--allow', 'remove');
  return kind === 'alarm' && alarm === 'NOSPACE' ? provisionCommand(inventory, 'up') : undefined;
}

async function examineEtcd(fleet: FleetReader): Promise<Finding[]> {
  const { faults = [], members = [], alarm } = (await etcdHealth(fleet)) ?? {};
  const evidence = members.map(
    ({ name, address, runs, healthy }) =>
      `${name} at ${address}: ${healthy ? 'has a quorum' : runs ? 'runs without a quorum' : 'does not answer'}`,
  );
  return faults.map((fault) => {
    const { kind, hosts, problem, cure } = fault;
    // Lost quorum stays a finding of its own when hosts are down, as it has its own way out.
    const causes = hosts.flatMap((name) => causesOn(name, 'disk', 'containerd', 'certificate', 'kubelet', 'etcd'));
    const follows =
      kind === 'member'
        ? [...causes, ...causesOn(hosts[0], 'host'), ...causesAnywhere('path')]
        : kind === 'quorum'
          ? causes
          : [];
    const host = kind === 'member' ? hosts[0] : undefined;
    const command = commandFor(fault, fleet.inventory, alarm);
    return { area: 'etcd', host, summary: problem, evidence, advice: cure, command, follows };
  });
}

async function examineVirtualIp(fleet: FleetReader): Promise<Finding[]> {
  const { inventory } = fleet;
  const { virtualIp } = inventory.get(kubernetesSettings);
  if (virtualIp === undefined) return [];
  const [holders, planes, configured] = await Promise.all([
    holdersOf(fleet, virtualIp),
    controlPlanes(fleet),
    vrrpHosts(fleet),
  ]);
  const area = 'control-plane';
  const mend = provisionCommand(inventory, 'up', '--tags', 'firewall,virtual-ip');
  const stopped = await collect(configured, async ({ host }): Promise<Finding[]> => {
    const unit = await ifReachable(fleet.on(host).read(unitState('keepalived.service')));
    if (!unit || unit.active) return [];
    const summary = `keepalived is stopped, so the virtual IP ${virtualIp} cannot move to or from this host`;
    return [{ area, host: host.name, summary, advice: 'Start keepalived.', command: mend }];
  });
  const serving = planes.filter(({ api }) => api).map(({ host }) => host);
  if (holders.length > 1) {
    const summary = `the virtual IP ${virtualIp} is on ${holders.map(({ name }) => name).join(' and ')} at once`;
    const advice = 'Let VRRP (IP protocol 112) pass between the control planes.';
    return [...stopped, { area, summary, advice, command: mend, follows: causesAnywhere('path', 'etcd') }];
  }
  // While no API server answers, it is right that nobody has the address.
  const [heir] = serving;
  if (!heir || holders.some((host) => serving.includes(host)) || stopped.length >= serving.length) return stopped;
  const isSetUp = configured.some(({ value }) => value.virtualIp === virtualIp);
  const finding: Finding = {
    area,
    summary: `the virtual IP ${virtualIp} is on no control plane whose API answers`,
    evidence: holders.map(({ name }) => `it is on ${name}`),
    advice: isSetUp ? "Read keepalived's log, which names the check that fails." : 'Set it up.',
    command: isSetUp ? hostCommand(inventory, heir.name, journalTail('keepalived')) : provisionCommand(inventory, 'up'),
    follows: causesAnywhere('host', 'etcd'),
  };
  return [...stopped, finding];
}

export const availabilityExaminations: readonly Examination[] = [
  { subject: 'etcd', on: 'cluster', examine: examineEtcd },
  { subject: 'the virtual IP', on: 'cluster', examine: examineVirtualIp },
];

export function availabilityFiles({ roles }: Host): ReportFile[] {
  if (!roles.includes('control-plane')) return [];
  return [
    { file: 'etcd-members.txt', script: ownEtcd.script },
    { file: 'logs/split-guard.log', script: journalTail(GUARD_UNIT, 50) },
  ];
}
