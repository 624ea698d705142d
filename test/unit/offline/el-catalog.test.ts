import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, expect, test } from 'vitest';
import type { Collector, Download } from '../../../src/bundle/collector.js';
import { sha256Of } from '../../../src/bundle/names.js';
import { Secret } from '../../../src/inventory/secret.js';
import { catalog } from '../../../src/platform/el/bundle/catalog.js';
import type { Listed } from '../../../src/platform/el/bundle/read-repodata.js';
import { repodataOf } from '../../../src/platform/el/bundle/write-repodata.js';
import { header, idsOf } from './support.js';

const KEY = '-----BEGIN PGP PUBLIC KEY BLOCK-----\n';
const folder = mkdtempSync(join(tmpdir(), 'provision-catalog-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** A stand-in for the web. A URL that contains a key of `offers` is a repository with those packages. */
function web(offers: Record<string, Listed[]>, key = KEY) {
  const [blobs, asked] = [new Map<string, Buffer>(), [] as Download[]];
  const add = async (bytes: Buffer) => (
    blobs.set(sha256Of(bytes), bytes),
    { sha256: sha256Of(bytes), size: bytes.length }
  );
  const offered = (url: string) => Object.entries(offers).find(([part]) => url.includes(part))?.[1];
  const fetch = (download: Download) => {
    asked.push(download);
    const [path] = /repodata\/[^?]+/.exec(download.url) ?? [];
    return add(
      repodataOf(offered(download.url) ?? []).get(path) ??
        Buffer.from(download.url.includes('.rpm') ? download.url : key),
    );
  };
  const collector = {
    add,
    fetch,
    fetchIfThere: async (download) => offered(download.url) && fetch(download),
    bytes: async ({ sha256 }) => blobs.get(sha256),
    read: ({ sha256 }) => Readable.from(blobs.get(sha256)),
  } as Collector;
  return { collector, asked };
}

function open(system: string, collector: Collector, rpm = {}, more = {}) {
  const [id, version, architecture = 'x86_64'] = system.split(/[:/]/);
  const os = { id, version, major: parseInt(version) };
  return catalog({ os, architecture, collector, mirrors: { rpm, deb: {} }, ...more } as never);
}

function repoFile(text: string) {
  const path = join(mkdtempSync(join(folder, 'repo-')), 'site.repo');
  writeFileSync(path, text);
  return path;
}

const packagesOf = ({ repositories }) => idsOf(repositories.flatMap(({ packages }) => packages));

test.each([
  [
    'centos:7',
    'https://vault.centos.org/centos/7/extras/x86_64',
    'https://vault.centos.org/centos/7/os/x86_64/RPM-GPG-KEY-CentOS-7',
  ],
  [
    'centos:7/aarch64',
    'https://vault.centos.org/altarch/7/os/aarch64',
    'https://vault.centos.org/altarch/7/os/aarch64/RPM-GPG-KEY-CentOS-7-aarch64',
  ],
  [
    'centos:8',
    'https://vault.centos.org/centos/8-stream/AppStream/x86_64/os',
    'https://www.centos.org/keys/RPM-GPG-KEY-CentOS-Official',
  ],
  [
    'centos:10',
    'https://mirror.stream.centos.org/10-stream/BaseOS/x86_64/os',
    'https://www.centos.org/keys/RPM-GPG-KEY-CentOS-Official-SHA256',
  ],
  [
    'rocky:9.5',
    'https://dl.rockylinux.org/pub/rocky/9/AppStream/x86_64/os',
    'https://dl.rockylinux.org/pub/rocky/RPM-GPG-KEY-Rocky-9',
  ],
  [
    'almalinux:9',
    'https://repo.almalinux.org/almalinux/9/BaseOS/x86_64/os',
    'https://repo.almalinux.org/almalinux/RPM-GPG-KEY-AlmaLinux-9',
  ],
  [
    'ol:8',
    'https://yum.oracle.com/repo/OracleLinux/OL8/baseos/latest/x86_64',
    'https://yum.oracle.com/RPM-GPG-KEY-oracle-ol8',
  ],
])('%s has its own repositories and keys', async (system, url, key) => {
  const { collector } = web({ [url]: [header('tar 1-1 noarch'), header('tar 2-1 src'), header('tar 3-1 s390x')] });
  const bundled = await (await open(system, collector)).collect([{ name: 'tar' }]);
  expect(bundled.repositories).toMatchObject([{ url, packages: [{ name: 'tar', version: '1-1' }] }]);
  expect(bundled.repositories[0].keys.map((one) => one.url)).toContain(key);
});

test("Kubernetes comes from its mirror with its login, and never from the OS's own build", async () => {
  const nodes = ['iproute', 'conntrack-tools', 'iptables-nft'].map((name) => header(`${name} 1-1`));
  const kubelets = ['1.34.3-1', '1.34.10-1', '1.34.11-1 aarch64'].map((version) => header(`kubelet ${version}`));
  const { collector, asked } = web({
    'mirror.example.com/core:/stable:/v1.34/rpm': kubelets,
    baseos: [...nodes, header('kubelet 1.34.99-1')],
  });
  const kubernetes = { url: 'https://mirror.example.com', username: 'me', password: new Secret('hidden') };
  const found = await open('ol:9', collector, { kubernetes }, { kubernetesMinor: 34 });
  expect(found.newest({ name: 'kubelet', version: '1.34' })).toBe('1.34.10');
  const bundled = await found.collect([
    { name: 'kubelet', version: '1.34.3' },
    { name: 'gone', optional: true },
  ]);
  expect(packagesOf(bundled)).toEqual(['conntrack-tools 1-1', 'iproute 1-1', 'iptables-nft 1-1', 'kubelet 1.34.3-1']);
  expect(asked.filter(({ login }) => login)).toEqual(asked.filter(({ url }) => url.startsWith(kubernetes.url)));
  await expect(found.collect([{ name: 'kubelet', version: '1.34.4' }, { name: 'gone' }])).rejects.toThrow(
    'lack kubelet 1.34.4, gone',
  );
});

test('EL10 gets the netfilter modules of earlier point releases too, and no kernel', async () => {
  const kernel = (version: string) => [
    header(`kernel-core ${version}`, { provides: ['installonlypkg(kernel)'] }),
    header(`kernel-modules-extra ${version}`, { requires: [`kernel-core = ${version}`] }),
  ];
  const { collector } = web({
    'pub/rocky/10/BaseOS': kernel('6-3'),
    'vault/rocky/10.0/': kernel('6-1'),
    'vault/rocky/10.1/': kernel('6-2'),
  });
  const bundled = await (await open('rocky:10', collector)).collect([]);
  expect(packagesOf(bundled)).toEqual(['6-1', '6-2', '6-3'].map((version) => `kernel-modules-extra ${version}`));
});

test('a .repo file names the repositories, and none of its secrets enters the bundle or reaches another server', async () => {
  const file = repoFile(`\ufeff# Red Hat\r
[off]\r\nenabled = 0\r\nmetalink = https://off.example.com\r
[base]\r\nbaseurl = https://me:p%40ss@cdn.example.com/TOKEN/$releasever/\${basearch}?TOKEN\r
gpgkey = https://keys.example.com/one\r\n  https://cdn.example.com/TOKEN/two\r\nsslclientcert = me.pem\r\n`);
  const { collector, asked } = web({ 'cdn.example.com/TOKEN/9/x86_64/': [header('tar 1-1')] });
  const bundled = await (await open('rhel:9', collector, { os: { 'rhel:9': file } })).collect([{ name: 'tar' }]);
  expect(JSON.stringify(bundled)).not.toMatch(/TOKEN|p(%40|@)ss/);
  const { url, login, tls } = asked.find((one) => one.url.includes('.rpm'));
  expect([url, login.password.reveal(), tls.certificate]).toEqual([
    'https://cdn.example.com/TOKEN/9/x86_64/tar-1-1.x86_64.rpm?TOKEN',
    'p@ss',
    join(dirname(file), 'me.pem'),
  ]);
  expect(asked.filter((one) => one.url.includes('keys.example.com'))).toEqual([
    { url: 'https://keys.example.com/one', what: 'one of the repository base at https://cdn.example.com/' },
  ]);
});

test('a mounted DVD is a repository, and its packages are held to their checksums', async () => {
  const tar = { ...header('tar 1-1'), checksum: { algorithm: 'sha256', hex: sha256Of('good') } };
  mkdirSync(join(folder, 'repodata'));
  for (const [path, bytes] of [...repodataOf([tar]), ['key', KEY], [tar.path, 'good']])
    writeFileSync(join(folder, path as string), bytes);
  const file = repoFile(`[dvd]\nbaseurl=file://${folder}\ngpgkey=file://${folder}/key\n`);
  const found = await open('rhel:9', web({}).collector, { os: { 'rhel:9': file } });
  expect(packagesOf(await found.collect([{ name: 'tar' }]))).toEqual(['tar 1-1']);
  writeFileSync(join(folder, tar.path), 'evil');
  await expect(found.collect([{ name: 'tar' }])).rejects.toThrow(
    'its checksum is not the one that the repository lists',
  );
});

test.each([
  [undefined, 'the repositories of rhel:9 are not public'],
  ['', 'has no enabled repository'],
  ['baseurl=x', 'site.repo:1: expected a [repository]'],
  ['[a]\nmirrorlist=https://example.com', 'has no baseurl'],
  ['[a]\nbaseurl=https://example.com', 'has no gpgkey'],
  ['[a]\nbaseurl=ftp://example.com', 'has a baseurl that is no http, https or file URL'],
  ['[a]\nbaseurl=https://example.com/$contentdir', 'uses $contentdir: set DNF_VAR_contentdir'],
])('RHEL with the file %j is refused', async (text, message) => {
  const os = text === undefined ? undefined : { 'rhel:9': repoFile(text) };
  await expect(open('rhel:9', web({}).collector, { os })).rejects.toThrow(message);
});

test('a web page in place of a key is refused', async () => {
  const found = await open('centos:9', web({ BaseOS: [header('tar 1-1')] }, '<html>').collector);
  await expect(found.collect([{ name: 'tar' }])).rejects.toThrow('is not a public key');
});

test("EL10 gets the other modules only of a repository's first and last kernel", async () => {
  const { collector } = web({ BaseOS: ['6-9', '6-10', '6-2'].map((version) => header(`kernel-modules ${version}`)) });
  const bundled = await (await open('centos:10', collector)).collect([]);
  expect(packagesOf(bundled)).toEqual(['kernel-modules 6-10', 'kernel-modules 6-2']);
});

test("a plus in a package's name is encoded", async () => {
  const { collector, asked } = web({ BaseOS: [header('libstdc++ 1-1')] });
  await (await open('centos:9', collector)).collect([{ name: 'libstdc++' }]);
  expect(asked.find(({ url }) => url.endsWith('.rpm')).url).toMatch(/\/libstdc%2B%2B-1-1.x86_64.rpm$/);
});
