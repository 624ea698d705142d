import { expect, it } from 'vitest';
import type { Play } from '../../../src/engine/task.js';
import { Stopwatch } from '../../../src/report/timings.js';
import { step } from './support.js';

const play = (name: string, hosts: string[], rest = {}) =>
  ({ name, hosts: hosts.map((host) => ({ name: host })), tasks: [{ id: name }], ...rest }) as unknown as Play;

/** The steps are [host, play, milliseconds], in the order in which they ended. */
function timingsOf(plays: Play[], steps: [string, string, number][]) {
  const stopwatch = new Stopwatch();
  for (const [host, name, durationMs] of steps) stopwatch.event(step(host, name, { play: name, durationMs }));
  const { tasks, criticalPath } = stopwatch.timings(plays);
  return [tasks, criticalPath].map((list) => list.map(({ host, task }) => `${host} ${task}`));
}

const cluster = [play('packages', ['cp', 'w']), play('init', ['cp']), play('join', ['w'], { after: ['init'] })];

it('follows the critical path to the host that a step waited for', () => {
  const [slowest, path] = timingsOf(cluster, [
    ['cp', 'packages', 10],
    ['w', 'packages', 20],
    ['cp', 'init', 30],
    ['w', 'join', 5],
  ]);
  expect(slowest).toEqual(['cp init', 'w packages', 'w join']);
  expect(path).toEqual(['cp packages', 'cp init', 'w join']);
});

it('stays on a host that was itself the last to be ready', () => {
  const [, path] = timingsOf(cluster, [
    ['cp', 'packages', 10],
    ['cp', 'init', 30],
    ['w', 'packages', 90],
    ['w', 'join', 5],
  ]);
  expect(path).toEqual(['w packages', 'w join']);
});

it.each([
  [{ serial: 1 }, ['a roll', 'b roll']],
  [{}, ['b roll']],
])('chains the hosts of a play with %j as %j', (order, expected) => {
  const [, path] = timingsOf(
    [play('roll', ['a', 'b'], order)],
    [
      ['a', 'roll', 10],
      ['b', 'roll', 20],
    ],
  );
  expect(path).toEqual(expected);
});

it('leaves the wait for consent out of the phases', () => {
  const stopwatch = new Stopwatch();
  stopwatch.event({ type: 'phase', phase: 'connect', hosts: [] }, 0);
  stopwatch.event({ type: 'phase', phase: 'check', hosts: [] }, 100);
  stopwatch.event({ type: 'plan', steps: [] }, 300);
  stopwatch.event({ type: 'phase', phase: 'apply', hosts: [] }, 9000);
  stopwatch.event({ type: 'summary', outcome: 'done', durationMs: 9500, hosts: {} }, 9500);
  expect(stopwatch.timings([]).phases).toEqual([
    { phase: 'connect', durationMs: 100 },
    { phase: 'check', durationMs: 200 },
    { phase: 'apply', durationMs: 500 },
  ]);
});
