import type { CheckContext } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { fileText } from '../facts/files.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { isNode, type Host } from '../inventory/model.js';
import { hostsEntries } from './hosts-file.js';
import { liveCluster, nodeOf } from './live.js';
import { clusterSpec } from './spec.js';

const OUR_HOSTS = /^# BEGIN provision hosts\s*$(.*?)^# END provision hosts/ms;

/**
 * The Nodes whose hosts were renamed in the inventory, by their own names, which Kubernetes cannot change. While the API
 * is down, this host's /etc/hosts tells them. An adopted Node that never had its host's name is not among them.
 */
async function renamedNodes(context: CheckContext): Promise<Map<string, Host>> {
  const { inventory, read } = context;
  const [spec, cluster, text] = await Promise.all([
    clusterSpec(context),
    liveCluster(context),
    read(fileText('/etc/hosts')),
  ]);
  if (spec.origin === 'new') return new Map();
  const taken = new Set(inventory.hosts.map(({ name }) => name.toLowerCase()));
  const written = linesOf(OUR_HOSTS.exec(text ?? '')?.[1] ?? '')
    .map(wordsOf)
    .filter(([, name = '']) => !taken.has(name));
  const nodeNames = new Set(cluster?.nodes.map(({ metadata }) => metadata.name));
  const nodeName = (host: Host): string | undefined => {
    if (!cluster) return written.findLast(([address]) => address === host.address)?.[1];
    const name = nodeNames.has(host.name) ? undefined : nodeOf(cluster, host)?.metadata.name;
    return spec.origin === 'built' || written.some(([, old]) => old === name) ? name : undefined;
  };
  return new Map(
    inventory.hosts.filter(isNode).flatMap((host) => {
      const name = nodeName(host);
      return name === undefined || taken.has(name) ? [] : [[name, host] as const];
    }),
  );
}

/** The block of /etc/hosts that lists these hosts, and the names that the Nodes of renamed hosts keep. */
export function hostsAndNodes(hosts: readonly Host[]): Resource {
  const byName = hosts.map((host) => [host.name.toLowerCase(), host] as const);
  return hostsEntries('hosts', async (context) => {
    const entries = [...byName, ...(await renamedNodes(context))];
    return new Map(entries.map(([name, { address }]) => [name, address]));
  });
}

/** The name of this host's Node, if the host was renamed. */
export async function keptName(context: CheckContext): Promise<string | undefined> {
  const [cluster] = await Promise.all([liveCluster(context), context.read(fileText('/etc/hosts'))]);
  if (cluster && nodeOf(cluster, context.host)?.metadata.name === context.host.name) return undefined;
  return [...(await renamedNodes(context))].find(([, { name }]) => name === context.host.name)?.[0];
}
