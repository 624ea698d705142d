// A plan does not show all that it will do: a deferred change takes its details from the inputs at its turn. So a
// saved plan holds digests of them.

import { createHash, scrypt } from 'node:crypto';
import { readdir, readlink, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { openBundle, withBundle } from '../../bundle/settings.js';
import { isKustomization, kustomize } from '../../cluster/objects/kustomize.js';
import { fileSha256 } from '../../engine/transfer.js';
import { mapLeaves, type Mapping } from '../../inventory/data.js';
import { masker } from '../../inventory/describe.js';
import type { Host, Inventory } from '../../inventory/model.js';
import { MASK, Secret } from '../../inventory/secret.js';
import { allSections } from '../../playbook/section.js';
import type { SavedPlan } from './file.js';

const NOT_INPUTS = ['.git', '.provision'];

/** Salted and slow, as a variable or a file may hold a password that nothing marks as one. */
async function slowDigest(data: unknown, salt: string): Promise<string> {
  const quick = createHash('sha256').update(JSON.stringify(data)).digest();
  return ((await promisify(scrypt)(quick, salt, 32)) as Buffer).toString('hex');
}

/** What a file holds, or each file below a folder. Null if there is nothing, which the plan itself then reports. */
async function contentOf(path: string): Promise<unknown> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isDirectory()) {
    const entries = (await readdir(path, { withFileTypes: true })).filter(({ name }) => !NOT_INPUTS.includes(name));
    const contents: Mapping = {};
    for (const entry of entries.sort((left, right) => (left.name < right.name ? -1 : 1))) {
      const inner = join(path, entry.name);
      // A link to a folder could lead in a circle.
      const leadsToFolder = entry.isSymbolicLink() && (await stat(inner).catch(() => undefined))?.isDirectory();
      contents[entry.name] = leadsToFolder ? await readlink(inner) : await contentOf(inner);
    }
    return contents;
  }
  return found?.isFile() ? fileSha256(path) : null;
}

/** A kustomization may take its base from outside its folder. */
async function builtFrom(path: string): Promise<string | undefined> {
  return isKustomization(path) ? kustomize(path).catch(() => undefined) : undefined;
}

/** Where a secret comes from, and not what it is. */
function referenceOf({ source }: Secret): unknown {
  if (typeof source === 'string' || 'unavailable' in source) return MASK;
  return 'file' in source ? basename(source.file) : source;
}

const LOGIN_VARIABLE = /^ansible_(ssh_)?(user|pass|password|private_key_file|become_pass(word)?)$/;

function portableVars({ secrets, folder }: Inventory, { vars }: Host): unknown {
  const mask = masker(secrets);
  const kept = Object.entries(vars).filter(([name]) => !LOGIN_VARIABLE.test(name));
  return mapLeaves(Object.fromEntries(kept), (value) => {
    const leaf = mask(value);
    return typeof leaf === 'string' ? leaf.replaceAll(folder, '.') : leaf;
  });
}

/**
 * The values of secrets and the logins are left out, so that a token may be renewed and a colleague may apply the plan.
 * A file counts by its name and content, so that the checkout may lie elsewhere.
 */
export async function inputDigests(
  inventory: Inventory,
  playbookFiles: readonly string[],
  salt: string,
): Promise<SavedPlan['digests']> {
  const paths = new Set(playbookFiles);
  const portable = (leaf: unknown): unknown => {
    if (leaf instanceof Secret) return referenceOf(leaf);
    if (typeof leaf !== 'string' || !inventory.localPaths.has(leaf)) return leaf;
    paths.add(leaf);
    return basename(leaf);
  };
  const hosts = inventory.hosts.map((host) => ({
    ...host,
    ssh: [host.ssh.host, host.ssh.port],
    vars: portableVars(inventory, host),
  }));
  // A bundle counts by its own checksum, wherever it lies.
  const [withoutBundle, bundle] = [withBundle(inventory, undefined), await openBundle(inventory)];
  const sections = Object.fromEntries(allSections.map((section) => [section.key, withoutBundle.get(section)]));
  const settings = [inventory.name, hosts, mapLeaves(sections, portable)];

  const files: string[] = [];
  for (const path of paths) files.push(JSON.stringify([basename(path), await contentOf(path), await builtFrom(path)]));
  return {
    settings: await slowDigest(settings, salt),
    files: await slowDigest(files.sort(), salt),
    bundle: bundle?.sha256,
  };
}
