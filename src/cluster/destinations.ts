import { isIP, isIPv4 } from 'node:net';
import type { HostReader } from '../engine/context.js';
import { fileText } from '../facts/files.js';
import { localAddresses, resolvedAddress } from '../facts/network.js';
import { nameserversIn, RESOLVER_FILES } from '../facts/resolvers.js';
import { connections, routes, type Route } from '../facts/routes.js';
import { contains, isLoopback, overlaps } from '../inventory/addresses.js';
import type { Inventory } from '../inventory/model.js';
import { collect } from './live.js';
import { splitEndpoint } from './settings/endpoint.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import { mirrorSettings, proxySettings } from './settings/mirrors.js';

/** Something that a host must go on reaching. A range that provision brings would hide it. */
export interface Destination {
  readonly kind: 'network' | 'route' | 'address' | 'connection';
  /** An address or a CIDR. */
  readonly range: string;
  /** As a message names it. */
  readonly what: string;
  readonly nic?: string;
  readonly route?: Route;
}

/** A route this wide stands for the default route: VPNs write 0.0.0.0/1 and 128.0.0.0/1. */
const DEFAULT_ROUTE = /\/[0-7]$/;

/** The host's networks, routes, gateways and resolvers, whoever is connected to it, and what the inventory names. */
export async function destinationsOf(inventory: Inventory, { read, host }: HostReader): Promise<Destination[]> {
  const [own, table, open, resolvers, servers] = await Promise.all([
    read(localAddresses),
    read(routes),
    read(connections),
    collect(RESOLVER_FILES, async (path) => nameserversIn(await read(fileText(path)))),
    collect(serversIn(inventory), async ([role, name]) => {
      const address = isIP(name) ? name : await read(resolvedAddress(name));
      return address ? [single(address, `the ${role} ${address === name ? name : `${name} (${address})`}`)] : [];
    }),
  ]);
  const isOwnNetwork = ({ to, gateways, nic }: Route): boolean =>
    gateways.length === 0 && own.some((address) => address.nic === nic && contains(address.cidr, to));
  const addresses = [
    ...open.map(({ peer, program }): Destination => {
      if (/^(sshd|dropbear)/.test(program ?? '')) return single(peer, `the SSH client ${peer}`);
      return { kind: 'connection', range: peer, what: `${peer}, which ${program ?? 'the host'} is connected to` };
    }),
    ...table.flatMap(({ gateways, nic }) => gateways.map((via) => ({ ...single(via, `the gateway ${via}`), nic }))),
    ...resolvers.map((address) => single(address, `the resolver ${address}`)),
    ...inventory.hosts.flatMap(({ name, address }) =>
      name === host.name ? [] : single(address, `${name} (${address})`),
    ),
    ...servers,
  ];
  return [
    ...own.map(({ cidr, nic }): Destination => ({ kind: 'network', range: cidr, what: `${cidr} on ${nic}`, nic })),
    ...addresses.filter(({ range }) => isIPv4(range) && !isLoopback(range)),
    ...table
      .filter((route) => !DEFAULT_ROUTE.test(route.to) && route.type !== 'throw' && !isOwnNetwork(route))
      .map((route): Destination => ({ kind: 'route', range: route.to, what: routeName(route), nic: route.nic, route })),
  ];
}

function single(address: string, what: string): Destination {
  return { kind: 'address', range: address, what };
}

function serversIn(inventory: Inventory): (readonly [role: string, name: string])[] {
  const { rpm, deb, registries } = inventory.get(mirrorSettings);
  const { endpoint, virtualIp } = inventory.get(kubernetesSettings);
  const proxy = inventory.get(proxySettings);
  const mirrors = [
    rpm.docker?.url,
    rpm.kubernetes?.url,
    rpm.centosVault,
    deb.docker?.url,
    deb.kubernetes?.url,
    ...Object.values(registries).map(({ url }) => url),
  ];
  return [
    ...(proxy ? [['proxy', new URL(proxy.url).hostname] as const] : []),
    ...mirrors.flatMap((url) => (url ? [['mirror', new URL(url).hostname] as const] : [])),
    ...[virtualIp ?? endpoint].flatMap((text) => (text ? [['API endpoint', splitEndpoint(text).name] as const] : [])),
  ];
}

export function routeName({ type, to, gateways: [via], nic, table }: Route): string {
  const way = via ? ` via ${via}` : nic ? ` on ${nic}` : '';
  return `the ${type === 'unicast' ? '' : `${type} `}route to ${to}${way}${table === 'main' ? '' : ` in table ${table}`}`;
}

/** Whether it is a route to more than the whole range, such as 10.0.0.0/8. Only the owner knows what lies there. */
export function isWiderRoute({ kind, range }: Destination, ours: string): boolean {
  return kind === 'route' && contains(range, ours) && !contains(ours, range);
}

/** Guides advise such a route on a host that would have none to Services. */
export function isServiceRoute({ route }: Destination, range: string): boolean {
  return route?.type === 'unicast' && route.to === range && route.gateways.length === 0;
}

/** What a range would hide. A wider route that leads nowhere hides nothing. */
export function hiddenBy(range: string, destinations: readonly Destination[]): Destination[] {
  return destinations.filter(
    (one) => overlaps(range, one.range) && !(isWiderRoute(one, range) && one.route?.type !== 'unicast'),
  );
}

export function namesOfDestinations(destinations: readonly Destination[]): string {
  const names = [...new Set(destinations.map(({ what }) => what))];
  return names.slice(0, 3).join(' and ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

/** Private /16 networks, from `first` on, in which to look for a free one. */
export function networksFrom(prefix: number, first: number, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}.${first + index}.0.0/16`);
}
