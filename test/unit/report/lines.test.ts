import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { printable, printableJson, render, styled, table } from '../../../src/report/lines.js';
import { duration, hostList } from '../../../src/report/words.js';
import { numbered, text } from './support.js';

const pieces = ['\x1b', '[', ']', '31', 'm', '2J', '\x07', '\x9b', '\x7f', '\r', '\n', '\b', '\u202e', 'é', '"', '\\'];
const hostText = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30 });
const obeyed = (value: string) => [...value].filter((c) => /[\p{Cc}\u202e]/u.test(c) && c !== '\n' && c !== '\t');

describe('text from hosts', () => {
  it.each([
    ['\x1b[1;31mError\x1b[0m: no match', 'Error: no match'],
    ['\x1b]0;title\x07', '\\u001b]0;title\\u0007'],
    ['safe\rforged', 'safe\\u000dforged'],
    ['one\r\ntwo\r\n', 'one\ntwo\n'],
    ['größe\t日本', 'größe\t日本'],
  ])('prints %j as %j', (given, shown) => expect(printable(given)).toBe(shown));

  it('never reaches a terminal with a control character in it', () => {
    const property = fc.property(hostText, hostText, (first, second) => {
      expect(obeyed(render([first, styled('red', second)]))).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('is exact in JSON, which has no control character either', () => {
    const property = fc.property(hostText, (value) => {
      const json = printableJson({ value });
      expect(obeyed(json)).toEqual([]);
      expect(JSON.parse(json)).toEqual({ value });
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

it('colours only when asked', () => {
  expect(render(['a ', styled('red', 'b')], true)).toBe('a \x1b[31mb\x1b[39m');
  expect(render(['a ', styled('red', 'b')])).toBe('a b');
});

it('aligns a table whatever its styles, with no trailing spaces', () => {
  const rows = [
    ['a', styled('red', 'long'), 'x'],
    ['wider', 'b', ''],
  ];
  expect(text(table(rows))).toBe('a      long  x\nwider  b');
});

it.each([
  [['b', 'a', 'b'], 'a, b'],
  [numbered(3), 'node1, node2, node3'],
  [['cp', ...numbered(250).reverse()], 'cp, node1..node250'],
  [numbered(10).filter((name) => name !== 'node5'), 'node1..node4, node6..node10'],
  [['k8s-08.lan', 'k8s-09.lan', 'k8s-10.lan', 'k8s-11.lan'], 'k8s-08.lan..k8s-11.lan'],
])('lists hosts, case %#', (hosts, list) => expect(hostList(hosts)).toBe(list));

it.each([
  [912, '0.9 s'],
  [59_990, '1 min 0 s'],
  [754_000, '12 min 34 s'],
])('words %d ms as %s', (milliseconds, words) => expect(duration(milliseconds)).toBe(words));
