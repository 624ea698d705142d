import { skip, task } from '../../../engine/task.js';
import { marked } from '../../../resources/compose.js';
import { firewallRules } from '../../../resources/firewall.js';
import { NODES } from '../../kubernetes/firewall.js';
import { osSettings } from '../../os/settings.js';
import { metallbSettings } from './settings.js';

/** The speakers agree on who announces an address over this port. */
export const speakerPorts = ['7946/tcp', '7946/udp'].map((port) => ({ port, from: NODES }));

export const metallbFirewall = task('metallb-firewall', "Open MetalLB's port between nodes", ({ inventory }) => {
  if (inventory.get(osSettings).firewall === 'unmanaged') return skip('os.firewall is unmanaged');
  if (inventory.get(metallbSettings)) return [firewallRules({ peerPorts: speakerPorts })];
  return [marked({ risk: 'remove' }, firewallRules({ peerPorts: speakerPorts, state: 'absent' }))];
});
