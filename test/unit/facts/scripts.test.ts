// Facts that only read files run here for real, on a scratch folder.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { FactLoader } from '../../../src/engine/fact-loader.js';
import { fileText, pathExists, textFiles } from '../../../src/facts/files.js';
import { smallFact } from '../../../src/facts/small.js';
import { liveSysctl } from '../../../src/facts/sysctl.js';
import { watchedFiles } from '../../../src/facts/units.js';
import { authorizedKeysOf, userState } from '../../../src/facts/users.js';
import { sh } from '../../../src/ssh/script.js';

const folder = mkdtempSync(join(tmpdir(), 'provision-facts-'));
afterAll(() => rmSync(folder, { recursive: true }));

const at = (name) => join(folder, name);
writeFileSync(at('a.conf'), 'one\n');
writeFileSync(at('b.conf'), '');
writeFileSync(at('record'), 'absent\nabsent\n');
mkdirSync(at('folder'));
symlinkSync('nowhere', at('dangling'));
symlinkSync('loop', at('loop'));
symlinkSync('/dev/null', at('c.conf'));
// Reading this fails even for root, as a file on a bad disk does.
symlinkSync(`/proc/${process.pid}/mem`, at('unreadable'));

const NO_PROGRAMS = at('folder');

function read(fact, PATH = process.env.PATH) {
  const { status, stdout, stderr } = spawnSync('/bin/bash', ['--norc', '-c', fact.script.source], {
    env: { PATH, LC_ALL: 'C' },
  });
  return fact.parse({ code: status, stdout: stdout.toString(), stderr: stderr.toString(), bytes: stdout });
}

test.each([
  ['a.conf', 'one\n'],
  ['b.conf', ''],
  ['missing', undefined],
  ['dangling', undefined],
  ['a.conf/below', undefined],
])('%s is present or absent', (name, text) => {
  expect(read(fileText(at(name)))).toBe(text);
  expect(read(pathExists(at(name)))).toBe(text !== undefined);
});

test.each(['unreadable', 'loop', 'folder'])('the text of %s is unknown', (name) => {
  expect(() => read(fileText(at(name)))).toThrow(`cannot read text of ${at(name)}`);
});

test('a path that cannot be followed is not absent', () => {
  expect(() => read(pathExists(at('loop/below')))).toThrow('cannot read path');
});

test('a list of files has the empty and the masked ones, and none for a pattern that matches nothing', () => {
  expect(read(textFiles(sh`${folder}/*.conf ${folder}/*.repo`))).toEqual([
    { path: at('a.conf'), text: 'one\n' },
    { path: at('b.conf'), text: '' },
    { path: at('c.conf'), text: '' },
  ]);
});

test.each(['unreadable', 'folder'])('a list of files fails on %s', (name) => {
  expect(() => read(textFiles(sh`${at('a.conf')} ${at(name)}`))).toThrow('cannot read files');
});

test('a watched file has a digest, is absent, or fails the step', () => {
  const watch = (name) => watchedFiles('x.service', at('record'), [at('a.conf'), at(name)]);
  expect(read(watch('missing')).now).toEqual([createHash('sha256').update('one\n').digest('hex'), null]);
  expect(() => read(watch('unreadable'))).toThrow('cannot read files that x.service watches');
});

test('a sysctl that the kernel lacks is absent', () => {
  expect(read(liveSysctl('kernel.ostype'))).toBe('Linux');
  expect(read(liveSysctl('kernel.no_such_key'))).toBeUndefined();
});

test('a user is present or absent', () => {
  const { username, uid } = userInfo();
  expect(read(userState(username))).toMatchObject({ uid });
  expect(read(userState('no-such-user'))).toBeUndefined();
  expect(read(authorizedKeysOf('no-such-user'))).toBe('');
});

test('a short text is read without any program', () => {
  expect(read(fileText(at('a.conf')), NO_PROGRAMS)).toBe('one\n');
});

test.each([fileText('/proc/sys/kernel/ostype'), userState('root'), authorizedKeysOf('no-such-user')])(
  'without its program, $name is unknown',
  (fact) => {
    expect(() => read(fact, NO_PROGRAMS)).toThrow('(exit code 127)');
  },
);

/** Reads the facts in one go, as a run does. Returns what each gave, and how many commands each round trip had. */
async function readTogether(facts) {
  const trips = [];
  const loader = new FactLoader(async (commands) => {
    trips.push(commands.length);
    return commands.map(({ script }) => {
      const env = { PATH: process.env.PATH, LC_ALL: 'C' };
      const { status, stdout, stderr } = spawnSync('/bin/bash', ['--norc', '-c', script.source], { env });
      return { code: status, stdout, stderr: stderr.toString(), timedOut: false };
    });
  });
  const answers = await Promise.all(facts.map((fact) => loader.read(fact, false).catch(({ message }) => message)));
  return { answers, trips };
}

test('small facts share one command, and each keeps its own text, complaint and exit code', async () => {
  writeFileSync(at("it's"), 'grün\0 7\n\n');
  const texts = ['a.conf', 'missing', 'unreadable', 'b.conf', "it's"].map((name) => fileText(at(name)));
  expect(await readTogether([...texts, pathExists(at('dangling')), liveSysctl('kernel.ostype')])).toEqual({
    answers: [
      'one\n',
      undefined,
      `cannot read text of ${at('unreadable')} (exit code 1)`,
      '',
      'grün\0 7\n\n',
      false,
      'Linux',
    ],
    trips: [1],
  });
});

test('a small fact that ends its shell is asked again by itself, and so are those after it', async () => {
  const leaving = smallFact('leaving', sh`printf said; exit 3`, ({ code, stdout }) => [code, stdout], { codes: [3] });
  expect(await readTogether([pathExists(folder), leaving, fileText(at('a.conf'))])).toEqual({
    answers: [true, [3, 'said'], 'one\n'],
    trips: [1, 2],
  });
});
