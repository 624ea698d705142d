import { task } from '../../engine/task.js';
import { liveIpset } from '../../facts/firewalld.js';
import { marked } from '../../resources/compose.js';
import { addressSets, firewallRules } from '../../resources/firewall.js';
import { speakerPorts } from '../addons/metallb/firewall.js';
import { clusterRules, CONTROL_PLANES, NODES } from '../kubernetes/firewall.js';
import { clusterSpec } from '../kubernetes/spec.js';

/**
 * The sets are emptied last, as their entries are what shows that the rules are ours. They are not deleted: that takes
 * a reload, which drops every rule of the user's that was never made permanent.
 */
export const resetFirewall = task('reset-firewall', 'Close the cluster ports in firewalld', async (context) => {
  const { read, host } = context;
  const [nodes = [], planes = [], spec] = await Promise.all([
    read(liveIpset(NODES)),
    read(liveIpset(CONTROL_PLANES)),
    clusterSpec(context),
  ]);
  if (nodes.length + planes.length === 0) return [];
  const rules = clusterRules({ ...host, roles: [planes.length > 0 ? 'control-plane' : 'worker'] }, spec);
  return [
    firewallRules({ ...rules, peerPorts: [...(rules.peerPorts ?? []), ...speakerPorts], state: 'absent' }),
    addressSets({ ...(nodes.length > 0 && { [NODES]: [] }), ...(planes.length > 0 && { [CONTROL_PLANES]: [] }) }),
  ].map((resource) => marked({ risk: 'remove' }, resource));
});
