// A flag grants a kind of risk. A yes at the prompt grants the changes that were shown, and no other.
import { describe, expect, test } from 'vitest';
import { Refusal } from '../../../src/engine/errors.js';
import { RISKS, task } from '../../../src/engine/task.js';
import { bare, cluster, controlPlaneOf, fails, fakeHosts, memberOf } from '../../support/fake-host.js';
import { flag, flagTask, standInFleet, valueOf } from '../engine/stand-in.js';

const yes = async () => true;
const UNFORESEEN = /did not foresee needs consent/;

async function runOn(names, tasks, request = {}) {
  const fleet = standInFleet(names);
  const { outcome } = await fleet.run([fleet.play('play', names, tasks)], request);
  const errors = fleet.events.flatMap((event) => (event.type === 'step' && event.error?.message) || []);
  return { outcome, errors, writes: fleet.writes };
}

/** A resource that is one thing in the plan, and another once the task `first` has run. */
const shifting = (planned, later) => async (context) =>
  ((await context.read(valueOf('first'))) === 'on' ? later : planned)?.(context) ?? [];
const first = flagTask('first');

describe('a nested change', () => {
  const nesting = (outer, inner) =>
    flagTask('outer', { risk: outer, before: ({ converge }) => converge([flag('inner', { risk: inner })]) });

  test.each(RISKS)('with the risk %s is not made unasked', async (risk) => {
    expect(await runOn('a', [nesting(undefined, risk)], { confirm: yes })).toEqual({
      outcome: 'failed',
      errors: [expect.stringMatching(UNFORESEEN)],
      writes: [],
    });
  });

  test.each([
    ['without a risk', undefined, undefined, {}, ['a:inner', 'a:outer']],
    ['whose risk is allowed', undefined, 'remove', { allow: ['remove'] }, ['a:inner', 'a:outer']],
    ['that disrupts, and is allowed', undefined, 'restart', { allow: ['restart'] }, ['a:inner', 'a:outer']],
    ['with the risk of its parent', 'remove', 'remove', { confirm: yes }, ['a:inner', 'a:outer']],
    ['with another risk than its parent', 'restart', 'remove', { confirm: yes }, []],
  ])('%s', async (_, outer, inner, request, writes) => {
    expect((await runOn('a', [nesting(outer, inner)], request)).writes).toEqual(writes);
  });

  test('passes its own guards', async () => {
    const guards = [() => Promise.reject(new Refusal('not here'))];
    const outer = flagTask('outer', { before: ({ converge }) => converge([flag('inner', { guards })]) });
    expect(await runOn('a', [outer])).toMatchObject({ errors: ['not here'], writes: [] });
  });
});

describe('after a yes', () => {
  const removal = (summary, affects?) => flag('old', { risk: 'remove', summary, affects });

  test.each([
    ['the same change', removal('remove x'), removal('remove x'), true],
    ['another removal in its place', removal('remove x'), removal('remove y'), false],
    ['another risk in the same words', removal('x'), flag('old', { risk: 'reboot', summary: 'x' }), false],
    ['other words for the same subject', removal('remove x 1', ['x']), removal('remove x 2', ['x']), true],
    ['fewer subjects', removal('remove x, y', ['x', 'y']), removal('remove y', ['y']), true],
    ['one subject more', removal('remove some', ['x']), removal('remove some', ['x', 'y']), false],
  ])('%s', async (_, planned, later, made) => {
    const tasks = [first, task('second', 'Second', () => [shifting(planned, later)])];
    expect(await runOn('a', tasks, { confirm: yes })).toMatchObject({
      errors: made ? [] : [expect.stringMatching(UNFORESEEN)],
      writes: made ? ['a:first', 'a:old'] : ['a:first'],
    });
  });

  test.each([
    ['a yes', { confirm: yes }, ['a:first', 'a:shown']],
    ['--allow', { allow: ['remove'] }, ['a:first', 'a:shown', 'a:old']],
  ])('a removal that appears in another task, under %s', async (_, request, writes) => {
    const late = task('late', 'Late', () => [shifting(undefined, removal('set shown'))]);
    expect((await runOn('a', [first, flagTask('shown', { risk: 'remove' }), late], request)).writes).toEqual(writes);
  });

  test('a removal that was shown for one host is not made on another', async () => {
    const second = task('second', 'Second', ({ host }) => [
      shifting(host.name === 'a' ? removal('x') : undefined, removal('x')),
    ]);
    const { writes } = await runOn('a b', [first, second], { confirm: yes });
    expect(writes.filter((write) => write.endsWith(':old'))).toEqual(['a:old']);
  });
});

test.each([
  ['a misspelt risk', [flag('x', { risk: 'delete' })], 'cannot have the risk "delete"'],
  ['a risk on a passive change', [flag('x', { risk: 'remove', passive: true })], 'cannot have the risk "remove"'],
  ['a change without a summary', [flag('x', { summary: undefined })], 'needs a summary and an apply function'],
  ['a change without apply', [flag('x', { apply: undefined })], 'needs a summary and an apply function'],
  ['a change in place of a resource', [{ summary: 'x' }], 'must return a list of resources'],
  ['a list within the list', [[flag('x')]], 'must return a list of resources'],
  ['nothing', undefined, 'must return a list of resources'],
])('a JavaScript task that returns %s fails', async (_, resources, message) => {
  expect(await runOn('a', [task('own', 'Own', () => resources)], { confirm: yes, allow: RISKS })).toEqual({
    outcome: 'failed',
    errors: [expect.stringContaining(message)],
    writes: [],
  });
});

test('a restriction that the plan did not foresee names the flag, and the line that keeps things as they are', async () => {
  const fleet = standInFleet('a');
  const late = task('late', 'Late', () => [shifting(undefined, flag('x', { risk: 'restrict', keep: 'port: open' }))]);
  await fleet.run([fleet.play('play', 'a', [first, late])], { confirm: yes });
  expect(fleet.events.flatMap((event) => (event.type === 'step' && event.error?.hint) || [])).toEqual([
    'Run again with --allow restrict. To keep things as they are, set `port: open` in the inventory.',
  ]);
});

describe('a guard', () => {
  const guardedBy = (guard) => task('guarded', 'Guarded', () => [flag('x')], [guard]);

  test.each([
    ['that refuses', new Refusal('not here'), 'not here'],
    ['that cannot decide', new Error('no answer'), 'cannot tell whether the change is safe: no answer'],
  ])('%s ends the run before any change', async (_, error, message) => {
    const tasks = [first, guardedBy(() => Promise.reject(error))];
    expect(await runOn('a', tasks, { allow: RISKS })).toEqual({ outcome: 'failed', errors: [message], writes: [] });
  });

  test('is asked again when the turn of its change comes', async () => {
    const guard = shifting(undefined, () => Promise.reject(new Refusal('no longer')));
    expect(await runOn('a', [first, guardedBy(guard)])).toMatchObject({ errors: ['no longer'], writes: ['a:first'] });
  });

  test('is not asked when there is nothing to change', async () => {
    const idle = task('idle', 'Idle', () => [], [() => Promise.reject(new Refusal('not here'))]);
    expect(await runOn('a', [idle])).toMatchObject({ outcome: 'done' });
  });
});

describe('a yes still holds when an earlier step rewords', () => {
  const ours = cluster();

  /** Runs `entry` after a step that changes the state of node1, and gives what `entry` then sent. */
  async function afterChange(node1, settings, entry, change) {
    const hosts = fakeHosts({ cp: controlPlaneOf(ours), node1 }, settings);
    const onWrite = ({ task }) => (task === 'earlier' ? change(hosts.state.node1) : fails());
    const tasks = [{ command: 'true', id: 'earlier' }, entry];
    const { errors, writes } = await hosts.run([{ hosts: 'node1', tasks }], { confirm: yes, onWrite });
    expect(errors.join()).not.toMatch(UNFORESEEN);
    return writes.flatMap(({ script, stdin }) => [script, stdin]).join('\n');
  }

  test.each([
    [
      'an upgrade of the runtime',
      memberOf(ours),
      { runtime: { containerdVersion: '9.0.0', dockerVersion: '99.0.0' } },
      'packages',
      ({ packages }) => (packages['docker-ce-cli'] = '99.0.0'),
      /containerd\.io-9/,
    ],
    [
      'a removal of packages',
      bare({ packages: { vim: '9', nano: '5' } }),
      {},
      { package: { name: ['vim', 'nano'], state: 'absent' } },
      ({ packages }) => delete packages.vim,
      /remove -- nano/,
    ],
    [
      'an upgrade of a kubelet',
      memberOf(ours, { packages: { kubelet: '1.34.1', kubeadm: '1.34.1' } }),
      { kubernetes: { version: '1.34.3' } },
      'upgrade-worker',
      ({ packages }) => (packages.kubelet = '1.34.2'),
      /kubeadm-1\.34\.3/,
    ],
    [
      'a reboot',
      memberOf(ours, { facts: { 'packages updated since boot': ['glibc'] } }),
      { os: { update: true } },
      'reboot',
      ({ facts }) => (facts['packages updated since boot'] = ['glibc', 'systemd']),
      /reboot/,
    ],
    [
      'the removal of the pod network',
      memberOf(ours, { facts: { 'pod network leftovers': ['/run/flannel'] } }),
      {},
      'reset-network',
      ({ facts }) => (facts['pod network leftovers'] = ['/run/flannel', '/sys/class/net/cni0']),
      /ip link delete cni0/,
    ],
  ])('%s', async (_, node1, settings, entry, change, command) => {
    expect(await afterChange(node1, settings, entry, change)).toMatch(command);
  });
});
