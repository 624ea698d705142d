import { mapLeaves, merge, nest, type Mapping } from './data.js';
import type { Inventory } from './model.js';
import { MASK, Secret } from './secret.js';
import type { Section } from './section.js';

/** The hosts and every section's settings as plain data, with secrets masked. */
export function describeInventory(inventory: Inventory, sections: readonly Section<unknown>[]): Mapping {
  const known = new Set(inventory.secrets.filter((secret) => secret.resolved).map((secret) => secret.reveal()));
  // A variable can repeat a secret, or come out of a vault.
  const hosts = inventory.hosts.map((host) => ({
    ...host,
    vars: mapLeaves(host.vars, (leaf) => (known.has(String(leaf)) ? MASK : leaf)),
  }));
  const settings = sections.reduce<unknown>((all, part) => merge(all, nest(part.key.split('.'), inventory.get(part))), {
    name: inventory.name,
    hosts,
  });
  return mapLeaves(settings, (leaf) => (leaf instanceof Secret ? MASK : leaf)) as Mapping;
}
