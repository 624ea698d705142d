// The network tests that only read. They need no API, start no pod and leave nothing behind.
import ipaddr from 'ipaddr.js';
import type { FleetReader } from '../../engine/context.js';
import { dnsLookup, type Caller } from '../../facts/calls.js';
import { isCidr, spanOf } from '../../inventory/addresses.js';
import type { Host } from '../../inventory/model.js';
import { liveCluster } from '../live.js';
import type { DeclaredPorts } from '../ports.js';
import { clusterSpec, isInherited } from '../spec.js';
import { neededPaths, type Path } from './needed.js';
import { tryPaths, type TriedPath } from './try.js';

/** Leaves out UDP on a cluster that someone else built, as its pod network may use other ports than ours would. */
export async function pathsBetween(fleet: FleetReader, nodes: readonly Host[], ports: DeclaredPorts): Promise<Path[]> {
  const inherited = isInherited(await clusterSpec(fleet));
  return neededPaths(nodes, ports, fleet.inventory).filter(({ protocol }) => !inherited || protocol === 'tcp');
}

/** The paths between these members that something blocks. `describePath` words each with host, port and direction. */
export async function blockedPaths(
  fleet: FleetReader,
  members: readonly Host[],
  ports: DeclaredPorts,
): Promise<TriedPath[]> {
  const tried = await tryPaths(fleet, await pathsBetween(fleet, members, ports));
  return tried.filter(({ state }) => state === 'blocked');
}

/** kubeadm gives the API the first address of the service range, and DNS the tenth. */
export async function serviceAddress(fleet: FleetReader, of: 'api' | 'dns'): Promise<string | undefined> {
  const [range = ''] = (await clusterSpec(fleet)).serviceCidr.split(',');
  const first = isCidr(range) ? spanOf(range)?.first : undefined;
  return first === undefined ? undefined : ipaddr.IPv4.parse(String(first + (of === 'api' ? 1 : 10))).toString();
}

/** Why the cluster's DNS does not resolve the API's name for a node, or for one of its pods. Undefined if it does. */
export async function dnsFault(
  fleet: FleetReader,
  node: Host,
  caller: Caller = { seconds: 5 },
): Promise<string | undefined> {
  const [server, domain] = await fleet.once(dnsSettings);
  if (server === undefined) return undefined;
  const name = `kubernetes.default.svc.${domain.replace(/\.$/, '')}`;
  const answer = await fleet.on(node).read(dnsLookup(server, name, caller));
  const who = caller.pid === undefined ? node.name : `a pod on ${node.name}`;
  return answer === true ? undefined : `${who} cannot resolve ${name} at ${server}: ${answer}`;
}

async function dnsSettings(fleet: FleetReader): Promise<[server: string | undefined, domain: string]> {
  const [cluster, spec, usual] = await Promise.all([
    liveCluster(fleet),
    clusterSpec(fleet),
    serviceAddress(fleet, 'dns'),
  ]);
  const [server = usual] = (cluster?.kubelet?.['clusterDNS'] ?? []) as string[];
  return [server, cluster?.config?.networking?.dnsDomain ?? spec.dnsDomain];
}
