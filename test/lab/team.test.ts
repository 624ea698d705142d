// One cluster with all that a team asks for, in order. Helm, Traefik, the registry and the API server's features are real.
// local-path-provisioner, metrics-server and the OIDC issuer are stand-ins.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { checkout } from '../../lab/paths.js';
import { gatewayApi } from '../../lab/gateway-api.js';
import { expectHardened } from './checks/hardening.js';
import {
  caFile,
  eventually,
  inventoryFor,
  longTest,
  provision,
  publishFile,
  scratchFolder,
  startProvision,
  useHosts,
  type LabHost,
} from './support/index.js';
import { helmArchive, startIssuer } from '../../lab/team.js';
import { startRegistry } from './support/private-registry.js';

const hosts = useHosts('team', 2);
const folder = scratchFolder();
const [file, chart] = ['inventory.yml', 'charts/web'].map((name) => join(folder, name));
const ISSUER = 'https://id.example.com';
const env = { WEB_PASSWORD: 'a "chart" $ecret', REGISTRY_PASSWORD: "registry's secret", HOME: folder };
const FILES = '/etc/kubernetes/pki/provision';
const HELM = '/usr/local/libexec/provision/helm';
const WEB = { name: 'web', chart: './charts/web', namespace: 'web', values: { password: { env: 'WEB_PASSWORD' } } };
let plane: LabHost, worker: LabHost, registry: string, tokenFor: (claims: object) => string;
let settings: Record<string, Record<string, unknown>>;

/** The changes stay for the tests that follow. */
function configure(changes: typeof settings) {
  for (const [key, value] of Object.entries(changes)) settings[key] = { ...settings[key], ...value };
  return inventoryFor(hosts, { ...settings, db2: undefined }, file);
}

async function exits(code: number, command: string, ...args: string[]) {
  const result = await provision([command, file, ...args], { env, timeoutMs: 850_000 });
  expect(result.code, result.output).toBe(code);
  for (const secret of ['$ecret', "y's secret", btoa(env.WEB_PASSWORD)]) expect(result.output).not.toContain(secret);
  return result;
}

const helm = (words: string) => plane.sh(`${HELM} --kubeconfig /etc/kubernetes/admin.conf ${words}`);
const revisions = async (name = 'web') => JSON.parse(await helm(`-n web history ${name} -o json`)).length;
const apiServer = () => plane.sh('pgrep -x kube-apiserver');

beforeAll(async () => {
  [plane, worker] = hosts;
  cpSync(join(checkout, 'test/fixtures/charts/web'), chart, { recursive: true });
  mkdirSync(join(folder, 'overlay'));
  writeFileSync(
    join(folder, 'overlay/kustomization.yaml'),
    'namespace: default\nconfigMapGenerator: [{ name: made, literals: [a=b] }]\n',
  );
  writeFileSync(
    join(folder, 'tracing.yml'),
    'apiVersion: apiserver.config.k8s.io/v1beta1\nkind: TracingConfiguration\n',
  );
  writeFileSync(
    join(folder, 'scheduler.yml'),
    'apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nclientConnection: { kubeconfig: /etc/kubernetes/scheduler.conf }\n',
  );
  [registry, tokenFor] = await Promise.all([startRegistry(worker, 'ci', env.REGISTRY_PASSWORD), startIssuer(ISSUER)]);
  const flag = (name: string, value: string) => ({ extraArgs: [{ name, value }] });
  settings = {
    kubernetes: {
      hardening: 'cis',
      podSecurity: 'restricted',
      oidc: { issuer: ISSUER, clientId: 'k8s', groupsClaim: 'groups', ca: caFile },
      files: { 'tracing.yml': './tracing.yml', 'scheduler.yml': './scheduler.yml' },
      kubeadm: {
        apiServer: flag('tracing-config-file', `${FILES}/tracing.yml`),
        scheduler: flag('config', 'scheduler.yml'),
      },
      networkPorts: ['4789/udp', 'ipip'],
    },
    addons: {
      storage: true,
      metrics: true,
      ingress: { replicas: 1, gatewayApi: gatewayApi(folder) },
      helm: [WEB],
      helmArchive: await helmArchive(folder),
      manifests: './overlay',
    },
    registries: { [registry]: { username: 'ci', password: { env: 'REGISTRY_PASSWORD' } } },
  };
  await configure({});
});

describe('a new cluster', () => {
  test('is built in one run, and its plan is then empty', async () => {
    await exits(0, 'up');
    await exits(0, 'plan', '--exit-code');
    expect(await revisions()).toBe(1);
    expect(atob(await plane.kubectl('-n web get secret web -o jsonpath={.data.password}'))).toBe(env.WEB_PASSWORD);
    expect(await plane.kubectl('get configmaps -o name')).toMatch(/made-\w+/);
    expect(await plane.sh('ls -A /run/provision | grep -c helm || true')).toBe('0');
    expect(await worker.sh('firewall-cmd --list-rich-rules')).toMatch(
      /^(?=.*"4789" protocol="udp")(?=.*protocol value="4")/s,
    );
  });

  test('meets each item of the CIS benchmark that the docs call met', () => expectHardened([plane], [worker]));

  test('passes each test of verify, which leaves no volume behind, and status is healthy', async () => {
    const { steps } = await exits(0, 'verify', '--json', '--skip-tags', 'verify-network-policy');
    const tested = steps.filter(({ checks }) => checks).map(({ task }) => task.replace('verify-', ''));
    expect(tested).toEqual(
      expect.arrayContaining([
        'audit',
        'pod-security',
        'oidc',
        'hardening',
        'storage',
        'metrics',
        'ingress',
        'helm',
        'dashboard',
      ]),
    );
    await eventually(async () => expect(await plane.kubectl('get pv,pvc,ingress,httproute -A -o name')).toBe(''));
    expect(await plane.kubectl('top nodes --no-headers')).toMatch(/^team1 .*\nteam2 /);
    const { items } = JSON.parse((await exits(0, 'status', '--json')).stdout);
    expect(items.filter(({ state }) => state !== 'ok')).toEqual([]);
    expect(items.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['audit', 'oidc', 'kubelets', 'web/web', 'ingress']),
    );
  });

  test('verify names an item that no longer holds', async () => {
    await worker.sh('chmod 644 /var/lib/kubelet/config.yaml');
    expect((await exits(1, 'verify', '--tags', 'verify-hardening')).output).toContain('does not meet 4.1.9');
    await worker.sh('chmod 600 /var/lib/kubelet/config.yaml');
  });
});

describe('users', () => {
  const as = (kubeconfig: string, words: string) =>
    plane.run(`kubectl --kubeconfig <(cat) ${words}`, { input: kubeconfig });
  const may = async (kubeconfig: string, words: string) => (await as(kubeconfig, `auth can-i ${words}`)).stdout.trim();

  test('a login has its role in its namespace, for its time, until its rights are taken back', async () => {
    const login = [
      '--as',
      'build',
      '--group',
      'cn=ci,dc=example',
      '--role',
      'edit',
      '--namespace',
      'web',
      '--duration',
      '2h',
    ];
    const { stdout } = await exits(0, 'kubeconfig', ...login);
    expect((await as(stdout, 'auth whoami')).stdout).toMatch(/build\n.*cn=ci,dc=example/);
    expect([await may(stdout, 'create deployments'), await may(stdout, 'get pods -n default')]).toEqual(['yes', 'no']);
    const certificate = atob(parse(stdout).users[0].user['client-certificate-data']);
    const lasts = async (seconds: number) =>
      (await plane.run(`openssl x509 -checkend ${seconds}`, { input: certificate })).code === 0;
    expect([await lasts(6600), await lasts(7800)]).toEqual([true, false]);

    await exits(2, 'kubeconfig', '--as', 'build', '--role', 'view');
    expect((await exits(1, 'kubeconfig', '--as', 'biuld', '--revoke')).output).toContain('nothing was revoked');
    await exits(0, 'kubeconfig', '--as', 'build', '--revoke');
    expect(await may(stdout, 'get pods')).toBe('no');
  });

  test("the issuer's token logs in, but not as one of the cluster's own groups", async () => {
    const { stdout } = await exits(0, 'kubeconfig', '--oidc');
    expect(Object.keys(parse(stdout).users[0].user)).toEqual(['exec']);
    const withToken = (claims: object) =>
      JSON.stringify({ ...parse(stdout), users: [{ name: 'lab-oidc', user: { token: tokenFor(claims) } }] });
    const admitted = withToken({ aud: 'k8s', sub: 'build', groups: ['system:masters'] });
    expect((await as(admitted, 'auth whoami')).stdout).toMatch(/oidc:build\n.*oidc:system:masters/);
    expect(await may(admitted, 'get secrets')).toBe('no');
    expect((await as(withToken({ aud: 'other', sub: 'build' }), 'auth whoami')).code).toBe(1);
  });
});

describe("the kubelets' certificates", () => {
  const SERVING = '/var/lib/kubelet/pki/kubelet-server-current.pem';

  test("the timer approves a renewal, and denies a node any name that is not the node's", async () => {
    const requests = {
      own: ['', `DNS:team2,IP:${worker.address}`],
      address: ['', `DNS:team2,IP:${worker.address},IP:${plane.address}`],
      name: ['', 'DNS:team2,DNS:kubernetes.default.svc'],
      prefix: ['', 'DNS:team22'],
      group: ['/O=system:masters', `DNS:team2,IP:${worker.address}`],
    };
    for (const [name, [group, names]] of Object.entries(requests)) {
      await worker.sh(`
        request=$(openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null \
          -subj /O=system:nodes${group}/CN=system:node:team2 -addext subjectAltName=${names} | base64 -w0)
        echo "{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: test-${name}}, spec: {
          request: '$request', signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth]}}" | sed '1i ---' |
          kubectl --kubeconfig /etc/kubernetes/kubelet.conf create --validate=false -f -`);
    }
    const claim = 'label --overwrite node team2 node-restriction.kubernetes.io/provision-addresses=192.0.2.1';
    expect((await worker.run(`kubectl --kubeconfig /etc/kubernetes/kubelet.conf ${claim}`)).output).toContain(
      'not allowed',
    );

    await worker.sh('rm /var/lib/kubelet/pki/kubelet-server-*; systemctl restart kubelet');
    await eventually(() => worker.sh(`test -e ${SERVING}`), { timeoutMs: 200_000, intervalMs: 2000 });
    await eventually(() => plane.kubectl('get --raw /api/v1/nodes/team2/proxy/healthz'));
    const names = Object.keys(requests).map((name) => `test-${name}`);
    await eventually(async () =>
      expect(await plane.kubectl(`get csr ${names.join(' ')} -o jsonpath='{..conditions[*].type}'`)).toBe(
        'Approved Denied Denied Denied Denied',
      ),
    );
  });
});

describe('Helm', () => {
  const up = (code: number, ...flags: string[]) => exits(code, 'up', '--tags', 'helm', ...flags);
  const plan = async (code: number) => (await exits(code, 'plan', '--tags', 'helm', '--exit-code')).output;
  const greeting = () => plane.kubectl('-n web get configmap web -o jsonpath={.data.greeting}');

  test('the plan shows a change and drift, and up makes one revision of both', async () => {
    await configure({ addons: { helm: [{ ...WEB, values: { ...WEB.values, greeting: 'welcome' } }] } });
    await plane.kubectl('-n web scale deployment web --replicas 0');
    await plane.kubectl('delete clusterrole web-chart');
    const output = await plan(3);
    expect(output).toContain('its values changed; Deployment web/web changed; ClusterRole web/web-chart missing');
    expect(output).toMatch(/\+greeting: welcome.*- {2}replicas: 0/s);
    await up(0);
    await up(0);
    expect([await revisions(), await greeting()]).toEqual([2, 'welcome']);
  });

  test('a rollback by hand, and a run that is killed together with Helm, are mended by the next run', async () => {
    await helm('-n web rollback web 1');
    expect(await plan(3)).toContain('revision 3 was made by hand');
    await plane.kubectl('-n web delete deployment web');
    const doomed = startProvision(['up', file, '--tags', 'helm'], { env });
    await plane.once(
      'kubectl --kubeconfig /etc/kubernetes/admin.conf -n web get secrets -l status=pending-upgrade -o name | grep -q .',
      'systemctl kill -s KILL provision-job-helm',
    );
    doomed.kill('SIGKILL');
    await doomed.done;
    expect(await plan(3)).toContain('revision 4 is pending-upgrade');
    await up(0);
    expect(await greeting()).toBe('welcome');
    await plan(0);
  });

  test('an upgrade leaves what may hold data, though the chart no longer makes it', async () => {
    for (const extraNamespace of ['data', '']) {
      await configure({ addons: { helm: [{ ...WEB, values: { ...WEB.values, extraNamespace } }] } });
      await up(0);
    }
    expect(await plane.kubectl('get namespace data -o jsonpath={.status.phase}')).toBe('Active');
  });

  test('charts come from a repository and from a registry, whose login also serves a pod', async () => {
    await plane.write('/root/chart/Chart.yaml', readFileSync(join(chart, 'Chart.yaml')));
    for (const name of ['values.yaml', 'templates/web.yaml'])
      await plane.write(`/root/chart/${name}`, readFileSync(join(chart, name)));
    await worker.sh(
      `image=docker.io/library/busybox:1.37.0
      ctr -n k8s.io images push --user "ci:$(cat)" ${registry}/private:1 $image`,
      { input: env.REGISTRY_PASSWORD },
    );
    await plane.sh(
      `cd /root; export HELM_REGISTRY_CONFIG=/root/helm.json
      ${HELM} registry login ${registry} --username ci --password-stdin
      ${HELM} package chart; ${HELM} push web-0.1.0.tgz oci://${registry}/charts; ${HELM} repo index .; rm helm.json`,
      { input: env.REGISTRY_PASSWORD },
    );
    for (const name of ['index.yaml', 'web-0.1.0.tgz'])
      await publishFile(
        `https://charts.example.com/${name}`,
        Buffer.from(await plane.sh(`base64 -w0 /root/${name}`), 'base64'),
      );
    const remote = { namespace: 'web', version: '0.1.0' };
    const releases = [
      { ...remote, name: 'listed', chart: 'web', repo: 'https://charts.example.com', values: { replicas: 0 } },
      { ...remote, name: 'pushed', chart: `oci://${registry}/charts/web`, values: { image: `${registry}/private:1` } },
    ];
    await configure({ addons: { helm: releases } });
    expect((await up(2)).output).toContain('uninstall the release web/web');
    await up(0, '--allow', 'remove');
    expect(await plane.kubectl('-n web get deployments --no-headers')).toMatch(
      /^listed +0\/0 .*\npushed +1\/1 [^\n]*$/,
    );
    await plan(0);
  });

  test("someone else's release is taken over only with consent, and is otherwise left alone", async () => {
    await helm('-n web install theirs /root/web-0.1.0.tgz --set replicas=0');
    await configure({ addons: { helm: [{ ...WEB, name: 'theirs' }] } });
    expect((await up(2, '--yes')).output).toContain('take over the release web/theirs');
    await configure({ addons: { helm: [] } });
    await up(0, '--allow', 'remove');
    expect(await helm('list -A -q')).toBe('theirs');
    await plan(0);
  });
});

describe('changed settings', () => {
  const policy = (rule: string) => `apiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nrules:\r\n  - ${rule}\r\n`;

  test('an edited policy restarts the API server', async () => {
    writeFileSync(join(folder, 'policy.yml'), policy('{ level: RequestResponse, nonResourceURLs: [/version] }'));
    await configure({ kubernetes: { audit: { policy: './policy.yml' } } });
    const before = await apiServer();
    await exits(2, 'up', '--tags', 'settings');
    await exits(0, 'up', '--tags', 'settings', '--allow', 'restart');
    expect(await apiServer()).not.toBe(before);
    await plane.kubectl('get --raw /version');
    await eventually(() =>
      plane.sh(`grep -q '"level":"RequestResponse".*"/version' /var/log/kubernetes/audit/audit.log`),
    );
  });

  longTest('a policy with which the API server does not start is put back', async () => {
    writeFileSync(join(folder, 'policy.yml'), policy('{ level: None, nonResourceURLs: [no-slash] }'));
    expect((await exits(1, 'up', '--tags', 'settings', '--allow', 'restart')).output).toContain(
      `The earlier ${FILES}/audit-policy.yaml is back`,
    );
    await plane.kubectl('get nodes');
    await configure({ kubernetes: { audit: undefined } });
  });

  test("a volume's data outlasts storage being switched off", async () => {
    const pod = {
      restartPolicy: 'Never',
      containers: [
        {
          name: 'a',
          image: 'docker.io/library/busybox:1.37.0',
          command: ['touch', '/data/kept'],
          volumeMounts: [{ name: 'data', mountPath: '/data' }],
        },
      ],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
    };
    const items = [
      {
        kind: 'PersistentVolumeClaim',
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
      },
      { kind: 'Pod', spec: pod },
    ].map((object) => ({ apiVersion: 'v1', metadata: { name: 'data' }, ...object }));
    await plane.kubectl('-n kube-system create -f -', {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
    await plane.kubectl('-n kube-system wait pod data --for=jsonpath={.status.phase}=Succeeded --timeout=300s');

    await configure({ addons: { storage: false } });
    await exits(0, 'up', '--tags', 'storage', '--allow', 'remove');
    expect(await plane.kubectl('get storageclasses,persistentvolumes --no-headers')).toMatch(/^[^\n]* Bound [^\n]*$/);
    await worker.sh('ls /opt/local-path-provisioner/*/kept');
  });

  longTest('all of it can be switched off again', async () => {
    settings = { addons: { dashboard: false } };
    await configure({});
    await exits(0, 'up', '--yes');
    await exits(0, 'plan', '--exit-code');
    expect(await plane.sh(`ls ${FILES} | grep -v rejected`)).toBe('encryption.yaml');
    expect(await plane.sh('cat /etc/kubernetes/manifests/*')).not.toMatch(
      /audit|oidc|profiling|kubelet-certificate-authority/,
    );
    expect(await plane.sh('systemctl list-timers --all')).not.toContain('approver');
    expect(await worker.sh('cat /var/lib/kubelet/config.{json,yaml}')).not.toMatch(/example\.com|serverTLSBootstrap/);
    await plane.kubectl('get --raw /api/v1/nodes/team2/proxy/healthz');
  });

  test("a reset takes the logins and the timer, and leaves the volume's data", async () => {
    await exits(0, 'reset', '--yes', '--no-snapshot');
    await worker.sh('ls /opt/local-path-provisioner/*/kept; test ! -e /var/lib/kubelet/config.json');
    expect(await plane.sh('systemctl list-timers --all')).not.toContain('provision');
    expect(await worker.sh('firewall-cmd --list-rich-rules')).not.toContain('10250');
  });
});
