// A slip in the inventory gets its cause alone, and no advice that would destroy something.
import { describe, expect, test } from 'vitest';
import { nameToConfirm } from '../../../src/cluster/cluster-name.js';
import { RISKS } from '../../../src/engine/task.js';
import { inventoryFaults } from '../../../src/tasks/doctor/inventory-faults.js';
import { kubernetes } from '../../../src/tasks/kubernetes/index.js';
import { portableKubeconfig } from '../../../src/tasks/kubernetes/kubeconfig.js';
import { cluster, controlPlaneOf, fakeHosts, memberOf, prints } from '../../support/fake-host.js';

const lab = cluster();
const allow = [...RISKS];
const DESTRUCTIVE = /kubeadm reset|provision (reset|restore)/;

const three = (settings = {}, { cp = {}, node1 = {}, node2 = {} } = {}) =>
  fakeHosts({ cp: controlPlaneOf(lab, cp), node1: memberOf(lab, node1), node2: memberOf(lab, node2) }, settings);
const statusOf = (hosts) => hosts.read((fleet) => kubernetes.status(fleet));
const told = ({ steps }) => steps.flatMap(({ error }) => (error ? `${error.message}\n${error.hint}` : [])).join('\n');

const SWAPPED_ROLES = { cp: { roles: ['worker'] }, node1: { roles: ['control-plane'] } };
const SWAPPED_ADDRESSES = { node1: { node: { address: '192.0.2.3' } }, node2: { node: { address: '192.0.2.2' } } };

describe.each([
  ['swapped roles', {}, SWAPPED_ROLES, 'cp (192.0.2.1) is a control plane, but the inventory does not give it'],
  [
    'swapped addresses',
    {},
    SWAPPED_ADDRESSES,
    'node1 has the address 192.0.2.3, not 192.0.2.2, which belongs to node2',
  ],
  ['another podCidr', { kubernetes: { podCidr: '10.50.0.0/16' } }, {}, 'but the cluster has 10.244.0.0/16'],
  ['another serviceCidr', { kubernetes: { serviceCidr: '10.60.0.0/16' } }, {}, 'but the cluster has 10.96.0.0/12'],
  ['another name', { name: 'copy' }, {}, 'these hosts belong to the cluster "lab"'],
])('with %s', (_, settings, changes, cause) => {
  test.each([true, false])('the run shows the cause alone (plan: %s)', async (check) => {
    const result = await three(settings, changes).run('cluster', { check, allow });
    expect(result).toMatchObject({ outcome: 'failed', steps: [{ status: 'failed' }], changed: [], writes: [] });
    expect(told(result)).toContain(cause);
    expect(told(result)).not.toMatch(DESTRUCTIVE);
    expect(told(result)).not.toContain('--limit');
  });

  test('doctor names it', async () => {
    expect(await three(settings, changes).read(inventoryFaults.examine)).toContainEqual(
      expect.objectContaining({ area: 'inventory', summary: expect.stringContaining(cause) }),
    );
  });

  test('status names it', async () => {
    const items = await statusOf(three(settings, changes));
    expect(items.filter(({ state }) => state !== 'ok').map(({ detail }) => detail)).toContainEqual(
      expect.stringContaining(cause),
    );
  });
});

test("a host's own problems do not hide the cause", async () => {
  const unfit = { facts: { 'whether systemd runs': false } };
  const hosts = fakeHosts({ cp: controlPlaneOf(lab, unfit) }, { kubernetes: { podCidr: '10.50.0.0/16' } });
  expect((await hosts.plan('preflight', 'cp')).error).toMatch(/^kubernetes.podCidr is 10.50.0.0\/16[^\n]*$/);
});

describe('remove-node removes nothing', () => {
  test.each([
    ['the only control plane is listed as a worker', SWAPPED_ROLES, 'cp', 'Check the roles and addresses'],
    ["the host has another Node's address", SWAPPED_ADDRESSES, 'node1', 'the address of the Node node2, not of node1'],
  ])('if %s', async (_, changes, leaving, cause) => {
    const result = await three({}, changes).run('remove-node', { leaving, allow });
    expect(result).toMatchObject({ outcome: 'failed', writes: [] });
    expect(told(result)).toContain(cause);
    expect(told(result)).not.toMatch(DESTRUCTIVE);
  });
});

describe("a copy with a new name and the original's addresses", () => {
  test.each([
    ['answers', {}],
    ['is down', { apiDown: true, membership: { clusterName: 'lab' } }],
  ])('cannot reset the cluster, whose API %s', async (_, cp) => {
    const result = await three({ name: 'copy' }, { cp }).run('reset', { allow });
    expect(result).toMatchObject({ outcome: 'failed', writes: [] });
    expect(told(result)).toContain('belong to the cluster "lab", but the inventory is named "copy"');
  });

  test("gets no kubeconfig, and sees the cluster's own name", async () => {
    const hosts = three({ name: 'copy' });
    await expect(hosts.read(portableKubeconfig)).rejects.toThrow('belong to the cluster "lab"');
    expect((await statusOf(hosts))[0]).toMatchObject({ kind: 'cluster', name: 'lab', state: 'failed' });
  });

  test('is told from the inventory that adopted a cluster', async () => {
    const adopted = cluster({ origin: 'adopted' });
    const reset = (name, adoptedAs) =>
      fakeHosts({ cp: controlPlaneOf(adopted, { membership: { adoptedAs } }) }, { name }).planPlaybook('reset');
    expect(told(await reset('copy', 'shop'))).toContain('belong to the cluster "shop"');
    expect((await reset('shop', 'shop')).errors).toEqual([]);
    // The first release recorded no name.
    expect((await reset('copy', undefined)).errors).toEqual([]);
  });
});

describe('the same cluster under another name', () => {
  test.each([
    ['a renamed file', { name: undefined }],
    ['another spelling', { name: 'LAB' }],
    [
      "a new name, with kubeadm's old one",
      { name: 'shop', kubernetes: { kubeProxy: { conntrack: { maxPerCore: 0 } }, kubeadm: { clusterName: 'lab' } } },
    ],
  ])('%s is refused nothing, and has nothing at risk', async (_, settings) => {
    const { errors, planned } = await three(settings).planPlaybook('cluster');
    expect(errors).toEqual([]);
    expect(planned.flatMap(({ changes }) => changes).filter(({ risk }) => risk)).toEqual([]);
  });

  test("status and reset go by the cluster's own name, not the file's", async () => {
    const hosts = three({ name: undefined });
    expect((await statusOf(hosts))[0]).toMatchObject({ name: 'lab', state: 'ok' });
    expect(await hosts.read(nameToConfirm)).toBe('lab');
  });
});

describe('a renamed host', () => {
  const block = (text) => `# BEGIN provision hosts\n${text}# END provision hosts\n`;
  const files = { '/etc/hosts': block('192.0.2.1 cp\n192.0.2.2 old\n192.0.2.3 node2\n') };
  const renamed = (cp = {}) =>
    three(
      {},
      { cp: { files, ...cp }, node1: { node: { name: 'old' }, files: { ...files, '/etc/hostname': 'old\n' } } },
    );

  test('is told that its Node keeps its name', async () => {
    const hosts = renamed();
    expect((await hosts.plan('preflight', 'node1')).warnings).toContainEqual(
      expect.stringContaining('keeps the name old'),
    );
    expect(await statusOf(hosts)).toContainEqual(
      expect.objectContaining({ name: 'old', detail: expect.stringContaining('the inventory calls it node1') }),
    );
  });

  test.each([false, true])('keeps its hostname, and has both names in /etc/hosts (API down: %s)', async (apiDown) => {
    const hosts = renamed({ apiDown });
    expect(await hosts.plan('hostname', 'node1')).toMatchObject({ plans: [], skipped: 'its kubelet knows it as old' });
    const [{ diff }] = (await hosts.plan('hosts-file', 'cp')).changes;
    expect(diff).toMatch(/^\+192.0.2.2 node1$/m);
    expect(diff).toMatch(/^[ +]192.0.2.2 old$/m);
  });
});

test('reset says which copies of the keys it leaves', async () => {
  const facts = {
    'folders with copies of the cluster': prints('/var/lib/provision/snapshots/before-upgrade.tar.gz\n'),
  };
  const { warnings } = await three({}, { cp: { facts } }).planPlaybook('reset');
  expect(warnings).toEqual([expect.stringMatching(/\/var\/lib\/provision\/snapshots stay.*keys/)]);
});
