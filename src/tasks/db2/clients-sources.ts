import { isIP, isIPv4 } from 'node:net';
import { isProvisioned } from '../../cluster/addresses.js';
import { collect, controlPlanes, unlistedNodes } from '../../cluster/live.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { internalAddress } from '../../facts/kubectl.js';
import { localAddresses, resolvedAddress } from '../../facts/network.js';
import { sourceAddresses } from '../../facts/source-addresses.js';
import { contains, isCidr, isLoopback, networkOf } from '../../inventory/addresses.js';
import { isNode, type Host } from '../../inventory/model.js';
import type { Source } from './clients-filter.js';
import { clientAddress, type Db2Settings } from './settings.js';

type Reader = FleetReader & HostReader;

/** The addresses of a host. `isWhole` is false if it may have more, which this run cannot ask it for. */
async function addressesOf(reader: Reader, host: Host, server: string): Promise<{ found: string[]; isWhole: boolean }> {
  const isAsked = isProvisioned(host) && reader.selected.some(({ name }) => name === host.name);
  const [own, callsFrom] = await Promise.all([
    isIP(host.address) ? host.address : reader.read(resolvedAddress(host.address)),
    isAsked ? ifReachable(reader.on(host).read(sourceAddresses([server]))) : undefined,
  ]);
  const found = [own ?? [], callsFrom ?? []].flat().filter((address) => isIPv4(address));
  if (!own) reader.warn(`${reader.host.name} cannot resolve ${host.address}, so Db2 may not admit ${host.name}`);
  return { found, isWhole: !!own && (!!callsFrom || !isProvisioned(host)) };
}

/** The pod range, and the Nodes that the inventory lacks. */
async function podRanges(fleet: FleetReader): Promise<{ found: string[]; isWhole: boolean }> {
  if (!hasCluster(fleet.inventory)) return { found: [], isWhole: true };
  const [planes, { podCidr }] = await Promise.all([controlPlanes(fleet), clusterSpec(fleet)]);
  const api = planes.find((plane) => plane.api)?.api;
  const others = api ? unlistedNodes(fleet.inventory, api).flatMap((node) => internalAddress(node) ?? []) : [];
  const isKnown = planes.some(({ membership }) => membership);
  return {
    found: [...(isKnown ? podCidr.split(',').filter(isCidr) : []), ...others.filter((address) => isIPv4(address))],
    isWhole: !!api || planes.every(({ membership }) => membership && !membership.controlPlane),
  };
}

/**
 * What `db2.allowFrom` stands for on this host, without any address that a wider entry holds. What cannot be found
 * out now, as under `--limit`, stays as `earlier` has it.
 */
export async function wantedSources(
  reader: Reader,
  settings: Db2Settings,
  earlier: Promise<readonly Source[]>,
): Promise<Source[]> {
  const { allowFrom } = settings;
  const server = clientAddress(settings, reader.host);
  const from = async (origin: string, { found, isWhole }: { found: string[]; isWhole: boolean }): Promise<Source[]> => [
    ...found.map((range) => ({ range, origin })),
    ...(isWhole ? [] : (await earlier).filter((source) => source.origin === origin)),
  ];
  const [own, ofPods] = await Promise.all([
    allowFrom.includes('subnet') ? reader.read(localAddresses) : [],
    allowFrom.includes('pods') ? podRanges(reader).then((ranges) => from('pods', ranges)) : [],
  ]);
  const subnets = own.filter(({ address }) => address === server).map(({ cidr }) => networkOf(cidr));
  const hosts = reader.inventory.hosts
    // A pod on another node calls from that node's address.
    .filter((host) => allowFrom.includes('hosts') || (allowFrom.includes('pods') && isNode(host)))
    // A host in the subnet calls from inside it, so it need not be asked.
    .filter(({ address }) => !isLoopback(address) && !subnets.some((subnet) => contains(subnet, address)));
  const ofHosts = await collect(hosts, async (host) =>
    from(`host ${host.name.slice(0, 100)}`, await addressesOf(reader, host, server)),
  );
  const all = [
    ...(allowFrom.includes('subnet') ? await from('subnet', { found: subnets, isWhole: subnets.length > 0 }) : []),
    ...ofPods,
    ...allowFrom.filter((entry) => isIPv4(entry) || isCidr(entry)).map((range) => ({ range, origin: 'listed' })),
    ...ofHosts,
  ].map(({ range, origin }) => ({ range: range.replace(/\/32$/, ''), origin }));

  const networks = all.filter(({ range }) => isCidr(range));
  const seen = new Set<string>();
  return all
    .filter(({ range }) => !networks.some((wider) => wider.range !== range && contains(wider.range, range)))
    .filter(({ range }) => !seen.has(range) && seen.add(range))
    .sort((a, b) => a.range.localeCompare(b.range, 'en', { numeric: true }));
}
