import { beforeAll, describe, expect, test } from 'vitest';
import { loadInventory, run } from '../../src/api.js';
import { task } from '../../src/engine/task.js';
import { change } from '../../src/resources/compose.js';
import { switchEtcdImage } from '../../src/tasks/upgrade/etcd.js';
import { runningKubelet } from '../../src/tasks/upgrade/kubelet.js';
import { kubeletFlags } from '../../src/tasks/upgrade/node-check.js';
import { releasedDb2ClosesWithConsent } from './checks/db2-clients.js';
import { addSecret, expectEncrypted, expectPrivateFiles, storedAs } from './checks/encryption.js';
import {
  eventually,
  inventoryFor,
  longTest,
  provision,
  releasedCli,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';
import { expectOk, runningSince } from './support/looks.js';

// One story on one cluster, which the released version builds: each test starts where the one before it ended.
const hosts = useHosts('upg', 2);
const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
const MODE_ALONE = /^change \S+: mode \d+ to \d+$/;
let file;

async function inventory(kubernetes, extras = { db2: undefined, addons: { dashboard: false } }) {
  const roles = { [hosts[0].name]: { roles: ['control-plane', 'worker'] } };
  file = await inventoryFor(hosts, { ...extras, hosts: roles, kubernetes }, file);
  return file;
}

async function refuses(message, ...args) {
  const result = await provision([...args, '--yes', '--json']);
  expect(result.code, result.output).toBe(1);
  expect(result.output).toContain(message);
  expect(result.changed).toEqual([]);
}

const onEach = (script) => Promise.all(hosts.map((host) => host.sh(script)));
const nodes = () => hosts[0].kubectl("get nodes --no-headers | awk '{print $2, $5}'");
const nodesAre = (...lines) => eventually(async () => expect((await nodes()).split('\n')).toEqual(lines));
const servedCertificate = (option) =>
  hosts[0].sh(`openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout ${option}`);

const WEB = `
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 2
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: web
          image: docker.io/library/busybox:1.37.0
          command: [sh, -c, 'mkdir /www; echo hello >/www/index.html; exec httpd -f -p 80 -h /www']
          readinessProbe: { tcpSocket: { port: 80 }, periodSeconds: 1, failureThreshold: 10 }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec: { selector: { app: web }, clusterIP: 10.96.0.80, ports: [{ port: 80 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec: { minAvailable: 1, selector: { matchLabels: { app: web } } }`;

describe('a cluster that the released version built', () => {
  const kubernetes = { version: '1.33', kubelet: { maxPods: 90 } };

  beforeAll(async () => {
    expectOk(await provision(['up', await inventory(kubernetes, {})], { program: await releasedCli() }));
  });

  test("gets the enforcer of policies, and has Db2's port filtered with --allow restrict", () =>
    releasedDb2ClosesWithConsent(hosts[1], file));

  test('gets its Secrets encrypted, with consent', async () => {
    const secret = await addSecret(hosts[0]);
    expect(await storedAs(hosts[0], secret)).toBe('plain');
    expect((await provision(['up', file, '--tags', 'settings'])).code).toBe(2);
    await succeeds('up', file, '--tags', 'settings', '--allow', 'restart');
    await expectEncrypted([hosts[0]], [secret]);
    expect((await hosts[0].run(`grep -c ${secret} /var/lib/etcd/member/snap/db`)).stdout).toBe('0\n');
  });

  test('gets its timers and file modes with no consent and no restart, and nothing else', async () => {
    const { steps } = await succeeds('plan', file, '--json');
    const changing = steps.filter(({ changes = [] }) => changes.some(({ summary }) => !MODE_ALONE.test(summary)));
    expect(changing.map(({ task }) => task)).toEqual(['certificate-timer', 'scheduled-snapshots']);

    const before = await Promise.all(hosts.map(runningSince));
    await succeeds('up', file);
    expect(await Promise.all(hosts.map(runningSince))).toEqual(before);
    await succeeds('plan', file, '--exit-code');
  });

  // The tests below need neither the Dashboard nor Db2.
  test("loses an add-on that is switched off, as the released version's objects count as provision's own", async () => {
    await succeeds('up', await inventory(kubernetes), '--allow', 'remove');
    expect(await hosts[0].kubectl('get deployments -A -o name')).toBe('deployment.apps/coredns');
  });
});

describe('upgrade', () => {
  beforeAll(async () => {
    await hosts[0].kubectl('apply -f -', { input: WEB });
    await hosts[0].kubectl('rollout status deployment/web --timeout=300s');
  });

  test('the plan shows the order, and the run needs consent', async () => {
    const { steps } = await succeeds('plan', await inventory({ version: '1.34', kubelet: { maxPods: 90 } }), '--json');
    expect(steps.filter(({ status }) => status === 'changed').map(({ host, task }) => `${host} ${task}`)).toEqual([
      ...['snapshot', 'kubeadm', 'control-plane'].map((step) => `upg1 upgrade-${step}`),
      'upg2 upgrade-downloads',
      'upg1 upgrade-kubelet',
      'upg2 upgrade-worker',
    ]);
    expect((await provision(['up', file])).code).toBe(2);
    expect(await onEach('kubeadm version -o short')).toEqual(['v1.33.4', 'v1.33.4']);
  });

  test('killed midway, it goes on, and a Service answers throughout', async () => {
    const ask = 'curl -fs -m 5 --retry 1 --retry-all-errors http://10.96.0.80 || echo failed';
    await hosts[0].kubectl('rollout status deployment/web --timeout=300s');
    await eventually(async () => (await hosts[1].sh(ask)) === 'hello');
    await hosts[1].sh(
      `systemd-run --unit ask -p RuntimeMaxSec=1800 sh -c 'while sleep 0.5; do ${ask}; done >/root/answers'`,
    );

    const first = startProvision(['up', file, '--allow', 'upgrade']);
    await first.waitFor('upgrade-kubelet: started');
    const cordoned = eventually(async () => (await nodes()).includes('SchedulingDisabled'), { timeoutMs: 800_000 });
    const ended = await Promise.race([cordoned.then(() => undefined), first.done]);
    expect(ended?.output).toBeUndefined();
    first.kill('SIGKILL');
    await first.done;
    expect(await nodes()).toMatch(/SchedulingDisabled.*\nReady v1.33.4/);
    const cached = await hosts[1].sh("kubeadm version -o short; find /var/cache/dnf -name 'kubelet-*.rpm' -printf %f");
    expect(cached).toMatch(/^v1.34.3\nkubelet-1.34.3/);
    await hosts[0].sh('cmp <(grep -e -data: /etc/kubernetes/admin.conf) <(grep -e -data: ~lab/.kube/config)');

    await succeeds('up', file, '--allow', 'upgrade');
    await hosts[1].sh('systemctl stop ask');
    expect(await hosts[1].sh('sort -u /root/answers')).toBe('hello');
    expect(await nodes()).toBe('Ready v1.34.3\nReady v1.34.3');
    const images = await hosts[0].kubectl("-n kube-system get pods -o jsonpath='{.items[*].spec.containers[*].image}'");
    expect(new Set(images.match(/(?<=k8s\.io\/kube-[a-z-]+:)\S+/g))).toEqual(new Set(['v1.34.3']));
    expect(await onEach("rpm -q --qf '%{VERSION}\\n' kubeadm kubelet kubectl | sort -u")).toEqual(['1.34.3', '1.34.3']);
    const snapshot = await hosts[0].sh('tar -xzOf /var/lib/provision/snapshots/before-1.34-*.tar.gz kubeadm.yaml');
    expect(snapshot).toContain('kubernetesVersion: v1.33.4');
    await expectEncrypted([hosts[0]]);
    await expectPrivateFiles(hosts);
    await succeeds('plan', file, '--exit-code');
  });
});

// The lab has no 1.37, so these parts of an upgrade to it are called by themselves.
describe('what an upgrade to 1.37 adds', () => {
  async function onControlPlane(apply) {
    const tasks = [task('part', 'Part', () => change({ summary: 'part', repeats: true, apply }))];
    const { steps } = await run(await loadInventory(file), [{ name: 'part', hosts: hosts[0].name, tasks }]);
    expect(steps.map(({ status, error }) => error ?? status)).toEqual(['changed']);
  }

  test("the kubelet's flags are found in its drop-ins and environment files, and not in comments", async () => {
    const dropIn = '/etc/systemd/system/kubelet.service.d/50-tuned.conf';
    await hosts[0].write(dropIn, '[Service]\nEnvironment="A=--containerd=/a"\nEnvironmentFile=-/etc/tuned.env\n');
    await hosts[0].write('/etc/tuned.env', '# --boot-id-file=/b\nB=--v=2 --storage_driver_host db\n');
    await hosts[0].sh('systemctl daemon-reload');
    await onControlPlane(async ({ read }) => {
      const found = (await read(kubeletFlags)).map((flag) => `${flag.file} ${flag.name}`);
      expect(found.filter((line) => line.includes('tuned')).sort()).toEqual([
        `${dropIn} containerd`,
        '/etc/tuned.env storage-driver-host',
        '/etc/tuned.env v',
      ]);
      expect(await read(runningKubelet)).toBe('1.34.3');
    });
    await hosts[0].sh(`rm ${dropIn} /etc/tuned.env; systemctl daemon-reload`);
  });

  // Every etcd tag of the lab holds the same program.
  longTest("an etcd member takes another image and serves at once, and kubeadm's config keeps no tag", async () => {
    await onControlPlane((context) => switchEtcdImage(context, '3.5.21-0'));
    const image = await hosts[0].sh(`
      curl -fs -o /dev/null http://127.0.0.1:2381/health
      for id in $(ctr -n k8s.io tasks ls -q); do ctr -n k8s.io containers ls "id==$id"; done | grep -o 'etcd:[^ ]*'`);
    expect(image).toBe('etcd:3.5.21-0');
    expect(await hosts[0].kubectl('-n kube-system get configmap kubeadm-config -o yaml')).not.toContain('imageTag');
  });
});

describe('changed settings', () => {
  const settings = (more) => inventory({ version: '1.34', ...more });

  test('what kubeadm does not know and what would undo a hand edit are refused', async () => {
    await refuses('maxPodz', 'up', await settings({ kubelet: { maxPodz: 1 } }));

    const scheduler = '/etc/kubernetes/manifests/kube-scheduler.yaml';
    await hosts[0].sh(`cp ${scheduler} /root/; sed -i 's/^    - kube-scheduler$/&\\n    - --v=1/' ${scheduler}`);
    const extraArgs = [{ name: 'event-ttl', value: '2h' }];
    await refuses('by hand: --v on upg1', 'up', await settings({ kubeadm: { apiServer: { extraArgs } } }));
    await hosts[0].sh(`cp /root/kube-scheduler.yaml ${scheduler}`);
  });

  longTest('new settings reach every node, and one that has left the inventory is taken back', async () => {
    expect(await onEach(`grep maxPods ${KUBELET_CONFIG}`)).toEqual(['maxPods: 90', 'maxPods: 90']);
    await settings({
      certificateNames: ['k8s.example.com'],
      kubeadm: { controllerManager: { extraArgs: [{ name: 'terminated-pod-gc-threshold', value: '77' }] } },
      kubelet: { imageMinimumGCAge: '3m', readOnlyPort: 0 },
      kubeProxy: { metricsBindAddress: '127.0.0.1:10349' },
    });
    expect((await provision(['up', file])).code).toBe(2);
    await succeeds('up', file, '--allow', 'restart');

    expect(await servedCertificate('-ext subjectAltName')).toContain('DNS:k8s.example.com');
    expect(await hosts[0].sh('pgrep -af ^.*kube-controller-manager')).toContain('--terminated-pod-gc-threshold=77');
    for (const host of hosts) {
      const live = JSON.parse(await hosts[0].kubectl(`get --raw /api/v1/nodes/${host.name}/proxy/configz`));
      expect(live.kubeletconfig).toMatchObject({ maxPods: 110, imageMinimumGCAge: '3m0s' });
      await eventually(() => host.sh('curl -fs http://127.0.0.1:10349/proxyMode'));
    }
    await succeeds('plan', file, '--exit-code');
  });

  longTest(
    'a flag and a name are taken back, and a setting that stops the kubelet reaches no second node',
    async () => {
      const kubeProxy = { metricsBindAddress: '127.0.0.1:10349' };
      const broken = await provision([
        'up',
        await settings({ kubeProxy, kubelet: { imageGCHighThresholdPercent: 200 } }),
        '--yes',
        '--json',
      ]);
      expect(broken.code, broken.output).toBe(1);
      const outcomes = broken.steps.filter(({ task }) => task === 'kubelet-settings').map(({ status }) => status);
      expect(outcomes.sort()).toEqual(['failed', 'skipped']);
      expect(await onEach(`grep -c 'Percent: 200' ${KUBELET_CONFIG} || true`)).toEqual(['0', '0']);

      await succeeds('up', await settings({ kubeProxy }), '--yes');
      expect(await servedCertificate('-ext subjectAltName')).not.toContain('example.com');
      expect(await hosts[0].sh('pgrep -af ^.*kube-controller-manager')).not.toContain('gc-threshold');
      await succeeds('plan', file, '--exit-code');
    },
  );
});

describe('certificates', () => {
  const config = (validity) => `
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificateValidityPeriod: ${validity}`;
  const reissue = (validity) =>
    hosts[0].sh('cat >/root/short.yaml; kubeadm certs renew all --config /root/short.yaml', {
      input: config(validity),
    });

  longTest('they are listed, status warns 30 days ahead, and up renews them with consent', async () => {
    const listed = JSON.parse((await succeeds('certs', file, '--json')).stdout).certificates;
    const { expires } = listed.find(({ name }) => name === 'apiserver');
    expect(new Date(expires)).toEqual(new Date((await servedCertificate('-enddate')).split('=')[1]));

    // The timer would get there first.
    await hosts[0].sh('systemctl disable --now provision-certificates.timer');
    await reissue('250h');
    expect((await succeeds('status', file)).output).toContain('expires in 10 days');
    expect((await provision(['up', file])).code).toBe(2);
    await succeeds('up', file, '--allow', 'restart');
    expect(await servedCertificate(`-checkend ${360 * 86_400}`)).toContain('will not expire');
  });

  longTest('after all have expired, and the hosts have restarted, --renew brings the cluster back', async () => {
    await hosts[0].sh('systemctl disable --now provision-certificates.timer');
    await reissue('1s');
    for (const host of hosts) {
      const pem = await hosts[0].sh(`
        kubeadm kubeconfig user --config /root/short.yaml --validity-period 1s --org system:nodes --client-name system:node:${host.name} |
          awk '/client-(certificate|key)-data/ { print $2 }' | base64 -d`);
      await host.sh('cat >/var/lib/kubelet/pki/kubelet-client-current.pem', { input: `${pem}\n` });
    }
    await hosts[0].sh('cp /etc/kubernetes/admin.conf ~lab/.kube/config');
    await Promise.all(hosts.map((host) => host.kill().then(() => host.start())));
    expect((await hosts[0].run('kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes')).code).not.toBe(0);
    expect(await provision(['certs', file])).toMatchObject({ code: 1, stdout: expect.stringContaining('expired') });
    expect(await provision(['up', file])).toMatchObject({ code: 2, output: expect.stringContaining('renew ') });

    await succeeds('certs', file, '--renew', '--yes');
    expect(await servedCertificate(`-checkend ${360 * 86_400}`)).toContain('will not expire');
    await eventually(async () => {
      const bootIds = await hosts[0].sh(
        "sudo -iu lab kubectl get nodes -o jsonpath='{.items[*].status.nodeInfo.bootID}'",
      );
      expect(bootIds.split(' ')).toEqual(await onEach('cat /proc/sys/kernel/random/boot_id'));
    });
    await nodesAre('Ready v1.34.3', 'Ready v1.34.3');
  });
});
