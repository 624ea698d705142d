import { leftOut } from '../../cluster/awaiting-peers.js';
import { isIPv4 } from 'node:net';
import { apiEndpoint, chosenAddress, isOurName, wantedEndpoint } from '../../cluster/endpoint.js';
import { CLUSTER_GUARDS, judgedOnce, problems, refusing } from '../../cluster/guards.js';
import { controlPlanes, liveCluster } from '../../cluster/live.js';
import { API_PORT, splitEndpoint } from '../../cluster/settings/endpoint.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { ourKeepalived } from '../../cluster/virtual-ip.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../../engine/fact.js';
import type { Guard } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { localAddresses } from '../../facts/network.js';
import { unitState } from '../../facts/units.js';
import { networkOf } from '../../inventory/addresses.js';
import { isNode } from '../../inventory/model.js';
import { contains } from '../../inventory/values.js';
import { sh } from '../../ssh/script.js';
import { isSelected, warnOfPendingPeers } from './limit.js';
import { vrrpHosts } from './virtual-ip.js';

/** What stands in the way of the inventory's endpoint or virtual IP. */
export async function endpointProblems(context: CheckContext): Promise<string[]> {
  const { host, selected } = context;
  if (!isNode(host)) return [];
  const [common, own] = await Promise.all([
    selected.find(isNode)?.name === host.name ? Promise.all([nameProblems(context), virtualIpProblems(context)]) : [],
    controlPlaneProblems(context),
    warnOfPendingPeers(context),
  ]);
  return [...common.flat(), ...own];
}

/** The same checks as guards, since a wrong endpoint or an address that is in use cuts nodes off. */
export const ENDPOINT_GUARDS: readonly Guard[] = [
  ...CLUSTER_GUARDS,
  judgedOnce(refusing(nameProblems, virtualIpProblems)),
  refusing(controlPlaneProblems),
];

async function controlPlaneProblems(context: CheckContext): Promise<string[]> {
  const { read, host, inventory } = context;
  if (!host.roles.includes('control-plane')) return [];
  const { virtualIp } = inventory.get(kubernetesSettings);
  const [addresses, ours, keepalived, own, cluster] = await Promise.all([
    read(localAddresses),
    read(ourKeepalived),
    read(unitState('keepalived.service')),
    read(membership),
    liveCluster(context),
  ]);
  const subnet = addresses.find(({ address }) => address === host.address)?.cidr;
  return problems(
    !own.controlPlane &&
      cluster?.config &&
      !cluster.config.controlPlaneEndpoint &&
      'the cluster was built without a controlPlaneEndpoint, so kubeadm can add no control plane to it',
    virtualIp &&
      subnet &&
      !contains(subnet, virtualIp) &&
      `kubernetes.virtualIp, ${virtualIp}, is outside its subnet ${networkOf(subnet)}; ` +
        'across subnets, use a load balancer and kubernetes.endpoint',
    virtualIp &&
      !ours &&
      (keepalived.active || keepalived.atBoot === 'enabled') &&
      'keepalived runs here with a config of its own; stop and disable it, or put its address in kubernetes.endpoint instead',
  );
}

async function nameProblems(fleet: FleetReader): Promise<string[]> {
  const { virtualIp } = fleet.inventory.get(kubernetesSettings);
  const [{ name, port }, chosen, endpoint] = await Promise.all([
    apiEndpoint(fleet),
    chosenAddress(fleet),
    wantedEndpoint(fleet),
  ]);
  const wanted = splitEndpoint(endpoint ?? virtualIp ?? name);
  const fixed = `the cluster's endpoint is ${name}:${port}, and kubeadm cannot change it`;
  return problems(
    (endpoint ?? virtualIp ?? isOurName(name)) &&
      wanted.port !== port &&
      `${fixed}; set kubernetes.endpoint, with that port`,
    endpoint && wanted.name !== name && !isOurName(name) && `${fixed}; put that in kubernetes.endpoint`,
    endpoint && !chosen && `kubernetes.endpoint, ${wanted.name}, does not resolve on the control planes`,
    virtualIp && isIPv4(name) && name !== virtualIp && `${fixed}, so the nodes would never use kubernetes.virtualIp`,
  );
}

/** Whatever has the address answers ARP, even behind a firewall. */
function isTaken(address: string): Fact<boolean> {
  const script = sh`
    timeout 1 bash -c ${sh`: </dev/tcp/${address}/${API_PORT}`.source} 2>&1
    case $? in 0) echo connected ;; 1 | 124) ;; *) exit 1 ;; esac
    ip -4 neighbour show to ${address}`;
  const answered = ({ stdout }: FactOutput): boolean => /^connected|refused|REACHABLE/m.test(stdout);
  return namedFact(`whether ${address} is in use`, script, answered, { slow: true });
}

async function virtualIpProblems(fleet: FleetReader): Promise<string[]> {
  const { virtualIp } = fleet.inventory.get(kubernetesSettings);
  if (virtualIp === undefined) return [];
  const [running, planes] = await Promise.all([vrrpHosts(fleet), controlPlanes(fleet)]);
  if (running.some(({ value }) => value.virtualIp === virtualIp)) return [];
  const taken = await Promise.all(planes.map(({ host }) => ifReachable(fleet.on(host).read(isTaken(virtualIp)))));
  const serving = planes.filter(({ api }) => api).map(({ host }) => host);
  return problems(
    taken.includes(true) && `kubernetes.virtualIp, ${virtualIp}, is in use; choose a free address`,
    running.length > 0 &&
      leftOut(fleet).some(isNode) &&
      'a new kubernetes.virtualIp must reach every node; run without --limit',
    serving.length > 0 &&
      !serving.some((host) => isSelected(fleet, host)) &&
      `no control plane has the virtual IP yet; add ${serving[0]?.name} to --limit`,
  );
}
