// `provision bundle` as a whole, for inventories that need no packages. Every name leads to a server on loopback.
import { EventEmitter, once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { generate } from 'selfsigned';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadInventory } from '../../../src/api.js';
import { Bundle } from '../../../src/bundle/reader.js';
import { entriesIn } from '../../../src/cli/bundle/charts.js';
import { imagesOfKubeadm, tagsInSource } from '../../../src/cli/bundle/kubeadm.js';
import type { Making } from '../../../src/cli/bundle/sources.js';
import { parseTarget } from '../../../src/cli/bundle/targets.js';
import { download } from '../../../src/cluster/downloads.js';
import { playbookArtifacts } from '../../../src/playbook/artifacts.js';
import { cli, inFolderWith } from '../cli/support.js';
import { hex, serve, Store } from './servers.js';

const MAKE = ['bundle', '--output', 'site.bundle', '--os', 'rocky:9'];
const hosts = { one: { address: '127.0.0.1', ssh: { port: 1 } } };
const folderWith = (inventory: object, tasks: object[] = []) =>
  inFolderWith({
    'inventory.yml': JSON.stringify({ hosts, playbooks: 'site.yml', ...inventory }),
    'site.yml': JSON.stringify([{ hosts: 'all', tasks }]),
  });

async function mirrorWith(...tags: string[]) {
  const store = new Store();
  for (const tag of tags) store.image('amd64', ['base', tag], `app/manifests/${tag}`);
  const served = await serve(store.answer);
  return { ...served, store, mirrors: { registries: { 'example.com': served.url } } };
}

test('it takes what playbooks and bundle.images name, through a mirror with a login, and keeps no secret', async () => {
  const store = new Store();
  const digests = ['db', 'pod', 'more'].map(
    (name) => store.image('amd64', ['base', name], `hub/library/${name}/manifests/1`).digest,
  );
  const secrets = ['mirror-password', 'file-password', 'path-token', 'query-token', 'env-password'];
  const mirror = await serve((request, response) =>
    request.headers.authorization === `Basic ${btoa('ci:mirror-password')}`
      ? store.answer(request, response)
      : response.writeHead(401, { 'www-authenticate': 'Basic realm="x"' }).end(),
  );
  const files = await serve(({ headers }, response) =>
    headers.authorization === `Basic ${btoa('me:file-password')}`
      ? response.end('agent')
      : response.writeHead(401).end(),
  );
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p' }, spec: { containers: [{ image: 'pod:1' }] } };
  const login = { username: 'me', password: { file: 'password' } };
  folderWith(
    {
      bundle: { file: 'site.bundle', images: ['more:1', 'docker.io/library/db:1'] },
      mirrors: {
        registries: { 'docker.io': { url: `${mirror.url}/hub`, username: 'ci', password: 'mirror-password' } },
      },
    },
    [
      { download: { path: '/agent', url: { file: 'url' }, sha256: hex('agent'), ...login } },
      { container: { name: 'db', image: 'db:1', env: { PASSWORD: 'env-password' } } },
      { manifest: { objects: [pod] } },
    ],
  );
  writeFileSync('url', `${files.url}/path-token/agent?key=query-token`);
  writeFileSync('password', 'file-password');

  const made = await cli([...MAKE, '--json']);
  expect(made.code, made.stderr).toBe(0);
  expect(readdirSync('.').filter((name) => name.startsWith('site.b'))).toEqual(['site.bundle']);
  const listed = await cli(['bundle', '--list', 'site.bundle', '--json']);
  expect(JSON.parse(listed.stdout)).toMatchObject({
    format: 1,
    images: [0, 2, 1].map((index) => ({ digest: digests[index], architectures: ['x86_64'] })),
    files: [{ url: `${files.url}/`, digest: `sha256:${hex('agent')}` }],
  });
  expect((await cli(['bundle', '--list', 'site.bundle'])).stdout).toMatch(
    new RegExp(`library/db:1 +x86_64 +1 kB +${digests[0]}`),
  );
  const all = readFileSync('site.bundle', 'latin1') + made.stdout + made.stderr;
  for (const secret of [...secrets, btoa('ci:mirror-password'), btoa('me:file-password')])
    expect(all).not.toContain(secret);
  expect(all.split(`blobs/sha256/${hex('base')}`)).toHaveLength(2);

  // A run takes its files from the bundle, and never from the network.
  const inventory = await loadInventory('inventory.yml');
  const before = files.requests.length;
  expect(String(await download({ url: files.url, sha256: hex('agent') }, inventory))).toBe('agent');
  await expect(download({ url: files.url, sha256: hex('other') }, inventory)).rejects.toThrow('site.bundle lacks');
  expect(files.requests).toHaveLength(before);
});

test('a failure lists every image that cannot be had, and leaves the old bundle, whose layers the next run reuses', async () => {
  const { mirrors, store, requests } = await mirrorWith('1', '2');
  store.image('arm64', ['arm'], 'app/manifests/arm');
  const withImages = (...tags: string[]) => {
    const images = tags.map((tag) => `example.com/app:${tag}`);
    writeFileSync('inventory.yml', JSON.stringify({ hosts, mirrors, bundle: { images } }));
    return cli(MAKE);
  };
  inFolderWith();
  expect((await withImages('1')).code).toBe(0);
  const old = readFileSync('site.bundle');

  const failed = await withImages('1', 'arm', 'none');
  expect(failed.code).toBe(1);
  expect(failed.stderr).toContain('example.com/app:arm is not built for x86_64');
  expect(failed.stderr).toContain('example.com/app:none: the server answered 404 (manifest unknown)');
  expect(readFileSync('site.bundle')).toEqual(old);

  expect((await withImages('1', '2')).code).toBe(0);
  expect((await Bundle.open('site.bundle')).contents.images).toHaveLength(2);
  expect(requests.filter(({ path }) => path.includes(hex('base')))).toHaveLength(1);
});

test('Ctrl-C leaves no bundle, and the same command finishes it', async () => {
  const [store, signals] = [new Store(), new EventEmitter()];
  store.image('amd64', ['layer'], 'app/manifests/1');
  let stops = true;
  const { url } = await serve((request, response) =>
    stops && request.url!.includes(hex('layer')) ? signals.emit('SIGINT') : store.answer(request, response),
  );
  folderWith({ mirrors: { registries: { 'example.com': url } }, bundle: { images: 'example.com/app:1' } });
  expect((await cli(MAKE, '', signals)).code).toBe(130);
  expect([existsSync('site.bundle'), existsSync('site.bundle.partial')]).toEqual([false, true]);
  stops = false;
  expect((await cli(MAKE)).code).toBe(0);
  expect([existsSync('site.bundle'), existsSync('site.bundle.partial')]).toEqual([true, false]);
});

test.each([
  ['goes through a proxy that opens no tunnel to the port', [], true],
  ['goes past the proxy to a network in noProxy', ['127.0.0.0/8'], false],
])('it %s', async (_, noProxy, isProxied) => {
  const origin = await serve((_, response) => response.end('agent'));
  const proxy = await serve((_, response) => response.end('agent'));
  proxy.server.on('connect', (_, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  folderWith({ proxy: { url: proxy.url, username: 'me', password: 'proxy-password', noProxy } }, [
    { download: { path: '/agent', url: `${origin.url}/agent`, sha256: hex('agent') } },
  ]);
  expect(await cli(MAKE)).toMatchObject({ code: 0 });
  expect(origin.requests).toHaveLength(isProxied ? 0 : 1);
  const through = {
    path: `${origin.url}/agent`,
    headers: { 'proxy-authorization': `Basic ${btoa('me:proxy-password')}` },
  };
  expect(proxy.requests).toMatchObject(isProxied ? [through] : []);
});

test('it trusts mirrors.ca, and takes no manifest by its tag over a redirect to plain HTTP', async () => {
  const plain = await mirrorWith('1');
  const names = [{ name: 'subjectAltName' as const, altNames: [{ type: 7 as const, ip: '127.0.0.1' }] }];
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'mirror' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'basicConstraints', cA: true }, ...names],
  });
  let redirected = /blobs/;
  const server = createServer({ cert, key }, (request, response) => {
    if (redirected.test(request.url!)) response.writeHead(307, { location: plain.url + request.url! }).end();
    else plain.store.answer(request, response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const registries = { 'example.com': `https://127.0.0.1:${(server.address() as AddressInfo).port}` };
  const trusting = (ca: string[]) => {
    writeFileSync(
      'inventory.yml',
      JSON.stringify({ hosts, mirrors: { ca, registries }, bundle: { images: 'example.com/app:1' } }),
    );
    return cli(MAKE);
  };
  inFolderWith({ 'ca.pem': cert });

  expect((await trusting([])).stderr).toContain('name its CA in mirrors.ca');
  expect(await trusting(['ca.pem'])).toMatchObject({ code: 0 });
  redirected = /manifests/;
  expect((await trusting(['ca.pem'])).stderr).toContain(`the server redirects to ${plain.url}, where anyone`);
});

describe('it refuses', () => {
  test.each([
    [['--os', 'rocky:9'], 'give --output FILE'],
    [['--output', 'b', '--os', 'rocky'], 'expected NAME:RELEASE'],
    [['--output', 'b', '--os', 'rocky:9/s390x'], 'x86_64 or aarch64'],
    [['--output', 'b', '--os', 'fedora:42'], 'provision makes no bundle for this OS'],
    [['--output', 'inventory.yml', '--os', 'rocky:9'], 'it is not a bundle, and was left as it is'],
    [['--output', '.', '--os', 'rocky:9'], 'not a regular file'],
    [['--list', 'b', '--output', 'c'], 'cannot be used with'],
  ])('%j', async (args, message) => {
    folderWith({});
    expect(await cli(['bundle', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect(readdirSync('.').sort()).toEqual(['inventory.yml', 'site.yml']);
  });

  test('to guess the OS of a host that does not answer', async () => {
    const { server, host } = await serve(() => undefined);
    server.on('connection', (socket) => socket.destroy());
    const ssh = { port: Number(host.split(':')[1]), password: 'unused', hostKeys: 'off', timeout: 1 };
    folderWith({ hosts: { one: { address: '127.0.0.1', ssh } } });
    const { code, stderr } = await cli(['bundle', '--output', 'site.bundle']);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/cannot tell what one should get.*--os rocky:9/s)]);
  });

  test("a work folder that is not provision's, or is in use", async () => {
    folderWith({});
    mkdirSync('site.bundle.partial');
    writeFileSync('site.bundle.partial/lock', `${hostname()} ${process.ppid}`);
    expect((await cli(MAKE)).stderr).toContain('is in the way');
    writeFileSync('site.bundle.partial/made-by-provision', '');
    expect((await cli(MAKE)).stderr).toContain('another `provision bundle` is writing');
  });
});

test("a playbook's packages follow the OS, and what only a host knows is named", async () => {
  folderWith({}, [
    { package: '<%= item %>', loop: ['tree', 'jq'] },
    { package: 'bind-utils', when: "facts.os.id === 'rocky'" },
    { package: 'dnsutils', when: "facts.os.id === 'debian'" },
    { package: { name: 'telnet', state: 'absent' } },
    { command: { run: 'true' }, register: 'found' },
    { package: 'numactl', when: 'facts.cpus > 8' },
    { package: 'lsof', when: "found.stdout === 'yes'" },
    { name: 'headers', package: 'kernel-devel-<%= facts.kernel %>' },
    { name: 'chosen', package: '<%= found.stdout %>' },
  ]);
  const warnings = new Set<string>();
  const around = {
    inventory: await loadInventory('inventory.yml'),
    conceal: () => undefined,
    warn: (text: string) => void warnings.add(text),
  };
  const found = await playbookArtifacts(
    around,
    ['rocky:9', 'debian:13'].map((text) => parseTarget(text)),
  );
  expect([...found.values()].map((artifacts) => artifacts.map(({ name }) => name))).toEqual([
    ['tree', 'jq', 'bind-utils', 'numactl', 'lsof'],
    ['tree', 'jq', 'dnsutils', 'numactl', 'lsof'],
  ]);
  expect([...warnings]).toEqual([expect.stringContaining('"headers"'), expect.stringContaining('"chosen"')]);
});

test("kubeadm's tags are read from its source, where the table of etcd beats the default", () => {
  const source = `const (
\tDefaultEtcdVersion = "3.5.16-0"
\t// CoreDNSVersion = "v0"
\tCoreDNSVersion = "v1.11.3"
\tPauseVersion = "3.10"
)
var (
\tSupportedEtcdVersion = map[uint8]string{
\t\t31: "3.5.21-0",
\t\t32: "3.5.24-0",
\t}
)`;
  expect(tagsInSource(source, 31)).toEqual({ etcd: '3.5.21-0', coredns: 'v1.11.3', pause: '3.10' });
  expect(tagsInSource(source, 33)?.etcd).toBe('3.5.24-0');
  expect(tagsInSource('<html>', 32)).toBeUndefined();
});

test('for a patch that provision does not know, the tags are looked up, or given, but never guessed', async () => {
  const source = 'CoreDNSVersion = "v1.12.9"\nDefaultEtcdVersion = "3.6.9-0"\nPauseVersion = "3.11"';
  inFolderWith();
  // A stand-in for the downloads, as the source lies at a fixed address.
  const imagesOf = async (version: string, kubeadm: object = {}) => {
    writeFileSync('inventory.yml', JSON.stringify({ hosts, kubernetes: { kubeadm } }));
    const downloads = {
      fetch: ({ url }: { url: string }) =>
        url.includes('/v1.34.9/') ? Promise.resolve() : Promise.reject(new Error('no route')),
      bytes: () => Promise.resolve(Buffer.from(source)),
    };
    const making = { inventory: await loadInventory('inventory.yml'), downloads } as unknown as Making;
    return (await imagesOfKubeadm(making, version)).slice(4).map((name) => name.split('/').at(-1));
  };
  expect(await imagesOf('1.34.9')).toEqual(['coredns:v1.12.9', 'etcd:3.6.9-0', 'pause:3.10.1', 'pause:3.11']);
  await expect(imagesOf('1.34.8')).rejects.toThrow('cannot tell which etcd and CoreDNS kubeadm 1.34.8 uses: no route');
  const given = { dns: { imageTag: 'v1.12.1' }, etcd: { local: { imageTag: '3.6.5-0' } } };
  expect(await imagesOf('1.34.8', given)).toEqual(['coredns:v1.12.1', 'etcd:3.6.5-0', 'pause:3.10.1']);
});

describe("a chart is found in a repository's index", () => {
  const index = `apiVersion: v1
entries:
  db:
  - urls: [db.tgz]
    version: 1.0.0
  web:
  - description: |
      web:

      more
    urls:
    - web-2.tgz
    version: 2.0.0
  - urls: [web-1.tgz]
    version: 1.0.0
  zoo:
  - urls: [zoo.tgz]
    version: 3.0.0
generated: now
`;
  const web = [
    { version: '2.0.0', urls: ['web-2.tgz'] },
    { version: '1.0.0', urls: ['web-1.tgz'] },
  ];
  test.each([
    ['as Helm writes it', index],
    ['from Windows', `\uFEFF${index.replaceAll('\n', '\r\n')}`],
    ['indented otherwise', index.replaceAll('\n  ', '\n    ')],
    ['in JSON', JSON.stringify({ entries: { web } })],
  ])('%s', (_, text) => {
    expect(entriesIn(text, 'web')).toEqual(web);
    expect(entriesIn(text, 'none')).toEqual([]);
  });
});
