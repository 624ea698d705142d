import type { Inventory } from '../inventory/model.js';
import { packagePath } from '../package-root.js';
import { loadPlaybook, playbooksOf } from '../playbook/load.js';
import type { Playbook } from '../playbook/model.js';

export function builtInPlaybook(name: string, inventory: Inventory): Promise<Playbook> {
  return loadPlaybook(packagePath(`playbooks/${name}.yml`), inventory);
}

/** What `up` runs: the cluster's playbook, then those that the inventory adds. */
export async function upPlaybook(inventory: Inventory): Promise<Playbook> {
  return (await Promise.all([builtInPlaybook('cluster', inventory), playbooksOf(inventory)])).flat();
}
