// What a run with a bundle decides, on fake hosts.
import { closeSync, openSync, writeSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { merge } from '../../../lab/inventory.js';
import type { Bundle } from '../../../src/bundle/reader.js';
import { shipping, stagedPath } from '../../../src/bundle/send.js';
import { clusterSpec } from '../../../src/cluster/spec.js';
import { task } from '../../../src/engine/task.js';
import { change } from '../../../src/resources/compose.js';
import { startRun } from '../../../src/run/start.js';
import { builtInTasks } from '../../../src/tasks/features.js';
import { bare, cluster, controlPlaneOf, fakeHosts, memberOf, prints } from '../../support/fake-host.js';
import { ADDONS, holding, K8S, kubeadmImagesOf, sha256, SHARED_LAYER, useBundles } from './small-bundle.js';

const makeBundle = useBundles();
const MB = 2 ** 20;
const ALL = [...kubeadmImagesOf('1.34.3'), ...ADDONS];
const DB2 = 'icr.io/db2_community/db2:12.1.5.0';

const using = ({ path }: Bundle, hosts, settings = {}) =>
  fakeHosts(hosts, merge({ bundle: path, addons: { dashboard: false } }, settings));
const newHosts = (more = {}) => ({ cp: bare(), node: bare(more) });
const running = (more = {}, built = cluster(), plane = {}) => ({
  cp: controlPlaneOf(built, plane),
  node: memberOf(built, more),
});
const disk = (freeMb: number, sizeMb = freeMb * 2) => prints(`1\n${MB} ${freeMb} ${sizeMb}\n`);

function deployment(image: string, pod = {}, container = {}) {
  const spec = { template: { spec: { containers: [{ name: 'app', image, ...container }], ...pod } } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'app', namespace: 'default' }, spec };
}

function affinity(operator: string, architecture: string) {
  const nodeSelectorTerms = [{ matchExpressions: [{ key: 'kubernetes.io/arch', operator, values: [architecture] }] }];
  return { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } };
}

describe("a node's images", () => {
  test("only a control plane gets the control plane's", async () => {
    const hosts = using(await makeBundle(), newHosts());
    const [[onPlane], [onWorker]] = [
      (await hosts.plan('bundle-images', 'cp')).plans,
      (await hosts.plan('bundle-images', 'node')).plans,
    ];
    for (const name of ALL) expect(onPlane).toContain(name);
    expect(ALL.filter((name) => !onWorker.includes(name)).join()).toMatch(
      /^[^,]*apiserver[^,]*,[^,]*controller[^,]*,[^,]*scheduler[^,]*,[^,]*etcd[^,]*$/,
    );
  });

  test.each([
    ['an ordinary pod', {}, ['node']],
    ['one that tolerates all', { tolerations: [{ operator: 'Exists' }] }, ['cp', 'node']],
    ['one with a label that a node may get', { nodeSelector: { disk: 'ssd' } }, ['node']],
    ['one for this architecture', affinity('In', 'amd64'), ['node']],
    ['one for another', affinity('In', 'arm64'), []],
    ['one that shuns this one', affinity('NotIn', 'amd64'), []],
    ['one for Windows', { nodeSelector: { 'kubernetes.io/os': 'windows' } }, []],
  ])('the image of %s goes where it may run', async (_, pod, expected) => {
    const bundle = await makeBundle({ images: ['docker.io/library/app:1'] });
    const hosts = using(bundle, newHosts(), { addons: { manifests: ['app.json'] } });
    const files = { 'app.json': JSON.stringify(deployment('app:1', pod)) };
    const { steps } = await hosts.runTask('bundle-images', 'all', { check: true, files });
    const getting = steps.filter(({ changes }) => changes[0].summary.includes('docker.io/library/app:1'));
    expect(getting.map(({ host }) => host)).toEqual(expected);
  });

  test.each([
    ['imported and pinned', holding(ALL), []],
    ['pulled, and not pinned', holding(ALL, { of: 'index', labels: '-' }), [/^pin .*kube-proxy/]],
    ['something else under the same names', holding(ALL, { of: 'an older build' }), [/^import .*kube-proxy/]],
  ])('a member whose images are %s', async (_, facts, plans) => {
    const found = await using(await makeBundle(), running({ facts })).plan('bundle-images', 'node');
    expect(found).toMatchObject({ error: undefined, plans: plans.map((plan) => expect.stringMatching(plan)) });
  });

  test('all that the bundle and the host lack is listed', async () => {
    const { error } = await using(await makeBundle({ without: /proxy|flannel:/ }), newHosts()).plan(
      'bundle-images',
      'node',
    );
    expect(error).toMatch(/lacks:\n- the image \S+kube-proxy:v1.34.3\n- the image \S+flannel:v0.28.9$/);
  });

  test('an image that the host has need not be in the bundle', async () => {
    const hosts = using(await makeBundle({ without: /flannel/ }), running({ facts: holding(ALL) }));
    expect(await hosts.plan('bundle-images', 'node')).toMatchObject({ error: undefined, plans: [] });
  });

  test('a host of another architecture is refused by it', async () => {
    const facts = { kernel: { hostname: 'node', release: '6.1', architecture: 'aarch64' } };
    const { error } = await using(await makeBundle(), newHosts({ facts })).plan('bundle-images', 'node');
    expect(error).toContain(`the image ${K8S}/pause:3.10.1 for aarch64`);
  });

  test("an image of the user's that is built only for another architecture is not asked of a node", async () => {
    const facts = { kernel: { hostname: 'node', release: '6.1', architecture: 'aarch64' }, ...holding(ALL) };
    const bundle = await makeBundle({ images: ['example.com/app:1'] });
    const plan = (images: string[]) =>
      using(bundle, running({ facts }), { bundle: { file: bundle.path, images } }).plan('bundle-images', 'node');
    expect(await plan(['example.com/app:1'])).toMatchObject({ error: undefined, plans: [] });
    expect((await plan(['example.com/app:2'])).error).toContain('lacks the image example.com/app:2');
  });

  test.each(['auto', '!*:latest', 'example.com/*'])('%s is taken for no image', async (image) => {
    const hosts = using(await makeBundle(), running({ facts: holding(ALL) }), { addons: { manifests: ['app.json'] } });
    const files = { 'app.json': JSON.stringify(deployment(image)) };
    expect(await hosts.plan('bundle-images', 'node', { files })).toMatchObject({ error: undefined, plans: [] });
  });

  test('a layer that containerd has is not sent', async () => {
    const sent = async (facts: object) => {
      const hosts = using(await makeBundle(), running({ facts }));
      const { writes } = await hosts.runTask('bundle-images', 'node', { onWrite: () => undefined });
      return writes.filter(({ script }) => script.includes(sha256(SHARED_LAYER)) && script.includes('cat >'));
    };
    expect(await sent({})).toHaveLength(1);
    expect(await sent({ "containerd's content": prints(`sha256:${sha256(SHARED_LAYER)}\n`) })).toEqual([]);
  });

  test('a member whose containerd is stopped is not taken to have no images', async () => {
    const hosts = using(await makeBundle(), running({ units: { 'containerd.service': 'stopped' } }));
    expect((await hosts.plan('bundle-images', 'node')).error).toContain('containerd is not running');
  });

  test('without a bundle nothing is read', async () => {
    const hosts = fakeHosts(running());
    for (const id of ['bundle-images', 'bundle-leftovers', 'upgrade-images']) await hosts.plan(id, 'node');
    expect(hosts.reads).toEqual([]);
  });
});

describe('room', () => {
  // A worker has seven images, each of which unpacks to 4 MB.
  test.each([
    [disk(120), /has 120 MB free, and needs 12[89] MB$/],
    [disk(140), undefined],
    [disk(1510, 10_000), /needs 15\d\d MB, with the 15% below which the kubelet evicts pods/],
    [disk(1000, 10_000), undefined],
  ])('the unpacked size counts (%#)', async (answer, refusal) => {
    const facts = { 'disk of /var/lib/containerd': answer, 'disk of /var/lib/provision/bundle': answer };
    const { error } = await using(await makeBundle(), newHosts({ facts })).plan('bundle-images', 'node');
    expect(error).toEqual(refusal && expect.stringMatching(refusal));
  });

  const filling = (bundle: Bundle, id: string, megabytes: number) => {
    const shipment = {
      what: id,
      blobs: bundle.contents.blobs.slice(0, 2),
      fills: [{ folder: '/usr', bytes: megabytes * MB }],
    };
    return task(id, id, () =>
      change(shipping(bundle, shipment, { summary: id, repeats: true, apply: async () => {} })),
    );
  };

  test('what earlier steps will put on the same disk counts', async () => {
    const bundle = await makeBundle();
    const facts = { 'disk of /usr': disk(500), 'disk of /var/lib/provision/bundle': disk(500) };
    const { hosts } = await using(bundle, { node: bare({ facts }) }).withFleet((fleet) => {
      const tasks = [filling(bundle, 'first', 300), filling(bundle, 'second', 300)];
      return startRun(fleet, { plays: [{ name: 'test', hosts: fleet.reader.selected, tasks }], check: true });
    });
    expect(hosts.node).toMatchObject({ changed: 1, failed: 1 });
  });

  test('a blob that an earlier run has staged is not sent again, and all go afterwards', async () => {
    const bundle = await makeBundle();
    const [there, due] = bundle.contents.blobs;
    const facts = { 'staged files of the bundle': prints(`${there.size} ${stagedPath(there)}\n`) };
    const hosts = using(bundle, { node: bare({ facts }) });
    const { writes } = await hosts.runTask(filling(bundle, 'test', 1), 'node', { onWrite: () => undefined });
    expect(writes.flatMap(({ stdin }) => stdin ?? [])).toEqual([(await bundle.bytes(due)).toString()]);
    expect(writes.at(-1).script).toContain(`rm -f -- ${stagedPath(there)} ${stagedPath(due)}`);
  });
});

describe('a damaged bundle', () => {
  async function runWithDamage(facts: object) {
    const bundle = await makeBundle();
    const handle = openSync(bundle.path, 'r+');
    writeSync(handle, 'x', bundle.range(bundle.image(`${K8S}/etcd:3.6.5-0`).root).offset);
    closeSync(handle);
    const hosts = using(bundle, running({ facts }));
    const { outcome } = await hosts.withFleet(
      (fleet) => {
        const play = { name: 'test', hosts: fleet.reader.selected, tasks: [builtInTasks.get('bundle-images')] };
        return startRun(fleet, { plays: [play], installs: true });
      },
      { limit: 'node' },
    );
    return { outcome, writes: hosts.writes };
  }

  test('stops a run before its first change, though that needs no damaged part', async () => {
    expect(await runWithDamage({})).toEqual({ outcome: 'failed', writes: [] });
  });

  test('is not read by a run with nothing to do', async () => {
    expect(await runWithDamage(holding(ALL))).toEqual({ outcome: 'done', writes: [] });
  });
});

describe('versions', () => {
  test.each([
    [undefined, '1.34.3'],
    ['1.34', '1.34.3'],
    ['1.35', '1.35'],
  ])('a new cluster of %s gets %s', async (version, expected) => {
    const spec = await using(await makeBundle(), newHosts(), { kubernetes: { version } }).read(clusterSpec);
    expect(spec.version).toBe(expected);
  });

  test('a running cluster keeps its own, and the file may be gone for commands that install nothing', async () => {
    const hosts = running({}, cluster({ version: '1.33.4' }));
    expect((await using(await makeBundle(), hosts).read(clusterSpec)).version).toBe('1.33.4');
    expect((await fakeHosts(hosts, { bundle: 'gone.bundle' }).read(clusterSpec)).version).toBe('1.33.4');
  });
});

describe('an upgrade', () => {
  const OLD = [...kubeadmImagesOf('1.33.4'), ...ADDONS];
  const upgrading = async (facts: object, bundle = makeBundle()) =>
    using(await bundle, running({ facts }, cluster({ version: '1.33.4' })), { kubernetes: { version: '1.34' } });

  test('a worker needs only the new kube-proxy, and no image of the old version from the bundle', async () => {
    const hosts = await upgrading(holding(OLD));
    expect(await hosts.plan('bundle-images', 'node')).toMatchObject({ error: undefined, plans: [] });
    expect((await hosts.plan('upgrade-images', 'node')).plans).toEqual([
      `import ${K8S}/kube-proxy:v1.34.3 from the bundle (0 MB)`,
    ]);
  });

  test('the old bundle is refused', async () => {
    const hosts = await upgrading(holding(OLD), makeBundle({ version: '1.33.4' }));
    expect((await hosts.plan('upgrade-images', 'node')).error).toContain(`lacks the image ${K8S}/kube-proxy:v1.34`);
  });

  test.each([
    [OLD, expect.stringContaining('moves kube-proxy on node too')],
    [ALL, undefined],
  ])('a node that --limit leaves out must have the new images (%#)', async (images, error) => {
    const hosts = await upgrading(holding(images));
    expect((await hosts.plan('upgrade-control-plane', 'cp', { limit: 'cp' })).error).toEqual(error);
  });

  test('only a pin of ours is released, whose image has a successor and is named by nothing', async () => {
    const [old, used, sole] = [`${K8S}/kube-proxy:v1.33.4`, 'docker.io/library/busybox:1.0', 'example.com/app:1'];
    const plane = {
      facts: { 'pods and their controllers': prints(JSON.stringify({ items: [deployment('busybox:1.0')] })) },
    };
    const released = async (facts: object) =>
      (await using(await makeBundle(), running({ facts }, cluster(), plane)).plan('bundle-leftovers', 'node')).checks;
    expect(await released(holding([...ALL, old, used, sole]))).toEqual([`unpin ${old}`]);
    expect(await released(holding([...ALL, old], { labels: 'io.cri-containerd.pinned=pinned' }))).toEqual([]);
  });
});

describe('add-ons', () => {
  test.each([
    ['app', {}, true],
    ['app:1', { imagePullPolicy: 'Always' }, true],
    ['app:1', {}, false],
    ['app', { imagePullPolicy: 'Never' }, false],
    ['example.com/elsewhere:latest', {}, false],
  ])('the pull policy of %s with %j', async (image, container, isSet) => {
    const bundle = await makeBundle({ images: ['docker.io/library/app:1', 'docker.io/library/app:latest'] });
    const hosts = using(bundle, newHosts(), { addons: { manifests: ['app.json'] } });
    const files = { 'app.json': JSON.stringify(deployment(image, {}, container)) };
    const { changes } = await hosts.plan('manifests', 'cp', { files });
    expect(changes[0].diff.includes('imagePullPolicy: IfNotPresent')).toBe(isSet);
  });

  test('manifests at URLs come from the bundle, and all that it lacks are listed', async () => {
    const text = JSON.stringify(deployment('app:1'));
    const bundle = await makeBundle({ files: { 'https://example.com/a.yml': text } });
    const [a, b, c] = [text, 'b', 'c'].map((content, index) => ({
      url: `https://example.com/${'abc'[index]}.yml`,
      sha256: sha256(content),
    }));
    const plan = (manifests: object[]) => using(bundle, newHosts(), { addons: { manifests } }).plan('manifests', 'cp');
    expect((await plan([a])).changes[0].diff).toContain('app:1');
    expect((await plan([a, b, c])).error).toMatch(/lacks:\n- the file \S+b.yml .*\n- the file \S+c.yml /);
  });

  test('Helm and a chart that the bundle lacks are listed before there is a cluster', async () => {
    const helm = [{ name: 'web', chart: 'web', repo: 'https://charts.example.com', version: '1.0.0' }];
    const hosts = using(await makeBundle(), { cp: bare({ facts: { Helm: prints('') } }) }, { addons: { helm } });
    expect((await hosts.plan('helm', 'cp')).error).toMatch(/- the file \S+helm-v4.*\n- the chart web 1.0.0 of https/);
  });
});

describe("Db2's image", () => {
  const plan = async (bundle: Bundle, settings: object, more = {}) => {
    const packages = { tar: '1', gzip: '1', nftables: '1' };
    const state = bare({ roles: ['db2'], units: { 'docker.service': 'running' }, packages, ...more });
    const hosts = using(bundle, { db: state }, merge({ db2: { image: DB2, allowFrom: '0.0.0.0/0' } }, settings));
    const { plans, error } = await hosts.plan('db2', 'db');
    return { error, images: plans.filter((summary) => /^(load|pull) /.test(summary)) };
  };
  const digest = sha256('image');

  test.each([
    [DB2, {}, DB2],
    [
      DB2,
      { mirrors: { registries: { 'icr.io': 'https://mirror.example.com/icr' } } },
      'mirror.example.com/icr/db2_community/db2:12.1.5.0',
    ],
    [
      `icr.io/db2_community/db2@sha256:${digest}`,
      { db2: { image: `${DB2}@sha256:${digest}` } },
      `${DB2}-sha256-${digest}`,
    ],
  ])('is loaded, and not pulled (%#)', async (held, settings, name) => {
    const found = await plan(await makeBundle({ images: [held] }), settings);
    expect(found).toEqual({ error: undefined, images: [`load ${name} from the bundle (0 MB)`] });
  });

  test('is refused if neither Docker nor the bundle has it', async () => {
    expect((await plan(await makeBundle(), {})).error).toContain(`lacks the image ${DB2}`);
    expect(await plan(await makeBundle(), {}, { facts: { [`image ${DB2}`]: true } })).toEqual({ images: [] });
  });
});
