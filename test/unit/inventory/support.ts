import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { InputError } from '../../../src/inventory/errors.js';
import { loadInventory, type LoadOptions } from '../../../src/inventory/load.js';
import { section } from '../../../src/inventory/section.js';
import { cidr, contains, flag, overlay, port, toggle, version } from '../../../src/inventory/values.js';

export const fixtures = fileURLToPath(new URL('../../fixtures/inventories/', import.meta.url));

// Small sections of the tests' own, so that the loader is tested apart from the features.
export const kubernetes = section(
  'kubernetes',
  () => z.strictObject({ version, podCidr: cidr, serviceCidr: cidr, kubelet: overlay }).partial().prefault({}),
  ({ podCidr }, inventory, findings) => {
    const inside = podCidr && inventory.hosts.find((host) => contains(podCidr, host.address));
    if (inside) findings.error(['podCidr'], `overlaps ${inside.name}`);
  },
);
export const dashboard = section('addons.dashboard', () =>
  toggle(z.strictObject({ nodePort: port.default(31000) }), true),
);
export const flannel = section('addons.flannel', () => toggle(z.strictObject({}), true));
export const db2 = section('db2', ({ secret }) => z.strictObject({ acceptLicense: flag, password: secret }).optional());
export const sections = [kubernetes, dashboard, flannel, db2];

export type Files = Record<string, string | Buffer>;

export function folderWith(files: Files) {
  const folder = mkdtempSync(join(tmpdir(), 'provision-inventory-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Works in a new folder until the test ends, with its `home` as the home folder. */
export function inProject(files: Files, env: Record<string, string> = {}) {
  const [before, folder] = [process.cwd(), realpathSync(folderWith(files))];
  for (const [name, value] of Object.entries({ HOME: join(folder, 'home'), ...env })) vi.stubEnv(name, value);
  process.chdir(folder);
  onTestFinished(() => {
    process.chdir(before);
    vi.unstubAllEnvs();
  });
  return folder;
}

/** Loads the first of the files, or text as inventory.yml. */
export function load(input: string | Files, options: Partial<LoadOptions> = {}) {
  const files = typeof input === 'string' ? { 'inventory.yml': input } : input;
  return loadInventory(join(folderWith(files), Object.keys(files)[0]!), { sections, ...options });
}

/** The lines of the InputError, without the temporary folder. */
export async function refusal(attempt: Promise<unknown>) {
  const error = await attempt.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(InputError);
  return error.message.replaceAll(/\S*provision-inventory-\w+\//g, '').split('\n') as string[];
}
