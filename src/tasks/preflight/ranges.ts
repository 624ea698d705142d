import {
  destinationsOf,
  hiddenBy,
  isWiderRoute,
  namesOfDestinations,
  isServiceRoute,
  type Destination,
} from '../../cluster/destinations.js';
import { readOnEach } from '../../cluster/live.js';
import { DEFAULT_RANGES, freeRanges, SPARE_RANGES } from '../../cluster/free-ranges.js';
import { problems } from '../../cluster/guards.js';
import { isPodLink, NETWORK_LEFTOVERS, podNetwork } from '../../cluster/networks/index.js';
import { clusterSpec, wantedSettings } from '../../cluster/spec.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { membership } from '../../facts/kubeadm.js';
import { localAddresses } from '../../facts/network.js';
import { contains, overlaps } from '../../inventory/addresses.js';
import { getOrAdd } from '../../inventory/data.js';
import { isProvisioned } from '../../cluster/addresses.js';
import { hostsWithRole, isNode, type Host } from '../../inventory/model.js';

const KEYS = ['podCidr', 'serviceCidr'] as const;

/** Whether the pod range or the Service range would hide something that a new node must reach. */
export async function rangeProblems(context: CheckContext): Promise<string[]> {
  const [spec, all, { touched }] = await Promise.all([
    clusterSpec(context),
    destinationsOf(context.inventory, context),
    context.read(membership),
  ]);
  const needed = all.filter((one) => !belongsToCluster(context, one, touched));
  const free = SPARE_RANGES.filter(
    (range) => hiddenBy(range, needed).length === 0 && !KEYS.some((key) => overlaps(range, spec[key])),
  );
  const isNew = spec.origin === 'new';

  return KEYS.flatMap((key, index) => {
    const range = spec[key];
    const hidden = hiddenBy(range, needed).filter((one) => key === 'podCidr' || !isServiceRoute(one, range));
    if (hidden.length === 0) return [];
    const overlap = `${range} overlaps ${namesOfDestinations(hidden)}`;
    const choose = `choose another kubernetes.${key}${free[index] ? `, such as ${free[index]}` : ''}`;
    const onlyWider = hidden.every((one) => isWiderRoute(one, range));
    if (isNew && !onlyWider) return `${overlap}; ${choose}`;
    if (isNew && wantedSettings(context)[key] === undefined) {
      return `${overlap}; ${choose}, or set it to ${range} if nothing behind that route uses this range`;
    }
    // A running cluster keeps its ranges, and a Service hides only its own address, so that risk is left to the owner.
    if (onlyWider || (key === 'serviceCidr' && !hidden.some(({ kind }) => kind === 'network'))) {
      context.warn(`${overlap}; the node cannot reach an address there that the cluster uses too`);
      return [];
    }
    return `${overlap}; the cluster's ${key} cannot change, so give that another address, or remove it from this host`;
  });
}

/** Tells of a range that takes a default's place. This is about the whole cluster, so only the first node does. */
export async function chosenRangeProblems(context: CheckContext): Promise<string[]> {
  if (context.selected.find(isNode)?.name !== context.host.name) return [];
  const spec = await clusterSpec(context);
  if (spec.origin !== 'new') return [];
  const chosen = await freeRanges(context);
  return KEYS.flatMap((key) => {
    const { range, avoids } = chosen[key];
    if (avoids.length === 0 || wantedSettings(context)[key] !== undefined) return [];
    const overlap = `the default ${key} ${DEFAULT_RANGES[key]} overlaps ${namesOfDestinations(avoids)}`;
    if (key === 'podCidr' && !podNetwork(context.inventory)) {
      return `${overlap}; give kubernetes.podCidr and your pod network another range, such as ${range}`;
    }
    context.warn(`${overlap}, so the cluster gets ${range}; set kubernetes.${key} to choose for yourself`);
    return [];
  });
}

/** What an earlier pod network or attempt left, which is cleared or used again. */
function belongsToCluster(
  { inventory }: CheckContext,
  { kind, nic = '', route }: Destination,
  touched: boolean,
): boolean {
  if (kind === 'connection') return touched;
  if (!route) return isPodLink(nic);
  if (podNetwork(inventory)) return NETWORK_LEFTOVERS.some(({ links }) => links.includes(nic));
  return isPodLink(nic) || route.type === 'blackhole';
}

const CONTAINER_BRIDGE = /^(docker|br-[0-9a-f]{12}$|podman|cni-podman)/;

/** Each container bridge that lies between two hosts, under the names of both. */
async function bridgesInTheWay(fleet: FleetReader): Promise<Map<string, string[]>> {
  const { inventory, selected } = fleet;
  const owners = new Set([...hostsWithRole(inventory, 'control-plane'), ...selected.filter(isProvisioned)]);
  const hostsIn = new Map<string, Host[]>();
  const found = new Map<string, string[]>();
  for (const { host: owner, value } of await readOnEach(fleet, [...owners], localAddresses)) {
    for (const { nic, cidr } of value.filter((one) => CONTAINER_BRIDGE.test(one.nic))) {
      const inside = (): Host[] => inventory.hosts.filter((one) => isProvisioned(one) && contains(cidr, one.address));
      for (const { name, address } of getOrAdd(hostsIn, cidr, inside).filter((one) => one.name !== owner.name)) {
        const problem =
          `${owner.name} cannot reach ${name} (${address}), as its bridge ${nic} has ${cidr}; ` +
          'move that bridge to another range, which for docker0 is runtime.docker.bip';
        for (const one of [owner.name, name]) getOrAdd(found, one, () => []).push(problem);
      }
    }
  }
  return found;
}

/** Whether a container bridge that exists already lies between a new node and another host. */
export async function bridgeProblems({ once, host }: CheckContext): Promise<string[]> {
  return problems(...((await once(bridgesInTheWay)).get(host.name) ?? []));
}
