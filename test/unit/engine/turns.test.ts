import { describe, expect, it } from 'vitest';
import { failsOn, flagTask, slowOn, standInFleet } from './stand-in.js';

const ALL = 'a b c d e f g';
const allow = ['restart'];
const upTo = (most: number, more = {}) => ({ most, mayShare: () => true, canSpare: async () => true, ...more });

/** Notes which hosts are out whenever one more goes. */
function outages() {
  const out = new Set<string>();
  const seen: string[] = [];
  const before = async (context) => {
    out.add(context.host.name);
    seen.push([...out].join(''));
    await slowOn(context.host.name)(context);
    out.delete(context.host.name);
  };
  return { before, seen, most: () => Math.max(...seen.map(({ length }) => length)) };
}

describe.each([
  ['a disruptive change', { risk: 'restart' }, {}],
  ['a rolling play', {}, { rolling: true }],
])('%s', (_, options, kind) => {
  async function roll(outage, { fails = '', done = '' } = {}) {
    const fleet = standInFleet(ALL);
    for (const name of done) fleet.on[name].state.set('x', 'on');
    const meter = outages();
    const before = (context) => (context.host.name === fails ? failsOn(fails)(context) : meter.before(context));
    await fleet.run([fleet.play('one', ALL, [flagTask('x', { ...options, before })], kind)], { allow, outage });
    return { ...meter, statuses: fleet.statuses('x') };
  }

  it('takes one host at a time by default', async () => {
    expect((await roll(undefined)).seen).toEqual(ALL.split(' '));
  });

  it('takes the first host alone, and then as many as may be out', async () => {
    const { seen, most } = await roll(upTo(3));
    expect([seen.slice(0, 4), seen.length, most()]).toEqual([['a', 'b', 'bc', 'bcd'], 7, 3]);
  });

  it('does not count a host with nothing to do as the first', async () => {
    expect((await roll(upTo(3), { done: 'ab' })).seen.slice(0, 3)).toEqual(['c', 'd', 'de']);
  });

  it('takes a host that may not share alone, and does not count it as the first', async () => {
    const { seen } = await roll(upTo(3, { mayShare: ({ name }) => !'ae'.includes(name) }));
    expect(seen).toEqual(['a', 'b', 'c', 'cd', 'e', 'f', 'fg']);
  });

  it('takes no other host if the first fails', async () => {
    expect((await roll(upTo(3), { fails: 'a' })).seen).toEqual([]);
  });

  it('lets those that are out finish after a failure, and takes no more', async () => {
    const { statuses } = await roll(upTo(3), { fails: 'd' });
    expect(Object.keys(statuses).filter((name) => statuses[name] === 'changed')).toEqual(['a', 'b', 'c']);
    expect([statuses.d, statuses.e, statuses.f, statuses.g]).toEqual(['failed', 'skipped', 'skipped', 'skipped']);
  });
});

describe('disruptive changes', () => {
  const restart = (key, before) => flagTask(key, { risk: 'restart', before });

  it.each([
    ['only two can be spared', async (_, hosts) => hosts.length <= 2, 2],
    ['none can be spared beside another', async () => false, 1],
    ['it cannot be told', () => Promise.reject(new Error('no answer')), 1],
  ])('take fewer hosts where %s', async (_, canSpare, most) => {
    const { run, play, writes } = standInFleet(ALL);
    const meter = outages();
    await run([play('one', ALL, [restart('x', meter.before)])], { allow, outage: upTo(4, { canSpare }) });
    expect([meter.most(), writes.length]).toEqual([most, 7]);
  });

  it('are each tried on one host first', async () => {
    const { run, play } = standInFleet(ALL);
    const meter = outages();
    const plays = [
      play('one', 'a', [restart('x')]),
      play('two', ALL, [restart('y', meter.before)], { after: ['one'] }),
    ];
    await run(plays, { allow, outage: upTo(3) });
    expect(meter.seen.slice(0, 3).map(({ length }) => length)).toEqual([1, 1, 2]);
  });

  it('bring back unchanged a host that was being drained when another failed', async () => {
    const { run, play, writes } = standInFleet('a b c');
    const aroundDisruption = async (context) => {
      await slowOn('c')(context);
      return async () => void writes.push(`${context.host.name} is back`);
    };
    await run([play('one', 'a b c', [restart('x', failsOn('b'))])], { allow, outage: upTo(2), aroundDisruption });
    expect(writes).toEqual(['a:x', 'a is back', 'c is back']);
  });

  it('halt when a rolling play fails in a test, also for a host whose turn has begun', async () => {
    const { run, play, writes } = standInFleet('a b c');
    const tasks = [flagTask('x', { before: slowOn('c') }), restart('y'), flagTask('test', { before: failsOn('b') })];
    await run([play('one', 'a b c', tasks, { rolling: true })], { allow, outage: upTo(2) });
    expect(writes.filter((write) => write.endsWith(':y'))).toEqual(['a:y', 'b:y']);
  });
});
