import { dirname, resolve } from 'node:path';
import { buildInventory, type BuildOptions } from './build.js';
import type { Host, Inventory } from './model.js';
import { readTextFile } from './text-file.js';
import { parseYaml } from './yaml-file.js';

export type { Overrides } from './build.js';
export { describeInventory } from './describe.js';

export interface LoadOptions extends BuildOptions {
  /** Called at most once, and only if the inventory uses Ansible Vault. */
  readonly vaultPassword?: () => Promise<string>;
}

/** Reads an inventory without connecting or resolving a secret. Bad input throws an InputError. */
export async function loadInventory(path: string, options: LoadOptions): Promise<Inventory> {
  return parseInventory(await readTextFile(path), path, options);
}

/** As `loadInventory`, for text that is not, or not yet, in `file`. */
export async function parseInventory(text: string, file: string, options: LoadOptions): Promise<Inventory> {
  const yaml = parseYaml(text, file);
  const source = { ...yaml, data: yaml.data ?? {}, format: 'native', errors: yaml.duplicates, warnings: [] } as const;
  return Promise.resolve(buildInventory(source, file, dirname(resolve(file)), options));
}

/** The same inventory with other hosts, such as those whose addresses have been discovered. */
export function withHosts(inventory: Inventory, hosts: readonly Host[]): Inventory {
  return { ...inventory, hosts };
}
