import type { FleetReader } from '../engine/context.js';
import { membership } from '../facts/kubeadm.js';
import { contains, overlaps } from '../inventory/addresses.js';
import { hostsWithRole, isNode, type Host } from '../inventory/model.js';
import { destinationsOf, isServiceRoute, networksFrom, type Destination } from './destinations.js';
import { DEFAULT_POD_CIDR, DEFAULT_SERVICE_CIDR, kubernetesSettings } from './settings/kubernetes.js';

export type RangeKey = 'podCidr' | 'serviceCidr';

export const DEFAULT_RANGES = { podCidr: DEFAULT_POD_CIDR, serviceCidr: DEFAULT_SERVICE_CIDR };
/** What takes a default's place, the first that is free. */
export const SPARE_RANGES = [...networksFrom(10, 240, 15), ...networksFrom(172, 24, 8), ...networksFrom(100, 72, 8)];

/** The links of an earlier pod network, whose ranges the next one may use again. */
const OLD_POD_LINK = /^(cni0|flannel|kube-|cali|tunl|cilium|weave)/;

export interface RangeChoice {
  readonly range: string;
  /** What the default would have hidden. Empty if the range is the default, or the inventory's. */
  readonly avoids: readonly Destination[];
}

/** A new cluster's ranges: the inventory's, or else the defaults, unless those would hide something from a node. */
export function freeRanges(fleet: FleetReader): Promise<Record<RangeKey, RangeChoice>> {
  return fleet.once(chooseRanges);
}

async function chooseRanges(fleet: FleetReader): Promise<Record<RangeKey, RangeChoice>> {
  const settings = fleet.inventory.get(kubernetesSettings);
  const hosts = new Set([...hostsWithRole(fleet.inventory, 'control-plane'), ...fleet.selected.filter(isNode)]);
  const asked = settings.podCidr && settings.serviceCidr ? [] : [...hosts];
  // Preflight reports a host that cannot be read. Here that would also stop `reset` and `status`.
  const lists = await Promise.allSettled(asked.map((host) => neededBy(fleet, host)));
  const needed = lists.flatMap((list) => (list.status === 'fulfilled' ? list.value : []));

  const choose = (key: RangeKey, other: string): RangeChoice => {
    const inTheWay = (range: string): Destination[] =>
      needed.filter((one) => overlaps(range, one.range) && !isClustersOwn(one, key, range));
    const usual = settings[key] ?? DEFAULT_RANGES[key];
    // An address for the cluster's DNS is one in the default Service range.
    const fixed = settings[key] !== undefined || (key === 'serviceCidr' && 'clusterDNS' in settings.kubelet);
    const avoids = fixed ? [] : inTheWay(usual);
    const isFree = (range: string): boolean => inTheWay(range).length === 0 && !overlaps(range, other);
    const spare = avoids.length > 0 ? SPARE_RANGES.find(isFree) : undefined;
    return spare ? { range: spare, avoids } : { range: usual, avoids: [] };
  };
  const podCidr = choose('podCidr', settings.serviceCidr ?? DEFAULT_SERVICE_CIDR);
  return { podCidr, serviceCidr: choose('serviceCidr', podCidr.range) };
}

async function neededBy(fleet: FleetReader, host: Host): Promise<Destination[]> {
  const reader = fleet.on(host);
  const [all, { touched }] = await Promise.all([destinationsOf(fleet.inventory, reader), reader.read(membership)]);
  return all.filter(({ kind, nic = '' }) => !OLD_POD_LINK.test(nic) && !(touched && kind === 'connection'));
}

/** Calico keeps a blackhole route for each of a node's blocks. */
function isClustersOwn(one: Destination, key: RangeKey, range: string): boolean {
  return key === 'podCidr' ? one.route?.type === 'blackhole' && contains(range, one.range) : isServiceRoute(one, range);
}
