import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { CORDONED } from '../../../src/cluster/cordon.js';
import { maxUnavailable } from '../../../src/cluster/outage.js';
import { task } from '../../../src/engine/task.js';
import { change } from '../../../src/resources/compose.js';
import { roundRequest } from '../../../src/tasks/maintenance/round.js';
import { cluster, controlPlaneOf, down, fakeHosts, memberOf } from '../../support/fake-host.js';
import { Output } from '../../support/host-states.js';

const built = cluster();
const NOT_READY = { node: { ready: false } };
const THEIR_CORDON = { node: { unschedulable: true } };
const OUR_CORDON = { node: { unschedulable: true, annotations: { [CORDONED]: 'true' } } };

function hostsWith(limit, workers: object[], planes = 1) {
  const states = [
    ...Array.from({ length: planes }, (_, index) => [`cp${index + 1}`, controlPlaneOf(built)]),
    ...workers.map((more, index) => [`node${index + 1}`, memberOf(built, more)]),
  ];
  return fakeHosts(Object.fromEntries(states), { kubernetes: { maxUnavailable: limit } });
}

const healthy = (count: number) => Array.from({ length: count }, () => ({}));

/** Takes each host out for a moment, and notes who was out with it. */
async function roll(hosts, pattern = 'kubernetes', options = {}) {
  const [out, seen] = [new Set(), []];
  async function apply({ host }) {
    seen.push([...out.add(host.name)]);
    await sleep(40);
    out.delete(host.name);
  }
  const restart = task('restart', 'Restart', () =>
    change({ summary: 'restart', risk: 'restart', repeats: true, drains: true, apply }),
  );
  const result = await hosts.runTask(restart, pattern, { allow: ['restart'], onWrite: () => {}, ...options });
  return { ...result, seen, most: Math.max(...seen.map(({ length }) => length)) };
}

describe('kubernetes.maxUnavailable', () => {
  test.each([
    [3, 3],
    ['3', 3],
    ['25%', 2],
    ['25 %', 2],
    ['1%', 1],
    ['100%', 10],
    [undefined, undefined],
  ])('of %j is %j of ten workers', async (limit, count) => {
    expect(await hostsWith(limit, healthy(10)).read(async ({ inventory }) => maxUnavailable(inventory))).toBe(count);
  });

  test.each([0, '0%', '101%', -1, 1.5, 'all', '2 nodes', true])('refuses %j', async (limit) => {
    await expect(hostsWith(limit, []).read(async () => {})).rejects.toThrow('expected a number of workers');
  });

  test.each([
    ['one at a time without it', undefined, healthy(5), 1],
    ['one at a time without it, whatever is down', undefined, [...healthy(5), NOT_READY, NOT_READY], 1],
    ['as many as it says', 3, healthy(6), 3],
    ['one fewer beside a worker that is not Ready', 3, [...healthy(5), NOT_READY], 2],
    ['one fewer beside a cordoned worker', 3, [...healthy(5), THEIR_CORDON], 2],
  ])('takes %s', async (_, limit, workers, most) => {
    const pattern = 'node1,node2,node3,node4,node5';
    expect(await roll(hostsWith(limit, workers), pattern)).toMatchObject({ outcome: 'done', most });
  });

  test('always leaves a node that takes pods', async () => {
    const hosts = hostsWith('100%', healthy(3));
    hosts.state.node1.node = { taints: [{ key: 'gpu', effect: 'NoSchedule' }] };
    expect(await roll(hosts, 'worker')).toMatchObject({ outcome: 'done', most: 1 });
  });

  test('takes control planes one at a time, and none beside a worker', async () => {
    const { outcome, seen, most } = await roll(hostsWith(3, healthy(5), 3));
    expect([outcome, most]).toEqual(['done', 3]);
    expect(seen.filter((names) => names.some((name) => name.startsWith('cp')))).toEqual([['cp1'], ['cp2'], ['cp3']]);
  });

  test('refuses, once and before any change, if as many are down already', async () => {
    const { errors, writes } = await roll(hostsWith(2, [{}, {}, NOT_READY, THEIR_CORDON]), 'node1,node2');
    expect([errors, writes]).toEqual([[expect.stringContaining('has no room beside node3, node4')], []]);
  });

  test.each([
    ['on a worker that is down itself', [{}, THEIR_CORDON, THEIR_CORDON], 'node2'],
    ['after a run that was interrupted with that many out', [{}, {}, OUR_CORDON, OUR_CORDON], 'node1'],
  ])('goes on %s', async (_, workers, pattern) => {
    expect((await roll(hostsWith(2, workers), pattern)).outcome).toBe('done');
  });

  test('counts the cordons of an interrupted run that --limit leaves out', async () => {
    const { errors } = await roll(hostsWith(2, [{}, {}, OUR_CORDON, OUR_CORDON]), 'node1', { limit: 'node1' });
    expect(errors).toEqual([expect.stringContaining('has no room beside node3, node4')]);
  });

  test.each([
    [2, OUR_CORDON, ['lift the cordon that an interrupted run left']],
    [2, { node: { ...OUR_CORDON.node, ready: false } }, []],
    [2, THEIR_CORDON, []],
    [undefined, OUR_CORDON, []],
  ])('of %j lifts early only its own cordon from a Ready worker: %j', async (limit, worker, plans) => {
    expect((await hostsWith(limit, [worker]).plan('leftover-cordon', 'node1')).plans).toEqual(plans);
  });

  test('tries no further drain once one has failed twice', async () => {
    const held = new Output(1, '', 'global timeout reached');
    const onWrite = ({ script }) => /drain node[2-4] /.test(script) && sleep(20).then(() => held);
    const { writes, seen } = await roll(hostsWith(3, healthy(4)), 'worker', { onWrite });
    expect([seen, writes.filter(({ script }) => script.includes('--timeout=600s')).length]).toEqual([[['node1']], 1]);
  });

  test('counts a worker that --limit leaves out', async () => {
    const hosts = hostsWith(1, healthy(3));
    Object.assign(hosts.state.node3, down(hosts.state.node3));
    const parameters = [roundRequest.is({ command: 'reboot' })];
    const { errors } = await hosts.planPlaybook('reboot', { limit: '!node3', parameters });
    expect(errors).toEqual([expect.stringContaining('has no room beside node3')]);
  });

  test.each([
    ['is held up by a budget', 'error when evicting pods/"db-0" -n "default": global timeout reached: 2m0s', 'done'],
    ['meets a pod without a controller', 'cannot delete Pods that declare no controller', 'failed'],
  ])('gives a node back whose drain %s', async (_, text, outcome) => {
    const onWrite = ({ script }) => script.includes('--timeout=120s') && new Output(1, '', text);
    const { writes, ...result } = await roll(hostsWith(2, healthy(2)), 'node1', { onWrite });
    const steps = writes.flatMap(({ script }) => /"unschedulable":\w+|--timeout=\d+s/.exec(script) ?? []);
    const first = ['"unschedulable":true', '--timeout=120s', '"unschedulable":null'];
    const second = outcome === 'done' ? ['"unschedulable":true', '--timeout=600s'] : [];
    expect([result.outcome, steps]).toEqual([outcome, [...first, ...second]]);
  });
});

test('an upgrade drains no node if one lacks its packages', async () => {
  const upgraded = cluster({ version: '1.35.1' });
  const old = memberOf(upgraded, { packages: { kubelet: '1.34.3', kubeadm: '1.35.1' } });
  const hosts = fakeHosts(
    { cp: controlPlaneOf(upgraded), node1: old, node2: old },
    { kubernetes: { version: '1.35' } },
  );
  const onWrite = ({ host, stdin }) => host === 'node2' && stdin?.includes('--downloadonly') && new Output(1, '', '');
  const { step, writes } = await hosts.run('cluster', { tags: ['upgrade'], allow: ['upgrade'], onWrite });
  expect(step('node1', 'upgrade-worker').reason).toBe('the rolling change halted, as it failed on node2');
  expect(writes.filter(({ script }) => script.includes(' drain '))).toEqual([]);
});
