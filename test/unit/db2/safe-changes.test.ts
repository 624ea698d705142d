import { expect, test } from 'vitest';
import { whyTrivial } from '../../../src/tasks/db2/password.js';
import { compareScripts } from '../../../src/tasks/db2/script-progress.js';
import { isOlder, versionOfImage } from '../../../src/tasks/db2/versions.js';

test.each(['x', 'Ab3$xyz', 'password', 'P@ssw0rd1!', 'db2inst1', 'Warehous1', '12345678', '87654321', 'abababab'])(
  'the password %s is trivial',
  (password) => expect(whyTrivial(password, 'warehous')).toBeTruthy(),
);

test.each(['hunter22x', 'Second-Pw-4711', 'correct horse battery', '3fa9c2d41b7e', 'db2-Kq7vLm2x', '90817264553'])(
  'the password %s is not',
  (password) => expect(whyTrivial(password, 'sample')).toBe(false),
);

// Each word is a script's name and its text.
test.each([
  ['a renamed script does not run again', '1:a', '2:a', { renamed: ['1>2'] }],
  ['a copy runs', '1:a', '1:a 2:a', { pending: ['2'] }],
  ['of two copies of a renamed script, one runs', '1:a', '2:a 3:a', { renamed: ['1>2'], pending: ['3'] }],
  [
    'a new script may take the name of a renamed one',
    '1:a 2:b',
    '1:c 2:a 3:b',
    { renamed: ['1>2', '2>3'], pending: ['1'] },
  ],
  ['two may swap names', '1:a 2:b', '1:b 2:a', { renamed: ['2>1', '1>2'] }],
  ['an edit is found', '1:a 2:b', '1:c 2:b', { edited: ['1'] }],
  ['a script may be removed', '1:a 2:b', '2:b', {}],
])('%s', (_, ran, now, expected) => {
  const pairs = (text: string) => text.split(' ').map((word) => word.split(':') as [string, string]);
  const scripts = pairs(now).map(([name, text]) => ({ name, text, sha256: text }));
  const { pending, edited, renamed } = compareScripts(scripts, new Map(pairs(ran)));
  expect({
    pending: pending.map(({ name }) => name),
    edited: edited.map(({ name }) => name),
    renamed: renamed.map(({ from, script }) => `${from}>${script.name}`),
  }).toEqual({ pending: [], edited: [], renamed: [], ...expected });
});

test.each([
  ['icr.io/db2_community/db2:11.5.9.0@sha256:77', '11.5.9.0'],
  ['localhost/provision-db2:11.5-0123456789ab', '11.5'],
  ['10.0.0.1:5000/db2:latest', undefined],
  ['example.com/db2:1.2', undefined],
])('the version of %s is %s', (image, version) => expect(versionOfImage(image)).toBe(version));

test('versions are compared by number, as far as both go', () => {
  expect(isOlder('11.5.9.0', '11.5.10.0')).toBe(true);
  expect(isOlder('12.1.0.0', '11.5.9.0')).toBe(false);
  expect([isOlder('11.5', '11.5.9'), isOlder('11.5.9', '11.5')]).toEqual([false, false]);
});
