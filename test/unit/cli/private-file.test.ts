import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { savePrivately } from '../../../src/cli/private-file.js';
import { Terminal } from '../../../src/cli/terminal.js';
import { sink } from '../report/support.js';
import { inFolderWith } from './support.js';

function save(file: string, flags = {}) {
  const terminal = new Terminal({ stdin: Readable.from([]), stdout: sink().stream, stderr: sink().stream });
  return savePrivately({ flags, terminal }, file, 'new');
}

const state = (file: string) => [readFileSync(file, 'utf8'), statSync(file).mode & 0o777];

it.each([
  ['a new file in a new folder', {}, 'kube/config'],
  ['an empty file', { config: '' }, 'config'],
  ['a file that holds the same', { config: 'new' }, 'config'],
])('writes %s for its owner alone', async (_, files, file) => {
  inFolderWith(files);
  await save(file);
  expect(state(file)).toEqual(['new', 0o600]);
});

it('replaces a different file only with --yes, and through a link', async () => {
  inFolderWith({ config: 'old' });
  symlinkSync('config', 'link');
  await expect(save('link')).rejects.toThrow('holds something else');
  expect(readFileSync('config', 'utf8')).toBe('old');

  await save('link', { yes: true });
  expect(state('config')).toEqual(['new', 0o600]);
  expect([lstatSync('link').isSymbolicLink(), readdirSync('.').sort()]).toEqual([true, ['config', 'link']]);
});

it('refuses what is not a regular file', async () => {
  inFolderWith();
  await expect(save('.', { yes: true })).rejects.toThrow('not a regular file');
});
