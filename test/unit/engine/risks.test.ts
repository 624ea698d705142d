import { describe, expect, it, vi } from 'vitest';
import { Refusal } from '../../../src/engine/errors.js';
import { task } from '../../../src/engine/task.js';
import { failsOn, flag, flagTask, overlap, standInFleet, valueOf } from './stand-in.js';

describe('consent', () => {
  const tasks = [flagTask('safe'), flagTask('x', { risk: 'restart' }), flagTask('y', { risk: 'remove' })];

  it.each([{}, { confirm: async () => false }, { allow: ['restart'] }])(
    'missing (%j) means no write',
    async (request) => {
      const { run, play, writes } = standInFleet();
      expect((await run([play('one', 'a b c', tasks)], request)).outcome).toBe('declined');
      expect(writes).toEqual([]);
    },
  );

  it('is asked once, before any write, about the risks not yet granted', async () => {
    const { run, play, writes } = standInFleet();
    const asked = [];
    const confirm = async (risks) => asked.push([risks, writes.length]) > 0;
    await run([play('one', 'a b c', tasks)], { allow: ['remove'], confirm });
    expect(asked).toEqual([[['restart'], 0]]);
    expect(writes).toHaveLength(9);
  });

  it('is not asked by a plan, which neither writes nor locks', async () => {
    const { run, play, writes, on, step } = standInFleet('a');
    const confirm = vi.fn();
    expect((await run([play('one', 'a', tasks)], { check: true, confirm })).outcome).toBe('done');
    expect(step('a', 'x')).toMatchObject({ status: 'changed', changes: [{ risk: 'restart' }] });
    expect([writes, on.a.locked, confirm.mock.calls]).toEqual([[], false, []]);
  });

  it.each([
    [[], 'failed', ['a:x']],
    [['reboot'], 'done', ['a:x', 'a:y']],
  ])('for a risk found late, with --allow %j, ends as %s', async (allow, outcome, written) => {
    const { run, play, writes } = standInFleet('a');
    const late = task('y', 'Late', async ({ read }) => [
      (await read(valueOf('x'))) === 'on' && flag('y', { risk: 'reboot' }),
    ]);
    expect((await run([play('one', 'a', [flagTask('x'), late])], { allow })).outcome).toBe(outcome);
    expect(writes).toEqual(written);
  });
});

describe('a disruptive change', () => {
  const allow = ['restart'];

  it('runs on one host at a time, between its hooks', async () => {
    const { run, play, writes } = standInFleet('a b');
    const aroundDisruption = async ({ host }) => {
      writes.push(`drain ${host.name}`);
      return async () => void writes.push(`wait for ${host.name}`);
    };
    await run([play('one', 'a b', [flagTask('x', { risk: 'restart' })])], { allow, aroundDisruption });
    expect(writes).toEqual(['drain a', 'a:x', 'wait for a', 'drain b', 'b:x', 'wait for b']);
  });

  it('never overlaps with one of another play', async () => {
    const { run, play } = standInFleet('a b');
    const meter = overlap();
    const options = { risk: 'restart', before: meter.before };
    await run([play('one', 'a', [flagTask('x', options)]), play('two', 'b', [flagTask('y', options)])], { allow });
    expect(meter.most).toBe(1);
  });

  it('halts at the first failure', async () => {
    const { run, play, statuses, step } = standInFleet();
    await run([play('one', 'a b c', [flagTask('x', { risk: 'restart', before: failsOn('b') })])], { allow });
    expect(statuses('x')).toEqual({ a: 'changed', b: 'failed', c: 'skipped' });
    expect(step('c', 'x').reason).toContain('failed on b');
  });

  it('halts when a host does not come back', async () => {
    const { run, play, writes } = standInFleet();
    const aroundDisruption = async () => failsOn('a');
    await run([play('one', 'a b c', [flagTask('x', { risk: 'restart' })])], { allow, aroundDisruption });
    expect(writes).toEqual(['a:x']);
  });

  it('halts when it does not take effect', async () => {
    const { run, play, statuses } = standInFleet();
    await run([play('one', 'a b c', [flagTask('x', { risk: 'restart', apply: async () => {} })])], { allow });
    expect(statuses('x')).toEqual({ a: 'failed', b: 'skipped', c: 'skipped' });
  });
});

describe('a refusal', () => {
  it('while planning stops every host before any write, and all refusals are told', async () => {
    const { run, play, writes, statuses } = standInFleet();
    const picky = task('picky', 'Refuse', ({ host }) => {
      if (host.name !== 'a') throw new Refusal('too little memory');
      return [];
    });
    expect((await run([play('one', 'a b c', [flagTask('x'), picky])])).outcome).toBe('failed');
    expect([writes, statuses('picky')]).toEqual([[], { b: 'failed', c: 'failed' }]);
  });

  it('comes from a locked host, even one that no play names', async () => {
    const { run, play, writes, on, hosts, step } = standInFleet('a b');
    on.a.lockedBy = 'ann@laptop';
    expect((await run([play('one', 'b', [flagTask('x')])], { alsoLock: [hosts[0]] })).outcome).toBe('failed');
    expect(step('a', 'connect').error.message).toContain('ann@laptop');
    expect([writes, on.b.locked]).toEqual([[], false]);
  });
});
