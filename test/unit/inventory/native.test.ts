import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { describe, expect, test } from 'vitest';
import { describeInventory, withHosts } from '../../../src/inventory/load.js';
import { dashboard, db2, fixtures, kubernetes, load, sections } from './support.js';

const sample = readFileSync(`${fixtures}native.yml`, 'utf8');
const described = async (text: string) => describeInventory(await load(text), sections);

test('resolves hosts and settings, with secrets masked', async () => {
  expect(await described(sample)).toMatchObject({
    name: 'demo',
    hosts: [
      { name: 'k8s-master', address: '192.0.2.10', discoverAddress: false, ssh: { host: '192.0.2.10', port: 22 } },
      { name: 'k8s-node1', roles: ['worker'], labels: { disk: 'ssd' } },
      {
        address: '192.0.2.12',
        roles: ['worker', 'db2'],
        groups: ['rack2'],
        taints: [{ key: 'dedicated', value: 'db', effect: 'NoSchedule' }],
        vars: { motd: 'grüß dich' },
        ssh: { host: '127.0.0.1', port: 2222, user: 'centos', sudoPassword: '********' },
      },
    ],
    kubernetes: { version: '1.34' },
    addons: { dashboard: { nodePort: 31000 } },
    db2: { password: '********' },
  });
});

describe('a file as people save it gives the same result', () => {
  test.each([
    ['CRLF', sample.replaceAll('\n', '\r\n')],
    ['a byte-order mark', `\uFEFF${sample}`],
    ['no final newline', sample.trimEnd()],
    ['a document marker', `---\n${sample}`],
    ['a capitalised role', sample.replace('control-plane', 'Control-Plane')],
    ['one role without a list', sample.replace('[worker]', 'worker')],
    ['a quoted port', sample.replace('2222', '"2222"')],
    ['an unquoted version with a v', sample.replace("'1.34'", 'v1.34')],
    ['yes for true', sample.replace('true', 'yes')],
    ['a node name in capitals', sample.replace('k8s-node1', 'K8S-Node1')],
    ['keys with nothing after them', `${sample.replace('    groups:', '    labels:\n    groups:')}addons:\nvars:\n`],
  ])('%s', async (_, text) => {
    expect(await described(text)).toEqual(await described(sample));
  });
});

test('an unquoted 1.30 is not 1.3', async () => {
  expect((await load(sample.replace("'1.34'", '1.30'))).get(kubernetes).version).toBe('1.30');
});

test.each(['012345', '1e3', '0x1F', '12345678901234567890123', '1234'])(
  'the password %s is kept as written',
  async (password) => {
    const inventory = await load(sample.replace('{ env: DB2_PASSWORD }', password));
    expect(inventory.get(db2)!.password.reveal()).toBe(password);
  },
);

test.each([
  ['false', false],
  ['no', false],
  ['true', { nodePort: 31000 }],
  ['', { nodePort: 31000 }],
  ['{ nodePort: "30001" }', { nodePort: 30001 }],
])('an add-on written as "%s"', async (written, expected) => {
  expect((await load(`${sample}addons:\n  dashboard: ${written}`)).get(dashboard)).toEqual(expected);
});

test('a DNS name, or no address, is left to discover', async () => {
  const { hosts } = await load('hosts: { a: { address: a.example.com }, b: , c: { ssh: { host: 192.0.2.3 } } }');
  expect(hosts.map((host) => [host.address, host.ssh.host, host.discoverAddress])).toEqual([
    ['a.example.com', 'a.example.com', true],
    ['b', 'b', true],
    ['192.0.2.3', '192.0.2.3', true],
  ]);
});

test('paths start at the inventory or at home, and a missing key is one warning at its line', async () => {
  const inventory = await load('ssh:\n  key: keys/id\n  knownHosts: ~/known\nhosts: { a: , b: }');
  expect(inventory.hosts[0]!.ssh).toMatchObject({
    key: `${inventory.folder}/keys/id`,
    knownHosts: `${homedir()}/known`,
  });
  expect(inventory.warnings).toMatchObject([{ at: { line: 2 }, message: expect.stringContaining('does not exist') }]);
});

test("flags beat the file's ssh, a host's own beats flags, and -e beats all", async () => {
  const text = 'ssh: { user: file }\nhosts: { a: , b: { ssh: { user: own }, vars: { x: own } } }';
  const users = async (overrides: object) => (await load(text, { overrides })).hosts.map((host) => host.ssh.user);
  expect(await users({ user: 'flag' })).toEqual(['flag', 'own']);
  expect(await users({ user: 'flag', extraVars: { ansible_user: 'extra' } })).toEqual(['extra', 'extra']);
});

test('-e sets variables, passwords and settings', async () => {
  const extraVars = { motd: 'x', ansible_password: 'hunter2', provision: { kubernetes: { version: '1.33' } } };
  const inventory = await load(sample, { overrides: { extraVars } });
  expect(inventory.get(kubernetes)).toEqual({ version: '1.33', podCidr: '10.244.0.0/16' });
  expect(inventory.hosts[2]!.vars).toEqual({ motd: 'x' });
  expect(inventory.hosts[2]!.ssh.password!.reveal()).toBe('hunter2');
});

test('thousands of hosts may share one anchor', async () => {
  const hosts = Array.from(
    { length: 5000 },
    (_, n) => `  n${n}: { <<: *worker, address: 10.0.${n >> 8}.${n & 255} }\n`,
  );
  const inventory = await load(
    `vars: { worker: &worker { roles: worker } }\nhosts:\n  cp: { roles: control-plane }\n${hosts.join('')}`,
  );
  expect(inventory.hosts.filter((host) => host.roles.includes('worker'))).toHaveLength(5000);
  expect(inventory.locate(['hosts', 'n4999', 'address']).line).toBe(5003);
});

test('withHosts keeps the settings', async () => {
  const inventory = await load(sample);
  const fewer = withHosts(inventory, inventory.hosts.slice(0, 1));
  expect([fewer.hosts.length, fewer.get(kubernetes).version]).toEqual([1, '1.34']);
});
