import { describe, expect, test } from 'vitest';
import { DRAINED_NOTE, drainRequest } from '../../../src/cluster/drained.js';
import { apiEndpoint } from '../../../src/cluster/endpoint.js';
import { diagnose } from '../../../src/tasks/doctor/examine.js';
import { excusingDrained, statusItems } from '../../../src/tasks/doctor/status-faults.js';
import { features } from '../../../src/tasks/features.js';
import {
  bare,
  cluster,
  controlPlaneOf,
  down,
  fakeHosts,
  memberOf,
  RECORDED,
  recorded,
} from '../../support/fake-host.js';
import { cli, inFolderWith } from '../cli/support.js';

const built = cluster();
const NODE = { unschedulable: true, annotations: { 'provision/drained': 'true' } };
const DRAINED = { files: { [DRAINED_NOTE]: 'drained\n' }, node: NODE };
const SPARING = { sparesDrained: { except: [] } };

const workers = (second = memberOf(built)) => ({ cp: controlPlaneOf(built), node1: memberOf(built), node2: second });
const planes = (third = controlPlaneOf(built)) => ({
  cp1: controlPlaneOf(built),
  cp2: controlPlaneOf(built),
  cp3: third,
});
const asked = (host, drained) => ({ limit: host, parameters: [drainRequest.is({ host, drained })] });
const summaries = ({ steps }) => steps.flatMap(({ changes }) => changes.map(({ summary }) => summary));

describe('drain', () => {
  test('evicts the pods and marks the host, but only with consent', async () => {
    const hosts = fakeHosts(workers());
    expect(summaries(await hosts.planPlaybook('drain', asked('node2', true)))).toEqual([
      'cordon node2 and evict its pods',
      `create ${DRAINED_NOTE}`,
      'keep node2 cordoned until `provision uncordon`',
    ]);
    expect(await hosts.run('drain', asked('node2', true))).toMatchObject({ outcome: 'declined', writes: [] });
  });

  test('says so if no other node takes the pods', async () => {
    const hosts = fakeHosts({ cp: controlPlaneOf(built), node1: memberOf(built) });
    expect((await hosts.plan('evict-pods', 'node1')).plans).toEqual([expect.stringContaining('they stay Pending')]);
  });

  test('evicts again from a cordoned node only if pods are left on it', async () => {
    const hosts = fakeHosts(workers(memberOf(built, DRAINED)));
    expect((await hosts.plan('evict-pods', 'node2')).plans).toHaveLength(1);
    hosts.state.cp.facts['owners of the pods on node2'] = { value: ['DaemonSet', 'Node', null] };
    expect((await hosts.plan('evict-pods', 'node2')).plans).toEqual([]);
  });

  test.each([
    ['down', down(controlPlaneOf(built))],
    ['drained', controlPlaneOf(built, DRAINED)],
    ['drained, and uncordoned by hand', controlPlaneOf(built, { files: DRAINED.files })],
  ])('refuses a control plane while another is %s', async (_, third) => {
    const run = await fakeHosts(planes(third)).run('drain', { ...asked('cp2', true), allow: ['restart'] });
    expect(run.errors).toEqual([expect.stringContaining('etcd would have 1 of 3 members up')]);
    expect(run.writes).toEqual([]);
  });

  test('only cordons a node whose kubelet is down, but evicts from one that the API merely cannot call', async () => {
    const stopped = fakeHosts(workers(memberOf(built, { units: { 'kubelet.service': 'stopped' } })));
    expect((await stopped.plan('evict-pods', 'node2')).skipped).toBe('its kubelet is down');
    const filtered = fakeHosts(workers());
    filtered.state.cp.facts['kubelet of node2'] = 'no route to host';
    expect((await filtered.plan('evict-pods', 'node2')).plans).toHaveLength(1);
  });

  test("warns if the host is itself the cluster's endpoint", async () => {
    const theirs = cluster({ origin: 'adopted', endpoint: '192.0.2.1:6443' });
    const hosts = fakeHosts({ cp1: controlPlaneOf(theirs), cp2: controlPlaneOf(theirs), cp3: controlPlaneOf(theirs) });
    const { warnings } = await hosts.plan('drain-check', 'cp1', asked('cp1', true));
    expect(warnings).toEqual([expect.stringContaining("itself the cluster's endpoint")]);
  });

  test('refuses while no API server answers', async () => {
    const hosts = fakeHosts({ ...workers(), cp: controlPlaneOf(built, { apiDown: true }) });
    const run = await hosts.run('drain', { ...asked('node2', true), allow: ['restart'] });
    expect(run).toMatchObject({ errors: [expect.stringContaining('no control plane answers')], writes: [] });
  });

  test('warns that the API depends on the only control plane', async () => {
    const { warnings } = await fakeHosts(workers()).planPlaybook('drain', asked('cp', true));
    expect(warnings).toEqual([expect.stringContaining('the API is down while this host is off')]);
  });

  test("points the API's name away from the host, and never back while it is drained", async () => {
    const address = async (hosts, options = {}) => (await fakeHosts(hosts).read(apiEndpoint, options)).address;
    expect(await address(planes())).toBe('192.0.2.1');
    expect(await address(planes(), asked('cp1', true))).toBe('192.0.2.2');
    expect(await address({ ...planes(), cp1: controlPlaneOf(built, DRAINED) })).toBe('192.0.2.2');
  });

  test('stops Db2, also for later boots', async () => {
    const hosts = fakeHosts({ [RECORDED.name]: recorded() });
    expect(await hosts.plan('stop-db2', RECORDED.name)).toMatchObject({
      plans: [expect.stringMatching(/^stop Db2.* keep it stopped/)],
      risks: ['restart'],
    });
  });

  test.each([
    [['drain', 'inventory.yml'], 'name the host: provision drain FILE HOST'],
    [['uncordon', 'nod1'], /"nod1" is not a host of inventory.yml.*node1/],
  ])('%j is bad usage', async (args, message) => {
    inFolderWith({ 'inventory.yml': 'hosts: { node1: { address: 192.0.2.1, roles: [control-plane] } }' });
    const { code, stderr } = await cli(args);
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
  });
});

describe('a drained host', () => {
  const inRepair = memberOf(built, {
    files: DRAINED.files,
    node: { ...NODE, ready: false },
    units: { 'kubelet.service': 'stopped' },
  });
  const switchedOff = down(memberOf(built, DRAINED));

  test.each([
    ['in repair', inRepair],
    ['switched off', switchedOff],
  ])('that is %s is left alone by up, which succeeds', async (_, host) => {
    const plan = await fakeHosts(workers(host)).planPlaybook('cluster', SPARING);
    expect(plan.outcome).toBe('done');
    expect(plan.steps.filter((step) => step.host === 'node2')).toMatchObject([{ task: 'connect', status: 'skipped' }]);
    expect(plan.warnings).toContainEqual(expect.stringMatching(/drained.*provision uncordon .* node2/));
  });

  test('is not assumed of a host that is merely down, or that its owner has cordoned', async () => {
    const host = down(memberOf(built, { node: { unschedulable: true } }));
    expect((await fakeHosts(workers(host)).planPlaybook('cluster', SPARING)).outcome).toBe('failed');
  });

  test('is repaired, and stays cordoned, if --limit names it', async () => {
    const options = { limit: 'node2', sparesDrained: { except: ['node2'] } };
    const plan = await fakeHosts(workers(inRepair)).planPlaybook('cluster', options);
    expect(plan.changed).toEqual(['node2 kubelet']);
  });

  test('counts as down when another control plane is to be removed', async () => {
    const hosts = fakeHosts(planes(controlPlaneOf(built, DRAINED)));
    expect((await hosts.planPlaybook('remove-node', { leaving: 'cp2' })).errors[0]).toContain("break etcd's quorum");
    expect((await hosts.planPlaybook('remove-node', { leaving: 'cp3' })).errors).toEqual([]);
  });

  test('is tested by verify after all, if there is no other host', async () => {
    const hosts = fakeHosts({ cp: controlPlaneOf(built, DRAINED) });
    const plan = await hosts.planPlaybook('verify', { ...SPARING, testsOnly: true });
    expect(plan.step('cp', 'verify-dns').checks).toHaveLength(1);
  });

  test('keeps its Db2 stopped even then', async () => {
    const hosts = fakeHosts({ [RECORDED.name]: recorded(DRAINED) });
    expect((await hosts.plan('db2', RECORDED.name)).skipped).toBe('the host is drained');
  });

  test('does not keep a new node from taking pods', async () => {
    const waiting = memberOf(built, { node: { taints: [{ key: 'provision/awaiting-peers', effect: 'NoSchedule' }] } });
    const stranger = memberOf(built, { ...DRAINED, facts: { 'firewall set provision-nodes': ['192.0.2.1'] } });
    const hosts = fakeHosts({ cp: controlPlaneOf(built), node1: waiting, node2: stranger });
    hosts.state.node1.facts['call to 192.0.2.3:10250'] = 'no route to host';
    const { plans, warnings } = await hosts.plan('node-admission', 'cp', { limit: '!node2' });
    expect({ plans, warnings }).toEqual({ plans: ['let node1 take pods, as its peers admit it'], warnings: [] });
  });

  test('shows in status and doctor as a warning, though it is off', async () => {
    const hosts = fakeHosts(workers(switchedOff));
    const items = excusingDrained(await hosts.read((fleet) => statusItems(fleet, features)));
    const own = items.filter(({ name }) => name === 'node2');
    expect(own.map(({ kind, state }) => `${kind} ${state}`)).toEqual(['node warning', 'drained warning']);
    const { findings } = await hosts.read((fleet) => diagnose(fleet, features));
    expect(findings.filter(({ host }) => host === 'node2')).toMatchObject([
      { warning: true, command: expect.stringContaining('uncordon') },
    ]);
  });

  test('is started, checked and only then put back by uncordon', async () => {
    const plan = await fakeHosts(workers(inRepair)).planPlaybook('uncordon', asked('node2', false));
    expect(
      plan.steps.flatMap(({ changes, checks = [] }) => [...changes.map(({ summary }) => summary), ...checks]),
    ).toEqual([
      'start kubelet',
      'wait until node2 is Ready, and the API reaches its kubelet',
      'let node2 take pods again',
      `remove ${DRAINED_NOTE}`,
    ]);
  });

  test('may be a host with no role', async () => {
    const plan = await fakeHosts({ cp: controlPlaneOf(built), web: bare({ roles: [] }) }).planPlaybook(
      'drain',
      asked('web', true),
    );
    expect(summaries(plan)).toEqual([`create ${DRAINED_NOTE}`]);
  });
});
