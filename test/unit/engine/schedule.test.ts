import { describe, expect, it } from 'vitest';
import { failsOn, flagTask, overlap, slowOn, standInFleet } from './stand-in.js';

describe('order', () => {
  it('keeps each host in order, and lets a fast host overtake a slow one', async () => {
    const { run, play, writes } = standInFleet('a b');
    await run([play('one', 'a b', [flagTask('x', { before: slowOn('a') })]), play('two', 'a b', [flagTask('y')])]);
    expect(writes).toEqual(['b:x', 'b:y', 'a:x', 'a:y']);
  });

  it.each(['needs', 'after'])('waits for every host of a play named in %s', async (key) => {
    const { run, play, writes } = standInFleet('a b');
    const first = play('one', 'a b', [flagTask('x', { before: slowOn('a') })]);
    await run([first, play('two', 'b', [flagTask('y')], { [key]: ['one'] })]);
    expect(writes).toEqual(['b:x', 'a:x', 'b:y']);
  });

  it.each([
    [{}, {}, 5],
    [{ serial: 1 }, {}, 1],
    [{ serial: 2 }, {}, 2],
    [{}, { forks: 3 }, 3],
  ])('with %j and %j changes %i hosts at a time', async (keys, options, most) => {
    const { run, play, writes } = standInFleet('a b c d e');
    const meter = overlap();
    await run([play('one', 'a b c d e', [flagTask('x', { before: meter.before })], keys)], options);
    expect([meter.most, writes.length]).toEqual([most, 5]);
  });

  it('counts a play without hosts as done', async () => {
    const { run, play, writes } = standInFleet('a');
    await run([{ name: 'one', hosts: [], tasks: [] }, play('two', 'a', [flagTask('y')], { needs: ['one'] })]);
    expect(writes).toEqual(['a:y']);
  });

  it('still waits for what an emptied play waited for', async () => {
    const { run, play, writes } = standInFleet('a b');
    await run([
      play('one', 'a', [flagTask('x', { before: slowOn('a') })]),
      { name: 'two', hosts: [], tasks: [], after: ['one'] },
      play('three', 'b', [flagTask('z')], { after: ['two'] }),
    ]);
    expect(writes).toEqual(['a:x', 'b:z']);
  });
});

describe('a failure', () => {
  it('stops only its host', async () => {
    const { run, play, step, statuses } = standInFleet();
    const summary = await run([play('one', 'a b c', [flagTask('x', { before: failsOn('b') }), flagTask('y')])]);
    expect(statuses('y')).toEqual({ a: 'changed', b: 'skipped', c: 'changed' });
    expect(step('b', 'x').error).toMatchObject({ output: 'no space left' });
    expect(step('b', 'y')).toMatchObject({ blocked: true, reason: 'x failed on this host' });
    expect(summary).toMatchObject({ outcome: 'failed', hosts: { a: { changed: 2 }, b: { failed: 1, skipped: 1 } } });
  });

  it('blocks plays that need it, but not plays that only come after it', async () => {
    const { run, play, step } = standInFleet();
    await run([
      play('one', 'a', [flagTask('x', { before: failsOn('a') })]),
      play('two', 'b', [flagTask('y')], { needs: ['one'] }),
      play('three', 'c', [flagTask('z')], { after: ['one'] }),
    ]);
    expect(step('b', 'y').reason).toBe('it needs "one", which did not finish on a');
    expect(step('c', 'z').status).toBe('changed');
  });

  it('halts a serial play after its batch', async () => {
    const { run, play, statuses } = standInFleet('a b c d');
    await run([play('one', 'a b c d', [flagTask('x', { before: failsOn('a') })], { serial: 2 })]);
    expect(statuses('x')).toEqual({ a: 'failed', b: 'changed', c: 'skipped', d: 'skipped' });
  });

  it('to connect is reported once, and leaves the other hosts running', async () => {
    const { run, play, on, step, writes } = standInFleet('a b');
    on.a.down = true;
    const summary = await run([
      play('one', 'a b', [flagTask('x')]),
      play('two', 'b', [flagTask('y')], { needs: ['one'] }),
    ]);
    expect(step('a', 'connect').error.message).toBe('no route to a');
    expect(writes).toEqual(['b:x']);
    expect(summary).toMatchObject({ outcome: 'failed', hosts: { a: { unreachable: true, failed: 1 } } });
  });

  it('of the link in mid-run marks the host unreachable', async () => {
    const { run, play, on } = standInFleet('a');
    const summary = await run([play('one', 'a', [flagTask('x', { before: () => (on.a.down = true) })])]);
    expect(summary.hosts.a).toMatchObject({ unreachable: true, failed: 1 });
  });
});

describe('once', () => {
  it('runs on the first host alone', async () => {
    const { run, play, statuses } = standInFleet();
    await run([play('one', 'a b c', [flagTask('x')], { once: true })]);
    expect(statuses('x')).toEqual({ a: 'changed' });
  });

  it('passes to the next host that is still in the run', async () => {
    const { run, play, on, statuses } = standInFleet();
    on.a.down = true;
    await run([
      play('one', 'b', [flagTask('x', { before: failsOn('b') })]),
      play('two', 'a b c', [flagTask('y')], { once: true }),
      play('three', 'c', [flagTask('z')], { needs: ['two'] }),
    ]);
    expect([statuses('y'), statuses('z')]).toEqual([{ c: 'changed' }, { c: 'changed' }]);
  });

  it('is not tried again elsewhere when it fails', async () => {
    const { run, play, statuses } = standInFleet();
    await run([play('one', 'a b c', [flagTask('x', { before: failsOn('a') })], { once: true })]);
    expect(statuses('x')).toEqual({ a: 'failed' });
  });
});
