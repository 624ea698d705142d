import { describe, expect, test } from 'vitest';
import { parseMembers } from '../../../src/cluster/etcd/members.js';
import { outageFault, quorumOf, removalFault } from '../../../src/cluster/etcd/quorum.js';
import { etcdVerdict } from '../../../src/tasks/ha/status.js';

/** One letter a member: Up, Down, or a Learner. */
const membersOf = (states) =>
  [...states].map((state, index) => ({
    id: `${index}`,
    name: `cp${index + 1}`,
    address: `192.0.2.${index + 1}`,
    voting: state !== 'L',
    runs: state !== 'D',
    healthy: state === 'U',
  }));

test('members are read with their whole 64-bit ids, also one that never started', () => {
  const listing = [
    'fffffffffffffff1, started, cp1, https://192.0.2.1:2380, https://192.0.2.1:2379, false',
    '8e9e05c52164694d, started, cp2, https://192.0.2.2:2380, https://192.0.2.2:2379, false',
    '91bc3c398fb3c146, unstarted, , https://192.0.2.3:2380, , true',
  ].join('\n');
  const health = [
    { endpoint: 'https://192.0.2.2:2379', health: false, error: 'context deadline exceeded' },
    { endpoint: 'https://192.0.2.1:2379', health: true },
  ];
  expect(parseMembers(listing, JSON.stringify(health))).toEqual([
    { id: 'fffffffffffffff1', name: 'cp1', address: '192.0.2.1', voting: true, healthy: true },
    { id: '8e9e05c52164694d', name: 'cp2', address: '192.0.2.2', voting: true, healthy: false },
    { id: '91bc3c398fb3c146', name: '192.0.2.3', address: '192.0.2.3', voting: false, healthy: false },
  ]);
});

describe('quorum', () => {
  test('is a majority', () => expect([1, 2, 3, 4, 5].map(quorumOf)).toEqual([1, 2, 2, 3, 3]));

  test.each([
    // The first member is the one to remove, or to stop.
    ['U', false, true],
    ['UU', true, true],
    ['UUU', true, true],
    ['UUD', false, false],
    ['DUU', true, true],
    ['UUL', true, true],
    ['LU', true, true],
    ['UUUD', true, false],
    ['UUUUD', true, true],
    ['UUUDD', false, false],
    ['DUUUD', true, true],
  ])('%s: may remove %s, may stop %s', (states, mayRemove, mayStop) => {
    const members = membersOf(states);
    expect(removalFault(members, members[0]) === undefined).toBe(mayRemove);
    expect(outageFault(members, members[0]) === undefined).toBe(mayStop);
  });

  test('a refusal names who is down', () => {
    const members = membersOf('UUD');
    expect(removalFault(members, members[0])).toBe('etcd would have 1 of 2 members up, and needs 2 (down: cp3)');
  });
});

test.each([
  ['UUU', 'ok', '3 of 3 up, 2 needed'],
  ['DUU', 'failed', '2 of 3 up, 2 needed; cp1 is down'],
  ['UL', 'failed', '1 of 1 up, 1 needed; cp2 has not finished joining'],
])('the status of %s is %s', (states, state, detail) => {
  expect(etcdVerdict(membersOf(states))).toEqual({ state, detail });
});
