// A node that joins under `--limit` is unknown to the firewalls of the nodes that were left out, and they drop its
// pods' traffic. It registers with a taint, and keeps it until they all admit it.
import type { FleetReader } from '../engine/context.js';
import { ifReachable } from '../engine/errors.js';
import { tcpCall } from '../facts/calls.js';
import { readiness, type KubeNode } from '../facts/kubectl.js';
import { isNode, type Host, type Taint } from '../inventory/model.js';
import { admittedEntries } from '../resources/firewall.js';
import { isDrainedNode } from './drained.js';
import { collect, nodeOf, type LiveCluster } from './live.js';
import { nodesAtHand } from './paths/sources.js';
import { NODES } from './ports.js';
import { osSettings } from './settings/hosts.js';

export const AWAITING_PEERS: Taint = { key: 'provision/awaiting-peers', effect: 'NoSchedule' };

/** The firewall opens it to the same addresses as the pod network's port. */
const KUBELET_PORT = 10_250;

export function awaitsPeers({ spec }: KubeNode): boolean {
  return spec.taints?.some(({ key }) => key === AWAITING_PEERS.key) ?? false;
}

/** The hosts beyond `--limit`. The firewalls of the others learn of a new node in the run that adds it. */
export function leftOut(fleet: FleetReader): Host[] {
  return fleet.once(findLeftOut);
}

function findLeftOut({ inventory, selected }: FleetReader): Host[] {
  const names = new Set(selected.map(({ name }) => name));
  return inventory.hosts.filter(({ name }) => !names.has(name));
}

/**
 * The Ready nodes `among` some hosts that are not known to admit this one. The run logs in to no worker beyond
 * `--limit`, so the host itself calls those.
 */
export async function strangersTo(
  fleet: FleetReader,
  cluster: LiveCluster,
  host: Host,
  among = fleet.inventory.hosts,
): Promise<Host[]> {
  if (fleet.inventory.get(osSettings).firewall === 'unmanaged') return [];
  const isAtHand = (one: Host): boolean => fleet.once(nodesAtHand).some(({ name }) => name === one.name);
  const admits = async (peer: Host): Promise<boolean> => {
    const asked =
      isAtHand(peer) && (await ifReachable(admittedEntries(fleet.on(peer), NODES).then((entries) => ({ entries }))));
    if (asked) return asked.entries?.includes(host.address) ?? true;
    const call = tcpCall(peer.address, KUBELET_PORT, { seconds: 5 });
    return isAtHand(host) && (await ifReachable(fleet.on(host).read(call))) === true;
  };
  const peers = among.filter((peer) => {
    const node = isNode(peer) && peer.name !== host.name && nodeOf(cluster, peer);
    // A drained node has no pods to talk to, and `uncordon` brings its firewall up to date.
    return node && readiness(node) === true && !isDrainedNode(node);
  });
  return collect(peers, async (peer) => ((await admits(peer)) ? [] : [peer]));
}
