import type { FleetReader } from '../../engine/context.js';
import { sourceAddresses } from '../../facts/source-addresses.js';
import { isNode, type Host } from '../../inventory/model.js';
import { readOnEach } from '../live.js';

/** Every run logs in to the control planes, but to no worker beyond `--limit`. */
export function nodesAtHand({ inventory, selected }: FleetReader): Host[] {
  const chosen = new Set(selected.map(({ name }) => name));
  return inventory.hosts.filter(
    (host) => isNode(host) && (chosen.has(host.name) || host.roles.includes('control-plane')),
  );
}

/** The addresses that each node's traffic to the others comes from, by its node address. It lacks those not asked. */
export function nodeSources(fleet: FleetReader): Promise<ReadonlyMap<string, readonly string[]>> {
  return fleet.once(readSources);
}

async function readSources(fleet: FleetReader): Promise<Map<string, string[]>> {
  const peers = fleet.inventory.hosts.filter(isNode).map(({ address }) => address);
  const found = await readOnEach(fleet, fleet.once(nodesAtHand), sourceAddresses(peers));
  return new Map(found.map(({ host, value }) => [host.address, value]));
}
