import type { CheckContext } from '../engine/context.js';
import { Refusal, WrongInventory } from '../engine/errors.js';
import type { Guard } from '../engine/task.js';
import { membership, type Membership } from '../facts/kubeadm.js';
import { internalAddress, type KubeNode } from '../facts/kubectl.js';
import { isNode, type Host } from '../inventory/model.js';
import { consentTo } from '../resources/compose.js';
import { clusterIsOurs } from './adoption.js';
import { initialEndpoint } from './endpoint.js';
import { controlPlanes, liveCluster } from './live.js';
import { clusterSpec } from './spec.js';

/** Why a host or the cluster is not fit for a change: one sentence a problem, with the way out. */
export type Check = (context: CheckContext) => Promise<string[]>;

/** The texts among the findings, each once. */
export function problems(...findings: (string | false | undefined)[]): string[] {
  return [...new Set(findings.filter((finding) => typeof finding === 'string'))];
}

/** One problem as it is, or several as a list. */
export function listed(found: readonly string[]): string {
  return found.length === 1
    ? found.join()
    : `${found.length} problems:\n${found.map((text) => `- ${text}`).join('\n')}`;
}

/** A guard that refuses with all that these checks find. */
export function refusing(...checks: Check[]): Guard {
  return async (context) => {
    const found = (await Promise.all(checks.map((check) => check(context)))).flat();
    if (found.length === 0) return [];
    const { name, roles } = context.host;
    // The other hosts depend on a control plane, so leaving it out would only lead to the next refusal.
    const otherwise = roles.includes('control-plane') ? '.' : `, or go on without it: --limit '!${name}'`;
    throw new Refusal(listed(found), { hint: `Mend this and run again${otherwise}` });
  };
}

function isMember({ controlPlane, joined }: Membership): boolean {
  return controlPlane || joined;
}

/** Says so if the host belongs to a cluster whose CA is not that of the inventory's control planes. */
export const otherClusterProblems: Check = async (context) => {
  const own = await context.read(membership);
  if (!isMember(own)) return [];
  const { caHash, origin } = await clusterSpec(context);
  // The spec dates from the start of the run, so it has no CA for a cluster that this run has started.
  const planes = origin === 'new' ? await controlPlanes(context) : [];
  const started = planes.find(({ membership }) => membership?.controlPlane || membership?.unfinishedInit)?.membership;
  if (origin === 'new' ? started && own.caHash === started.caHash : own.caHash === caHash) return [];
  const server = own.server ?? 'server unknown';
  const kind = own.controlPlane ? 'a control plane' : 'a member';
  // Wiping the host is never the first advice: the likeliest cause is a slip in the inventory, and the cluster may be in use.
  if (origin !== 'new') {
    return [`it is ${kind} of another cluster (${server}); correct its address, or first take it out of that cluster`];
  }
  const unread = planes.filter(({ membership }) => !membership).map(({ host }) => host.name);
  const lastResort = '. Only if that cluster is gone for good, free the host with `provision reset`';
  const wayOut = own.controlPlane
    ? 'give it the role control-plane, or correct its address'
    : unread.length > 0
      ? `bring up ${unread.join(', ')}`
      : `list its control planes with their right addresses, or restore a backup${isNode(context.host) ? lastResort : ''}`;
  return [`it is ${kind} of a cluster that none of the reachable control planes holds (${server}); ${wayOut}`];
};

export const notInAnotherCluster = refusing(otherClusterProblems);

/** What every built-in task has, unless it or its feature names other guards. */
export const CLUSTER_GUARDS: readonly Guard[] = [notInAnotherCluster, clusterIsOurs];

/** For tasks that change only their own host. A Db2 host outside the cluster needs no adoption of it. */
export const HOST_GUARDS: readonly Guard[] = [
  notInAnotherCluster,
  async (context) => (isNode(context.host) || isMember(await context.read(membership)) ? clusterIsOurs(context) : []),
];

/** With two addresses swapped, taking one node out would wipe the other. */
export function requireNamedNode(host: Host, nodes: readonly KubeNode[]): void {
  const named = nodes.find(({ metadata }) => metadata.name === host.name);
  const there = nodes.find((node) => internalAddress(node) === host.address);
  if (!named || !there || internalAddress(named) === host.address) return;
  throw new WrongInventory(`${host.address} is the address of the Node ${there.metadata.name}, not of ${host.name}`, {
    hint: 'Correct the inventory, and run again.',
  });
}

/**
 * Makes sure that what is about to be wiped is this inventory's cluster. While a control plane holds one, its CA
 * tells. After that, as in a reset that was cut short, a node is known by the name that it has for the API.
 */
export const nodeIsOurs: Guard = async (context) => {
  const [own, spec] = await Promise.all([context.read(membership), clusterSpec(context)]);
  if (!isMember(own) || own.caHash === undefined) return [];
  if (spec.caHash !== undefined) {
    const { host, inventory, selected } = context;
    const wipesAll = isNode(host) && selected.filter(isNode).length === inventory.hosts.filter(isNode).length;
    if (!wipesAll) requireNamedNode(host, (await liveCluster(context))?.nodes ?? []);
    return notInAnotherCluster(context);
  }
  const { name, port } = initialEndpoint(context.inventory);
  const isPlane = context.host.roles.includes('control-plane');
  // Every cluster that provision built has an owner file, so it counts only where the inventory expects one.
  if (isPlane && own.origin) return [];
  if (own.server === `${name}:${port}` && (isPlane || !own.controlPlane)) return [];
  const cluster = `no control plane that is reachable holds its cluster (${own.server ?? 'server unknown'})`;
  return [consentTo('adopt', `treat ${context.host.name} as ours, though ${cluster}`)];
};

/** For the tasks of `reset` and `remove-node`, which must also work once the control planes are gone. */
export const RESET_GUARDS: readonly Guard[] = [nodeIsOurs, clusterIsOurs];

/** A guard about the cluster as the run found it, which the run's own changes would later seem to fail. */
export function judgedOnce(guard: Guard): Guard {
  const memory = (): { verdict?: ReturnType<Guard> } => ({});
  return (context) => (context.once(memory).verdict ??= guard(context));
}
