import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { etcdAt, ownEtcd, type EtcdPeer } from '../../facts/etcd.js';
import { CONTROL_PLANE_LABEL, internalAddress } from '../../facts/kubectl.js';
import { hostsWithRole, type Host } from '../../inventory/model.js';
import { collect, controlPlanes, readOnEach, unlistedNodes, type ControlPlane } from '../live.js';
import { alarmFaults, memberFaults, silenceFault, splitFaults, type EtcdFault } from './faults.js';
import { isLeftBehind, lists, type Sighting } from './split.js';

export interface MemberHealth extends EtcdPeer {
  /** Its process answers. */
  readonly runs: boolean;
  /** It is also in touch with a majority. */
  readonly healthy: boolean;
}

export interface EtcdHealth {
  /** A control plane whose member runs, and is in the cluster that counts. */
  readonly via: Host | undefined;
  /** Empty if no member answers. */
  readonly members: readonly MemberHealth[];
  /** The members that run on with the data from before a restore, whether or not the inventory lists their hosts. */
  readonly leftBehind: readonly Sighting[];
  readonly alarm: string | undefined;
  /** The root cause comes first. */
  readonly faults: readonly EtcdFault[];
}

/**
 * etcd's quorum, alarms and splits, from the members themselves, so it also works while the API is down. Undefined if
 * no control plane within reach has a member set up, as before `kubeadm init` or with an external etcd.
 */
export async function etcdHealth(fleet: FleetReader): Promise<EtcdHealth | undefined> {
  const hosts = hostsWithRole(fleet.inventory, 'control-plane');
  const [answers, planes] = await Promise.all([readOnEach(fleet, hosts, ownEtcd), controlPlanes(fleet)]);
  if (answers.length === 0) return undefined;
  const listed = answers.flatMap(({ host, value }) => {
    const caHash = planes.find((plane) => plane.host.name === host.name)?.membership?.caHash;
    return 'value' in value ? { host, name: host.name, caHash, view: value.value } : [];
  });
  const current = listed.filter((one) => !isLeftBehind(one, listed));
  const witness = current.find(({ view }) => view.serves) ?? current[0];
  if (!witness) {
    const silent = answers.flatMap(({ host, value }) => ('problem' in value ? { name: host.name, ...value } : []));
    const faults = [...splitFaults(listed, [], hosts), ...silenceFault(silent)];
    return { via: undefined, members: [], leftBehind: listed, alarm: undefined, faults };
  }

  const isAsked = ({ name, address }: Pick<EtcdPeer, 'name' | 'address'>): boolean =>
    answers.some(({ host }) => host.name === name || host.address === address) ||
    listed.some(({ view }) => view.address === address);
  const suspects = new Map([...otherPlanes(fleet, planes), ...witness.view.members].map((one) => [one.address, one]));
  const others = await collect([...suspects.values()], async (one): Promise<Sighting[]> => {
    const answer = isAsked(one) ? undefined : await ifReachable(fleet.on(witness.host).read(etcdAt(one.address)));
    return answer && 'value' in answer ? [{ name: one.name, caHash: witness.caHash, view: answer.value }] : [];
  });

  const all = [...listed, ...others].filter(({ caHash }) => caHash === witness.caHash);
  const isOurs = ({ view }: Sighting): boolean => view.clusterId === witness.view.clusterId;
  const isStray = (one: Sighting): boolean => others.includes(one) && !isOurs(one) && !lists(witness.view, one.view);
  const leftBehind = all.filter((one) => isLeftBehind(one, all) || isStray(one));
  const ours = all.filter(isOurs);
  const members = witness.view.members.map((member) => {
    const own = ours.find(({ view }) => view.address === member.address);
    return { ...member, runs: own !== undefined, healthy: own?.view.serves ?? false };
  });
  const alarm = ours.map(({ view }) => view.alarm).find(Boolean);
  const rest = all.filter((one) => !leftBehind.includes(one));
  const faults = [...splitFaults(leftBehind, rest, hosts), ...alarmFaults(alarm, members)];
  // The members of a corrupt cluster refuse every read, which says nothing about its quorum.
  if (alarm !== 'CORRUPT') faults.push(...memberFaults(members));
  return { via: witness.host, members, leftBehind, alarm, faults };
}

/** The control planes that SSH does not reach, and those that only the API knows, as it does after a restore. */
function otherPlanes(fleet: FleetReader, planes: readonly ControlPlane[]): Pick<EtcdPeer, 'name' | 'address'>[] {
  const cluster = planes.find(({ api }) => api)?.api;
  const unlisted = (cluster ? unlistedNodes(fleet.inventory, cluster) : []).flatMap((node) => {
    const address = internalAddress(node);
    return address && CONTROL_PLANE_LABEL in (node.metadata.labels ?? {}) ? { name: node.metadata.name, address } : [];
  });
  return [...planes.flatMap(({ host, membership }) => (membership ? [] : host)), ...unlisted];
}
