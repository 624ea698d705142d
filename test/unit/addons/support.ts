import { stringify } from 'yaml';
import type { Inventory } from '../../../src/inventory/model.js';
import { sections } from '../../../src/tasks/features.js';
import { load, type Files } from '../inventory/support.js';

export { folderWith, refusal } from '../inventory/support.js';

export const plane = { address: '192.0.2.10', roles: ['control-plane'] };
export const hosts = {
  plane,
  one: { address: '192.0.2.11', roles: ['worker'] },
  two: { address: '192.0.2.12', roles: ['worker'] },
};

export function loadAddons(addons: object, more: object = {}, files: Files = {}) {
  return load({ 'inventory.yml': stringify({ hosts, addons, ...more }), ...files }, { sections });
}

/** For code that reads only the inventory. */
export const surveyOf = (inventory: Inventory) => ({ inventory }) as never;
