import type { Survey } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import type { Change, Resource } from '../../engine/task.js';
import { liveIpset } from '../../facts/firewalld.js';
import { hostsWithRole, type Host } from '../../inventory/model.js';
import { addressSets } from '../../resources/firewall.js';
import { CONTROL_PLANES, NODES } from '../kubernetes/firewall.js';

export function isSelected({ selected }: Survey, host: Host): boolean {
  return selected.some(({ name }) => name === host.name);
}

/** etcd cannot take a member that its firewalls shut out, so this much is done on control planes beyond `--limit`. */
export const admittedByPeers: Resource = async (context) => {
  const { address } = context.host;
  const peers = hostsWithRole(context.inventory, 'control-plane').filter((peer) => !isSelected(context, peer));
  const changes = peers.flatMap((peer) =>
    [CONTROL_PLANES, NODES].map(async (set): Promise<Change[]> => {
      const entries = await ifReachable(context.on(peer).read(liveIpset(set)));
      if (!entries || entries.includes(address)) return [];
      const wanted = addressSets({ [set]: [...entries, address].sort() });
      return [{ summary: `add ${address} to ${set} on ${peer.name}`, apply: (host) => host.converge([wanted], peer) }];
    }),
  );
  return (await Promise.all(changes)).flat();
};
