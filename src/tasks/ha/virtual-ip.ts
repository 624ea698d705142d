import { leftOut } from '../../cluster/awaiting-peers.js';
import { isDrained } from '../../cluster/drained.js';
import { readOnEach } from '../../cluster/live.js';
import { CONTROL_PLANES, rulesFor, type Port } from '../../cluster/ports.js';
import { osSettings } from '../../cluster/settings/hosts.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import {
  holdersOf,
  KEEPALIVED_CONF,
  moveVirtualIpAway,
  ourKeepalived,
  type OurVrrp,
} from '../../cluster/virtual-ip.js';
import type { FleetReader } from '../../engine/context.js';
import { skip, task } from '../../engine/task.js';
import { localAddresses } from '../../facts/network.js';
import { hostsWithRole, isNode, type Host } from '../../inventory/model.js';
import { packages } from '../../platform/index.js';
import { change, lazily, withChangeOptions } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { firewallRules } from '../../resources/firewall.js';
import { service } from '../../resources/service.js';
import { sh } from '../../ssh/script.js';
import { API_CHECK, apiCheck, keepalivedConfig, QUORUM_CHECK, quorumCheck } from './keepalived.js';
import { isSelected } from './limit.js';
import { withoutSplitGuard } from './split-guard.js';

export const VRRP: Port = {
  port: 'vrrp',
  from: CONTROL_PLANES,
  on: 'control-plane',
  purpose: 'keepalived',
  when: (inventory) => inventory.get(kubernetesSettings).virtualIp !== undefined,
  separate: true,
};

/** The reachable control planes on which provision has set up keepalived. */
export function vrrpHosts(fleet: FleetReader): Promise<{ host: Host; value: OurVrrp }[]> {
  return readOnEach(fleet, hostsWithRole(fleet.inventory, 'control-plane'), ourKeepalived);
}

export const virtualIp = task('virtual-ip', 'Keep the virtual IP on a healthy control plane', async (context) => {
  const { host, inventory, read } = context;
  const { virtualIp } = inventory.get(kubernetesSettings);
  if (virtualIp === undefined) return [];
  const [addresses, current, running, drained] = await Promise.all([
    read(localAddresses),
    read(ourKeepalived),
    vrrpHosts(context),
    isDrained(context),
  ]);
  // A host that gets no VRRP adverts from the holder of the address would take the address too.
  const unaware = running.filter((peer) => !isSelected(context, peer.host) && !peer.value.peers.includes(host.address));
  if (unaware.length > 0) {
    return skip(`keepalived on ${unaware.map((peer) => peer.host.name).join(', ')} must learn of this host first`);
  }

  const nic = addresses.find(({ address }) => address === host.address)?.nic ?? '';
  const peers = hostsWithRole(inventory, 'control-plane')
    .map(({ address }) => address)
    .filter((address) => address !== host.address);
  const content = keepalivedConfig({ virtualIp, nic, address: host.address, peers });
  const config = file({ path: KEEPALIVED_CONF, content });
  // Unlike a new peer, a new check makes keepalived let go of the address until the check has passed.
  const gainsCheck = current && !current.checksQuorum;
  const risk = current && current.virtualIp !== virtualIp ? 'remove' : gainsCheck ? 'restart' : undefined;
  return [
    packages({ packages: ['keepalived'] }),
    inventory.get(osSettings).firewall !== 'unmanaged' && firewallRules(rulesFor([VRRP])),
    file({ path: API_CHECK, content: apiCheck(host.address), mode: '0700' }),
    file({ path: QUORUM_CHECK, content: quorumCheck(virtualIp), mode: '0700' }),
    risk ? withChangeOptions({ risk }, config) : config,
    !(drained && peers.length > 0) &&
      service({ name: 'keepalived', state: 'running', enabled: true, watch: [KEEPALIVED_CONF], reloads: true }),
  ];
});

/** A drained host must not take the address when it boots in the middle of its repair. The only control plane keeps it. */
export const leaveVirtualIp = task('leave-virtual-ip', 'Leave the virtual IP to the others', async (context) => {
  const vrrp = await context.read(ourKeepalived);
  if (!vrrp || vrrp.peers.length === 0) return [];
  const holds = (await holdersOf(context, vrrp.virtualIp, [context.host])).length > 0;
  return [
    holds && change({ summary: `hand ${vrrp.virtualIp} to another control plane`, apply: moveVirtualIpAway }),
    service({ name: 'keepalived', state: 'stopped', enabled: false }),
  ];
});

/** keepalived's config is removed last, as it tells a later run that the rest is ours to remove. */
const withoutVirtualIp = lazily(async ({ read }) => {
  const current = await read(ourKeepalived);
  if (!current) return [];
  const giveUp = change({
    summary: `stop keepalived, and give up the virtual IP ${current.virtualIp}`,
    risk: 'remove',
    // keepalived takes the address off by itself, unless it was killed.
    apply: ({ run }) =>
      run(sh`
        ! systemctl cat keepalived >/dev/null 2>&1 || systemctl disable --now keepalived
        ip -o -4 address show to ${current.virtualIp} | while read -r _ nic _ cidr _; do ip address del "$cidr" dev "$nic"; done
        rm -f /etc/systemd/system/keepalived.service.d/90-provision-watch-*.conf ${[API_CHECK, QUORUM_CHECK, KEEPALIVED_CONF]}
        systemctl daemon-reload`),
  });
  return [firewallRules({ ...rulesFor([VRRP]), state: 'absent' }), giveUp];
});

/** This is a task of its own, as it must run after the nodes have been pointed elsewhere. */
export const oldVirtualIp = task('old-virtual-ip', 'Give up a virtual IP that left the inventory', async (context) => {
  if (context.inventory.get(kubernetesSettings).virtualIp !== undefined) return [];
  const stillUsed = leftOut(context).some(isNode) && (await context.read(ourKeepalived));
  return stillUsed ? skip('nodes beyond --limit may still use it') : withoutVirtualIp;
});

export const resetVirtualIp = task('reset-virtual-ip', 'Give up the virtual IP, and remove the split guard', () => [
  withoutVirtualIp,
  ...withoutSplitGuard,
]);
