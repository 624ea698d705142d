// An adopted cluster gets nothing that its inventory does not name.
import { describe, expect, test } from 'vitest';
import { dueSteps } from '../../../src/report/reporter.js';
import { cluster, controlPlaneOf, bare, fakeHosts, memberOf } from '../../support/fake-host.js';

const ENFORCING = { files: { '/etc/selinux/config': 'SELINUX=enforcing\n' }, facts: { 'SELinux mode': 'enforcing' } };
const FIREWALLD = { units: { 'firewalld.service': 'running' as const } };
const NO_KUBECONFIG = { files: { '/home/lab/.kube/config': undefined } };

describe.each(['foreign', 'adopted'] as const)('a cluster that is %s', (origin) => {
  const theirs = cluster({ origin });
  const hosts = (settings = {}, changes = {}) =>
    fakeHosts({ cp: controlPlaneOf(theirs, changes), node1: memberOf(theirs, changes) }, settings);

  test.each([
    ['dashboard', 'addons.dashboard', { addons: { dashboard: true } }, {}],
    ['selinux', 'os.selinux', { os: { selinux: 'permissive' } }, ENFORCING],
    ['firewall', 'os.firewall', { os: { firewall: 'managed' } }, FIREWALLD],
  ])('gets %s only if the inventory names %s', async (task, key, naming, state) => {
    expect(await hosts({}, state).plan(task, 'cp')).toMatchObject({
      plans: [],
      skipped: expect.stringContaining(`does not name ${key}`),
    });
    const { plans } = await hosts(naming, state).plan(task, 'cp');
    expect(plans.filter((summary) => !summary.startsWith('adopt '))).not.toEqual([]);
  });

  test('passes `verify` without the Dashboard', async () => {
    expect(await hosts().plan('verify-dashboard', 'cp')).toMatchObject({ status: 'skipped' });
  });

  test("does not hand the administrator's kubeconfig to the SSH user", async () => {
    expect((await hosts({}, NO_KUBECONFIG).plan('user-kubeconfig', 'cp')).plans).toEqual([]);
  });

  test('keeps its control plane tainted, though the inventory lists no worker', async () => {
    const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
    const alone = fakeHosts({ cp: controlPlaneOf(theirs, { node: { taints } }) });
    expect((await alone.plan('node-settings', 'cp')).plans).toEqual([]);
  });

  test('gets no Flannel unasked', async () => {
    const plan = (settings) =>
      fakeHosts({ cp: controlPlaneOf(cluster({ origin, objects: [] })) }, settings).plan('flannel', 'cp');
    expect((await plan({})).error).toContain('has no pod network, and the inventory names none');
    expect((await plan({ addons: { flannel: true } })).plans.join()).toContain('kube-flannel');
  });

  test.each(['selinux', 'firewall'])('still sets %s on a host that is to join', async (task) => {
    const grown = fakeHosts({ cp: controlPlaneOf(theirs), node1: bare(ENFORCING) });
    expect(await grown.plan(task, 'node1')).toMatchObject({ status: 'changed' });
  });
});

describe('a cluster that the released version adopted', () => {
  test('keeps its Dashboard, which is still repaired', async () => {
    const objects = cluster().objects.filter(({ kind }) => kind !== 'Deployment');
    const { plans } = await fakeHosts({ cp: controlPlaneOf(cluster({ origin: 'adopted', objects })) }).plan(
      'dashboard',
      'cp',
    );
    expect(plans.join()).toContain('Deployment kubernetes-dashboard/');
  });

  test('keeps its firewall rules, which learn of a new node', async () => {
    const facts = { 'firewall set provision-nodes': ['192.0.2.1'] };
    const hosts = fakeHosts({
      cp: controlPlaneOf(cluster({ origin: 'adopted' }), { ...FIREWALLD, facts }),
      node1: bare(),
    });
    expect(await hosts.plan('firewall', 'cp')).toMatchObject({ status: 'changed' });
  });
});

test('the end of `up` shows no way in to an add-on that was skipped', () => {
  const ways = ['dashboard', 'headlamp'].map((task) => ({ label: task, text: 'https://', task }));
  expect(dueSteps(ways, [{ task: 'dashboard', status: 'skipped' }])).toEqual([{ label: 'headlamp', text: 'https://' }]);
});
