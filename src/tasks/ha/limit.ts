import { leftOut } from '../../cluster/awaiting-peers.js';
import { addressIn } from '../../cluster/endpoint.js';
import { collect } from '../../cluster/live.js';
import { nodeSources } from '../../cluster/paths/sources.js';
import { CONTROL_PLANES, NODES } from '../../cluster/ports.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import type { Change, Resource } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { isNode, type Host } from '../../inventory/model.js';
import { addressSets, admittedEntries } from '../../resources/firewall.js';

const MOST_NAMES = 8;

export function isSelected(fleet: FleetReader, host: Host): boolean {
  return !leftOut(fleet).includes(host);
}

function controlPlanesLeftOut(fleet: FleetReader): Host[] {
  return leftOut(fleet).filter(({ roles }) => roles.includes('control-plane'));
}

/** Opens the firewalls of control planes beyond `--limit` to this host, as it could not join their etcd otherwise. */
export const admittedByPeers: Resource = async (context) => {
  const { address } = context.host;
  const own = new Set([address, ...((await nodeSources(context)).get(address) ?? [])]);
  return collect(controlPlanesLeftOut(context), (peer) =>
    collect([CONTROL_PLANES, NODES], async (set): Promise<Change[]> => {
      const entries = await ifReachable(admittedEntries(context.on(peer), set));
      const missing = [...own].filter((one) => entries?.includes(one) === false);
      if (!entries || missing.length === 0) return [];
      const wanted = addressSets({ [set]: [...entries, ...missing].sort() });
      return [
        {
          summary: `add ${missing.join(', ')} to ${set} on ${peer.name}`,
          apply: (host) => host.converge([wanted], peer),
        },
      ];
    }),
  );
};

/**
 * Names what the nodes beyond `--limit` have yet to learn about this one. Only control planes are asked, which every
 * run reads anyway: a host may have been left out because it is not to be touched, or is down.
 */
export async function warnOfPendingPeers(context: CheckContext): Promise<void> {
  const { host, inventory } = context;
  const peers = leftOut(context).filter(isNode);
  if (peers.length === 0 || (await clusterSpec(context)).origin === 'new') return;
  const witnesses = controlPlanesLeftOut(context).map((peer) => {
    const reader = context.on(peer);
    return ifReachable(Promise.all([reader.read(fileText('/etc/hosts')), admittedEntries(reader, NODES)]));
  });
  const answers = (await Promise.all(witnesses)).filter((answer) => answer !== undefined);
  const isUnknown = ([hosts = '', entries]: (typeof answers)[number]): boolean =>
    addressIn(hosts, host.name) !== host.address || entries?.includes(host.address) === false;
  if (answers.length > 0 ? !answers.some(isUnknown) : (await context.read(membership)).joined) return;

  const names = peers.slice(0, MOST_NAMES).map(({ name }) => name);
  const more = peers.length > MOST_NAMES ? ` and ${peers.length - MOST_NAMES} more` : '';
  const vrrp = host.roles.includes('control-plane') && inventory.get(kubernetesSettings).virtualIp !== undefined;
  context.warn(
    `still pending on ${names.join(', ')}${more}: ${host.name} in /etc/hosts${vrrp ? ", among keepalived's peers" : ''} ` +
      `and in the firewall's address sets, without which it takes no pods. ` +
      `Run \`provision up --tags hosts-file,firewall${vrrp ? ',virtual-ip' : ''}\` without --limit`,
  );
}
