import { readFileSync } from 'node:fs';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { describeInventory, loadInventory } from '../../../src/inventory/load.js';
import { selectHosts } from '../../../src/inventory/patterns.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { dashboard, db2, fixtures, kubernetes, load, refusal, sections } from './support.js';

afterEach(() => void vi.unstubAllEnvs());

const ini = (text: string, files = {}, options = {}) => load({ hosts: text, ...files }, options);
const sshOf = async (text: string) => (await ini(text)).hosts[0]!.ssh;

describe('a Kubespray inventory', () => {
  test.each(['kubespray', 'kubespray/hosts.ini'])('%s maps to our model', async (path) => {
    const inventory = await loadInventory(fixtures + path, { sections });
    const jump = 'gate@203.0.113.1';
    expect(inventory.hosts).toMatchObject([
      {
        name: 'node1',
        address: '192.0.2.11',
        discoverAddress: false,
        roles: ['control-plane', 'worker'],
        ssh: { host: '198.51.100.11', user: 'centos', jump },
      },
      {
        name: 'node2',
        labels: { disk: 'ssd' },
        taints: [{ key: 'dedicated' }],
        vars: { kube_cert_dir: '/etc/kubernetes/ssl' },
      },
      { name: 'node3', address: '198.51.100.13', discoverAddress: true, ssh: { port: 2222, jump } },
      { name: 'bastion', roles: [] },
    ]);
    expect(inventory.hosts[3]!.ssh.jump).toBeUndefined();
    expect(inventory.get(kubernetes)).toEqual({
      version: '1.33.4',
      podCidr: '10.233.64.0/18',
      serviceCidr: '10.233.0.0/18',
    });
    expect(inventory.warnings).toMatchObject([
      { at: { line: 3 }, message: expect.stringMatching(/^kube_network_plugin: not honoured/) },
      { at: { line: 13 }, message: expect.stringMatching(/^the group etcd is not honoured/) },
    ]);
    expect(selectHosts(inventory, 'calico_rr')).toEqual([]);
  });

  const text = readFileSync(`${fixtures}kubespray/hosts.ini`, 'utf8');
  test.each([
    ['CRLF', { hosts: text.replaceAll('\n', '\r\n') }],
    ['a byte-order mark', { hosts: `\uFEFF${text.replace(/^#.*\n/, '')}` }],
    ['tabs', { hosts: text.replace(/^/gm, '\t').replaceAll(' ', '\t') }],
    ['a quoted port', { hosts: text.replace('2222', '"2222"') }],
    ['a YAML extension', { 'hosts.yml': text }],
  ])('with %s gives the same hosts', async (_, files) => {
    expect((await load(files)).hosts).toEqual((await ini(text)).hosts);
  });
});

test.each([
  ['kube-master', 'kube-node'],
  ['masters', 'workers'],
  ['master', 'nodes'],
  ['Control-Plane', 'worker'],
  ['k8s_masters', 'k8s_workers'],
])('the groups %s and %s give roles', async (masters, workers) => {
  const { hosts } = await ini(`[${masters}]\na\n[${workers}]\nb\n[db2]\nc\n[web]\nany_name`);
  expect(hosts.map((host) => host.roles)).toEqual([['control-plane'], ['worker'], ['db2'], []]);
});

test('a list with commas is an inventory', async () => {
  expect((await loadInventory('a,192.0.2.1:2222,', { sections })).hosts.map((host) => host.ssh)).toEqual([
    { host: 'a' },
    { host: '192.0.2.1', port: 2222 },
  ]);
});

test('versions and passwords keep their digits', async () => {
  const inventory = await ini('[masters]\na kube_version=1.30 ansible_password=0x10');
  expect([inventory.get(kubernetes).version, inventory.hosts[0]!.ssh.password!.reveal()]).toEqual(['1.30', '0x10']);
});

describe('connection variables', () => {
  test.each([
    ['-o ProxyJump=me@gate:2200', { jump: 'me@gate:2200' }],
    [
      '-J one,two -oStrictHostKeyChecking=no',
      { jump: 'one,two', hostKeys: 'off', options: { StrictHostKeyChecking: 'no' } },
    ],
    ['-o ProxyCommand="ssh -W %h:%p -q $GATE"', { options: { ProxyCommand: 'ssh -W %h:%p -q $GATE' } }],
    ['-C -o ControlMaster=auto -o "User first" -o User=second -F /etc/x', { user: 'first', config: '/etc/x' }],
  ])('ansible_ssh_common_args=%s', async (args, expected) => {
    expect(await sshOf(`a\n[all:vars]\nansible_ssh_common_args='${args}'`)).toEqual({ host: 'a', ...expected });
  });

  test('variables beat flags, as in Ansible', async () => {
    const { hosts } = await ini('a ansible_user=own\nb', {}, { overrides: { user: 'flag' } });
    expect(hosts.map((host) => host.ssh.user)).toEqual(['own', 'flag']);
  });

  test.each([
    ['a ansible_user=new ansible_ssh_user=old', /ansible_user: ansible_ssh_user is set to another value, and wins/],
    ['a ansible_password=abc#def', /"#" starts a comment/],
    ['a\n[all:vars]\nansible_password=abc # old', /the comment on this line is part of the value/],
    ['a ANSIBLE_USER=me', /did you mean ansible_user\?/],
    ['a ansible_hots=b ansible_python_interpreter=p ansible_become=yes', /did you mean ansible_host\?/],
    ['a ansible_become_method=su', /ansible_become_method: not honoured/],
    ['a ansible_ssh_args="-L 1:b:2"', /not honoured: -L/],
    ['a\nlocalhost ansible_connection=local', /such hosts are left out/],
  ])('%j warns', async (text, message) => {
    const inventory = await ini(text);
    expect(inventory.warnings).toMatchObject([{ message: expect.stringMatching(message) }]);
    expect(inventory.hosts).toHaveLength(1);
  });
});

describe('the variable provision', () => {
  test('merges across levels, for the inventory and for each host', async () => {
    const inventory = await ini('[masters]\na kube_version=1.31\n[web]\nb', {
      'group_vars/all.yml':
        'provision:\n  kubernetes: { version: 1.30 }\n  addons: { dashboard: no }\n  ssh: { hostKeys: off }',
      'host_vars/b.yml': 'provision:\n  roles: db2\n  db2: { acceptLicense: yes, password: { env: X } }',
    });
    expect([inventory.get(kubernetes).version, inventory.get(dashboard), inventory.get(db2)!.acceptLicense]).toEqual([
      '1.30',
      false,
      true,
    ]);
    expect(inventory.hosts[1]).toMatchObject({ roles: ['db2'], ssh: { hostKeys: 'off' }, vars: {} });
  });

  test('may be JSON in an INI file', async () => {
    expect((await ini('a\n[all:vars]\nprovision={"addons": {"dashboard": false}}')).get(dashboard)).toBe(false);
  });

  test('has its mistakes reported once, where they were written', async () => {
    const files = { 'group_vars/all.yml': 'ansible_port: ssh\nprovision:\n  kubernetes:\n    podcidr: x' };
    expect(await refusal(ini('n[1:9]', files))).toEqual([
      'group_vars/all.yml:1:1: ansible_port: expected a whole number from 1 to 65535',
      'group_vars/all.yml:4:5: provision.kubernetes: unknown key "podcidr"; did you mean "podCidr"?',
    ]);
  });
});

describe('templates', () => {
  test('references are followed, and a password is masked wherever it shows', async () => {
    const inventory = await ini('a ansible_host="{{ inventory_hostname }}.{{ site.domain }}"', {
      'group_vars/all':
        'site: { domain: example.com }\npw: hunter2\nurl: "u:{{ pw }}@x"\nansible_password: "{{ pw }}"\nansible_become_pass: !unsafe "{{ a"',
    });
    const { host, password, sudoPassword } = inventory.hosts[0]!.ssh;
    expect([host, password!.reveal(), sudoPassword!.reveal()]).toEqual(['a.example.com', 'hunter2', '{{ a']);
    expect(JSON.stringify(describeInventory(inventory, sections))).not.toContain('hunter2');
  });

  test('a variable that we do not need may be any template, or encrypted', async () => {
    const { hosts } = await ini('a', {
      'group_vars/all': 'x: "{{ y | upper }}"\ntoken: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00',
    });
    expect(() => `${hosts[0]!.vars.x}`).toThrow(/group_vars\/all:1:1: x: this Jinja template uses "y"/);
    expect(() => `${hosts[0]!.vars.token}`).toThrow('--ask-vault-pass');
  });

  test('a password from the environment is missed only when it is needed', async () => {
    const text = `a\n[all:vars]\nansible_password={{ lookup('env', 'TEST_SECRET') }}`;
    expect(await refusal(resolveSecrets(await ini(text), ['ssh']))).toEqual([
      expect.stringMatching(/^hosts:3:1: .*TEST_SECRET is not set/),
    ]);
    vi.stubEnv('TEST_SECRET', 'set');
    expect((await sshOf(text)).password!.reveal()).toBe('set');
  });
});

test.each([
  ['a ansible_host="{{ x | ipaddr(1) }}"', /^hosts:1:3: ansible_host: this Jinja template cannot be evaluated/],
  ['a ansible_password="{{ x }}"', /ansible_password: this Jinja template uses "x"/],
  ['a ansible_user="{{ x }}" x="{{ x }}{{ x }}{{ x }}"', /refers to itself/],
  [
    `a\n[all:vars]\nprovision={"kubernetes": {"kubelet": {"x": "{{ y }}"}}}`,
    /^hosts:3:1: provision.kubernetes.kubelet.x: this Jinja/,
  ],
  [
    '[masters]\na kube_version=1.33\n[workers]\nb kube_version=1.34',
    /^hosts:4:3: kube_version: .*a has another value, from hosts:2/,
  ],
  ['[masters]\na ansible_connection=docker', /"docker" is not supported/],
  ['[masters]\na ansible_host=x.x.x.x', /^hosts:2:3: ansible_host: .*placeholder/],
  ['[masters]\nk8s_master', /^hosts:2:1: .*cannot contain "_"/],
  ['[workers]\na', /^hosts:1:1: workers: .*no control plane/],
  ['[masters]\na\n[kubernetes]\na\nb', /the group "kubernetes" is ambiguous/],
  ['[web servers]\na', /^hosts:1:1: .*no spaces inside/],
  ['[web:var]\na=1', /did you mean "vars"\?/],
  ['[web]\na\n[site:children]\nwbe', /^hosts:4:1: .*no section \[wbe\]; did you mean "web"\?/],
  ['a\n[web:vars]\nx=1', /has variables but no section \[web\]/],
  ['h\n[a:children]\nb\n[b:children]\na', /a group contains itself/],
  ['a x = 1', /^hosts:1:3: expected key=value/],
  ['a x="1', /a quote is not closed/],
  ['n[3:1]', /ends before it starts/],
  ['n[01:100]', /equally long/],
  ['web:\n  hosts:\n    - a', /^hosts:2:3: hosts: expected a mapping, not a list/],
  ['#!/bin/sh\necho {}', /scripts, plugins and TOML are not read/],
  ['plugin: aws_ec2', /scripts, plugins and TOML are not read/],
])('refuses %j', async (text, message) => {
  expect(await refusal(ini(text))).toEqual([expect.stringMatching(message)]);
});
