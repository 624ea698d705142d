import { existsSync, readFileSync } from 'node:fs';
import { parse as splitWords } from 'shell-quote';
import { describe, expect, it } from 'vitest';
import { parse } from '../../../src/cli/parse.js';
import { commands } from '../../../src/cli/program.js';
import { packagePath } from '../../../src/package-root.js';
import { cli, inFolderWith, jsonLines } from './support.js';

// SSH goes to a closed port on loopback. The node address is never contacted.
const host = 'address: 10.20.0.1, ssh: { host: 127.0.0.1, port: 1, user: admin }';
const inventory = `hosts:\n  one: { ${host} }\n`;
const playbook = '- hosts: all\n  tasks:\n    - command: { run: "true" }\n';

describe('help', () => {
  it.each(commands.map((spec) => [spec.usage.replace(/ [[<].*/, ''), spec] as const))(
    'of %s has examples that parse',
    async (name, spec) => {
      expect((await cli([...name.split(' '), '--help'])).stdout).toContain(`Examples:\n  provision ${name}`);
      for (const example of spec.examples) {
        const words = splitWords(example);
        const redirect = words.findIndex((word) => typeof word !== 'string');
        const own = (redirect < 0 ? words : words.slice(0, redirect)) as string[];
        expect(parse(commands, own), example).toMatchObject({ kind: 'command', name });
      }
    },
  );

  it('prints the package’s version', async () => {
    const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
    expect(await cli(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
  });
});

describe('bad usage exits 2, with nothing on stdout', () => {
  it.each([
    [[], 'Usage: provision'],
    [['upp'], 'Did you mean up'],
    [['up', '--chekc'], 'Did you mean --check'],
    [['up', '--forks', '0'], 'whole number'],
    [['up', '--allow', 'restart,everything'], 'The kinds are restart, reboot, upgrade, remove, adopt'],
    [['up', '--limit', ''], 'It is empty'],
    [['up', '--tags', ','], 'It is empty'],
    [['up', '-l', 'one', '-l', 'two'], 'only once'],
    [['up', ''], 'name of the inventory is empty'],
    [['up', 'a.yml', 'b.yml'], 'too many arguments'],
    [['up', 'a.yml', '-i', 'b.yml'], 'two inventories'],
    [['up', 'missing.yml'], 'missing.yml: no such file'],
    [['up', '--limit', 'onee'], 'no host, group or role matches "onee"'],
    [['up', '--limit', 'db2'], 'no host matches "db2"'],
    [['up', '-K'], 'no terminal to ask on'],
    [['run', 'missing.yml'], 'missing.yml: no such file'],
    [['run', 'site.yml', '--tags', 'nope'], 'no task has the tag "nope"'],
    [['run', 'site.yml', '--private-key', 'missing.key'], 'missing.key does not exist'],
    [['verify'], 'nothing to verify'],
    [['kubeconfig'], 'no control-plane host'],
    [['kubeconfig', '--server', 'example.com'], '--server takes a URL'],
    [['exec', 'all'], 'missing required argument'],
    [['exec', 'all', '--', ' '], 'the command is empty'],
    [['history', 'inventory.yml', '3'], 'has no run "3"'],
    [['history', 'missing.yml'], 'no such file'],
  ])('%j', async (args, message) => {
    inFolderWith({ 'inventory.yml': inventory, 'site.yml': playbook });
    expect(await cli(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
    expect(existsSync('.provision')).toBe(false);
  });
});

it('points to init when there is no inventory', async () => {
  inFolderWith();
  expect(await cli(['up'])).toMatchObject({ code: 2, stderr: expect.stringContaining('provision init') });
});

describe('with --json', () => {
  it('tells where bad input is, and ends with a summary', async () => {
    inFolderWith({ 'inventory.yml': `${inventory}nmae: x\n` });
    const { code, stdout, stderr } = await cli(['up', '--json']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('inventory.yml:3:1: ')]);
    expect(jsonLines(stdout)).toMatchObject([
      { type: 'error', problems: [{ file: 'inventory.yml', line: 3, column: 1 }] },
      { type: 'summary', version: 1, ok: false, hosts: {} },
    ]);
  });

  it('answers a bad flag in JSON too', async () => {
    const { code, stdout } = await cli(['plan', '--forks', 'x', '--json']);
    expect([code, ...jsonLines(stdout).map(({ type }) => type)]).toEqual([2, 'error', 'summary']);
  });

  it('keeps to one document where the command prints one', async () => {
    inFolderWith();
    expect(JSON.parse((await cli(['validate', '--json'])).stdout)).toMatchObject({ type: 'error', ok: false });
  });

  it('leaves a --json after -- to the remote command', () => {
    expect(parse(commands, ['exec', 'all', '--', 'lsblk', '--json', '-V'])).toMatchObject({
      format: 'text',
      args: ['all', 'lsblk', '--json', '-V'],
    });
  });
});

describe('validate', () => {
  it('prints the inventory resolved, with secrets masked and none read', async () => {
    const ssh = 'ssh: { password: hunter2-literal, sudoPassword: { command: touch resolved } }\n';
    inFolderWith({ 'inventory.yml': inventory + ssh });
    const { code, stdout } = await cli(['validate', '--json']);
    expect(code).toBe(0);
    expect(JSON.parse(stdout).hosts).toMatchObject([
      { name: 'one', address: '10.20.0.1', roles: [], groups: [], ssh: { host: '127.0.0.1', port: 1, user: 'admin' } },
    ]);
    expect(stdout).not.toContain('hunter2');
    expect(existsSync('resolved')).toBe(false);
  });

  it('checks the playbooks that the inventory adds', async () => {
    inFolderWith({
      'inventory.yml': `${inventory}playbooks: [site.yml]\n`,
      'site.yml': playbook.replace('run', 'rnu'),
    });
    expect(await cli(['validate'])).toMatchObject({ code: 2, stderr: expect.stringContaining('site.yml:3:') });
  });
});

it('stops for a missing secret before it connects', async () => {
  inFolderWith({ 'inventory.yml': `${inventory}ssh: { password: { env: PROVISION_TEST_UNSET } }\n` });
  expect(await cli(['status'])).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/inventory.yml:3:.*PROVISION_TEST_UNSET is not set/),
  });
});

describe('with a Db2 host whose password is not at hand', () => {
  const site = `hosts:
  one: { ${host}, roles: [control-plane] }
  two: { ${host.replace('0.1,', '0.2,')}, roles: [db2] }
db2: { acceptLicense: true, password: { env: PROVISION_TEST_UNSET } }
`;

  it.each([[['plan']], [['verify']], [['plan', '--limit', 'two']]])('%j needs it', async (args) => {
    inFolderWith({ 'inventory.yml': site });
    expect(await cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('PROVISION_TEST_UNSET') });
  });

  it.each([
    [['plan', '--limit', 'one']],
    [['plan', '--skip-tags', 'db2']],
    [['status']],
    [['kubeconfig']],
    [['run', 'site.yml']],
    [['exec', 'all', 'true']],
  ])('%j goes on to connect', async (args) => {
    inFolderWith({ 'inventory.yml': site, 'site.yml': playbook });
    const { code, stdout, stderr } = await cli(args);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('127.0.0.1')]);
  });

  it('lists each artifact once', async () => {
    inFolderWith({ 'inventory.yml': site });
    const { artifacts } = JSON.parse((await cli(['artifacts', '--json'])).stdout);
    expect(artifacts).toContainEqual({ kind: 'image', name: expect.stringContaining('db2') });
    const lines = (await cli(['artifacts'])).stdout.trimEnd().split('\n');
    expect([lines.length, new Set(lines).size]).toEqual([artifacts.length, artifacts.length]);
  });
});
