import type { ApplyContext, FleetReader } from '../engine/context.js';
import { ifReachable, StepError } from '../engine/errors.js';
import { parsedFile } from '../facts/files.js';
import { localAddresses } from '../facts/network.js';
import { unitState } from '../facts/units.js';
import { hostsWithRole, type Host } from '../inventory/model.js';
import { MANAGED_NOTE } from '../resources/file.js';
import { sh } from '../ssh/script.js';
import { collect, controlPlanes, readOnEach } from './live.js';

export const KEEPALIVED_CONF = '/etc/keepalived/keepalived.conf';
const MOVE_SECONDS = 20;

export interface OurVrrp {
  readonly virtualIp: string;
  /** The addresses of the other control planes. */
  readonly peers: readonly string[];
  /** The first release had keepalived check only the API. */
  readonly checksQuorum: boolean;
}

export function parseKeepalived(config: string): OurVrrp | undefined {
  const list = (name: string): string[] =>
    new RegExp(`${name} \\{([^}]*)\\}`).exec(config)?.[1]?.match(/\d+\.\d+\.\d+\.\d+/g) ?? [];
  const [virtualIp] = list('virtual_ipaddress');
  if (!config.includes(MANAGED_NOTE) || !virtualIp) return undefined;
  return { virtualIp, peers: list('unicast_peer'), checksQuorum: config.includes('etcd_quorum') };
}

/** What keepalived is set up to do, if it was provision that set it up. */
export const ourKeepalived = parsedFile('keepalived config', KEEPALIVED_CONF, parseKeepalived);

/** The control planes that have the address now. */
export async function holdersOf(
  fleet: FleetReader,
  virtualIp: string,
  among: readonly Host[] = hostsWithRole(fleet.inventory, 'control-plane'),
): Promise<Host[]> {
  const planes = await readOnEach(fleet, among, localAddresses);
  return planes.flatMap(({ host, value }) => (value.some(({ address }) => address === virtualIp) ? host : []));
}

/**
 * Hands the virtual IP to another control plane, if this host has it and another can serve it. A keepalived that stops
 * tells its peers to take over at once, and one that starts never takes the address back. So a restart is all that it
 * takes, and there is nothing to undo after the work, or after a run that was interrupted.
 */
export async function moveVirtualIpAway(context: ApplyContext): Promise<void> {
  const { host } = context;
  if (!host.roles.includes('control-plane')) return;
  const vrrp = await context.read(ourKeepalived);
  if (!vrrp || (await holdersOf(context, vrrp.virtualIp, [host])).length === 0) return;
  const heirs = await collect(await controlPlanes(context), async ({ host: peer, api }) => {
    if (!api || !vrrp.peers.includes(peer.address)) return [];
    return (await ifReachable(context.on(peer).read(unitState('keepalived.service'))))?.active ? [peer] : [];
  });
  if (heirs.length === 0) return;

  await context.run(sh`systemctl restart keepalived`);
  const moved = async (): Promise<true | string> =>
    (await holdersOf(context, vrrp.virtualIp, heirs)).length > 0 || 'none has taken it';
  await context.waitFor('another control plane to take the virtual IP', MOVE_SECONDS, moved).catch((error: unknown) => {
    if (!(error instanceof StepError)) throw error;
    const hint = `This host was left running. See \`journalctl -u keepalived\` on ${heirs[0]?.name}.`;
    throw new StepError(error.message, { hint });
  });
}
