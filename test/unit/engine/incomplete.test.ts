import { describe, expect, it } from 'vitest';
import { Blocked } from '../../../src/engine/errors.js';
import { task } from '../../../src/engine/task.js';
import { cluster, controlPlaneOf, fakeHosts, memberOf } from '../../support/fake-host.js';
import { failsOn, flag, flagTask, standInFleet, valueOf } from './stand-in.js';

/** It can compare only while the host's `api` is "on". */
const needsApi = (id: string) =>
  task(id, id, async ({ read, cannotTell }) => {
    if ((await read(valueOf('api'))) === 'on') return [flag(id)];
    cannotTell('the API is away');
    return [];
  });

const throwing = (error: unknown) => flagTask('x', { before: () => Promise.reject(error) });

describe('a check that could not read everything', () => {
  it.each([true, false])('fails the first such step, and skips the others (check: %s)', async (check) => {
    const { run, play, step } = standInFleet('a');
    const summary = await run([play('one', 'a', [needsApi('x'), needsApi('y')])], { check });
    expect(summary).toMatchObject({ outcome: 'failed', hosts: { a: { failed: 1, skipped: 1 } } });
    expect(step('a', 'x').error.message).toContain('the API is away');
    expect(step('a', 'y')).toMatchObject({ blocked: true, reason: expect.stringContaining('the API is away') });
  });

  it('lets its host go on, but not a play that needs it', async () => {
    const { run, play, writes } = standInFleet('a b');
    await run([
      play('one', 'a', [needsApi('x')]),
      play('two', 'a', [flagTask('y')]),
      play('three', 'b', [flagTask('z')], { needs: ['one'] }),
    ]);
    expect(writes).toEqual(['a:y']);
  });

  it('does its work once an earlier step has brought back what it reads', async () => {
    const { run, play, writes } = standInFleet('a');
    const summary = await run([play('one', 'a', [flagTask('api'), needsApi('x')])]);
    expect([summary.outcome, writes]).toEqual(['done', ['a:api', 'a:x']]);
  });

  it('waits for what is away for a moment after an earlier change', async () => {
    const { run, play, on, writes } = standInFleet('a');
    const onEvent = ({ text }) => text?.includes('the API is away') && on.a.state.set('api', 'on');
    const summary = await run([play('one', 'a', [flagTask('y'), needsApi('x')])], { onEvent });
    expect([summary.outcome, writes]).toEqual(['done', ['a:y', 'a:x']]);
  });
});

describe('a run that fails says what failed', () => {
  it.each([
    [new Blocked('no control plane answers'), 'no control plane answers'],
    [undefined, 'the task threw undefined'],
    [new Error(''), 'Error'],
    [new AggregateError([new Error('refused')]), 'refused'],
  ])('when a change throws %o', async (error, message) => {
    const { run, play, step } = standInFleet('a');
    const summary = await run([play('one', 'a', [throwing(error)])]);
    expect(summary).toMatchObject({ outcome: 'failed', hosts: { a: { failed: 1 } } });
    expect(step('a', 'x').error.message).toBe(message);
  });

  it('and skips a step that is held up after a failure', async () => {
    const { run, play, step } = standInFleet('a b');
    const first = play('one', 'a', [flagTask('y', { before: failsOn('a') })]);
    await run([first, play('two', 'b', [throwing(new Blocked('no API'))], { after: ['one'] })]);
    expect(step('b', 'x')).toMatchObject({ status: 'skipped', blocked: true });
  });
});

describe('the plan of a cluster', () => {
  const built = cluster();
  const away = controlPlaneOf(built, { apiDown: true });

  it.each([
    ['its API is down', { cp: away, node1: memberOf(built) }, {}],
    ['its API is down, under --limit', { cp: away, node1: memberOf(built) }, { limit: 'node1' }],
    ['its API is down, under --tags', { cp: away }, { tags: ['addons'] }],
    ['its API is down, for the init alone', { cp: away }, { tags: ['kubeadm-init'] }],
    ['its API is down, for a join alone', { cp: away, node1: memberOf(built) }, { tags: ['kubeadm-join'] }],
    ["its API is down, for a control plane's join alone", { cp: away }, { tags: ['control-plane-join'] }],
    ['one control plane is cut off', { cp1: controlPlaneOf(built), cp2: controlPlaneOf(built), cp3: away }, {}],
  ])('is incomplete while %s', async (_, hosts, options) => {
    const { outcome, errors } = await fakeHosts(hosts).planPlaybook('cluster', options);
    expect(outcome).toBe('failed');
    expect(errors).toEqual([expect.stringMatching(/does not answer .*was refused/)]);
  });

  it('is incomplete for an upgrade alone while its API is down', async () => {
    const hosts = fakeHosts({ cp: away }, { kubernetes: { version: '1.34' } });
    const { errors } = await hosts.planPlaybook('cluster', { tags: ['upgrade'] });
    expect(errors).toEqual([expect.stringMatching(/^cp upgrade-check: .*does not answer/)]);
  });
});
