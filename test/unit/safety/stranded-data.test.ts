// What a drain erases is named, and a node does not leave with volumes that only it can mount.
import { describe, expect, test } from 'vitest';
import { task } from '../../../src/engine/task.js';
import { change } from '../../../src/resources/compose.js';
import { cluster, controlPlaneOf, down, fails, fakeHosts, memberOf, prints } from '../../support/fake-host.js';

const PODS = 'pods with emptyDir volumes';
const pod = (namespace: string, name: string, owner: string, node = 'node1') => ({ node, namespace, name, owner });
const pods = (...list: object[]) => prints(JSON.stringify([...list, null]));
const USUAL_PODS = pods(
  pod('shop', 'cart-1', 'ReplicaSet/cart-5d8'),
  pod('shop', 'cart-1', 'ReplicaSet/cart-5d8'),
  pod('shop', 'db-0', 'StatefulSet/db'),
  pod('shop', 'elsewhere', 'StatefulSet/db', 'node2'),
  pod('logs', 'agent-x', 'DaemonSet/agent'),
  pod('kube-system', 'static-node1', 'Node/node1'),
  pod('kubernetes-dashboard', 'kubernetes-dashboard-77b-x', 'ReplicaSet/kubernetes-dashboard-77b'),
);
const LOST = 'erases the emptyDir data of shop/cart-1, shop/db-0';

function threeNodes({ facts = {}, objects = [], settings = {}, leavingAs = (state) => state } = {}) {
  const of = cluster({ objects: [...cluster().objects, ...objects] });
  const worker = (name: string) => memberOf(of, { node: { labels: { 'kubernetes.io/hostname': name, zone: 'a' } } });
  return fakeHosts(
    { cp: controlPlaneOf(of, { facts }), node1: leavingAs(worker('node1')), node2: worker('node2') },
    settings,
  );
}

const summaries = (steps, host: string) =>
  steps.filter((step) => step.host === host).flatMap(({ changes }) => changes.map(({ summary }) => summary));

describe("the user's pods that lose emptyDir data", () => {
  const facts = { [PODS]: USUAL_PODS };
  const reboot = task('reboot', 'Reboot', () =>
    change({ summary: 'reboot', risk: 'reboot', drains: true, repeats: true, apply: () => Promise.resolve() }),
  );

  test('are named in the plan of remove-node', async () => {
    const { steps } = await threeNodes({ facts }).planPlaybook('remove-node', { leaving: 'node1' });
    expect(summaries(steps, 'cp')).toContain(`drain node1, which ${LOST}`);
  });

  test('are named in the plan of an upgrade, though their node waits for the control plane', async () => {
    const hosts = threeNodes({ facts, settings: { kubernetes: { version: '1.34.9' } } });
    expect((await hosts.plan('upgrade-worker', 'node1')).plans).toEqual([
      expect.stringMatching(`to 1.34.9; a drain ${LOST}$`),
    ]);
  });

  test('are named in the question, and a yes still holds when others have moved in', async () => {
    const hosts = threeNodes({ facts });
    let asked: string[] = [];
    const confirm = async (_, steps) => {
      asked = summaries(steps, 'node1');
      hosts.state.cp.facts[PODS] = pods(pod('shop', 'moved-in', 'StatefulSet/db'));
      return true;
    };
    const onWrite = ({ script }) => (script.includes(' drain ') ? fails(1, 'far enough') : undefined);
    const { errors, warnings } = await hosts.runTask(reboot, 'node1', { confirm, onWrite });
    expect(asked).toEqual([`reboot; a drain ${LOST}`]);
    expect(warnings).toEqual(['the drain of node1 erases the emptyDir data of shop/moved-in']);
    expect(errors.join()).not.toContain('consent');
    expect(hosts.writes.at(-2)!.script).toContain('drain node1');
  });

  test('are not taken for none when they cannot be listed', async () => {
    const { plans } = await threeNodes({ facts: { [PODS]: fails(1, 'forbidden') } }).plan(reboot, 'node1');
    expect(plans).toEqual([expect.stringMatching(/its pods, which could not be listed .*forbidden/)]);
  });

  test('go unmentioned where there are none, or the only node is never drained', async () => {
    expect((await threeNodes().plan(reboot, 'node1')).plans).toEqual(['reboot']);
    const alone = fakeHosts({ node1: controlPlaneOf(cluster(), { facts }) });
    expect((await alone.plan(reboot, 'node1')).plans).toEqual(['reboot']);
  });
});

describe('remove-node', () => {
  const on = (key: string, ...values: string[]) => ({ matchExpressions: [{ key, operator: 'In', values }] });
  const volume = (term: object | undefined, phase = 'Bound', metadata = {}) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: 'dse-0', ...metadata },
    spec: {
      claimRef: { namespace: 'dse', name: 'data-dse-0' },
      nodeAffinity: term && { required: { nodeSelectorTerms: [term] } },
    },
    status: { phase },
  });
  const HERE = on('kubernetes.io/hostname', 'node1');
  const remove = (options, more = {}) =>
    threeNodes(options).run('remove-node', { leaving: 'node1', allow: ['remove'], ...more });

  test.each([
    ['its label', HERE],
    ['its name', { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node1'] }] }],
  ])('is refused on a live node with a volume that is bound to %s', async (_, term) => {
    const { steps, writes } = await remove({ objects: [volume(term)] });
    expect(writes).toEqual([]);
    expect(steps[0].error).toMatchObject({
      message: 'node1 holds local volumes that no other node can mount: dse-0 (claim dse/data-dse-0)',
      hint: expect.stringContaining('kubectl delete --wait=false -n dse pvc/data-dse-0 pv/dse-0'),
    });
  });

  test.each([
    ["another node's", volume(on('kubernetes.io/hostname', 'node2'))],
    ['one that another node can mount', volume(on('zone', 'a'))],
    ['one on the network', volume(undefined)],
    ['one that nobody claims', volume(HERE, 'Released')],
    ['one that was given up', volume(HERE, 'Bound', { deletionTimestamp: '2026-01-01T00:00:00Z' })],
  ])('is not held up by %s', async (_, object) => {
    expect(await remove({ objects: [object] }, { check: true })).toMatchObject({ errors: [], warnings: [] });
  });

  test.each([
    ['is down', { leavingAs: down }],
    ['has only just died', { facts: { 'kubelet of node1': fails(1, 'no route to host') } }],
  ])('takes out a node that %s, and says what is left to do', async (_, state) => {
    const { errors, warnings } = await remove({ objects: [volume(HERE)], ...state }, { check: true });
    expect([errors, warnings]).toEqual([
      [],
      [expect.stringMatching(/dse-0 .*stay Pending until you run `kubectl delete/)],
    ]);
  });

  test('is refused if the volumes cannot be listed', async () => {
    const { outcome, writes } = await remove({ facts: { 'persistent volumes': fails(1, 'forbidden') } });
    expect([outcome, writes]).toEqual(['failed', []]);
  });
});
