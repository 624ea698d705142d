import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { recipeOn } from '../../../src/tasks/db2/image.js';
import { db2Feature } from '../../../src/tasks/db2/index.js';
import { inspectInstaller } from '../../../src/tasks/db2/installer.js';
import { readScripts } from '../../../src/tasks/db2/script-files.js';
import { bare, fakeHosts } from '../../support/fake-host.js';
import { folderWith, loadDb2, refusal } from './support.js';

beforeAll(() => void vi.stubEnv('XDG_CACHE_HOME', join(mkdtempSync(join(tmpdir(), 'provision-')), 'cache')));
afterAll(() => rmSync(dirname(process.env.XDG_CACHE_HOME!), { recursive: true }));

function tarball(top: string, content: string | Buffer = '', version?: string, name = 'db2.tar.gz') {
  const spec = version && { [`${top}/db2/spec`]: `vrmf=${version}\n` };
  const folder = folderWith({ [`${top}/db2_install`]: content, ...spec });
  execFileSync('tar', ['-C', folder, '-czf', join(folder, name), top]);
  return join(folder, name);
}

const hostWith = (db2: object, files = {}, mirrors?: object) =>
  fakeHosts({ db: bare({ roles: ['db2'], files }) }, { db2, mirrors });
const recipe = (...host: Parameters<typeof hostWith>) =>
  hostWith(...host).read((fleet) => recipeOn(fleet, fleet.on(fleet.selected[0])));

/** The start of a tarball, with the same bytes on every machine. */
function fixedTarball(top: string, name: string) {
  const bytes = gzipSync(`${top}/db2_install`.padEnd(1024, '\0'), { level: 0 }).fill(0, 8, 10);
  return join(folderWith({ [name]: bytes }), name);
}

describe('the installer', () => {
  test.each([
    ['expc', undefined, 'V11.1 -f NOTSAMP <', 'centos/centos:7'],
    ['server_dec', '11.1.4.4', 'V11.1 -p SERVER -f NOTSAMP <', 'centos/centos:7'],
    ['server', '11.5.5.0', 'V11.5 -p SERVER -f NOTSAMP <', 'rockylinux/rockylinux:8'],
    ['./server_dec', '11.5.9.0', 'V11.5 -p SERVER -f NOTSAMP -f NOPCMK <', 'rockylinux/rockylinux:8'],
    ['server_dec', '12.1.4.0', 'V12.1 -p SERVER -f NOPCMK <', 'rockylinux/rockylinux:9'],
  ])('%s/ of %s picks its options and base image', async (top, version, options, base) => {
    const installer = tarball(top, '', version);
    expect((await recipe({ installer })).files.Dockerfile).toContain(`db2_install -y -b /opt/ibm/db2/${options}`);
    const artifacts = db2Feature.artifacts!(await loadDb2({ installer }));
    expect(artifacts).toContainEqual({ kind: 'image', name: `quay.io/${base}` });
  });

  test("the file's name gives the release only if its content does not", async () => {
    const named = (version?: string) => tarball('server_dec', '', version, 'v11.5.9_linuxx64_server_dec.tar.gz');
    expect((await recipe({ installer: named() })).installer.version).toBe('11.5.9');
    expect((await recipe({ installer: named('12.1.0.0') })).installer.version).toBe('12.1.0.0');
  });

  test('the release is read from a tarball once', async () => {
    const installer = tarball('server', 'once', '11.5.8.0');
    const { fingerprint } = (await recipe({ installer })).installer;
    writeFileSync(join(process.env.XDG_CACHE_HOME!, 'provision', 'db2-installers', fingerprint), '11.5.7.0\n');
    expect((await recipe({ installer })).installer.version).toBe('11.5.7.0');
  });

  // The images' names are those that 0.1.0 computed.
  test.each([
    ['expc', 'db2.tar.gz', '11.1-8187b5b84124'],
    ['server_dec', 'v11.5.9_linuxx64_server_dec.tar.gz', '11.5-da67fe91bb29'],
    ['server_dec', 'v12.1.4_linuxx64_server_dec.tar.gz', '11.5-da67fe91bb29'],
    ['server_dec', 'v10.5_linuxx64_server_dec.tar.gz', '11.5-da67fe91bb29'],
    ['server_dec', 'db2.tar.gz', '11.5-da67fe91bb29'],
  ])('an instance that 0.1.0 made from %s/ in %s keeps its image', async (top, name, tag) => {
    const installer = fixedTarball(top, name);
    const hosts = hostWith(
      { installer },
      {
        '/var/lib/db2/config/db2inst1': '',
        '/var/lib/db2/config/provision-release': `${tag.split('-')[0]}\n`,
        '/var/lib/db2/config/provision-installer': `${inspectInstaller(installer).fingerprint}\n`,
      },
    );
    const image = `localhost/provision-db2:${tag}`;
    hosts.state.db.facts[`image ${image}`] = true;
    const { error, plans } = await hosts.plan('db2', 'db');
    expect(error).toBeUndefined();
    expect(hosts.reads).toContain(`db: image ${image}`);
    expect(plans.join()).not.toMatch(/upload|build/);
  });

  test.each([
    [undefined, 'cannot tell which Db2'],
    ['13.1.0.0', 'holds Db2 13.1.0.0, and provision builds only 11.1, 11.5, 12.1'],
  ])('the release %s gets a warning offline, and no new instance', async (version, text) => {
    const installer = tarball('server_dec', 'unknown', version);
    expect((await loadDb2({ installer })).warnings).toMatchObject([{ message: expect.stringContaining(text) }]);
    expect((await hostWith({ installer }).plan('db2', 'db')).error).toContain(text);
  });

  test('the image changes with its inputs, and with nothing else', async () => {
    const noise = createHash('shake256', { outputLength: 2 ** 20 }).digest();
    const installer = tarball('expc', noise);
    const { image } = await recipe({ installer });
    utimesSync(installer, 0, 0);
    expect((await recipe({ installer, password: 'other-word', database: 'other' })).image).toBe(image);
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
    expect(await recipe({ installer }, {}, mirrors)).toMatchObject({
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
