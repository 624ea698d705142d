import { problems } from '../../cluster/guards.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { membership } from '../../facts/kubeadm.js';
import { clockMs, machineId } from '../../facts/system.js';
import { hostsWithRole, isNode } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';

// kubeadm dates its certificates only five minutes back, and etcd and tokens suffer well before that.
const REFUSED_SKEW_SECONDS = 60;
const WARNED_SKEW_SECONDS = 5;

interface Peer {
  readonly name: string;
  readonly machineId: string;
  /** Its clock less ours. The reading was taken at some moment of the round trip, so it is a range. */
  readonly offsetMs: readonly [least: number, most: number];
}

/** The nodes of this run, control planes first. */
async function readPeers(fleet: FleetReader, clock = clockMs): Promise<Peer[]> {
  const hosts = new Set([...hostsWithRole(fleet.inventory, 'control-plane'), ...fleet.selected.filter(isNode)]);
  const peers = await Promise.all(
    [...hosts].map(async (host): Promise<Peer | undefined> => {
      const { read } = fleet.on(host);
      const asked = Date.now();
      const answer = await ifReachable(Promise.all([read(machineId), read(clock)]));
      return answer && { name: host.name, machineId: answer[0], offsetMs: [answer[1] - Date.now(), answer[1] - asked] };
    }),
  );
  return peers.filter((peer) => peer !== undefined);
}

/** The comment keeps the first reading of a clock from being served again. */
function readPeersAgain(fleet: FleetReader): Promise<Peer[]> {
  return readPeers(fleet, { ...clockMs, script: sh`${clockMs.script} # again` });
}

export function skewSeconds(
  { offsetMs: own }: Pick<Peer, 'offsetMs'>,
  { offsetMs: other }: Pick<Peer, 'offsetMs'>,
): number {
  return Math.round(Math.max(own[0] - other[1], other[0] - own[1], 0) / 1000);
}

/** Compares a node with the others. For a member these are warnings, as it has been working so far. */
export async function peerProblems(context: CheckContext): Promise<string[]> {
  if (!isNode(context.host)) return [];
  const found = await compare(context, context.once(readPeers));
  if (found.length === 0 || (await context.earlierChanges()).some(({ passive }) => !passive)) return found;
  // The plays of `playbooks.before` may have mended it since the run began.
  return compare(context, context.once(readPeersAgain));
}

async function compare(context: CheckContext, reading: Promise<Peer[]>): Promise<string[]> {
  const [peers, { joined }] = await Promise.all([reading, context.read(membership)]);
  const [first] = peers;
  const own = peers.find(({ name }) => name === context.host.name);
  if (!own || !first) return [];

  const twin = peers.find((peer) => peer !== own && own.machineId !== '' && peer.machineId === own.machineId);
  const cloned = twin && `it has the same machine id as ${twin.name}; on a clone, empty /etc/machine-id and reboot`;
  const skew = skewSeconds(own, first);
  const skewed =
    skew >= WARNED_SKEW_SECONDS && `its clock is ${skew} s off that of ${first.name}; set up time sync (chronyd)`;
  const refused = joined ? [] : problems(cloned, skew >= REFUSED_SKEW_SECONDS && skewed);
  for (const problem of problems(cloned, skewed)) if (!refused.includes(problem)) context.warn(problem);
  return refused;
}
