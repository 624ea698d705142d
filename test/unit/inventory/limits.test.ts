import { describe, expect, test } from 'vitest';
import { parseManifests } from '../../../src/cluster/objects/parse.js';
import { load, refusal } from './support.js';

const nested = (levels: number) => `${'['.repeat(levels)}${']'.repeat(levels)}`;
const ones = (count: number) => `[${'1,'.repeat(count)}]`;
const withVar = (value: string) => `hosts: { a: }\nvars: { x: ${value} }`;
const lines = (count: number, line: (n: number) => string) =>
  Array.from({ length: count }, (_, n) => line(n)).join('\n');

describe('input past a limit is refused', () => {
  test.each([
    ['four million values', withVar(ones(4_000_000)), '1,000,000 YAML tokens'],
    ['nested brackets', withVar(nested(50_000)), '100 levels'],
    ['nested dashes', `hosts: { a: }\nvars:\n  x:\n  ${'- '.repeat(50_000)}1`, '100 levels'],
    ['nested indentation', `hosts: { a: }\nvars:\n${lines(500, (n) => `${' '.repeat(n + 1)}k:`)}`, '100 levels'],
    ['nested aliases', `vars:\n  a0: &a0 []\n${lines(500, (n) => `  a${n + 1}: &a${n + 1} [*a${n}]`)}`, '100 levels'],
    ['nesting in INI', `a x=${nested(20_000)}`, '100 levels'],
    ['nested JSON in INI', `a\n[all:vars]\nprovision={"a": true, "b": ${nested(20_000)}}`, '100 levels'],
    ['a long INI line', `a x=${'y'.repeat(200_000)}`, '100,000 characters'],
    ['variables that many hosts share', `n[1:5000]\n[all:vars]\nx=${ones(2000)}`, '5,000,000 values'],
    ['the same in YAML', `vars: { x: ${ones(2000)} }\nhosts:\n${lines(5000, (n) => `  n${n}:`)}`, '5,000,000 values'],
  ])('%s', async (_, text, limit) => {
    expect(await refusal(load({ hosts: text }))).toEqual([expect.stringContaining(`limit of ${limit}`)]);
  });

  test('in a manifest too', () => {
    expect(() => parseManifests(`spec: ${nested(50_000)}`, 'a.yml')).toThrow(/^a.yml:1:\d+: .*limit of 100 levels/);
  });
});

test('input within the limits is read whole', async () => {
  expect((await load(withVar(ones(20_000)))).hosts[0]!.vars.x).toHaveLength(20_000);
  expect(JSON.stringify((await load(withVar(nested(90)))).hosts[0]!.vars.x)).toBe(nested(90));
});

describe('an error stays short', () => {
  const huge = 'k'.repeat(1_000_000);
  test.each([
    ['a key', `hosts: { a: }\nssh: { ${huge}: 1 }`, 'unknown key'],
    ['a key of many words', `hosts: { a: }\nssh: { ${'k '.repeat(100_000)}: 1 }`, 'unknown key'],
    ['a value', `hosts: { a: { address: ${huge} } }`, 'address'],
    ["a host's name", `hosts: { ${huge}: }`, 'at most 63 characters'],
  ])('for %s', async (_, text, cause) => {
    const message = (await refusal(load(text))).join();
    expect(message.length).toBeLessThan(2500);
    expect(message).toContain(cause);
  });

  test('for thousands of problems', async () => {
    const problems = await refusal(load(`hosts: { a: }\n${lines(5000, (n) => `k${n}: 1`)}`));
    expect([problems.length, problems.at(-1)]).toEqual([201, 'there are more problems; mend these first']);
  });
});

test.each([
  'ssh: { password: {Hunter2} }',
  'ssh: { password: {Hunter2: x} }',
  'ssh: {password:Hunter2}',
  'ssh: {pasword:Hunter2}',
  'ssh: {password=Hunter2}',
  'ssh: {password Hunter2}',
  'ssh: password:Hunter2',
  'ssh:\n  sudoPassword:Hunter2',
  'db2: {password:Hunter2}',
  'db2: {password: P,Hunter2}',
  'db2: {password: P,Hunter2,Hunter2}',
  'db2: {password: @Hunter2}',
])('the mistyped password in %j is not repeated, but its line is named', async (line) => {
  const message = (await refusal(load(`hosts: { a: }\n${line}`))).join('\n');
  expect(message).toMatch(/^inventory.yml:[23]:\d+: /);
  expect(message).not.toContain('Hunter2');
});

test('a misspelt key beside a password is still named', async () => {
  expect(await refusal(load('hosts: { a: }\nssh: { password: { comand: A }, usr: b }'))).toEqual([
    expect.stringContaining('unknown key "comand"'),
    expect.stringContaining('unknown key "usr"; did you mean "user"?'),
  ]);
});
