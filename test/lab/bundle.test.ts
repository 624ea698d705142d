// A cluster whose hosts reach nothing but each other, from bundles that `provision bundle` makes of the lab's servers.
// The tests run in order. Db2, the Dashboard and local-path-provisioner are stand-ins.
import { createHash } from 'node:crypto';
import { closeSync, copyFileSync, openSync, readFileSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { $ } from 'zx';
import { merge } from '../../lab/inventory.js';
import { checkout, statePath } from '../../lab/paths.js';
import { publishImage } from '../../lab/publish.js';
import { blobsOfImage, totalSize, uniqueBlobs } from '../../src/bundle/contents.js';
import { Bundle } from '../../src/bundle/reader.js';
import {
  caFile,
  eventually,
  GATEWAY,
  inventoryFor,
  longTest,
  provision,
  publishFile,
  publishName,
  publishPath,
  removeHosts,
  scratchFolder,
  startHosts,
  startProvision,
  useHosts,
  type LabHost,
} from './support/index.js';
import { changedFilesSince, markTime, readyNodes } from './support/looks.js';
import { relayTo, type Relay } from './support/relay.js';
import { helmArchive } from '../../lab/team.js';

const MB = 2 ** 20;
const STAGING = '/var/lib/provision/bundle';
const SITE = 'https://bundle.example.com';
const [APP, WEB] = ['app', 'web'].map((name) => `images.bundle.example.com/team/${name}:latest`);
const RELEASE = { name: 'web', chart: 'web', repo: `${SITE}/charts`, version: '0.1.0', values: { image: WEB } };

const hosts = useHosts('gap', 2);
const folder = scratchFolder();
const [file, first, second] = ['inventory.yml', '1.33.bundle', '1.34.bundle'].map((name) => join(folder, name));
const env = { HOME: folder, NODE_EXTRA_CA_CERTS: caFile };
const newcomers: LabHost[] = [];
let plane: LabHost, worker: LabHost, relay: Relay, logStart: number;
let settings = {};

function configure(changes: object) {
  settings = merge(settings, changes as never);
  return inventoryFor(hosts, settings, file);
}

async function exits(code: number, command: string, ...args: string[]) {
  const result = await provision([command, file, ...args], { env, timeoutMs: 1_700_000 });
  expect(result.code, result.output).toBe(code);
  return result;
}

/** The host and its pods can open no connection to the lab's servers, and each try is counted. */
async function cutOff(host: LabHost) {
  const rule = `ip daddr ${GATEWAY} tcp dport { 80, 443 } counter name tries reject with tcp reset`;
  await host.sh(`nft -f -`, {
    input: `table ip gap {
      counter tries { }
      chain out { type filter hook output priority -10; ${rule}; }
      chain through { type filter hook forward priority -10; ${rule}; }
    }`,
  });
  expect((await host.run(`exec 3<>/dev/tcp/${GATEWAY}/443`)).stderr).toContain('refused');
  expect(await host.sh('nft reset counter ip gap tries')).toContain('packets 1 ');
}

async function expectNoRequest() {
  const all = [...hosts, ...newcomers];
  for (const host of all) expect(await host.sh('nft list counter ip gap tries'), host.name).toContain('packets 0 ');
  const log = readFileSync(statePath('requests.log')).subarray(logStart).toString().split('\n');
  expect(log.filter((line) => all.some(({ address }) => line.startsWith(`${address} `)))).toEqual([]);
  // The log is the right one, as it has the making of the bundle.
  expect(log.some((line) => line.includes('bundle.example.com/app.yml'))).toBe(true);
}

/** Each image by name, and whether the kubelet is told that it is pinned. */
async function imagesOn(host: LabHost) {
  const rows = (await host.sh('ctr -n k8s.io images list')).split('\n').slice(1);
  const named = rows.filter((row) => !row.startsWith('sha256:'));
  return Object.fromEntries(named.map((row) => [row.split(' ')[0], row.includes('io.cri-containerd.pinned=pinned')]));
}

const stagedOn = (host: LabHost) => host.sh(`[ ! -e ${STAGING} ] || find ${STAGING} -type f -printf '%f %s\\n'`);

const packagesOn = async (host: LabHost) => (await host.sh(`rpm -qa --qf '%{NAME}\\n'`)).split('\n');

/** The bytes of the first bundle that a host now has, each blob once. */
async function shareOf(host: LabHost, packagesBefore: string[]) {
  const { systems, images } = (await Bundle.open(first)).contents;
  const added = (await packagesOn(host)).filter((name) => !packagesBefore.includes(name));
  const held = [
    ...Object.keys(await imagesOn(host)),
    await host.sh(`docker images --format '{{.Repository}}:{{.Tag}}'`),
  ];
  const packages = systems[0].repositories.flatMap((one) => one.packages).filter(({ name }) => added.includes(name));
  const [inContainerd, inDocker] = [held.slice(0, -1), held.slice(-1)].map((names) =>
    uniqueBlobs(images.filter(({ name }) => names.includes(name)).flatMap((image) => blobsOfImage(image))),
  );
  return totalSize([...packages, ...inContainerd, ...inDocker]);
}

beforeAll(async () => {
  [plane, worker] = hosts;
  logStart = statSync(statePath('requests.log')).size;
  relay = await relayTo(worker.address, 22);
  // kubeadm asks here for a version that it was not given. With the name, such a request shows as a try.
  await publishName('dl.k8s.io', GATEWAY);
  await Promise.all(hosts.map(cutOff));

  const busybox = statePath('images/registry-1.docker.io/library/busybox/:1.37.0');
  for (const name of [APP, WEB]) await publishImage(name, busybox);
  const containers = [{ name: 'app', image: APP, command: ['sleep', '3600'] }];
  const template = { metadata: { labels: { app: 'app' } }, spec: { terminationGracePeriodSeconds: 0, containers } };
  const manifest = JSON.stringify({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'app', namespace: 'default' },
    spec: { selector: { matchLabels: { app: 'app' } }, template },
  });
  await publishFile(`${SITE}/app.yml`, manifest);
  await $`tar -C ${join(checkout, 'test/fixtures/charts')} -czf ${folder}/web.tgz web`;
  await publishPath(`${SITE}/charts/web-0.1.0.tgz`, `${folder}/web.tgz`);
  const entries = { web: [{ version: '0.1.0', urls: ['web-0.1.0.tgz'] }] };
  await publishFile(`${SITE}/charts/index.yaml`, JSON.stringify({ apiVersion: 'v1', entries }));

  await configure({
    hosts: { [worker.name]: { ssh: { host: '127.0.0.1', port: relay.port, hostKeys: 'off' } } },
    kubernetes: { version: '1.33' },
    addons: {
      storage: true,
      manifests: [{ url: `${SITE}/app.yml`, sha256: createHash('sha256').update(manifest).digest('hex') }],
      helmArchive: await helmArchive(folder, `${SITE}/helm.tar.gz`),
      helm: [RELEASE],
    },
  });
  await exits(0, 'bundle', '--output', first, '--os', 'centos:9');
  // From here on the version is the bundle's.
  await configure({ kubernetes: { version: undefined } });
}, 900_000);

afterAll(async () => {
  relay?.close();
  if (!process.env.PROVISION_LAB_KEEP) await removeHosts(newcomers);
});

describe('a new cluster', () => {
  test('a damaged bundle, and one that lacks something, are refused before any change', async () => {
    await Promise.all(hosts.map(markTime));
    const damaged = join(folder, 'damaged.bundle');
    copyFileSync(first, damaged);
    const handle = openSync(damaged, 'r+');
    writeSync(handle, Buffer.alloc(4096, 'x'), 0, 4096, statSync(damaged).size - 8192);
    closeSync(handle);
    expect((await exits(1, 'up', '--bundle', damaged)).output).toMatch(
      /is damaged: the checksum is wrong for the image/,
    );

    const more = merge(settings, { addons: { headlamp: true, metallb: { addresses: [plane.spareAddress] } } });
    const other = await inventoryFor(hosts, merge(more, { db2: { image: 'icr.io/db2_community/db2:12.1.99.0' } }));
    const { code, output } = await provision(['up', other, '--bundle', first], { env });
    expect(code, output).toBe(1);
    for (const lack of ['headlamp:', 'metallb-native.yaml', 'db2:12.1.99.0']) expect(output).toContain(lack);
    for (const host of hosts) expect(await changedFilesSince(host)).toBe('');
  });

  test('a kill in mid-transfer leaves what has arrived, and the same command finishes the job', async () => {
    const packagesBefore = await packagesOn(worker);
    const stalled = relay.stallAfter(40 * MB);
    const run = startProvision(['up', file, '--bundle', first], { env });
    await Promise.race([stalled, run.done.then(({ output }) => expect.fail(`up ended early:\n${output}`))]);
    run.kill('SIGKILL');
    await run.done;
    relay.reset();
    for (const host of hosts) await eventually(() => host.sh('flock -n /run/provision/lock true'));
    const arrived = (await stagedOn(worker)).split('\n').reduce((sum, row) => sum + Number(row.split(' ')[1]), 0);
    expect(arrived).toBeGreaterThan(20 * MB);

    await exits(0, 'up', '--bundle', first);
    expect(relay.sent() + arrived).toBeLessThan((await shareOf(worker, packagesBefore)) + 10 * MB);
    expect(await readyNodes(plane)).toEqual([plane.name, worker.name]);
    expect(await plane.kubectl('get nodes')).toMatch(/v1\.33\.4\n.*v1\.33\.4/);
    for (const host of hosts) expect(await stagedOn(host)).toBe('');
  }, 1_800_000);

  test('each node has only the images that it may need, all pinned', async () => {
    const [onPlane, onWorker] = await Promise.all(hosts.map(imagesOn));
    expect(Object.values({ ...onPlane, ...onWorker })).not.toContain(false);
    expect(onPlane).toHaveProperty(['registry.k8s.io/kube-apiserver:v1.33.4']);
    expect(onPlane).not.toHaveProperty([APP]);
    expect(onWorker).toHaveProperty([APP]);
    expect(Object.keys(onWorker).join()).not.toMatch(/kube-apiserver|kube-scheduler|etcd|db2/);
    expect(await plane.sh('docker images -q')).toBe('');
  });

  test('pods with the tag latest or imagePullPolicy: Always run, and verify passes', async () => {
    expect(await plane.kubectl('get deployments --no-headers')).toMatch(/^app +1\/1.*\nweb +1\/1/);
    await exits(0, 'verify', '--bundle', first);
  }, 900_000);

  test('the plan is empty, and a rerun sends nothing', async () => {
    await exits(0, 'plan', '--bundle', first, '--exit-code');
    relay.reset();
    expect((await exits(0, 'up', '--bundle', first, '--json')).changed).toEqual([]);
    expect(relay.sent()).toBeLessThan(MB / 4);
  });

  test('an image that was removed is reported, and comes back without the layers that the node has', async () => {
    await worker.sh(
      `ctr -n k8s.io images remove --sync ${APP}; ctr -n k8s.io images label ${WEB} io.cri-containerd.pinned=`,
    );
    const { items } = JSON.parse((await exits(0, 'status', '--bundle', first, '--json')).stdout);
    expect(items).toContainEqual(expect.objectContaining({ kind: 'images', name: worker.name, state: 'warning' }));
    relay.reset();
    const up = await exits(0, 'up', '--bundle', first, '--json');
    expect(up.changed).toEqual([`${worker.name} bundle-images`]);
    expect(relay.sent()).toBeLessThan(MB / 2);
    expect(await imagesOn(worker)).toMatchObject({ [APP]: true, [WEB]: true });
  });

  test('a release whose values have come to name another image is refused in the plan', async () => {
    const helm = [{ ...RELEASE, values: { image: `${WEB}-2` } }];
    const other = await inventoryFor(hosts, merge(settings, { addons: { helm } }));
    const { code, output } = await provision(['plan', other, '--bundle', first, '--tags', 'helm'], { env });
    expect([code, output]).toEqual([1, expect.stringContaining(`lacks the image ${WEB}-2`)]);
  });

  test('no host has tried to reach a server', expectNoRequest);
});

describe('later', () => {
  longTest(
    'a node is added',
    async () => {
      newcomers.push(...(await startHosts('gapnew', 1)));
      const [{ name, address }] = newcomers;
      await cutOff(newcomers[0]);
      await configure({ bundle: first, hosts: { [name]: { address, roles: ['worker'], ssh: { hostKeys: 'off' } } } });
      await exits(0, 'up');
      expect(await readyNodes(plane)).toHaveLength(3);
      await expectNoRequest();
    },
    1_800_000,
  );

  longTest(
    'an upgrade is refused with the old bundle, and under a --limit that would leave a node without images',
    async () => {
      await configure({ kubernetes: { version: '1.34' } });
      expect((await exits(1, 'up', '--yes')).output).toMatch(/lacks[^]*kube-proxy:v1\.34/);
      await exits(0, 'bundle', '--output', second, '--os', 'centos:9');
      const { output } = await exits(1, 'up', '--bundle', second, '--yes', '--limit', 'control-plane');
      expect(output).toContain('--tags upgrade-images');
      expect(await plane.sh('kubeadm version -o short')).toBe('v1.33.4');
    },
    900_000,
  );

  longTest(
    'a second bundle upgrades it by one minor, and the old images are released',
    async () => {
      await configure({ bundle: second });
      await exits(0, 'up', '--yes');
      expect((await plane.kubectl('get nodes')).match(/ Ready .* v1\.34\.3/g)).toHaveLength(3);
      await exits(0, 'plan', '--exit-code');
      await eventually(async () =>
        expect(await plane.kubectl('get pods -A -o yaml')).not.toContain('kube-proxy:v1.33.4'),
      );
      expect((await exits(0, 'up', '--json')).changed).toEqual([]);
      expect(await imagesOn(worker)).toMatchObject({
        'registry.k8s.io/kube-proxy:v1.33.4': false,
        'registry.k8s.io/kube-proxy:v1.34.3': true,
        // containerd's config still names it.
        'registry.k8s.io/pause:3.10': true,
      });
      await expectNoRequest();
    },
    2_700_000,
  );

  longTest(
    'a backup is restored onto a reinstalled control plane',
    async () => {
      const archive = join(folder, 'backup.tar.gz');
      await exits(0, 'backup', '--output', archive);
      await plane.wipe();
      await cutOff(plane);
      await configure({ bundle: undefined });
      await exits(0, 'restore', archive, '--bundle', second, '--yes');
      await exits(0, 'up', '--bundle', second, '--yes');
      expect(await readyNodes(plane)).toHaveLength(3);
      await exits(0, 'verify', '--bundle', second);
      await expectNoRequest();
    },
    2_700_000,
  );

  longTest(
    'reset removes what was staged, and needs no bundle',
    async () => {
      await worker.write(`${STAGING}/left.part`, 'x');
      await configure({ bundle: join(folder, 'gone.bundle') });
      await exits(0, 'reset', '--yes', '--no-snapshot');
      expect(await stagedOn(worker)).toBe('');
    },
    900_000,
  );
});
