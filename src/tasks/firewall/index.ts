import { isIPv4 } from 'node:net';
import { hostSettingApplies, notNamed } from '../../cluster/defaults.js';
import type { Feature } from '../../cluster/feature.js';
import { liveCluster } from '../../cluster/live.js';
import { nodeSources } from '../../cluster/paths/sources.js';
import {
  CONTROL_PLANES,
  NODES,
  portsOn,
  possiblePortsOn,
  rulesFor,
  withoutSeparate,
  type DeclaredPorts,
  type Port,
} from '../../cluster/ports.js';
import { API_PORT, splitEndpoint } from '../../cluster/settings/endpoint.js';
import { osSettings } from '../../cluster/settings/hosts.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec, type ClusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { skip, task, type Resource, type Resources, type Wanted } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { CONTROL_PLANE_LABEL, internalAddress } from '../../facts/kubectl.js';
import { ufwOf, type Ufw } from '../../facts/ufw.js';
import { hostsWithRole, isNode, type Host, type Inventory } from '../../inventory/model.js';
import { consentTo, withChangeOptions } from '../../resources/compose.js';
import { firewalldIsOn, firstZone, setEntries } from '../../resources/firewall-zones.js';
import { addressSets, firewallRules, knownEntries, type FirewallSpec } from '../../resources/firewall.js';
import { firewalldRules, firewalldSets } from '../../resources/firewalld.js';
import { closesWayToPods, withoutUfwRules } from '../../resources/ufw/cluster-rules.js';

/** The feature that opens and closes the ports which the other features declare. */
export function firewall(declared: DeclaredPorts): Feature {
  const ports = withoutSeparate(declared);
  return {
    tasks: [task('firewall', 'Open the cluster ports in the firewall', (context) => openPorts(context, ports))],
    cleanUp: task('reset-firewall', 'Close the cluster ports in the firewall', (context) =>
      closedPorts(context, ports),
    ),
  };
}

/** NodePorts need no rule each: kube-proxy rewrites them before a firewall filters, and such traffic is let through. */
function clusterRules(ports: readonly Port[], { podCidr, serviceCidr }: ClusterSpec): FirewallSpec {
  const podRanges = podCidr.split(',');
  return { ...rulesFor(ports), podRanges, trustedSources: [...podRanges, ...serviceCidr.split(',')] };
}

/** A node calls the API on the control planes, and at its endpoint. A DNS name may lead anywhere. */
function apiCalls(inventory: Inventory): FirewallSpec['calls'] {
  const { virtualIp, endpoint } = inventory.get(kubernetesSettings);
  const shared = [virtualIp ?? endpoint ?? []].flat().map(splitEndpoint);
  return [
    { port: `${API_PORT}/tcp`, to: NODES },
    ...shared.map(({ name, port }) => ({ port: `${port}/tcp`, to: isIPv4(name) ? name : undefined })),
  ];
}

/** Other machines may route to the pods of a node that ran before it had provision's rules. */
function consentToClosePods(ufw: Ufw, rules: FirewallSpec): Resource {
  return async ({ read }) => {
    if (!closesWayToPods(ufw, rules) || !(await read(membership)).joined) return [];
    const summary = "put traffic that other machines route straight to pods under ufw's policy, which denies it";
    return [consentTo('restrict', summary, { keep: 'os.firewall: unmanaged' })];
  };
}

async function openPorts(context: CheckContext, ports: DeclaredPorts): Promise<Wanted> {
  const { inventory, host } = context;
  if (inventory.get(osSettings).firewall === 'unmanaged') return skip('os.firewall is unmanaged');
  const controlPlane = host.roles.includes('control-plane');
  const [applies, firewalld, ufw, spec, cluster, sources, knownNodes, knownPlanes] = await Promise.all([
    hostSettingApplies(context, 'os.firewall'),
    firewalldIsOn(context),
    ufwOf(context),
    clusterSpec(context),
    liveCluster(context),
    nodeSources(context),
    knownEntries(context, NODES),
    controlPlane ? knownEntries(context, CONTROL_PLANES) : [],
  ]);
  if (!firewalld && !ufw) return skip('firewalld is not running, and there is no ufw');
  // An adopted node admits what its builder chose, unless provision has opened its ports before.
  if (!applies && knownNodes.length === 0) return skip(notNamed('os.firewall'));

  // Nodes that the inventory lacks stay in the set. An address is removed only once it is known to be no node's, which
  // takes the API's list of Nodes and the source addresses of each.
  const peers = (listed: readonly Host[], known: readonly string[], label?: string): string[] => {
    const nodes = cluster?.nodes.filter(({ metadata }) => !label || label in (metadata.labels ?? {}));
    const own = [
      ...listed.map(({ address }) => address),
      ...(nodes ?? []).flatMap((node) => internalAddress(node) ?? []),
    ];
    const allKnown = nodes ? own.every((address) => sources.has(address)) : spec.origin === 'new';
    const addresses = new Set([
      ...own,
      ...own.flatMap((address) => sources.get(address) ?? []),
      ...(allKnown ? [] : known),
    ]);
    return [...addresses].filter((address) => isIPv4(address)).sort();
  };
  const planes = peers(hostsWithRole(inventory, 'control-plane'), knownPlanes, CONTROL_PLANE_LABEL);
  const nodes = peers(inventory.hosts.filter(isNode), knownNodes);
  const rules = { ...clusterRules(portsOn(host, ports, inventory), spec), peers: nodes, calls: apiCalls(inventory) };
  return [
    ufw && consentToClosePods(ufw, rules),
    firstZone(rules.trustedSources ?? []),
    addressSets({ [NODES]: nodes, ...(controlPlane && { [CONTROL_PLANES]: planes }) }),
    firewallRules(rules),
  ];
}

/**
 * firewalld's sets are emptied last, as their entries are what shows that the rules are ours. They are not deleted, as
 * that takes a reload.
 */
async function closedPorts(context: CheckContext, ports: DeclaredPorts): Promise<Resources> {
  const [nodes = [], planes = [], spec] = await Promise.all([
    setEntries(context, NODES),
    setEntries(context, CONTROL_PLANES),
    clusterSpec(context),
    ufwOf(context),
  ]);
  const inUfw = withChangeOptions({ risk: 'remove', affects: ['ufw'] }, withoutUfwRules);
  if (nodes.length + planes.length === 0) return [inUfw];
  const rules = clusterRules(
    possiblePortsOn({ roles: [planes.length > 0 ? 'control-plane' : 'worker'] }, ports, context.inventory),
    spec,
  );
  const inFirewalld = [
    firewalldRules({ ...rules, peers: nodes, state: 'absent' }),
    firewalldSets({ ...(nodes.length > 0 && { [NODES]: [] }), ...(planes.length > 0 && { [CONTROL_PLANES]: [] }) }),
  ].map((resource) => withChangeOptions({ risk: 'remove', affects: ['firewalld'] }, resource));
  return [...inFirewalld, inUfw];
}
