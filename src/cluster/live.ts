import type { FleetReader } from '../engine/context.js';
import { Blocked, ifReachable } from '../engine/errors.js';
import type { Fact } from '../engine/fact.js';
import { clusterObjects, type ClusterObjects } from '../facts/cluster-objects.js';
import { ownEtcd } from '../facts/etcd.js';
import { membership, type Membership } from '../facts/kubeadm.js';
import { internalAddress, isTimeout, nodeList, withLongTimeout, type KubeNode } from '../facts/kubectl.js';
import { getOrAdd } from '../inventory/data.js';
import { hostsWithRole, isNode, type Host, type Inventory } from '../inventory/model.js';
import { isLeftBehind } from './etcd/split.js';

/** Like `flatMap`, with all the calls under way at once. */
export async function collect<T, R>(items: readonly T[], find: (item: T) => Promise<R[]>): Promise<R[]> {
  return (await Promise.all(items.map(find))).flat();
}

/** Reads a fact on several hosts. One that is out of reach, or whose value is undefined, is left out. */
export function readOnEach<T>(
  fleet: FleetReader,
  hosts: readonly Host[],
  fact: Fact<T | undefined>,
): Promise<{ host: Host; value: T }[]> {
  return collect(hosts, async (host) => {
    const value = await ifReachable(fleet.on(host).read(fact));
    return value === undefined ? [] : [{ host, value }];
  });
}

/** A cluster whose API answers. */
export interface LiveCluster extends ClusterObjects {
  /** The control plane to run kubectl and kubeadm on. */
  readonly via: Host;
  readonly caHash: string;
  readonly nodes: readonly KubeNode[];
}

export interface ControlPlane {
  readonly host: Host;
  /** Undefined when the host is out of reach. */
  readonly membership: Membership | undefined;
  readonly api: LiveCluster | undefined;
  /** Why its API gave no answer. */
  readonly problem: string | undefined;
  /** A restore has gone on without it. Its API may answer, but for the old cluster, so it is never used. */
  readonly leftBehind?: boolean;
}

const queries = { nodes: nodeList, objects: clusterObjects };
const longQueries = { nodes: withLongTimeout(nodeList), objects: withLongTimeout(clusterObjects) };

/** Every control plane of the inventory, whatever `--limit` says, in one round trip each unless all are slow. */
export async function controlPlanes(fleet: FleetReader): Promise<ControlPlane[]> {
  const hosts = hostsWithRole(fleet.inventory, 'control-plane');
  const [found, members] = await Promise.all([
    Promise.all(hosts.map((host) => controlPlane(fleet, host))),
    readOnEach(fleet, hosts.length > 1 ? hosts : [], ownEtcd),
  ]);
  const sightings = members.flatMap(({ host, value }) => {
    const caHash = found.find((plane) => plane.host === host)?.membership?.caHash;
    return 'value' in value ? { name: host.name, caHash, view: value.value } : [];
  });
  const planes = found.map((plane) =>
    sightings.some((one) => one.name === plane.host.name && isLeftBehind(one, sightings))
      ? { ...plane, api: undefined, problem: 'a restore left it behind, with the old data', leftBehind: true }
      : plane,
  );
  if (planes.some(({ api }) => api)) return planes;
  // A busy cluster must not pass for one that is down.
  return Promise.all(
    planes.map(async (plane) => (isTimeout(plane.problem) ? controlPlane(fleet, plane.host, longQueries) : plane)),
  );
}

export async function controlPlane(fleet: FleetReader, host: Host, ask = queries): Promise<ControlPlane> {
  const { read } = fleet.on(host);
  const answers = await ifReachable(Promise.all([read(membership), read(ask.nodes), read(ask.objects)]));
  if (!answers) return { host, membership: undefined, api: undefined, problem: 'it is out of reach' };
  const [files, nodes, objects] = answers;
  if ('problem' in nodes) return { host, membership: files, api: undefined, problem: nodes.problem };
  if ('problem' in objects) return { host, membership: files, api: undefined, problem: objects.problem };
  const api = { ...objects.value, via: host, caHash: files.caHash ?? '', nodes: nodes.value.items };
  return { host, membership: files, api, problem: undefined };
}

/** The cluster as the first control plane that answers sees it. Undefined before `kubeadm init`, and while it is down. */
export async function liveCluster(fleet: FleetReader): Promise<LiveCluster | undefined> {
  return (await controlPlanes(fleet)).find(({ api }) => api)?.api;
}

/** For a change whose turn has come: without an API it is skipped, and says why. */
export async function requireCluster(fleet: FleetReader): Promise<LiveCluster> {
  const planes = await controlPlanes(fleet);
  const api = planes.find((plane) => plane.api)?.api;
  if (api) return api;
  throw new Blocked(`no control plane answers (${whyNoApi(planes)})`);
}

/** The nodes of each list by their names, and by their addresses after a space, as every host's tasks ask for theirs. */
const nodeIndexes = new WeakMap<readonly KubeNode[], Map<string, KubeNode>>();

function indexOf(nodes: readonly KubeNode[]): Map<string, KubeNode> {
  const index = new Map<string, KubeNode>();
  for (const node of nodes.toReversed()) index.set(node.metadata.name, node).set(` ${internalAddress(node)}`, node);
  return index;
}

/** A host's Node. One that was adopted may go by another name, so its address counts too. */
export function nodeOf(
  { nodes }: LiveCluster,
  { name, address }: { readonly name: string; readonly address?: string },
): KubeNode | undefined {
  const index = getOrAdd(nodeIndexes, nodes, () => indexOf(nodes));
  return index.get(name) ?? (address === undefined ? undefined : index.get(` ${address}`));
}

export function unlistedNodes(inventory: Inventory, cluster: LiveCluster): KubeNode[] {
  const listed = new Set(inventory.hosts.filter(isNode).map((host) => nodeOf(cluster, host)));
  return cluster.nodes.filter((node) => !listed.has(node));
}

/** Each control plane's reason for not answering, for a message. */
export function whyNoApi(planes: readonly ControlPlane[]): string {
  return (
    planes.flatMap(({ host, problem }) => (problem ? `${host.name}: ${problem}` : [])).join('; ') ||
    'the inventory has none'
  );
}
