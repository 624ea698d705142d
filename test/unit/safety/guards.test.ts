// No task, tag or playbook changes another cluster's member, or a cluster that has not been adopted.
// The last part is the other side: runs that the guards must let through.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Refusal } from '../../../src/engine/errors.js';
import { plan } from '../../../src/engine/plan.js';
import { RISKS } from '../../../src/engine/task.js';
import { builtInPlaybook, loadPlaybook } from '../../../src/playbook/load.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { backupFile } from '../../../src/tasks/backup/archive.js';
import { restoring } from '../../../src/tasks/backup/restore-check.js';
import { builtInTasks } from '../../../src/tasks/features.js';
import { loginAccount } from '../../../src/tasks/login/index.js';
import { bare, changed, cluster, controlPlaneOf, down, fakeHosts, memberOf } from '../../support/fake-host.js';

const ours = cluster();
const theirs = cluster({ name: 'theirs' });
const handBuilt = cluster({ origin: 'foreign' });
const ALL = [...RISKS];
const ALL_BUT_ADOPT = RISKS.filter((risk) => risk !== 'adopt');
const ADOPTION = 'adopt the Kubernetes 1.34.3 cluster on cp';
const CA_KEY = { files: { '/etc/kubernetes/pki/ca.key': 'key' } };
const OWNER_FILE = '/etc/kubernetes/pki/provision.json';

/** Settings that give the upgrade and the add-ons something to do. */
const BUSY = { kubernetes: { version: '1.35' }, addons: { headlamp: true } };

const unadopted = (settings = {}, cp = {}) =>
  fakeHosts({ cp: controlPlaneOf(handBuilt, cp), node1: memberOf(handBuilt) }, settings);
const withStranger = (stranger, settings = {}) => fakeHosts({ cp: controlPlaneOf(ours), stranger }, settings);

const STRANGERS = [
  ['worker', memberOf(theirs)],
  ['hand-built worker', memberOf(cluster({ name: 'theirs', origin: 'foreign' }))],
  ['control plane', controlPlaneOf(theirs)],
  ['control plane that is listed as a worker', controlPlaneOf(theirs, { roles: ['worker'] })],
];

const FORMS = [
  ['by name', (id) => id],
  ['as { task }', (id) => ({ task: id })],
  ['with when', (id) => ({ task: id, when: 'true' })],
  ['with loop', (id) => ({ task: id, loop: [1, 2] })],
];

/** These only wait, or start test pods and remove them again. */
const changesNothing = (id) => id.startsWith('verify-') || id === 'node-answers';

/** Plans every step by itself. A run shows a guard's finding on one step only, and one refusal ends it for all. */
function planEach(hosts, plays?) {
  const action = async (fleet, folder) => {
    const { inventory } = fleet.reader;
    const playbook = await (plays
      ? loadPlaybook(join(folder, 'site.yml'), inventory)
      : builtInPlaybook('cluster', inventory));
    return { playbook, inventory, steps: await plan(fleet, selectPlays(playbook, inventory), () => true) };
  };
  return hosts.withFleet(action, { files: { 'site.yml': JSON.stringify(plays ?? []) } });
}

const asksToAdopt = ({ guardChanges = [], changes }) =>
  [...guardChanges, ...changes].some(({ risk }) => risk === 'adopt');
const isRefused = ({ error }) => error instanceof Refusal;
const wouldWrite = ({ changes }) => changes.length > 0;
const idsOf = (steps) => [...new Set(steps.map(({ play }) => play.name))];

describe.each(FORMS)('every built-in task, %s,', (_, form) => {
  const onePlayEach = (hosts) => [...builtInTasks.keys()].map((id) => ({ name: id, hosts, tasks: [form(id)] }));

  test.each(STRANGERS)("has nothing to write for another cluster's %s", async (_, stranger) => {
    const { steps } = await planEach(withStranger(stranger, BUSY), onePlayEach('stranger'));
    expect(idsOf(steps.filter(wouldWrite)).filter((id) => !changesNothing(id))).toEqual([]);
    expect(idsOf(steps.filter(isRefused))).toEqual(expect.arrayContaining(['hosts-file', 'headlamp', 'kubeadm-reset']));
  });

  test('asks before it writes to an unadopted cluster', async () => {
    const { steps } = await planEach(unadopted(BUSY), onePlayEach('all'));
    const unasked = steps.filter((step) => wouldWrite(step) && !asksToAdopt(step));
    expect(idsOf(unasked).filter((id) => !changesNothing(id))).toEqual([]);
    expect(idsOf(unasked)).toContain('verify-dns');
    expect(idsOf(steps.filter(asksToAdopt))).toEqual(
      expect.arrayContaining(['hosts-file', 'headlamp', 'kubeadm-reset', 'upgrade-kubeadm']),
    );
  });
});

test.each([
  ["another cluster's worker", () => withStranger(memberOf(theirs)), 'stranger', isRefused],
  ["another cluster's control plane", () => withStranger(controlPlaneOf(theirs)), 'stranger', isRefused],
  ['an unadopted cluster', () => unadopted(BUSY), undefined, asksToAdopt],
])('whatever --tags or --skip-tags leave of up, it stops before it writes to %s', async (_, hosts, only, stops) => {
  const { playbook, inventory, steps } = await planEach(hosts());
  const tags = [...new Set(playbook.flatMap((play) => play.tasks.flatMap((entry) => entry.tags)))];
  expect(tags).toEqual(expect.arrayContaining(['always', 'preflight', 'adoption', 'kubeadm-join']));
  const selections = tags.flatMap((tag) => [{ skipTags: [tag] }, { tags: [tag], skipTags: ['always'] }]);
  const unsafe = selections.filter((selection) => {
    const tasks = new Set(selectPlays(playbook, inventory, selection).flatMap((play) => play.tasks));
    const left = steps.filter(({ task }) => tasks.has(task));
    return left.some((step) => wouldWrite(step) && step.host.name === (only ?? step.host.name)) && !left.some(stops);
  });
  expect(unsafe).toEqual([]);
});

test.each([
  ['kubeadm-join', [{ hosts: 'stranger', tasks: ['kubeadm-join'] }], {}],
  ['kubeadm-reset', [{ hosts: 'stranger', tasks: ['kubeadm-reset'] }], {}],
  ['up --skip-tags preflight', 'cluster', { skipTags: ['preflight'] }],
  ['reset', 'reset', {}],
  ['remove-node', 'remove-node', { leaving: 'stranger' }],
])("%s refuses another cluster's worker once, and changes no host", async (_, playbook, options) => {
  expect(await withStranger(memberOf(theirs)).run(playbook, { ...options, allow: ALL })).toMatchObject({
    outcome: 'failed',
    errors: [expect.stringMatching(/^stranger .*a member of another cluster \(api\.theirs\.internal:6443\)/)],
    writes: [],
  });
});

test.each([
  ['a skipped minor', { kubernetes: { version: '1.36' } }, {}, 'upgrade-kubeadm', /would skip a minor/],
  ['a skipped minor', { kubernetes: { version: '1.36' } }, {}, 'upgrade-control-plane', /would skip a minor/],
  ['a Node that is not Ready', BUSY, { node: { ready: false } }, 'upgrade-worker', /unhealthy cluster/],
  ['an address in use', { kubernetes: { virtualIp: '192.0.2.2' } }, { address: '192.0.2.9' }, 'virtual-ip', /in use/],
  ['an address in use', { kubernetes: { virtualIp: '192.0.2.2' } }, { address: '192.0.2.9' }, 'api-endpoint', /in use/],
  ['another subnet', { kubernetes: { virtualIp: '198.51.100.9' } }, {}, 'virtual-ip', /outside its subnet/],
  ["a Node's name", {}, { membership: { joined: false }, node: { address: '192.0.2.99' } }, 'kubeadm-join', /has the/],
  ['a worker as control plane', {}, { roles: ['control-plane'] }, 'control-plane-join', /joined as a worker/],
])('%s is refused without preflight (%#)', async (_, settings, node1, tag, message) => {
  const printer = bare({ entry: false });
  const hosts = fakeHosts({ cp: controlPlaneOf(ours), printer, node1: memberOf(ours, node1) }, settings);
  const { errors, writes } = await hosts.run('cluster', { tags: [tag], skipTags: ['always'], allow: ALL });
  expect({ errors, writes }).toEqual({ errors: [expect.stringMatching(message)], writes: [] });
});

test.each([
  ['listed as a worker', { roles: ['worker'], node: false }],
  ['whose Node was deleted', { node: false }],
  ['without its credentials', { membership: { joined: false } }],
])('a control plane %s is not joined as a worker', async (_, state) => {
  const hosts = fakeHosts({ cp: controlPlaneOf(ours), cp2: controlPlaneOf(ours, state) });
  const { errors, writes } = await hosts.runTask('kubeadm-join', 'cp2', { allow: ALL });
  expect({ errors, writes }).toEqual({ errors: [expect.stringContaining('it is a control plane')], writes: [] });
});

describe('control planes of two clusters in one inventory', () => {
  test.each([
    ['up', 'cluster', {}],
    ['up without preflight', 'cluster', { skipTags: ['always'] }],
    ['up on ours alone', 'cluster', { limit: 'cp' }],
    ['reset', 'reset', {}],
    ['certs --renew', 'certs', {}],
    ['a join under --limit', [{ hosts: 'all', tasks: ['control-plane-join'] }], { limit: 'cp2' }],
    ['a join on ours alone', [{ hosts: 'cp', tasks: ['control-plane-join'] }], {}],
    ['an add-on', [{ hosts: 'control-plane', once: true, tasks: ['headlamp'] }], {}],
  ])('%s changes neither, whichever is listed first', async (_, playbook, options) => {
    const [cp, stranger] = [controlPlaneOf(ours, CA_KEY), controlPlaneOf(theirs, CA_KEY)];
    for (const states of [
      { cp, stranger },
      { stranger, cp },
    ]) {
      const cp2 = bare({ roles: ['control-plane'] });
      const hosts = fakeHosts({ ...states, cp2 }, { addons: { headlamp: true } });
      const { errors, writes } = await hosts.run(playbook, { ...options, allow: ALL });
      expect(writes).toEqual([]);
      expect(errors.join()).toContain('another cluster');
    }
  });
});

test.each([
  ['worker', memberOf(theirs)],
  ['hand-built worker', memberOf(handBuilt)],
  ['control plane', controlPlaneOf(theirs, { roles: ['worker'] })],
  ['control plane of the same name', controlPlaneOf({ ...ours, caHash: theirs.caHash }, { roles: ['worker'] })],
])("with the control planes wiped, reset asks before it takes another cluster's %s for ours", async (_, stranger) => {
  const hosts = fakeHosts({ cp: bare({ roles: ['control-plane'] }), stranger });
  expect(await hosts.run('reset', { allow: ['remove'] })).toMatchObject({ outcome: 'declined', writes: [] });
});

describe('before adoption', () => {
  const backup = { parameters: [backupFile.is({ file: 'backup.tar.gz' })] };
  const tools = (version) => ({ packages: { tar: version, gzip: version } });

  test.each([
    ['token --admin', () => unadopted().runTask(loginAccount('admin'), 'cp')],
    ['token', () => unadopted().runTask(loginAccount('viewer'), 'cp')],
    ['a backup that would install tar', () => unadopted({}, tools(undefined)).run('backup', backup)],
    ['up --skip-tags adoption', () => unadopted().run('cluster', { skipTags: ['adoption'] })],
    ['up --skip-tags always', () => unadopted().run('cluster', { skipTags: ['always'] })],
    ["a user's playbook", () => unadopted().run([{ hosts: 'all', tasks: ['hosts-file'] }])],
    ['reset', () => unadopted().run('reset', { allow: ALL_BUT_ADOPT })],
    ['remove-node', () => unadopted().run('remove-node', { leaving: 'node1', allow: ALL_BUT_ADOPT })],
    ['certs --renew', () => unadopted({}, CA_KEY).run('certs', { allow: ALL_BUT_ADOPT })],
    ['up on a worker alone', () => unadopted().run('cluster', { limit: 'node1', allow: ALL_BUT_ADOPT })],
  ])('%s asks', async (_, run) => {
    const { outcome, planned, writes } = await run();
    expect({ outcome, writes }).toEqual({ outcome: 'declined', writes: [] });
    expect(planned.flatMap(({ changes }) => changes).filter(({ risk }) => risk === 'adopt')).toMatchObject([
      { summary: ADOPTION },
    ]);
  });

  test.each([
    ['verify', () => unadopted().run('verify', { testsOnly: true })],
    ['a backup that installs nothing', () => unadopted({}, tools('1.34')).run('backup', backup)],
  ])('%s starts unasked', async (_, run) => {
    const { writes } = await run();
    expect(writes).not.toEqual([]);
    expect(writes.filter(({ script }) => script.includes(OWNER_FILE))).toEqual([]);
  });
});

test.each([
  ['a yes', { confirm: async () => true }],
  ['--allow adopt', { allow: ['adopt'] }],
])('with %s, an adoption that many steps ask for is shown once, and made once and first', async (_, consent) => {
  const hosts = unadopted();
  const onWrite = ({ host, script, stdin }) => {
    const path = [OWNER_FILE, '/etc/hosts', '/etc/hostname'].find((one) => script.includes(one));
    hosts.state[host].files[path] = stdin;
    if (path === OWNER_FILE) hosts.state[host].membership.origin = 'adopted';
  };
  const playbook = [{ hosts: 'all', tasks: ['hosts-file', { task: 'hosts-file' }] }];
  const { outcome, planned, steps, writes } = await hosts.run(playbook, { ...consent, onWrite });
  const adoptions = (results) => results.flatMap(({ changes }) => changes).filter(({ risk }) => risk === 'adopt');
  expect([outcome, adoptions(planned).length, adoptions(steps).length]).toEqual(['done', 1, 1]);
  expect(writes.map(({ script }) => script.includes(OWNER_FILE))).toEqual([true, false, false]);
});

describe('the guards let through', () => {
  const archive = {
    file: 'backup.tar.gz',
    created: '2026-01-01',
    caHash: ours.caHash,
    isOurs: true,
    kubernetesVersion: ours.version,
    config: { controlPlaneEndpoint: ours.endpoint },
  };
  const restore = { parameters: restoring(archive) };
  const plane = (membership, packages = {}) => bare({ roles: ['control-plane'], membership, packages });
  const halfReset = plane({ caHash: ours.caHash, joined: true, touched: true, origin: 'built', server: 'cp:6443' });
  const dataOnly = plane({ controlPlane: true, etcdData: true, touched: true });
  const initBegun = { caHash: ours.caHash, touched: true, unfinishedInit: true, origin: 'built' };
  const [cp, node1] = [controlPlaneOf(ours), memberOf(ours)];
  const newKubeadm = { packages: { kubeadm: '1.35.0' } };
  const upgraded = cluster({ version: '1.35.0' });

  test.each([
    ['a reset that stopped after the workers', 'reset', { cp, node1: bare() }, {}, ['remove']],
    ['a reset that stopped within a control plane', 'reset', { cp: halfReset, node1: bare() }, {}, ['remove']],
    ['a reset of a worker that was down', 'reset', { cp: plane({}), node1 }, {}, ['remove']],
    ['a restore onto a running cluster', 'restore', { cp, node1 }, restore, ['remove']],
    ['a restore that stopped the API', 'restore', { cp: changed(cp, { apiDown: true }), node1 }, restore, ['remove']],
    ['a restore onto a bare control plane, with its workers', 'restore', { cp: plane({}), node1 }, restore, ['remove']],
    ['the preparation for that', 'cluster', { cp: plane({}), node1 }, { ...restore, limit: 'cp' }, []],
    ['the preparation, with data but no keys', 'cluster', { cp: dataOnly }, { ...restore, tags: ['os'] }, ['adopt']],
    ['an init that wrote the keys', 'cluster', { cp: plane(initBegun), node1: bare() }, {}, []],
    ['an init that set up the kubelet', 'cluster', { cp: plane({ ...initBegun, joined: true }, cp.packages) }, {}, []],
    ['an init that started the pods', 'cluster', { cp: changed(cp, { membership: initBegun }) }, {}, []],
    ['a join that fetched the CA', 'cluster', { cp, node1: bare({ membership: { caHash: ours.caHash } }) }, {}, []],
    ['a join that made no Node', 'cluster', { cp, node1: changed(node1, { node: false }) }, {}, []],
    [
      'the join of a control plane that left a learner',
      'cluster',
      { cp, cp2: changed(cp, { apiDown: true, node: false, etcd: { learner: true, healthy: false } }) },
      {},
      [],
    ],
    [
      'an upgrade that stopped at a worker',
      'cluster',
      {
        cp: controlPlaneOf(upgraded),
        node1: changed(node1, newKubeadm, { cluster: upgraded, node: { ready: false } }),
      },
      { settings: { kubernetes: { version: '1.35' } }, tags: ['upgrade'] },
      ['upgrade'],
    ],
    ['a Db2 host alone', 'cluster', { db: bare({ roles: ['db2'] }) }, {}, []],
    [
      'a Db2 host beside an unadopted cluster',
      'cluster',
      { cp: controlPlaneOf(handBuilt), db: bare({ roles: ['db2'] }) },
      { limit: 'db' },
      [],
    ],
  ])('%s', async (_, playbook, states, { settings, ...options }, risks) => {
    const { errors, steps } = await fakeHosts(states, settings).planPlaybook(playbook, options);
    const changes = steps.flatMap((step) => step.changes);
    expect({ errors, risks: [...new Set(changes.flatMap(({ risk }) => risk ?? []))] }).toEqual({ errors: [], risks });
    expect(changes).not.toEqual([]);
  });

  test('a Db2 host while the control plane is down', async () => {
    const hosts = fakeHosts({ cp: down(cp), db: bare({ roles: ['db2'] }) });
    expect((await hosts.run('cluster', { limit: 'db' })).writes).toMatchObject([{ host: 'db' }]);
  });
});

test("a Db2-only inventory is told the way out when its host is some cluster's node", async () => {
  const { errors, writes } = await fakeHosts({ db: memberOf(theirs, { roles: ['db2'] }) }).run('cluster');
  expect({ errors, writes }).toEqual({ errors: [expect.stringContaining('list its control planes')], writes: [] });
});
