// Compares the reader with the real ansible-inventory, ansible and ansible-vault.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { inventoryFile } from '../../../src/cli/invocation.js';
import { mapLeaves } from '../../../src/inventory/data.js';
import { describeInventory, loadInventory } from '../../../src/inventory/load.js';
import { selectHosts } from '../../../src/inventory/patterns.js';
import { Secret, Unavailable } from '../../../src/inventory/secret.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { resolveTarget } from '../../../src/ssh/target.js';
import { ConfigFiles } from '../../../src/ssh/config-files.js';
import { cli } from '../cli/support.js';
import { ensureProgram } from '../debian-program.js';
import { generatedInventory } from './generate.js';
import { JINJA_ENV, jinjaFiles } from './jinja-cases.js';
import { fixtures, folderWith, inProject, refusal, sections } from './support.js';

/** Ansible insists on blocking streams, which `cat` gives it. */
function ansible(cwd: string, ...command: string[]) {
  const env = {
    ...process.env,
    LC_ALL: 'C.UTF-8',
    ANSIBLE_HOME: folderWith({}),
    ANSIBLE_INVENTORY_UNPARSED_FAILED: '1',
    ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED: '1',
  };
  return execFileSync('bash', ['-c', 'set -o pipefail; "$@" </dev/null 2> >(cat >&2) | cat', 'bash', ...command], {
    cwd,
    env,
    encoding: 'utf8',
    stdio: 'pipe',
    timeout: 50_000,
  });
}

async function expectSame(path: string, differences = (vars: Record<string, unknown>) => vars) {
  const listed = JSON.parse(ansible('/', 'ansible-inventory', '-i', path, '--list'));
  const members = (group: string): string[] => [
    ...(listed[group]?.hosts ?? []),
    ...(listed[group]?.children ?? []).flatMap(members),
  ];
  const inventory = await loadInventory(path, { sections });
  for (const group of Object.keys(listed).filter((name) => name !== '_meta')) {
    const ours = selectHosts(inventory, group).map((host) => host.name);
    expect(ours.sort(), `the group ${group}`).toEqual([...new Set(members(group))].sort());
  }
  for (const { name, vars } of inventory.hosts) {
    // ansible-inventory evaluates no template.
    const written = mapLeaves(vars, (leaf) => (leaf instanceof Unavailable ? leaf.written : leaf));
    expect(written, `the variables of ${name}`).toEqual(differences(listed._meta.hostvars[name] ?? {}));
  }
  return inventory;
}

describe.runIf(ensureProgram('ansible-inventory', 'ansible-core'))('as real Ansible reads it', () => {
  test('a folder of INI and YAML', async () => {
    expect((await expectSame(`${fixtures}folder`)).hosts).toHaveLength(12);
  });

  test('YAML with group_vars and host_vars', async () => {
    // Our own settings are not among a host's variables.
    await expectSame(`${fixtures}yaml/hosts.yml`, (vars) => ({ ...vars, provision: undefined }));
  });

  test('Kubespray, once its implied group is declared', async () => {
    const read = (name: string) => readFileSync(`${fixtures}kubespray/${name}`, 'utf8');
    const folder = folderWith({
      'hosts.ini': `${read('hosts.ini')}[k8s_cluster:children]\nkube_control_plane\nkube_node\n`,
      'group_vars/k8s_cluster/main.yml': read('group_vars/k8s_cluster/k8s-cluster.yml').replace(
        /^kube_cert_dir.*\n/m,
        '',
      ),
      'host_vars/node2.yml': read('host_vars/node2.yml'),
    });
    await expectSame(`${folder}/hosts.ini`);
  });

  // Starting Ansible is the cost, so each run reads 25 generated inventories, told apart by their names.
  test.each([
    ['ini', 1],
    ['ini', 2],
    ['yml', 3],
    ['yml', 4],
  ] as const)('generated %s inventories, seed %i', async (format, seed) => {
    const files = fc
      .sample(generatedInventory(format), { seed, numRuns: 25 })
      .map((render, index) => render(`i${index}`));
    const folder = folderWith(Object.assign({ 'group_vars/all.yml': 'v0: all-file' }, ...files));
    expect((await expectSame(folder)).hosts.length).toBeGreaterThan(50);
  });

  test('host patterns', async () => {
    const patterns = [
      'web:!cache',
      'site:&cache',
      '!web',
      'web-b*',
      '~web-[ab]3',
      'web[1:3]',
      'web[-1]',
      'web[8:]',
      'c*,lonely',
      '!web-?1:web',
      'web-[ac]5',
    ];
    const folder = folderWith({ 'plays.json': JSON.stringify(patterns.map((hosts) => ({ hosts }))) });
    const plays = ansible(folder, 'ansible-playbook', '-i', `${fixtures}folder`, '--list-hosts', 'plays.json')
      .split(/hosts \(\d+\):\n/)
      .slice(1);
    const theirs = plays.map((play) => play.split('\n\n')[0]!.trim().split(/\s+/).sort());
    const inventory = await loadInventory(`${fixtures}folder`, { sections });
    expect(
      patterns.map((pattern) =>
        selectHosts(inventory, pattern)
          .map((host) => host.name)
          .sort(),
      ),
    ).toEqual(theirs);
  });

  test('Jinja, and the order of groups', async () => {
    const folder = inProject(jinjaFiles(), JINJA_ENV);
    const printed = ansible(folder, 'ansible', '-i', 'hosts', 'web1.example.com', '-m', 'debug', '-a', 'var=cases');
    const ours = (await loadInventory('hosts', { sections })).hosts.find(({ name }) => name === 'web1.example.com')!;
    // Before 2.19, Ansible prints a number as text, and nothing for None.
    const plain = (cases: unknown) =>
      Object.entries(cases as object).map(([template, value]) => [
        template,
        value instanceof Secret ? value.reveal() : typeof value === 'number' ? String(value) : (value ?? ''),
      ]);
    const theirs = JSON.parse(printed.slice(printed.indexOf('{'))).cases;
    expect(Object.fromEntries(plain(ours.vars.cases))).toEqual(Object.fromEntries(plain(theirs)));
  });

  const CONFIG = `# a comment
[DEFAULT]
timeout = 17
[defaults]
inventory = ../hosts ; beside the folder
Remote_User: "configured"
remote_port = 2200
private_key_file = keys/$KEY_NAME
host_key_checking = no
[ssh_connection]
ssh_args = -o ControlPath=none
  -o ConnectTimeout=19
ssh_common_args = -o ProxyJump=gate -o User=loses
`;
  const OTHER = '[defaults]\ninventory = {{CWD}}/hosts\nremote_user = other\nprivate_key_file = ~/id';
  test.each([
    ['ANSIBLE_CONFIG', { 'conf/ansible.cfg': CONFIG, 'ansible.cfg': OTHER }, { ANSIBLE_CONFIG: 'conf' }, 0o700],
    ['the environment', { 'ansible.cfg': OTHER, 'home/.ansible.cfg': CONFIG }, { ANSIBLE_REMOTE_PORT: '23' }, 0o700],
    ['a world-writable folder', { 'ansible.cfg': CONFIG, 'home/.ansible.cfg': OTHER }, {}, 0o777],
  ])('ansible.cfg, with %s', async (_, files, env, mode) => {
    const folder = inProject(
      {
        ...files,
        hosts: "a\nb ansible_user=own ansible_port=24 ansible_host_key_checking=true ansible_ssh_common_args='-J own'",
        // A stand-in for ssh that connects nowhere: it saves the settings that the real ssh would use.
        ssh: '#!/bin/sh\nssh -G -F /dev/null "$@" >"settings.$$"',
      },
      { ...env, KEY_NAME: 'id', ANSIBLE_SSH_EXECUTABLE: './ssh' },
    );
    chmodSync('ssh', 0o700);
    chmodSync('.', mode);
    ansible(folder, 'ansible', 'all', '-m', 'raw', '-a', 'true');
    const theirs = readdirSync('.')
      .filter((name) => name.startsWith('settings.'))
      .map((name) =>
        Object.fromEntries(
          readFileSync(name, 'utf8')
            .split('\n')
            .map((line) => line.split(' ')),
        ),
      )
      .sort((a, b) => a.hostname.localeCompare(b.hostname));
    const { hosts } = await loadInventory(inventoryFile(undefined, {}), { sections });
    const ours = hosts.map(({ ssh }) => resolveTarget(ssh, new ConfigFiles()));
    expect(
      ours.map((it) => [it.host, it.user, it.port, it.keys[0], it.timeoutSeconds, it.via?.host, it.hostKeys === 'off']),
    ).toEqual(
      theirs.map((it) => [
        it.hostname,
        it.user,
        +it.port,
        it.identityfile,
        +it.connecttimeout,
        it.proxyjump,
        it.stricthostkeychecking === 'false',
      ]),
    );
  });

  test('encrypted files', async () => {
    const folder = folderWith({
      hosts: 'a ansible_become_pass="{{ vault_sudo }}"',
      'group_vars/all/vault.yml': 'vault_sudo: pässword\nvault_token: exactly-16-bytes',
      '.key': 'open sesame\n',
    });
    ansible(folder, 'ansible-vault', 'encrypt', '--vault-password-file', '.key', 'hosts', 'group_vars/all/vault.yml');
    const open = (vaultPassword?: () => Promise<string>) =>
      loadInventory(join(folder, 'hosts'), { sections, vaultPassword });
    const ask = vi.fn(async () => 'open sesame');

    const inventory = await open(ask);
    expect(ask).toHaveBeenCalledOnce();
    expect(inventory.hosts[0]!.ssh.sudoPassword!.reveal()).toBe('pässword');
    expect(inventory.hosts[0]!.vars.vault_token).toBe('exactly-16-bytes');
    expect(JSON.stringify(describeInventory(inventory, sections))).not.toMatch(/pässword|exactly/);
    expect(await refusal(open())).toEqual([
      expect.stringMatching(/^hosts:1: .*--vault-password-file or --ask-vault-pass/),
    ]);
    expect(await refusal(open(async () => 'wrong'))).toEqual([
      expect.stringMatching(/^hosts:1: the vault password is wrong/),
    ]);
  });

  test('the vault password of ansible.cfg, and what Jinja makes from a secret', async () => {
    const folder = inProject({
      'ansible.cfg': '[defaults]\nvault_password_file = key',
      key: 'sesame',
      hosts: 'a loud="{{ word | upper }}" coded="x{{ word | b64encode }}" size="{{ word | length }}"',
      'native.yml': 'hosts: { a: }',
      'vars.yml': 'ansible_user: me',
      'group_vars/all.yml': 'word: hunter2',
    });
    ansible(folder, 'ansible-vault', 'encrypt', 'vars.yml', 'group_vars/all.yml');
    const { stdout } = await cli(['validate', 'hosts', '--json', '-e', '@vars.yml']);
    expect(JSON.parse(stdout).hosts).toMatchObject([
      { ssh: { user: 'me' }, vars: { loud: '********', coded: '********', size: 7 } },
    ]);
    expect((await cli(['validate', 'native.yml', '-e', '@vars.yml'])).stderr).toContain('give --vault-password-file');
  });

  test('an encrypted file given to -e', async () => {
    const folder = folderWith({
      'inventory.yml': 'hosts: { a: }',
      'vars.yml': 'token: hunter2\nansible_user: me',
      key: 'sesame',
    });
    ansible(folder, 'ansible-vault', 'encrypt', '--vault-password-file', 'key', 'vars.yml');
    const { stdout } = await cli([
      'validate',
      `${folder}/inventory.yml`,
      '--json',
      '-e',
      `@${folder}/vars.yml`,
      '--vault-password-file',
      `${folder}/key`,
    ]);
    expect(JSON.parse(stdout).hosts).toMatchObject([{ ssh: { user: 'me' }, vars: { token: '********' } }]);
  });

  test('inline values with a vault id', async () => {
    const key = join(folderWith({ key: 'sesame' }), 'key');
    const inline = ansible(
      dirname(key),
      'ansible-vault',
      'encrypt_string',
      '--vault-id',
      `prod@${key}`,
      '--name',
      'ansible_password',
      '{{ not a template',
    );
    const folder = folderWith({ hosts: 'a', 'host_vars/a.yml': inline.replaceAll('\n', '\r\n') });
    const open = (password?: string) =>
      loadInventory(folder, { sections, vaultPassword: password ? async () => password : undefined });

    expect(inline).toContain(';1.2;AES256;prod');
    expect((await open('sesame')).hosts[0]!.ssh.password!.reveal()).toBe('{{ not a template');
    expect(await refusal(open('wrong'))).toEqual([
      expect.stringMatching(/^host_vars\/a.yml:1:1: ansible_password: the vault password is wrong/),
    ]);
    expect(await refusal(resolveSecrets(await open(), ['ssh']))).toEqual([expect.stringContaining('--ask-vault-pass')]);
  });
});
