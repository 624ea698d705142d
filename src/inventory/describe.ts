import { maskedValue, withoutLogins } from './credentials.js';
import { mapLeaves, merge, nest, type Mapping } from './data.js';
import type { Inventory } from './model.js';
import { MASK, Secret, Unavailable } from './secret.js';
import type { Section } from './section.js';

/** These hold settings of any kind for another program or a playbook, credentials among them. */
const FREE_FORM =
  /^(hosts\.\d+\.vars|runtime\.(docker|containerd)|kubernetes\.(kubeadm|kubelet|kubeProxy)|addons\.helm\.\d+\.values)\./;

/** Masks the variables that repeat a secret or came out of a vault. */
export function masker(secrets: readonly Secret[]): (leaf: unknown) => unknown {
  const known = new Set(secrets.filter((secret) => secret.resolved).map((secret) => secret.reveal()));
  const long = [...known].filter((value) => value.length >= 4).map((value) => value.replace(/[^\w\s]/g, '\\$&'));
  const inside = long.length > 0 ? new RegExp(long.join('|')) : undefined;
  return (value) => {
    const leaf = value instanceof Unavailable ? (value.written ?? MASK) : value;
    if (typeof leaf !== 'string' && typeof leaf !== 'number') return leaf;
    return known.has(String(leaf)) || inside?.test(String(leaf)) ? MASK : leaf;
  };
}

/** The hosts and every section's settings as plain data, with secrets masked. */
export function describeInventory(inventory: Inventory, sections: readonly Section<unknown>[]): Mapping {
  const mask = masker(inventory.secrets);
  const hosts = inventory.hosts.map((host) => ({ ...host, vars: mapLeaves(host.vars, mask) }));
  const settings = sections.reduce<unknown>((all, part) => merge(all, nest(part.key.split('.'), inventory.get(part))), {
    name: inventory.name,
    hosts,
  });
  return mapLeaves(settings, (leaf, path) => {
    if (leaf instanceof Secret) return MASK;
    if (FREE_FORM.test(path.join('.'))) return maskedValue(settings, path);
    return typeof leaf === 'string' ? withoutLogins(leaf) : leaf;
  }) as Mapping;
}
