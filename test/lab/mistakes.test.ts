// Settings that would stop a component, on one node. Each test leaves the cluster as its inventory describes it.
import { beforeAll, describe, expect } from 'vitest';
import { eventually, inventoryFor, longTest, provision, startProvision, succeeds, useHosts } from './support/index.js';
import { runningSince } from './support/looks.js';

const hosts = useHosts('mistake', 1);
const DAEMON_JSON = '/etc/docker/daemon.json';
const MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml';
const POLICY = '/etc/audit-policy/policy.yaml';
const NO_PROOF = ['--skip-tags', 'network-proof'];
let host;
let file;

const apiServer = (extraArgs, more = {}) => ({ kubernetes: { kubeadm: { apiServer: { extraArgs, ...more } } } });
const audit = (...flags) =>
  apiServer(
    [{ name: 'audit-policy-file', value: POLICY }, { name: 'audit-log-path', value: '/var/log/audit/log' }, ...flags],
    {
      extraVolumes: [
        { name: 'policy', hostPath: '/etc/audit-policy', mountPath: '/etc/audit-policy' },
        { name: 'log', hostPath: '/var/log/kube-audit', mountPath: '/var/log/audit', pathType: 'DirectoryOrCreate' },
      ],
    },
  );
const policy = (level) => `apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: ${level}, verbs: [get] }]\n`;

async function inventory(settings = {}) {
  file = await inventoryFor(hosts, { db2: undefined, addons: { dashboard: false }, ...audit(), ...settings }, file);
  return file;
}

/** Returns the one step that fails, as text. */
async function fails(settings, task) {
  const only = task === 'kubeadm-init' ? [] : ['--tags', `${task},settings`, ...NO_PROOF];
  const result = await provision(['up', await inventory(settings), '--yes', '--json', ...only]);
  expect(result.code, result.output).toBe(1);
  const failed = result.steps.filter(({ status }) => status === 'failed');
  expect(failed, result.output).toMatchObject([{ task }]);
  return JSON.stringify(failed[0]);
}

const isClean = async () => succeeds('plan', await inventory(), '--exit-code');
const stored = (name) => host.kubectl(`-n kube-system get configmap ${name} -o 'jsonpath={.data}'`);

beforeAll(async () => {
  [host] = hosts;
  await host.write(DAEMON_JSON, '{ "mtu": 1400 }\n');
});

longTest('a mistyped flag is named before the first start, and the mended inventory builds the cluster', async () => {
  expect(await fails(audit({ name: 'event-tll', value: '2h' }), 'kubeadm-init')).toContain('unknown flag: --event-tll');
  await host.write(POLICY, policy('None'));
  await succeeds('up', await inventory({ runtime: { docker: { debug: true } } }));
});

longTest.each([
  ['log-drivr', 'docker', { runtime: { docker: { 'log-drivr': 'json-file' } } }],
  ['unknown flag: --event-tll', 'control-plane-settings', audit({ name: 'event-tll', value: '2h' })],
  ['no such file', 'control-plane-settings', audit({ name: 'token-auth-file', value: '/etc/tokens.csv' })],
])('"%s" is said before any change', async (words, task, settings) => {
  const before = [await runningSince(host), await stored('kubeadm-config')];
  expect(await fails(settings, task)).toContain(words);
  expect([await runningSince(host), await stored('kubeadm-config')]).toEqual(before);
});

describe('the runtimes', () => {
  longTest("a key that Docker cannot start with is put back, and a dropped key leaves the owner's", async () => {
    const error = await fails({ runtime: { docker: { debug: true, 'log-driver': 'jsno-file' } } }, 'docker');
    expect(error).toMatch(/jsno-file.*runs again/);
    expect(await host.sh("docker info --format '{{.Debug}}'")).toBe('true');

    await succeeds('up', await inventory(), '--yes', '--tags', 'docker', ...NO_PROOF);
    const daemon = JSON.parse(await host.sh(`cat ${DAEMON_JSON}`));
    expect(daemon).toMatchObject({ mtu: 1400 });
    expect(daemon).not.toHaveProperty('debug');
    expect(daemon).not.toHaveProperty('log-driver');
  });

  longTest('a config under which containerd has no CRI is put back', async () => {
    const cri = { containerd: { default_runtime_name: 'nosuch' } };
    const error = await fails(
      { runtime: { containerd: { plugins: { 'io.containerd.grpc.v1.cri': cri } } } },
      'containerd',
    );
    expect(error).toMatch(/nosuch.*runs again/);
    expect(await host.sh('ctr plugins ls')).toMatch(/grpc.v1 +cri .* ok/);
    // As it starts, containerd may take a pod's shim for a leaked one, and the kubelet then starts that pod anew.
    await eventually(isClean, { timeoutMs: 240_000 });
  });
});

longTest("a key that stops the kubelet leaves its file and the cluster's config", async () => {
  const { kubernetes } = audit();
  const error = await fails(
    { kubernetes: { ...kubernetes, kubelet: { kubeReserved: { memory: '9Ti' } } } },
    'kubelet-settings',
  );
  expect(error).toMatch(/reservation.*runs again/);
  expect(await stored('kubelet-config')).not.toContain('9Ti');
  await isClean();
});

describe('the API server', () => {
  // It parses, so only a start shows that it is wrong.
  const fatal = audit({ name: 'enable-admission-plugins', value: 'NodeRestrictoin' });

  longTest("a flag that it dies of leaves its manifest and the cluster's config", async () => {
    expect(await fails(fatal, 'control-plane-settings')).toMatch(/NodeRestrictoin.*runs again/);
    expect(await stored('kubeadm-config')).not.toContain('NodeRestrictoin');
    await isClean();
  });

  longTest(
    'after a power cut with that flag in place, the plan is incomplete and the mended inventory recovers',
    async () => {
      const cut = startProvision(['up', await inventory(fatal), '--yes']);
      await host.once(`grep -q NodeRestrictoin ${MANIFEST}`, 'systemctl stop provision-job-kube-apiserver-settings');
      await host.kill();
      cut.kill('SIGKILL');
      await host.start();

      const plan = await provision(['plan', await inventory(), '--exit-code']);
      expect(plan).toMatchObject({ code: 1, output: expect.stringContaining('The plan is incomplete') });
      expect((await succeeds('up', file, '--yes')).output).toMatch(/NodeRestrictoin.*unknown/);
      expect(await stored('kubeadm-config')).not.toContain('NodeRestrictoin');
      await isClean();
    },
  );

  longTest('an edited policy restarts it with consent, and one that it dies of is set aside', async () => {
    await host.write(POLICY, policy('Metadata'));
    expect((await provision(['up', file, '--tags', 'settings'])).code).toBe(2);
    await succeeds('up', file, '--allow', 'restart', '--tags', 'settings', ...NO_PROOF);
    expect(await host.sh('head -n 1 /var/log/kube-audit/log')).toContain('"level":"Metadata"');

    await host.write(POLICY, policy('Metadta'));
    expect(await fails({}, 'control-plane-settings')).toMatch(/Metadta.*runs again/);
    expect(await host.sh(`grep -ho 'level: \\w*' ${POLICY} ${POLICY}.rejected`)).toBe(
      'level: Metadata\nlevel: Metadta',
    );
    await isClean();
  });

  longTest('once its policy is lost and it has died, dropping the flags brings it back', async () => {
    await host.sh(`rm ${POLICY}; kill -KILL "$(pgrep -x kube-apiserver)"`);
    await succeeds('up', await inventory({ kubernetes: {} }), '--yes');
    expect(await stored('kubeadm-config')).not.toContain('audit');
    await succeeds('plan', file, '--exit-code');
  });
});

longTest('a good flag of etcd is not put back, though the API server hangs without it', async () => {
  const etcd = { local: { extraArgs: [{ name: 'snapshot-count', value: '9000' }] } };
  await succeeds(
    'up',
    await inventory({ kubernetes: { kubeadm: { etcd } } }),
    '--yes',
    '--tags',
    'settings',
    ...NO_PROOF,
  );
  expect(await host.sh('pgrep -a etcd')).toContain('--snapshot-count=9000');
});
