import { describe, expect, it } from 'vitest';
import { skip, task } from '../../../src/engine/task.js';
import { Secret } from '../../../src/inventory/secret.js';
import { trusted } from '../../../src/ssh/script.js';
import { flag, flagTask, slowOn, standInFleet, valueOf } from './stand-in.js';

describe('a step', () => {
  it('changes only the difference, and nothing the second time', async () => {
    const { run, play, writes, on, statuses } = standInFleet('a b');
    on.a.state.set('x', 'on');
    const plays = [play('one', 'a b', [flagTask('x')])];
    await run(plays);
    expect(statuses('x')).toEqual({ a: 'unchanged', b: 'changed' });
    await run(plays);
    expect([statuses('x'), writes]).toEqual([{ a: 'unchanged', b: 'unchanged' }, ['b:x']]);
  });

  it('is checked again at its turn once something has changed', async () => {
    const { run, play, on, step } = standInFleet('a');
    on.a.state.set('y', 'on');
    const before = ({ run }) => run(trusted('set y off')).then(() => run(trusted('set z on')));
    await run([play('one', 'a', [flagTask('x', { before }), flagTask('y'), flagTask('z')])]);
    expect([step('a', 'y').status, step('a', 'z').status]).toEqual(['changed', 'unchanged']);
  });

  it('sees what another host has changed', async () => {
    const { run, play, hosts, writes } = standInFleet('a b');
    const follow = task('y', 'Follow a', async ({ on }) => [
      (await on(hosts[0]).read(valueOf('x'))) === 'on' && flag('y'),
    ]);
    await run([play('one', 'a', [flagTask('x')]), play('two', 'b', [follow], { needs: ['one'] })]);
    expect(writes).toEqual(['a:x', 'b:y']);
  });

  it.each([
    [{}, 'failed'],
    [{ repeats: true }, 'changed'],
    [{ passive: true }, 'unchanged'],
  ])('whose change %j leaves no trace is %s', async (kind, status) => {
    const { run, play, step } = standInFleet('a');
    await run([play('one', 'a', [flagTask('x', { ...kind, apply: async () => {} })])]);
    expect(step('a', 'x').status).toBe(status);
  });

  it('tells why it was skipped', async () => {
    const { run, play, step } = standInFleet('a');
    expect((await run([play('one', 'a', [task('x', 'X', () => skip('no swap'))])])).outcome).toBe('done');
    expect(step('a', 'x')).toMatchObject({ status: 'skipped', reason: 'no swap' });
  });

  it('is shown the changes planned before it on its host', async () => {
    const { run, play } = standInFleet('a b');
    let seen;
    const look = async ({ earlierChanges }) => ((seen = await earlierChanges()), []);
    const last = task('z', 'Z', () => [flag('y'), look, flag('later')]);
    await run([play('one', 'b', [flagTask('other')]), play('two', 'a', [flagTask('x'), last])], { check: true });
    expect(seen.map((change) => change.summary)).toEqual(['set x', 'set y']);
  });

  it('retries only faults that are known to pass', async () => {
    const { run, play, on } = standInFleet('a b');
    const retry = { on: /mirror/, seconds: 0.5 };
    const before = ({ host, run }) => run(trusted(host.name === 'a' ? 'fail mirror down' : 'fail bad key'), { retry });
    await run([play('one', 'a b', [flagTask('x', { before })])]);
    const tries = (host) => host.commands.filter((line) => line.startsWith('fail')).length;
    expect([tries(on.a), tries(on.b)]).toEqual([2, 1]);
  });
});

describe('round trips', () => {
  it('do not grow with the number of tasks, and each fact is asked once', async () => {
    const { run, play, on } = standInFleet('a');
    const keys = Array.from({ length: 50 }, (_, index) => `key${index}`);
    for (const key of keys) on.a.state.set(key, 'on');
    const tasks = keys.map((key) => task(key, key, () => [flag(key), flag('key0')]));
    const summary = await run([play('one', 'a', tasks), play('two', 'a', tasks)]);
    expect(summary.hosts.a).toMatchObject({ unchanged: 100, roundTrips: 2 });
    expect(on.a.commands).toHaveLength(50);
  });

  it('grow with how deeply facts depend on each other', async () => {
    const { run, play } = standInFleet('a');
    const deep = (key) => task(key, key, async ({ read }) => [flag(`${key}${await read(valueOf(key))}-next`)]);
    const summary = await run([play('one', 'a', ['x', 'y', 'z'].map(deep))], { check: true });
    expect(summary.hosts.a.roundTrips).toBe(2);
  });
});

describe('an interrupted run', () => {
  it('starts no further change, says nothing after its summary, and the next run finishes', async () => {
    const { run, play, writes, events, hosts } = standInFleet('a');
    const stop = new AbortController();
    const plays = [play('one', 'a', [flagTask('x', { before: () => stop.abort() }), flagTask('y')])];
    expect((await run(plays, { signal: stop.signal })).outcome).toBe('interrupted');
    await slowOn('a')({ host: hosts[0] });
    expect(writes).not.toContain('a:y');
    expect(events.at(-1).type).toBe('summary');
    expect((await run(plays)).outcome).toBe('done');
    expect(writes).toEqual(['a:x', 'a:y']);
  });

  it('does nothing if it was interrupted before it began', async () => {
    const { run, play, on } = standInFleet('a');
    expect((await run([play('one', 'a', [flagTask('x')])], { signal: AbortSignal.abort() })).outcome).toBe(
      'interrupted',
    );
    expect(on.a.commands).toEqual([]);
  });

  it('leaves jobs that the next run waits for before it reads anything', async () => {
    const { run, play, on } = standInFleet('a');
    on.a.jobs = ['dnf', 'dnf'];
    let jobsAtCheck;
    await run([play('one', 'a', [task('x', 'X', () => ((jobsAtCheck = on.a.jobs.length), []))])]);
    expect(jobsAtCheck).toBe(0);
  });
});

describe('secrets', () => {
  const password = `p@ss 'wo"rd`;

  it.each([
    ['as written', password],
    ['in JSON', JSON.stringify(password).slice(1, -1)],
    ['in a URL', encodeURIComponent(password)],
    ['in base64', btoa(password)],
    ['quoted for a shell', password.replaceAll("'", `'\\''`)],
  ])('are masked %s in every event, and in the question', async (_, text) => {
    const { run, play, events } = standInFleet('a');
    const before = async ({ run, warn, progress }) => {
      warn(text);
      progress(text);
      await run(trusted(`fail ${text}`), { hint: text });
    };
    let shown;
    const leaky = flagTask('x', { summary: text, diff: `+${text}`, risk: 'remove', before });
    await run([play('one', 'a', [leaky])], {
      secrets: [new Secret(password)],
      confirm: async (_, steps) => (shown = steps),
    });
    const output = JSON.stringify([events, shown]);
    expect(output).toContain('+********');
    expect(output).not.toContain(JSON.stringify(text).slice(1, -1));
  });

  it('found during the run are masked from then on', async () => {
    const { run, play, step } = standInFleet('a');
    const before = ({ conceal, run }) => (conceal('abc.token'), run(trusted('fail bad abc.token')));
    await run([play('one', 'a', [flagTask('x', { before })])]);
    expect(step('a', 'x').error.output).toBe('bad ********');
  });

  it('that equal a name leave the ids in events alone', async () => {
    const { run, play, step } = standInFleet('node1');
    await run([play('one', 'node1', [flagTask('x')])], { secrets: [new Secret('node1')] });
    expect(step('node1', 'x').status).toBe('changed');
  });
});
