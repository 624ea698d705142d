// The real ldd, on a stand-in for db2start: a copy of bash that asks for its terminal library under another name.
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../../../src/package-root.js';
import { folderWith } from './support.js';

const [OLD_NAME, NEW_NAME] = ['libtinfo.so.6', 'libawsxx.so.6'];

function linkOn(osVersion: string) {
  const library = /libtinfo\S* => (\S+)/.exec(execFileSync('ldd', ['/bin/bash'], { encoding: 'utf8' }))![1]!;
  const renamed = (path: string) => Buffer.from(readFileSync(path, 'latin1').replaceAll(OLD_NAME, NEW_NAME), 'latin1');
  const folder = folderWith({
    'os-release': `VERSION_ID="${osVersion}"\n`,
    'adm/db2start': renamed('/bin/bash'),
    [`lib64/awssdk/RHEL/8.1/${NEW_NAME}`]: renamed(library),
    [`lib64/awssdk/RHEL/9.2/${NEW_NAME}`]: renamed(library),
  });
  chmodSync(join(folder, 'adm/db2start'), 0o755);
  const words = [packagePath('templates/db2/link-libraries.sh'), folder, join(folder, 'os-release')];
  return { folder, ...spawnSync('bash', words, { encoding: 'utf8' }) };
}

describe.skipIf(process.platform !== 'linux')("the libraries that Db2's installer did not link", () => {
  test.each([
    ['8.10', '8.1'],
    ['9', '9.2'],
  ])('are linked on EL %s from the folder for %s', (os, from) => {
    const { folder, status, stdout, stderr } = linkOn(os);
    expect(status, stdout + stderr).toBe(0);
    expect(readlinkSync(join(folder, 'lib64', NEW_NAME))).toBe(`awssdk/RHEL/${from}/${NEW_NAME}`);
  });

  test('fail the build, by name, if none fits', () => {
    expect(linkOn('10.0')).toMatchObject({ status: 1, stdout: expect.stringContaining(`${NEW_NAME} => not found`) });
  });
});
