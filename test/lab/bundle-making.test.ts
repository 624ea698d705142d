// Makes bundles. The private registry, skopeo and Helm are real: Debian's first two, and conda-forge's Helm.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { debianBase, debianFiles } from '../../lab/build/debian.js';
import { kubeadmImageNames } from '../../lab/build/kubernetes.js';
import { helmProgram } from '../../lab/build/releases.js';
import { checkout, statePath } from '../../lab/paths.js';
import { sendBytes, Store } from '../unit/bundle/servers.js';
import {
  eventually,
  inventoryFor,
  provision,
  publishFile,
  publishPath,
  run,
  scratchFolder,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';
import { helmArchive } from '../../lab/team.js';
import { startRegistry } from './support/private-registry.js';

const PASSWORD = 'registry-pass-4711';
const CHARTS = 'https://charts.example.com/making';
const hosts = useHosts('making', 1);
const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');

let folder: string;
let registry: string;
let skopeoCommand: string[];

async function output(...command: string[]) {
  const env = { HOME: folder, SSL_CERT_FILE: statePath('ca.crt'), REGISTRY_AUTH_FILE: join(folder, 'auth.json') };
  const result = await run(command, { env, cwd: folder });
  expect(result.code, result.output).toBe(0);
  return result.stdout;
}
const skopeo = (...words: string[]) => output(...skopeoCommand, '--insecure-policy', '--tmpdir', folder, ...words);
const helm = async (...words: string[]) => output(`${await helmProgram()}/helm`, ...words);

beforeAll(async () => {
  folder = scratchFolder();
  const [base, files] = await Promise.all([debianBase(), debianFiles(['skopeo'])]);
  // This machine's own C library may be too old for it.
  const libraries = [base, files].map((root) => `${root}/usr/lib/x86_64-linux-gnu`);
  skopeoCommand = [
    `${libraries[0]}/ld-linux-x86-64.so.2`,
    '--library-path',
    libraries.join(':'),
    `${files}/usr/bin/skopeo`,
  ];
  registry = await startRegistry(hosts[0], 'ci', PASSWORD);
  writeFileSync(join(folder, 'auth.json'), JSON.stringify({ auths: { [registry]: { auth: btoa(`ci:${PASSWORD}`) } } }));
});

/** Pushes an index of two architectures, and gives its digest. */
async function pushIndex(name: string) {
  const store = new Store();
  const index = store.index(
    ['amd64', 'arm64'].map((architecture) => store.image(architecture, ['base', architecture])),
  );
  mkdirSync(join(folder, 'layout/blobs/sha256'), { recursive: true });
  for (const [digest, bytes] of store.contents)
    writeFileSync(join(folder, 'layout/blobs/sha256', digest.slice(7)), bytes);
  writeFileSync(join(folder, 'layout/oci-layout'), '{"imageLayoutVersion":"1.0.0"}');
  writeFileSync(join(folder, 'layout/index.json'), JSON.stringify({ schemaVersion: 2, manifests: [index] }));
  await skopeo('copy', '--all', '--preserve-digests', 'oci:layout', `docker://${name}`);
  return index.digest;
}

test("a cluster's bundle has kubeadm's images, its charts' images and those of a private registry, and no secret", async () => {
  const [app, tool] = [`${registry}/team/app:1.0`, `${registry}/team/tool`];
  await skopeo('copy', '--format', 'v2s2', 'docker://docker.io/library/busybox:1.37.0', `docker://${app}`);
  const pinned = `${tool}@${await pushIndex(`${tool}:1`)}`;
  mkdirSync(join(folder, 'repo'));
  await helm('package', join(checkout, 'test/fixtures/charts/web'), '--destination', 'repo');
  await helm('repo', 'index', 'repo');
  await helm('push', 'repo/web-0.1.0.tgz', `oci://${registry}/charts`, '--registry-config', 'auth.json');
  await publishPath(CHARTS, join(folder, 'repo'));
  const pod = JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'p' },
    spec: { containers: [{ image: pinned }] },
  });
  await publishFile('https://files.example.com/making.json', pod);

  const program = await helmArchive(folder);
  const settings = (password: string) => ({
    db2: undefined,
    kubernetes: { version: '1.34' },
    registries: { [registry]: { username: 'ci', password } },
    addons: {
      dashboard: false,
      manifests: [{ url: 'https://files.example.com/making.json', sha256: sha256(pod) }],
      helmArchive: program,
      helm: [
        {
          name: 'one',
          repo: CHARTS,
          chart: 'web',
          version: '0.1.0',
          secretValues: { password: { env: 'NOT_SET_HERE' } },
        },
        { name: 'two', chart: `oci://${registry}/charts/web`, version: '0.1.0', values: { image: app } },
      ],
    },
  });
  const file = join(folder, 'site.bundle');
  const refused = await provision([
    'bundle',
    await inventoryFor(hosts, settings('wrong-password')),
    '-o',
    file,
    '--os',
    'centos:9',
  ]);
  expect([refused.code, existsSync(file)]).toEqual([1, false]);
  expect(refused.stderr).toContain('401 (authentication required); check the login in `registries`');

  // Without --os, the host is asked.
  const made = await succeeds('bundle', await inventoryFor(hosts, settings(PASSWORD)), '--output', file);
  expect(made.stderr).not.toContain('warning');
  const listed = JSON.parse((await succeeds('bundle', '--list', file, '--json')).stdout);
  const chart = { digest: `sha256:${sha256(readFileSync(join(folder, 'repo/web-0.1.0.tgz')))}` };
  expect(listed).toMatchObject({
    kubernetes: '1.34.3',
    systems: ['centos:9/x86_64'],
    charts: [chart, chart],
    files: [{ digest: `sha256:${program.sha256}` }, { digest: `sha256:${sha256(pod)}` }],
    packages: expect.arrayContaining([
      expect.objectContaining({ name: 'kubeadm', version: expect.stringContaining('1.34.3') }),
    ]),
  });
  expect(listed.images.map(({ name }: { name: string }) => name)).toEqual(
    expect.arrayContaining([...(await kubeadmImageNames('1.34.3')), 'docker.io/library/busybox:1.37.0', app, pinned]),
  );
  expect((await run(['grep', '-cF', '-e', PASSWORD, '-e', btoa(`ci:${PASSWORD}`), file])).stdout).toBe('0\n');

  // skopeo unpacks the whole archive at each call, so it reads that only once.
  const digestAt = async (place: string) => sha256(await skopeo('inspect', '--raw', place));
  expect(await digestAt(`oci-archive:${file}:${pinned}`)).toBe(pinned.slice(-64));
  mkdirSync(join(folder, 'unpacked'));
  await output('tar', '-xf', file, '-C', 'unpacked');
  await skopeo('copy', `oci:unpacked:${pinned}`, 'dir:tool');
  expect(readFileSync(join(folder, 'tool', sha256('amd64')), 'utf8')).toBe('amd64');
  await skopeo('copy', '--preserve-digests', `oci:unpacked:${app}`, 'dir:app');
  expect(await digestAt('dir:app')).toBe(await digestAt(`docker://${app}`));
});

test('a run that is killed in the middle of a blob leaves no bundle, and the next asks only for the rest', async () => {
  const [bytes, half] = [randomBytes(2 ** 21), 2 ** 20];
  const ranges: (string | undefined)[] = [];
  const server = createServer((request, response) => {
    if (ranges.push(request.headers.range) > 1) sendBytes(request, response, bytes);
    else response.write(bytes.subarray(0, half));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/agent`;
  const [inventory, file] = [join(folder, 'plain.yml'), join(folder, 'plain.bundle')];
  const tasks = [{ download: { url, path: '/agent', sha256: sha256(bytes) } }];
  writeFileSync(join(folder, 'site.yml'), JSON.stringify([{ hosts: 'all', tasks }]));
  writeFileSync(inventory, JSON.stringify({ hosts: { one: { address: hosts[0].address } }, playbooks: 'site.yml' }));
  const args = ['bundle', inventory, '--output', file, '--os', 'centos:9'];

  const doomed = startProvision(args);
  await eventually(() => expect(statSync(`${file}.partial/blobs/sha256-${sha256(bytes)}.part`).size).toBe(half));
  doomed.kill('SIGKILL');
  await doomed.done;
  expect(existsSync(file)).toBe(false);

  await succeeds(...args);
  expect(ranges).toEqual([undefined, `bytes=${half}-`]);
  expect(existsSync(`${file}.partial`)).toBe(false);
  expect((await succeeds('bundle', '--list', file)).stdout).toContain(sha256(bytes));
});
