// What provision does with ansible.cfg. real-ansible.test.ts compares the search and the precedence with Ansible's.
import { chmodSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import type { Project } from '../../../src/cli/project.js';
import { withSession } from '../../../src/cli/session.js';
import { describeProblem } from '../../../src/inventory/errors.js';
import { loadInventory } from '../../../src/inventory/load.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { cli } from '../cli/support.js';
import { inProject, refusal, sections, type Files } from './support.js';

// A stand-in for the person at the terminal.
const asked = vi.hoisted((): string[] => []);
vi.mock('../../../src/cli/prompts.js', async (original) => ({
  ...(await original()),
  passwordReader: () => async (what: string) => (asked.push(what), 'typed'),
}));

function configured(config: string, hosts = 'a', { files = {} as Files, overrides = {} } = {}) {
  inProject({ 'ansible.cfg': config, hosts, ...files });
  return loadInventory('hosts', { sections, overrides });
}

describe('the default inventory', () => {
  const files = { 'ansible.cfg': '[defaults]\ninventory = site/hosts\nremote_user = cfg', 'site/hosts': 'a\nb' };

  test('is named in a note, and keeps --json clean', async () => {
    inProject(files);
    const { stdout, stderr } = await cli(['validate', '--json']);
    expect(stderr).toBe('ansible.cfg:2:1: inventory: using site/hosts\n');
    expect(JSON.parse(stdout).hosts).toMatchObject([{ ssh: { user: 'cfg' } }, { name: 'b' }]);
    expect((await cli(['history'])).stdout).toContain('No run of site/hosts');
  });

  test('comes after ./inventory.yml', async () => {
    inProject({ ...files, 'inventory.yml': 'hosts: { n: }' });
    expect(await cli(['validate'])).toMatchObject({ stdout: 'inventory.yml is valid: 1 host\n', stderr: '' });
  });

  test('is not taken from a folder that everyone can write to', async () => {
    inProject(files);
    chmodSync('.', 0o777);
    expect(await cli(['validate'])).toMatchObject({ code: 2, stderr: expect.stringContaining('everyone can write') });
  });

  test.each([
    ['none', /^error: ansible.cfg:2:1: inventory: there is no inventory at \/.*\/none$/m],
    ['a # mine', /a comment after a value starts with ";"/],
    ['a, b', /^error: ansible.cfg:2:1: inventory: provision takes one inventory/],
  ])('cannot be "%s"', async (value, message) => {
    inProject({ 'ansible.cfg': `[defaults]\ninventory = ${value}`, a: 'a', b: 'b' });
    expect(await cli(['validate'])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });
});

test.each(['[defaults]\nremote_user = cfg\nhost_key_checking = False\nforks = 1', 'broken'])(
  'a native inventory takes nothing from %j',
  async (config) => {
    inProject({ 'ansible.cfg': config, 'n.yml': 'hosts: { a: }' }, { ANSIBLE_REMOTE_PORT: '23' });
    const inventory = await loadInventory('n.yml', { sections, overrides: { extraVars: { ansible_timeout: 5 } } });
    expect([inventory.hosts[0]!.ssh, inventory.warnings, inventory.ansibleRun]).toEqual([
      { host: 'a', timeout: 5 },
      [],
      undefined,
    ]);
  },
);

test('variables, provision.ssh and flags all come before it', async () => {
  const { hosts } = await configured(
    '[defaults]\nremote_user = cfg\nremote_port = 23\n[ssh_connection]\nssh_args = -o ProxyCommand="nc %h %p"',
    'a\nb ansible_user=own ansible_ssh_common_args="-J gate"',
    { files: { 'host_vars/b.yml': 'provision: { ssh: { port: 24 } }' }, overrides: { user: 'flag' } },
  );
  expect(hosts.map(({ ssh }) => ssh)).toEqual([
    { host: 'a', user: 'flag', port: 23, options: { ProxyCommand: 'nc %h %p' } },
    { host: 'b', user: 'own', port: 24, jump: 'gate' },
  ]);
});

describe('host keys', () => {
  const ways = [
    '[defaults]\nhost_key_checking = False',
    '[ssh_connection]\nssh_args = -o StrictHostKeyChecking=no',
    '[ssh_connection]\nssh_args = -o UserKnownHostsFile=/dev/null',
  ];

  test.each(ways)('%j is followed with one warning', async (config) => {
    const { hosts, warnings } = await configured(config, 'a\nb');
    expect(hosts[0]!.ssh.hostKeys ?? hosts[0]!.ssh.knownHosts).toMatch(/^(off|\/dev\/null)$/);
    expect(warnings.map(describeProblem)).toEqual([expect.stringMatching(/^ansible.cfg:2:1: .*host keys off/)]);
  });

  test('a stricter policy holds for a host whose variable asks for checks', async () => {
    const config = '[ssh_connection]\nssh_args = -o StrictHostKeyChecking=yes';
    const { hosts } = await configured(config, 'a ansible_host_key_checking=true');
    expect(hosts[0]!.ssh.hostKeys).toBe('strict');
  });

  test.each(ways)('%j gives way to an inventory that wants them checked', async (config) => {
    const files = { 'host_vars/a.yml': 'provision: { ssh: { hostKeys: accept-new } }' };
    const { hosts, warnings } = await configured(config, 'a\nb ansible_host_key_checking=true', { files });
    expect([hosts.map(({ ssh }) => ssh), warnings]).toEqual([
      [{ host: 'a', hostKeys: 'accept-new' }, { host: 'b' }],
      [],
    ]);
  });
});

test('password files are read only when they are needed', async () => {
  const inventory = await configured('[defaults]\nbecome_password_file = pw', 'a', { files: { pw: 'hunter2\n' } });
  expect(inventory.hosts[0]!.ssh.sudoPassword!.resolved).toBe(false);
  await resolveSecrets(inventory, ['ssh']);
  expect(inventory.hosts[0]!.ssh.sudoPassword!.reveal()).toBe('hunter2');
});

test('the defaults of -f and -K, in a file with a byte-order mark and CRLF', async () => {
  const { ansibleRun } = await configured(
    '\uFEFF[defaults]\r\nforks=7\r\n[privilege_escalation]\r\nbecome_ask_pass=True\r\n',
  );
  expect(ansibleRun).toEqual({ forks: 7, askBecomePass: true });
});

test.each([
  [true, ['sudo password'], ['typed', 'own']],
  [false, [], [undefined, 'own']],
])('become_ask_pass, where a terminal is there: %s', async (interactive, questions, passwords) => {
  const config = '[privilege_escalation]\nbecome_ask_pass = True';
  const inventory = await configured(config, 'a\nb ansible_become_pass=own');
  const project = {
    inventory,
    selected: inventory.hosts,
    flags: {},
    terminal: { interactive, signal: new AbortController().signal },
  };
  asked.length = 0;
  await withSession(project as Project, { discover: false }, async ({ selected, fleet }) => {
    expect(selected.map(({ ssh }) => ssh.sudoPassword?.reveal())).toEqual(passwords);
    expect(fleet.redactor.text('typed')).toBe(interactive ? '********' : 'typed');
  });
  expect(asked).toEqual(questions);
});

test('hash_behaviour = merge', async () => {
  const files = { 'group_vars/all.yml': 'm: { a: 1, b: 1 }', 'host_vars/a.yml': 'm: { b: 2 }' };
  const { hosts } = await configured('[defaults]\nhash_behaviour = merge', 'a', { files });
  expect(hosts[0]!.vars).toEqual({ m: { a: 1, b: 2 } });
});

test('another way to become root gets a warning', async () => {
  const { warnings } = await configured('[privilege_escalation]\nbecome_method = su\nbecome_user = root');
  expect(warnings.map(describeProblem)).toEqual([expect.stringMatching(/^ansible.cfg:2:1: become_method: not hon/)]);
});

test.each([
  ['remote_user = a', '1:1: expected a section'],
  ['[defaults]\nhunter2', '2:1: expected "key = value"'],
  ['[defaults]\ntimeout = 1\nTimeout = 2', '3:1: this key is set twice, first on line 2'],
  ['[defaults]\n[defaults]', '2:1: the section [defaults] is there twice'],
  ['[defaults]\nhost_key_checking = True # keep', '2:1: host_key_checking: expected True or False'],
  ['[defaults]\nremote_port = ssh', '2:1: remote_port: expected a whole number'],
  ['[defaults]\nremote_user = me # mine', '2:1: remote_user: "me # mine" is not a user name'],
  ['[defaults]\nforks = many', '2:1: forks: expected a whole number'],
  ['[ssh_connection]\nssh_args = -o "open', '2:1: ssh_args: expected options of ssh'],
])('refuses %j', async (config, message) => {
  expect(await refusal(configured(config, 'a\nb'))).toEqual([expect.stringContaining(`ansible.cfg:${message}`)]);
});
