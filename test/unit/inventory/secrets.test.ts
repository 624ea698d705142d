import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { afterEach, expect, test, vi } from 'vitest';
import { describeInventory } from '../../../src/inventory/load.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { db2, load, refusal, sections } from './support.js';

afterEach(() => void vi.unstubAllEnvs());

const withPassword = (source: string, files = {}) =>
  load({ 'a.yml': `hosts: { a: }\nssh:\n  password: ${source}\n`, ...files });

test.each([
  ['{ env: TEST_SECRET }', {}, ' from env '],
  ['{ file: secret }', { secret: 'line\n' }, 'line'],
  ['{ file: secret }', { secret: '\uFEFFline\r\n' }, 'line'],
  ['{ file: secret }', { secret: ' two \n\n' }, ' two \n'],
  ['{ command: cat secret }', { secret: 'beside the inventory\n' }, 'beside the inventory'],
])('reads %s %j', async (source, files, expected) => {
  vi.stubEnv('TEST_SECRET', ' from env ');
  const inventory = await withPassword(source, files);
  await resolveSecrets(inventory, ['ssh']);
  expect(inventory.hosts[0]!.ssh.password!.reveal()).toBe(expected);
});

test.each([
  ['{ env: TEST_UNSET }', 'the environment variable TEST_UNSET is not set'],
  ['{ file: nowhere }', 'nowhere: no such file'],
  ['{ file: empty }', 'empty is empty'],
  ['{ command: "true" }', 'its command printed nothing'],
  ['{ command: "echo hunter2; exit 3" }', 'its command failed with exit code 3; run it by hand to see why'],
])('names the place and cause when %s fails', async (source, cause) => {
  const inventory = await withPassword(source, { empty: '\n' });
  expect(await refusal(resolveSecrets(inventory, ['ssh']))).toEqual([`a.yml:3:3: ssh.password: ${cause}`]);
});

test('resolves only the keys asked for, and each source once', async () => {
  const source = '{ command: "echo ran >> count; echo value" }';
  const inventory = await load(`
hosts: { a: { ssh: { password: ${source} } }, b: { ssh: { sudoPassword: ${source} } } }
db2: { acceptLicense: true, password: { env: TEST_UNSET } }`);
  await resolveSecrets(inventory, ['ssh']);
  await resolveSecrets(inventory, ['ssh']);
  expect(inventory.hosts[1]!.ssh.sudoPassword!.reveal()).toBe('value');
  expect(readFileSync(`${inventory.folder}/count`, 'utf8')).toBe('ran\n');
  expect(inventory.get(db2)!.password.resolved).toBe(false);
});

test('no way of printing an inventory shows a secret', async () => {
  const inventory = await load('ssh: { password: hunter2 }\nhosts: { a: }', { overrides: { sudoPassword: 'hunter3' } });
  expect(inventory.secrets.map((secret) => secret.reveal())).toEqual(['hunter2', 'hunter3']);
  const printed = [
    inspect(inventory, { depth: null }),
    JSON.stringify(inventory),
    inspect(describeInventory(inventory, sections), { depth: null }),
  ];
  expect(printed.join()).not.toContain('hunter');
});
