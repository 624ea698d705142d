import { stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { isDnsName } from './addresses.js';
import { buildInventory, type LoadOptions } from './build.js';
import { isMapping, valueAt } from './data.js';
import { InputError } from './errors.js';
import { withBases } from './extends.js';
import type { Host, Inventory } from './model.js';
import { baseFolderOf, nativeSource, type Source } from './source.js';
import { readTextFile, resolvePath } from './text-file.js';
import { problemAt } from './validate.js';

export type { LoadOptions, Overrides } from './build.js';
export { describeInventory } from './describe.js';

const listsHosts = (path: string): boolean => path.includes(',') && !path.includes('/');

/** A pipe counts as native, as it cannot be read twice. */
export async function isAnsibleInventory(path: string): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats) return listsHosts(path);
  return stats.isDirectory() || (stats.isFile() && !nativeSource(await readTextFile(path), path));
}

/** Reads a native or Ansible inventory without connecting or resolving a secret. Bad input throws an InputError. */
export async function loadInventory(path: string, options: LoadOptions): Promise<Inventory> {
  const stats = await stat(path).catch(() => undefined);
  const isHostList = !stats && listsHosts(path);
  if (!stats?.isDirectory() && !isHostList) return parseInventory(await readTextFile(path), path, options);
  const { ansibleSource } = await import('./ansible/source.js');
  const source = await ansibleSource(isHostList ? { list: path } : { folder: path }, options);
  const folder = resolve(isHostList ? '.' : path);
  return buildInventory(await withMachines(source, folder), path, folder, options);
}

/** As `loadInventory`, for text that is not, or not yet, in `file`. */
export async function parseInventory(text: string, file: string, options: LoadOptions): Promise<Inventory> {
  const folder = dirname(resolve(file));
  const extraVars = options.overrides?.extraVars ?? {};
  const native = nativeSource(text, file);
  let source = native && (await withBases(native, text, file));
  if (!source) {
    source = await (await import('./ansible/source.js')).ansibleSource({ file, text }, options);
  } else if (Object.keys(extraVars).some((name) => /^(ansible_|provision$)/.test(name))) {
    source = (await import('./ansible/source.js')).withExtraVars(source, extraVars, folder);
  }
  return buildInventory(await withMachines(source, folder), file, folder, options);
}

/** The same inventory with other hosts, such as those whose addresses have been discovered. */
export function withHosts(inventory: Inventory, hosts: readonly Host[]): Inventory {
  return { ...inventory, hosts };
}

/** Adds what Vagrant says about reaching the hosts, if the inventory names a Vagrant project. */
async function withMachines(source: Source, folder: string): Promise<Source> {
  const project = valueAt(source.data, ['vagrant']);
  const hosts = valueAt(source.data, ['hosts']);
  if (typeof project !== 'string' || !isMapping(hosts)) return source;
  const names = Object.keys(hosts).filter((name) => isDnsName(name) && !valueAt(hosts, [name, 'ssh', 'host']));
  try {
    const { vagrantMachines } = await import('./vagrant.js');
    return {
      ...source,
      machines: await vagrantMachines(resolvePath(baseFolderOf(source, ['vagrant']) ?? folder, project), names),
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...source, errors: [...source.errors, problemAt(source, ['vagrant'], error.message)] };
  }
}
