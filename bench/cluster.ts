import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../lab/host/host.js';
import { addHosts, listHosts, removeHosts } from '../lab/host/hosts.js';
import { writeInventory, type Settings } from '../lab/inventory.js';
import { $ } from '../lab/shell.js';
import { introduce, mirrorCluster } from './peers/folder.js';
import { benchPath } from './product.js';
import type { Sample } from './timing.js';

export const NODES_ONLY: Settings = { db2: undefined, addons: { dashboard: false } };

export interface Cluster {
  readonly hosts: Host[];
  readonly inventory: string;
}

/** Three bare hosts and no other, ready for the product or a peer. */
export async function bareCluster(overrides: Settings = {}): Promise<Cluster> {
  await removeHosts(listHosts());
  const hosts = await addHosts(['node1', 'node2', 'node3']);
  const inventory = await writeInventory(benchPath('cluster.yml'), hosts, overrides);
  await introduce(hosts);
  await mirrorCluster(inventory);
  return { hosts, inventory };
}

export async function kubectl(words: string): Promise<string> {
  const command = listHosts()
    .find(({ name }) => name === 'node1')
    ?.command(`kubectl --kubeconfig /etc/kubernetes/admin.conf ${words}`);
  return $`${command ?? 'false'}`.text();
}

/** A time counts only if the job was done. */
export async function expectReady(count: number, sample: Sample): Promise<Sample> {
  const nodes = await kubectl('get nodes --no-headers');
  if (nodes.match(/ Ready /g)?.length !== count) throw new Error(`Not ${count} Ready nodes:\n${nodes}`);
  return sample;
}

/** A new cluster is busy with itself for a while, on the cores that the contenders need. */
export const settle = (): Promise<void> => sleep(15_000);
