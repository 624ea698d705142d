// One cluster, in order. The API server, kubelets and networks are real; the add-ons' images are the lab's stand-ins.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { checkout } from '../../lab/paths.js';
import { dseKeepsItsDataAndCloses } from './checks/dse.js';
import { dormantPoliciesNeedConsent, verifyNoticesAnIdleEnforcer } from './checks/network-policy.js';
import {
  eventually,
  inventoryFor,
  longTest,
  provision,
  publishFile,
  run,
  scratchFolder,
  unpublish,
  useHosts,
  type LabHost,
  type ProvisionResult,
} from './support/index.js';

const hosts = useHosts('add', 2);
const upstream = join(checkout, '../shared/upstream/metallb-native-v0.16.1.yaml');
const metallbManifest = readFileSync(
  existsSync(upstream) ? upstream : join(checkout, 'test/lab/addons/metallb-stand-in.yml'),
);
const METALLB_URL = 'https://files.example.com/metallb.yaml';
const BUSYBOX = 'docker.io/library/busybox:1.37.0';
const PASSWORD = 'correct-horse-battery';

const home = scratchFolder();
const folder = join(home, 'manifests');
const file = join(home, 'inventory.yml');
let plane: LabHost;
let worker: LabHost;

const cli = (command: string, ...args: string[]) =>
  provision([command, file, ...args], { env: { HOME: home, XDG_CACHE_HOME: undefined } });
const only = (command: string, tags: string, ...args: string[]) => cli(command, '--json', '--tags', tags, ...args);
const stepOf = (result: ProvisionResult, task: string) => result.steps.find((step) => step.task === task)!;
const names = async (what: string) =>
  (await plane.kubectl(`get ${what} --ignore-not-found -o name`)).split('\n').filter(Boolean);
const create = (object: object) => plane.kubectl('create -f -', { input: JSON.stringify(object) });

async function succeeds(pending: Promise<ProvisionResult>) {
  const result = await pending;
  expect(result.code, result.output).toBe(0);
  return result;
}

function useAddons(changes: object = {}) {
  const sha256 = createHash('sha256').update(metallbManifest).digest('hex');
  const addons = {
    headlamp: true,
    metallb: { addresses: hosts.map((host) => host.spareAddress), manifest: { url: METALLB_URL, sha256 } },
    dse: { acceptLicense: true, heap: '64m', search: { address: worker.spareAddress }, studio: { nodePort: 30455 } },
    manifests: [folder],
    ...changes,
  };
  return inventoryFor(hosts, { db2: undefined, addons }, file);
}

function writeManifest(name: string, ...objects: object[]) {
  writeFileSync(join(folder, name), objects.map((object) => stringify(object)).join('---\n'));
}

const shop = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
const inShop = (kind: string, name: string, rest: object, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'shop' },
  ...rest,
});
const secret = (password: string) => inShop('Secret', 'login', { stringData: { password } });
// The server respells this quantity as 1Gi.
const quota = inShop('ResourceQuota', 'disk', { spec: { hard: { 'requests.storage': '1024Mi' } } });

function workload(kind: string, name: string, container: object, pod: object = {}) {
  const containers = [{ name, image: BUSYBOX, command: ['sleep', '3600'], ...container }];
  const template = { metadata: { labels: { name } }, spec: { terminationGracePeriodSeconds: 0, containers, ...pod } };
  return inShop(kind, name, { spec: { selector: { matchLabels: { name } }, template } }, 'apps/v1');
}

beforeAll(async () => {
  [plane, worker] = hosts as [LabHost, LabHost];
  mkdirSync(folder);
  writeManifest(
    'shop.yml',
    secret(PASSWORD),
    quota,
    inShop('ConfigMap', 'settings', { data: { a: '1', b: '2' } }),
    shop,
  );
  await publishFile(METALLB_URL, metallbManifest);
  await useAddons();
});

describe('a new cluster', () => {
  test('the plan shows objects and open ports before there is an API, and no secret', async () => {
    const plan = await succeeds(only('plan', 'addons'));
    expect(stepOf(plan, 'dashboard').changes).toMatchObject([
      {
        deferred: true,
        diff: expect.stringContaining('+    - nodePort: 31000'),
        exposes: [expect.stringContaining('31000/tcp')],
      },
    ]);
    expect(plan.stdout).toContain(`${worker.spareAddress}:9042/tcp`);
    expect(plan.output).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}|PRIVATE KEY`));
  });

  test('up ends with every pod ready', async () => {
    await succeeds(cli('up'));
    const ready = await plane.kubectl('get deployments,statefulsets -A --no-headers');
    for (const line of ['controller +1/1', 'headlamp +1/1', 'dse-search +2/2', 'dse-studio +1/1', 'coredns +2/2']) {
      expect(ready).toMatch(new RegExp(line));
    }
    expect(atob(await plane.kubectl('-n shop get secret login -o jsonpath={.data.password}'))).toBe(PASSWORD);
    await plane.sh(`timeout 10 bash -c ': <>/dev/tcp/${worker.address}/7946'`);
  });

  test('no liveness probe of ours can kill a container in its first ten minutes of starting', async () => {
    const { items } = JSON.parse(await plane.kubectl('get pods -A -o json'));
    const allowances = items
      .filter(({ metadata }) => !['kube-system', 'metallb-system'].includes(metadata.namespace))
      .flatMap(({ spec }) => spec.containers)
      .filter(({ livenessProbe }) => livenessProbe)
      .map(({ name, startupProbe: probe }) => [name, probe ? probe.periodSeconds * probe.failureThreshold : 0]);
    expect(Object.keys(Object.fromEntries(allowances))).toEqual(
      expect.arrayContaining(['kube-flannel', 'kubernetes-dashboard', 'dashboard-metrics-scraper', 'headlamp']),
    );
    expect(allowances.filter(([, seconds]) => seconds < 600)).toEqual([]);
  });

  test('a second run changes nothing, within 6 round trips and without the download', async () => {
    await unpublish(METALLB_URL);
    const again = await succeeds(cli('up', '--json'));
    expect(again.changed).toEqual([]);
    for (const { roundTrips } of Object.values(again.summary.hosts)) expect(roundTrips).toBeLessThanOrEqual(6);
  });

  test('verify tests each add-on, and sweeps up its own pods and those of a killed run', async () => {
    await plane.kubectl(`-n kube-system run provision-verify-0 --image ${BUSYBOX} -l provision/verify=0 -- sleep 3600`);
    const verify = await succeeds(cli('verify', '--json'));
    const passed = verify.steps.filter(({ status }) => status === 'unchanged').map(({ task }) => task);
    expect(passed).toEqual(
      expect.arrayContaining(
        ['pod-network', 'service', 'dns', 'metallb', 'headlamp', 'dse'].map((name) => `verify-${name}`),
      ),
    );
    expect(await names('pods,services -A -l provision/verify')).toEqual([]);
  });

  test('a token reads through either page, and only --admin gives more', async () => {
    const status = async (url: string, token: string) => {
      const options = [
        '-sk',
        '-o',
        '/dev/null',
        '-w',
        '%{http_code}',
        '--noproxy',
        '*',
        '-H',
        `Authorization: Bearer ${token}`,
      ];
      return (await run(['curl', ...options, url])).stdout;
    };
    const viewer = (await succeeds(cli('token'))).stdout.trim();
    expect(await names('serviceaccount -n kube-system provision-admin')).toEqual([]);
    const admin = (await succeeds(cli('token', '--admin', '--duration', '2h'))).stdout.trim();
    for (const api of [
      `https://${plane.address}:31000/api/v1`,
      `https://${worker.address}:31001/clusters/main/api/v1`,
    ]) {
      const asked = [
        status(`${api}/nodes`, viewer),
        status(`${api}/pods`, viewer),
        status(`${api}/secrets`, viewer),
        status(`${api}/secrets`, admin),
      ];
      expect(await Promise.all(asked)).toEqual(['200', '200', '403', '200']);
    }
    const { iat, exp } = JSON.parse(Buffer.from(admin.split('.')[1]!, 'base64url').toString());
    expect(exp - iat).toBe(7200);
    for (const account of ['headlamp:headlamp', 'kubernetes-dashboard:kubernetes-dashboard']) {
      expect(await plane.kubectl(`auth can-i list pods -A --as system:serviceaccount:${account} || true`)).toBe('no');
    }
  });
});

describe('DataStax Enterprise', () => {
  const inPod = (index: number, command: string) =>
    plane.kubectl(`-n dse exec dse-search-${index} -- sh -c '${command}'`);

  test('it answers from outside on its fixed address, and Studio on its NodePort', async () => {
    const { stdout } = await run(['timeout', '10', 'bash', '-c', `cat </dev/tcp/${worker.spareAddress}/9042`]);
    expect(stdout).toMatch(/^dse-search dse-search-[01]$/m);
    expect(await (await fetch(`http://${plane.address}:30455/`)).text()).toContain('Studio');
    expect(await plane.kubectl('-n dse logs dse-search-0')).toContain('workloads: -s');
  });

  test('replicas resolve each other, and data outlives its pod and its claim', async () => {
    const address = await plane.kubectl('-n dse get pod dse-search-1 -o jsonpath={.status.podIP}');
    expect(await inPod(0, 'nslookup -type=a dse-search-1.dse-search-ring.dse.svc.cluster.local.')).toContain(address);
    await inPod(1, 'echo kept >/var/lib/cassandra/row');
    await plane.kubectl('-n dse delete pvc/data-dse-search-1 pod/dse-search-1');
    await eventually(
      async () => (await plane.kubectl('get pv dse-search-1 -o jsonpath={.status.phase}')) === 'Released',
    );
    await succeeds(only('up', 'dse'));
    expect(await inPod(1, 'cat /var/lib/cassandra/row')).toBe('kept');
    expect(await worker.sh('cat /var/lib/dse/dse-search-1/cassandra/row')).toBe('kept');
    expect((await inPod(0, 'nodetool status')).match(/^UN /gm)).toHaveLength(2);
  });

  test('restarting a ring needs consent', async () => {
    await useAddons({
      dse: { acceptLicense: true, heap: '96m', search: { address: worker.spareAddress } },
    });
    const plan = await succeeds(only('plan', 'dse'));
    expect(stepOf(plan, 'dse').changes).toMatchObject([
      { risk: 'restart' },
      { diff: expect.stringContaining('-Xmx96m') },
      { risk: 'remove', summary: expect.stringContaining('dse-studio') },
    ]);
  });

  test('its data is never stranded, and closing it needs --allow restrict', async () => {
    const fixed = { acceptLicense: true, heap: '64m', studio: { nodePort: 30455 } };
    await dseKeepsItsDataAndCloses(plane, file, (dse) => useAddons({ dse: { ...fixed, ...dse } }));
    await useAddons();
    await succeeds(only('up', 'dse'));
  });
});

describe('NetworkPolicy', () => {
  test('policies that begin to bite need --allow restrict', () => dormantPoliciesNeedConsent(plane, file));
  longTest('verify fails on a node whose enforcer does nothing', () => verifyNoticesAnIdleEnforcer(worker, file));
});

describe('drift', () => {
  test('the plan shows it alone, and up repairs it', async () => {
    await useAddons();
    await plane.kubectl('-n kube-flannel delete daemonset kube-flannel-ds');
    await plane.kubectl(
      `-n headlamp patch service headlamp --type=json -p '[{"op":"replace","path":"/spec/ports/0/nodePort","value":31999}]'`,
    );
    await plane.kubectl('-n metallb-system delete l2advertisement provision');
    await plane.kubectl('-n kubernetes-dashboard annotate deployment kubernetes-dashboard owner=someone');
    const tags = 'flannel,metallb,dashboard,headlamp';
    const plan = await succeeds(only('plan', tags));
    expect(plan.changed).toEqual(['add1 flannel', 'add1 headlamp', 'add1 metallb']);
    expect(stepOf(plan, 'flannel').changes).toMatchObject([
      { summary: 'create DaemonSet kube-flannel/kube-flannel-ds' },
    ]);
    const edits = stepOf(plan, 'headlamp').changes![0]!.diff!.match(/^[+-] .*/gm);
    expect(edits).toEqual(['-    - nodePort: 31999', '+    - nodePort: 31001']);

    await succeeds(only('up', tags));
    expect(await plane.kubectl('-n kube-flannel get ds kube-flannel-ds -o jsonpath={.status.numberReady}')).toBe('2');
    expect(await plane.kubectl('-n headlamp get service headlamp -o jsonpath={..nodePort}')).toBe('31001');
    expect(await names('l2advertisements -A')).toHaveLength(1);
  });

  test('checksum offload is turned off on a running Flannel', async () => {
    await useAddons({ flannel: { checksumOffload: false } });
    await succeeds(only('up', 'flannel-checksum'));
    expect(await worker.sh('ethtool -k flannel.1')).toContain('tx-checksum-ip-generic: off');
    expect(await worker.sh('cat /etc/udev/rules.d/*flannel*')).toContain('ethtool -K flannel.1');
    await useAddons();
  });

  test('Flannel is never put over another pod network', async () => {
    await plane.kubectl('-n kube-flannel label daemonset kube-flannel-ds provision/addon-');
    await create(workload('DaemonSet', 'calico-node', {}, { nodeSelector: { nowhere: 'true' } }));
    const refused = await only('up', 'flannel');
    expect(refused.code).toBe(1);
    expect(refused.stdout).toMatch(/calico-node.*addons\.flannel: false/);
    await plane.kubectl('-n shop delete daemonset calico-node');
    await plane.kubectl(
      '-n kube-flannel label daemonset kube-flannel-ds provision/addon=flannel --field-manager provision-flannel',
    );
  });
});

describe('your own manifests', () => {
  test('what is dropped goes with consent, but never what was there before', async () => {
    await create(inShop('ConfigMap', 'theirs', { data: { old: 'kept' } }));
    writeManifest('shared.yml', inShop('ConfigMap', 'theirs', { data: { new: 'added' } }));
    await succeeds(only('up', 'manifests'));

    rmSync(join(folder, 'shared.yml'));
    writeManifest('shop.yml', shop, secret('another-password'), inShop('ConfigMap', 'settings', { data: { a: '1' } }));
    expect((await only('up', 'manifests')).code).toBe(2);
    expect(await names('resourcequotas -n shop')).toHaveLength(1);

    const result = await succeeds(only('up', 'manifests', '--allow', 'remove', '--diff'));
    expect(result.stdout).toContain('(hidden, changed)');
    for (const text of [PASSWORD, 'another-password'])
      expect(result.output).not.toMatch(new RegExp(`${text}|${btoa(text)}`));
    expect(await names('resourcequotas -n shop')).toEqual([]);
    expect(await plane.kubectl('-n shop get configmap settings -o jsonpath={.data}')).toBe('{"a":"1"}');
    expect(await plane.kubectl('-n shop get configmap theirs -o jsonpath={.data.old}')).toBe('kept');
  });

  test('a playbook removes objects only with consent, and says what a namespace takes along', async () => {
    const namespace = { ...shop, metadata: { name: 'leaving' } };
    const map = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'leaving' } });
    for (const object of [namespace, map('named'), map('unnamed')]) await create(object);
    const playbook = join(home, 'remove.yml');
    const unknown = { apiVersion: 'example.com/v1', kind: 'Unknown', metadata: { name: 'a' } };
    const manifest = { objects: [namespace, map('named'), unknown], state: 'absent' };
    writeFileSync(playbook, stringify([{ hosts: 'control-plane', once: true, tasks: [{ manifest }] }]));
    const remove = (...flags: string[]) => provision(['run', playbook, '-i', file, '--json', ...flags]);

    expect((await remove()).code).toBe(2);
    expect(await names('configmap -n leaving named')).toEqual(['configmap/named']);
    const { steps } = await succeeds(remove('--allow', 'remove'));
    expect(steps[0].changes[0].summary).toContain('and with that ConfigMap leaving/unnamed');
    expect(await names('namespace leaving')).toEqual([]);
  });

  test('an unknown field is refused by name', async () => {
    writeManifest('stuck.yml', workload('Deployment', 'typo', { imagePulPolicy: 'Always' }));
    const result = await only('up', 'manifests');
    expect(result.code).toBe(1);
    expect(JSON.stringify(stepOf(result, 'manifests'))).toContain('imagePulPolicy');
  });

  test.each([
    ['pull', { image: 'docker.io/library/busybox:0.0.0' }, {}, /cannot pull docker.io\/library\/busybox:0.0.0/],
    ['pending', {}, { nodeSelector: { nowhere: 'true' } }, /is Pending: 0\/2 nodes/],
    ['crash', { command: ['sh', '-c', 'echo last-$((6 * 7)); exit 3'] }, {}, /exit code 3.*last-42/],
  ])('a stuck pod is explained: %s', async (name, container, pod, explanation) => {
    await useAddons({ timeout: 1 });
    writeManifest(
      'stuck.yml',
      workload('Deployment', name, { ...container, readinessProbe: { tcpSocket: { port: 1 } } }, pod),
    );
    // With so short a limit, the first run may end before the kubelet has got that far.
    await eventually(
      async () =>
        expect(JSON.stringify(stepOf(await only('up', 'manifests', '--yes'), 'manifests'))).toMatch(explanation),
      { timeoutMs: 180_000 },
    );
  });
});

describe('switching off', () => {
  test('add-ons go with consent, while data and what is not ours stay', async () => {
    await useAddons({ metallb: false, dashboard: false, headlamp: false, dse: false, manifests: [] });
    expect((await cli('up')).code).toBe(2);
    await succeeds(cli('up', '--allow', 'remove'));

    expect(await names('deployments,statefulsets -A')).toEqual(['deployment.apps/coredns']);
    expect(await names('namespaces metallb-system headlamp kubernetes-dashboard dse shop')).toEqual([
      'namespace/dse',
      'namespace/shop',
    ]);
    expect(await names('crds,validatingwebhookconfigurations')).toEqual([]);
    expect(await names('configmap -n shop theirs settings')).toEqual(['configmap/theirs']);
    expect(await names('pvc -n dse')).toHaveLength(3);
    expect(await worker.sh('cat /var/lib/dse/dse-search-1/cassandra/row')).toBe('kept');
    expect(await worker.sh('firewall-cmd --list-rich-rules; ls /etc/udev/rules.d')).not.toMatch(/7946|flannel/);
    await succeeds(cli('plan', '--exit-code'));
  });
});

describe('faults', () => {
  longTest('verify fails when pods cannot cross nodes or names do not resolve, and still cleans up', async () => {
    await worker.sh('iptables -I INPUT -p udp --dport 8472 -j DROP');
    const cut = await cli('verify', '--json');
    await worker.sh('iptables -D INPUT -p udp --dport 8472 -j DROP');
    expect(cut.code).toBe(1);
    expect(JSON.stringify(stepOf(cut, 'verify-pod-network'))).toMatch(/on add1 cannot reach the pod on add2.*8472/);

    await plane.kubectl('-n kube-system scale deployment coredns --replicas 0');
    await plane.kubectl('-n kube-system delete pods -l k8s-app=kube-dns --now');
    const nameless = await cli('verify', '--json');
    expect(['verify-service', 'verify-dns'].map((task) => stepOf(nameless, task).status)).toEqual([
      'unchanged',
      'failed',
    ]);
    expect(await names('pods,services -A -l provision/verify')).toEqual([]);
  });

  longTest('a dead node does not hold up the repair of Flannel', async () => {
    await worker.kill();
    // What the controller manager would write after most of a minute.
    const conditions = [{ type: 'Ready', status: 'Unknown' }];
    await plane.kubectl(`patch node add2 --subresource status -p '${JSON.stringify({ status: { conditions } })}'`);
    await plane.kubectl('-n kube-flannel delete daemonset kube-flannel-ds');
    const result = await succeeds(only('up', 'flannel,cluster-dns', '--limit', 'add1', '--skip-tags', 'proof'));
    expect(result.output).toMatch(/did not wait for DaemonSet kube-flannel\/kube-flannel-ds on add2/);
    expect(await plane.kubectl('-n kube-flannel get ds kube-flannel-ds -o jsonpath={.status.numberReady}')).toBe('1');
  });
});
