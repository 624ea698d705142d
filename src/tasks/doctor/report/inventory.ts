import { credentialsIn, withoutCredentials } from '../../../inventory/credentials.js';
import { mapLeaves, type Mapping } from '../../../inventory/data.js';
import { describeInventory } from '../../../inventory/describe.js';
import type { Inventory } from '../../../inventory/model.js';
import { MASK } from '../../../inventory/secret.js';
import type { Section } from '../../../inventory/section.js';

/** These hold text of any kind, so that no name tells a secret from a setting. */
const FREE_FORM = /(^|\.)(vars|env|ssh\.options|addons\.manifests|playbooks|scripts)(\.|$)/;

/** The resolved settings. The file itself is never taken, as a secret can be anywhere in it, even in a comment. */
export function shareableInventory(inventory: Inventory, sections: readonly Section<unknown>[]): unknown {
  const masked = withoutCredentials('inventory', describeInventory(inventory, sections));
  return mapLeaves(masked, (leaf, path) => (leaf !== undefined && FREE_FORM.test(path.join('.')) ? MASK : leaf));
}

/** The credentials that are written into settings which are passed on to other programs, whose errors may quote them. */
export function credentialsInSettings(inventory: Inventory, sections: readonly Section<unknown>[]): string[] {
  return sections.flatMap((section) => {
    const settings = inventory.get(section) as Mapping;
    const texts = mapLeaves(settings, (leaf) => (typeof leaf === 'string' ? leaf : undefined));
    return credentialsIn('settings', texts);
  });
}
