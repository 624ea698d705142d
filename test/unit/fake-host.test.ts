// The stand-in itself: other tests trust it to fail on what it cannot answer, and to see every write.
import { expect, test } from 'vitest';
import { namedFact } from '../../src/engine/fact.js';
import { task } from '../../src/engine/task.js';
import { sh } from '../../src/ssh/script.js';
import { bare, cluster, controlPlaneOf, down, fails, fakeHosts, memberOf, prints } from '../support/fake-host.js';

const ours = cluster();
const MOTD = [{ hosts: 'all', tasks: [{ file: { path: '/etc/motd', content: 'hello\n' }, id: 'motd' }] }];

test.each([
  ['a bare host', bare(), { plans: ['run kubeadm join'] }],
  ['our member', memberOf(ours), { plans: [] }],
  ['a host that is down', down(memberOf(ours)), { error: 'cannot reach node1' }],
  ['an unreadable host', bare({ facts: { membership: fails(2) } }), { error: 'cannot read membership (exit code 2)' }],
])('kubeadm-join on %s', async (_, node1, expected) => {
  const hosts = fakeHosts({ cp: controlPlaneOf(ours), node1 });
  expect(await hosts.plan('kubeadm-join', 'node1')).toMatchObject(expected);
});

test('the members of a built cluster have nothing to change', async () => {
  const hosts = fakeHosts({ cp1: controlPlaneOf(ours), cp2: controlPlaneOf(ours), node1: memberOf(ours) });
  // The states are those of the first release, which had no split guard and no timers.
  const skipTags = ['split-guard', 'certificate-timer', 'scheduled-snapshots'];
  expect(await hosts.run('cluster', { skipTags })).toMatchObject({
    outcome: 'done',
    changed: [],
    errors: [],
    writes: [],
  });
});

test('a fact without an answer fails the test and is named, and any fact can be given one', async () => {
  const weather = namedFact('weather', sh`false`, ({ stdout }) => stdout.trim());
  const look = task('look', 'Look', async ({ read }) => ({ skip: await read(weather) }));
  const plan = (facts) => fakeHosts({ one: bare({ facts }) }).plan(look, 'one');
  await expect(plan({})).rejects.toThrow('the fake host one has no answer to the fact "weather"');
  expect(await plan({ weather: 'rain' })).toMatchObject({ skipped: 'rain' });
  expect(await plan({ weather: prints('snow\n') })).toMatchObject({ skipped: 'snow' });
});

test('a run records its first write and ends there, on the hosts of the limit only', async () => {
  const { outcome, writes } = await fakeHosts({ one: bare(), two: bare() }).run(MOTD, { limit: 'two' });
  expect(outcome).toBe('failed');
  expect(writes).toMatchObject([{ host: 'two', task: 'motd', stdin: 'hello\n' }]);
});

test('a run goes on when the test plays the part of the commands', async () => {
  const hosts = fakeHosts({ one: bare() });
  const onWrite = ({ host, stdin }) => (hosts.state[host].files['/etc/motd'] = stdin);
  expect(await hosts.run(MOTD, { onWrite })).toMatchObject({ outcome: 'done', changed: ['one motd'] });
  expect(await hosts.run(MOTD)).toMatchObject({ outcome: 'done', writes: [] });
});

test('a risk needs consent before anything is written', async () => {
  const hosts = fakeHosts({ cp: controlPlaneOf(ours) });
  expect(await hosts.run('reset')).toMatchObject({ outcome: 'declined', writes: [] });
  expect((await hosts.run('reset', { allow: ['remove'] })).writes).not.toEqual([]);
});
