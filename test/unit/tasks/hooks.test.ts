// What features declare (ports, preflight checks, clean-up) reaches the tasks and playbooks that act on it.
import { describe, expect, test } from 'vitest';
import { builtInPlaybook } from '../../../src/playbook/load.js';
import { features } from '../../../src/tasks/features.js';
import { bare, cluster, controlPlaneOf, fakeHosts, memberOf } from '../../support/fake-host.js';

const ours = cluster();
const NO_FLANNEL = { addons: { flannel: false } };
const METALLB = { addons: { metallb: { addresses: ['192.0.2.200-192.0.2.210'] } } };
const withNewHost = (role, more, settings) =>
  fakeHosts({ cp: controlPlaneOf(ours), added: bare({ roles: [role], ...more }) }, settings);

describe('ports', () => {
  test.each([
    ['10250', 'worker', {}, true],
    ['6443', 'worker', {}, false],
    ['6443', 'control-plane', {}, true],
    ['2379-2380', 'worker', {}, false],
    ['2379-2380', 'control-plane', {}, true],
    ['10257', 'control-plane', {}, false],
    ['8472', 'worker', {}, true],
    ['8472', 'worker', NO_FLANNEL, false],
    ['8081', 'worker', {}, false],
  ])('the firewall opens %s on a %s with %j: %s', async (port, role, settings, opens) => {
    const { plans, error } = await withNewHost(role, {}, settings).plan('firewall', 'added');
    expect([error, plans.join().includes(port)]).toEqual([undefined, opens]);
  });

  test.each([
    [10250, 'tcp', 'worker', {}, true],
    [10250, 'udp', 'worker', {}, false],
    [2380, 'tcp', 'control-plane', {}, true],
    [2380, 'tcp', 'worker', {}, false],
    [8472, 'udp', 'worker', {}, true],
    [8472, 'udp', 'worker', NO_FLANNEL, false],
    [8081, 'tcp', 'worker', {}, true],
    [8081, 'tcp', 'worker', NO_FLANNEL, false],
    [7946, 'tcp', 'worker', METALLB, true],
    [7946, 'tcp', 'worker', {}, false],
  ])('preflight minds a program on %i/%s of a %s with %j: %s', async (port, protocol, role, settings, minds) => {
    const facts = { 'listening ports': [{ port, protocol, program: 'other' }] };
    const { error } = await withNewHost(role, { facts }, settings).plan('preflight', 'added');
    expect(error).toBe(minds ? `port ${port}/${protocol} is in use by other` : undefined);
  });

  test("reset closes Flannel's port, though Flannel has left the inventory since", async () => {
    const hosts = fakeHosts({ cp: controlPlaneOf(ours), node1: memberOf(ours) }, NO_FLANNEL);
    expect((await hosts.plan('reset-firewall', 'node1')).plans.join()).toContain('8472');
  });
});

test("preflight tells the problems of several features' checks together", async () => {
  const settings = { kubernetes: { virtualIp: '198.51.100.9' } };
  const hosts = fakeHosts({ cp: controlPlaneOf(ours, { facts: { 'whether systemd runs': false } }) }, settings);
  expect((await hosts.plan('preflight', 'cp')).error).toMatch(
    /^2 problems:\n- systemd is not running\n- kubernetes\.virtualIp, .* is outside its subnet/,
  );
});

test.each(['reset', 'remove-node'])("%s runs each feature's clean-up once, before kubeadm's reset", async (name) => {
  const hosts = fakeHosts({ cp: controlPlaneOf(ours), node1: memberOf(ours) });
  const playbook = await hosts.read(({ inventory }) => builtInPlaybook(name, inventory), { leaving: 'node1' });
  const ids = playbook.flatMap(({ tasks }) => tasks.map(({ task }) => task.id));
  const declared = features.flatMap(({ cleanUp }) => cleanUp?.id ?? []);
  expect(declared).toEqual(expect.arrayContaining(['reset-firewall', 'reset-virtual-ip', 'reset-metallb']));
  const before = ids.slice(0, ids.indexOf('kubeadm-reset'));
  expect(before.filter((id) => declared.includes(id)).sort()).toEqual(declared.sort());
});
