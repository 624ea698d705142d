import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadRecipe } from '../../../src/tasks/db2/image.js';
import { db2Feature } from '../../../src/tasks/db2/index.js';
import { readScripts } from '../../../src/tasks/db2/script-files.js';
import { folderWith, loadDb2, refusal } from './support.js';

function tarball(top: string, content: string | Buffer = '') {
  const folder = folderWith({ [`${top}/db2_install`]: content });
  execFileSync('tar', ['-C', folder, '-czf', join(folder, 'db2.tar.gz'), top]);
  return join(folder, 'db2.tar.gz');
}

const recipe = async (settings: object) => (await loadRecipe({ inventory: await loadDb2(settings) }))!;

describe('the installer', () => {
  test.each([
    ['expc', 'expc/db2_install -y -b /opt/ibm/db2/V11.1 -f NOTSAMP', 'quay.io/centos/centos:7'],
    ['./server_dec', 'server_dec/db2_install -y -b /opt/ibm/db2/V11.5 -p SERVER', 'quay.io/rockylinux/rockylinux:8'],
  ])('%s/ picks its options and base image', async (top, command, name) => {
    const installer = tarball(top);
    expect((await recipe({ installer })).dockerfile).toContain(command);
    expect(db2Feature.artifacts!(await loadDb2({ installer }))).toContainEqual({ kind: 'image', name });
  });

  test('the image changes with its inputs, and with nothing else', async () => {
    const noise = createHash('shake256', { outputLength: 2 ** 20 }).digest();
    const installer = tarball('expc', noise);
    const { image } = await recipe({ installer });
    utimesSync(installer, 0, 0);
    expect((await recipe({ installer, password: 'other', database: 'other' })).image).toBe(image);
    expect((await recipe({ installer, baseImage: 'registry.example/el:7' })).image).not.toBe(image);
    noise[2 ** 19]! ^= 1;
    expect((await recipe({ installer: tarball('expc', noise) })).image).not.toBe(image);
  });

  test('mirrors change where the build downloads from, and not the image', async () => {
    const installer = tarball('expc');
    const mirrors = {
      registries: { 'quay.io': 'https://m.example/quay' },
      rpm: { centosVault: 'https://m.example/vault' },
    };
    expect(await loadRecipe({ inventory: await loadDb2({ installer }, {}, mirrors) })).toMatchObject({
      image: (await recipe({ installer })).image,
      sources: { base: 'm.example/quay/centos/centos:7', vault: 'https://m.example/vault' },
    });
  });

  test('other files are refused offline', async () => {
    const reason = async (settings: object) => (await refusal(loadDb2(settings, { page: '<html>', empty: '' }))).join();
    expect(await reason({ installer: 'page' })).toContain('not a .tar.gz file');
    expect(await reason({ installer: 'empty' })).toMatch(/not a \.tar\.gz file|not IBM's installer/);
    expect(await reason({ installer: '.' })).toContain('a folder');
    expect(await reason({ installer: tarball('client') })).toContain("not IBM's installer");
    expect(await reason({ installer: tarball('expc'), image: 'db2' })).toContain('not both');
  });
});

describe('scripts', () => {
  test('only .sql files count, in name order', async () => {
    const names = ['b.sql', '2.sql', '10.SQL', 'README.md', '._a.sql', 'a.sql~', 'old.sql/c.sql'];
    const scripts = await readScripts(folderWith(Object.fromEntries(names.map((name) => [name, '']))));
    expect(scripts.map(({ name }) => name)).toEqual(['10.SQL', '2.sql', 'b.sql']);
  });

  test('a file saved on Windows is the same script', async () => {
    const [clean, windows] = await readScripts(folderWith({ 'a.sql': 'one;\ntwo;\n', 'b.sql': '\uFEFFone;\r\ntwo;' }));
    expect(windows).toEqual({ ...clean, name: 'b.sql' });
  });

  test.each(['\uFEFFone;', 'one;'])('UTF-16 is refused by name', async (text) => {
    const reading = readScripts(folderWith({ 'a.sql': Buffer.from(text, 'utf16le') }));
    expect(await refusal(reading)).toEqual([expect.stringMatching(/a\.sql.*UTF-8/)]);
  });
});
