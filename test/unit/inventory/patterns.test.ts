import { expect, test } from 'vitest';
import { selectHosts } from '../../../src/inventory/patterns.js';
import { folderWith, load } from './support.js';

const text = `hosts:
  cp1: { roles: control-plane, groups: rack1 }
  w1: { roles: worker, groups: rack1 }
  w2: { roles: worker, groups: rack2 }
  w3: { roles: worker, groups: rack2 }
  spare:`;
const select = async (pattern: string) =>
  selectHosts(await load(text), pattern)
    .map((host) => host.name)
    .join(' ');

test.each([
  ['all', 'cp1 w1 w2 w3 spare'],
  ['*', 'cp1 w1 w2 w3 spare'],
  ['kubernetes', 'cp1 w1 w2 w3'],
  ['db2', ''],
  ['ungrouped', 'spare'],
  ['W2', 'w2'],
  ['w2, cp1', 'cp1 w2'],
  ['worker:&rack1', 'w1'],
  ['!w2:worker', 'w1 w3'],
  ['!kubernetes', 'spare'],
  ['rack*', 'cp1 w1 w2 w3'],
  ['w?', 'w1 w2 w3'],
  ['~(cp|w)1', 'cp1 w1'],
  ['worker[0]', 'w1'],
  ['worker[-1]', 'w3'],
  ['worker[0:1]:spare', 'w1 w2 spare'],
  ['worker[1:]', 'w2 w3'],
])('%s', async (pattern, expected) => {
  expect(await select(pattern)).toBe(expected);
});

test('@file lists hosts', async () => {
  expect(await select(`@${folderWith({ retry: '\uFEFFw1\r\n\r\nspare' })}/retry`)).toBe('w1 spare');
});

test.each([
  ['wroker', 'no host, group or role matches "wroker"; did you mean "worker"?'],
  ['all:!w9', 'matches "w9"'],
  ['x*', 'matches "x*"'],
  ['all:!', 'matches ""'],
  ['worker[3]', 'out of range'],
  ['~(', 'not a valid regular expression'],
  [' , ', 'names nothing'],
  ['@no-such-file', 'no-such-file: no such file'],
])('refuses %j', async (pattern, message) => {
  await expect(select(pattern)).rejects.toThrow(message);
});
