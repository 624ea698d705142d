// Inventories that were written for Kubespray, read with the product's own sections.
import { describe, expect, test } from 'vitest';
import { describeProblem } from '../../../src/inventory/errors.js';
import { sections } from '../../../src/tasks/features.js';
import { load, refusal } from './support.js';

const HOSTS = '[all]\nnode[1:3]\n[kube_control_plane]\nnode1\n[kube_node]\nnode[2:3]\n';
const read = (hosts: string, vars = '', extraVars?) =>
  load({ hosts, 'group_vars/k8s_cluster.yml': vars }, { sections, overrides: { extraVars } });
const warningsOf = async (...args: Parameters<typeof read>) =>
  (await read(...args)).warnings.map((warning) =>
    describeProblem(warning).replace(/^\S*provision-inventory-\w+\//, ''),
  );

test.each([
  ['helm_enabled: true', 'Helm is not installed'],
  ['ansible_user: core', 'Flatcar and CoreOS, which provision does not support'],
])('%s gets a warning, and stops nothing', async (line, words) => {
  expect(await warningsOf(HOSTS, line)).toEqual([expect.stringContaining(words)]);
  expect((await read(HOSTS, line)).kubespray!.unmet).toEqual([]);
});

test('a login as ubuntu gets no warning', async () => {
  expect(await warningsOf(HOSTS, 'ansible_user: ubuntu')).toEqual([]);
});

describe('warnings about the control planes point at who has that role', () => {
  const TWO = '[all]\nnode[1:3]\n\n[kube_control_plane]\nnode[1:2]\n';
  const at = (place: string) =>
    ['2 control planes', 'set kubernetes.virtualIp'].map((text) => expect.stringMatching(`^${place}.*${text}`));

  test.each([
    ['a Kubespray setting', 'kube_service_addresses: 10.233.0.0/18', undefined],
    ['-e', '', { provision: { kubernetes: { version: '1.34' } } }],
  ])('and not at %s', async (_, vars, extraVars) => {
    expect(await warningsOf(TWO, vars, extraVars)).toEqual(at('hosts:4:1: kube_control_plane: '));
  });

  test("in provision's own format too", async () => {
    const text =
      'kubernetes: { version: "1.34" }\nhosts:\n  a: { roles: control-plane }\n  B: { roles: control-plane }';
    expect(await warningsOf(text, '', { ansible_user: 'me' })).toEqual(at('hosts:4:8: hosts.B.roles: '));
  });
});

test.each([
  [
    `${HOSTS}[etcd]\nkube_control_plane`,
    'hosts:8:1: "kube_control_plane" is a group, but is listed here as a host; list it under [etcd:children]',
  ],
  [
    `[k8s_cluster]\nmasters\n[masters]\na`,
    'hosts:2:1: "masters" is a group, but is listed here as a host; list it under [k8s_cluster:children]',
  ],
  ['masters: { hosts: { a: } }\netcd: { hosts: { masters: } }', 'list it under "children" of etcd'],
  ['[masters]\na\nansible_user=me', 'under [masters:vars]'],
])('a missing :children or :vars is named in %j', async (text, message) => {
  expect(await refusal(read(text))).toEqual([expect.stringContaining(message)]);
});

describe('ansible_connection=local', () => {
  test('makes a host with a role this machine, whatever the others log in with', async () => {
    const text =
      '[masters]\na ansible_connection=local\n[workers]\nb\n[all:vars]\nansible_user=me\nansible_become_pass=pw';
    const [a, b] = (await read(text)).hosts;
    expect([a!.ssh.client, a!.ssh.user, a!.ssh.sudoPassword!.reveal()]).toEqual(['local', undefined, 'pw']);
    expect([b!.ssh.client, b!.ssh.user]).toEqual([undefined, 'me']);
  });

  test.each([
    ['[masters]\na\n[workers]\nb\n[all:vars]\nansible_connection=local', 'a and b cannot both be the machine'],
    ['[masters]\nlocalhost ansible_connection=local', 'needs a name of its own, such as node1'],
  ])('is refused in %j', async (text, message) => {
    expect((await refusal(read(text))).join()).toContain(message);
  });
});
