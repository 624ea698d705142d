// Each test stages unrelated faults on one small cluster, reads the diagnosis, and runs the commands that it gives.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { checkout } from '../../lab/paths.js';
import {
  eventually,
  inventoryFor,
  longTest,
  provision,
  run,
  scratchFolder,
  succeeds,
  useHosts,
} from './support/index.js';

const hosts = useHosts('doctor', 2);
const [CP, WORKER] = ['doctor1', 'doctor2'];
const MIRROR_PASSWORD = 'mirror-Pw-7f3a';
const SETTINGS = {
  addons: { dashboard: false },
  mirrors: {
    registries: { 'r.example': { url: 'https://mirror.example', username: 'bob', password: MIRROR_PASSWORD } },
  },
};
const SCHEDULER = '/etc/kubernetes/manifests/kube-scheduler.yaml';
const ETCD = '/etc/kubernetes/manifests/etcd.yaml';
const KUBEADM = 'apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n';
let file: string;

beforeAll(async () => {
  file = await inventoryFor(hosts, SETTINGS);
  await succeeds('up', file);
}, 900_000);

async function diagnosis(...flags: string[]) {
  const { code, stdout, output } = await provision(['doctor', file, '--json', ...flags]);
  const answer = JSON.parse(stdout);
  expect(code, output).toBe(answer.ok ? 0 : 1);
  return answer;
}

type Expected = [host: string | undefined, summary: string | RegExp, evidence?: string | RegExp];

/** Waits until these are all the faults, in this order. That also shows that the faults staged before are mended. */
function diagnosed(...expected: Expected[]) {
  const attempt = async () => {
    const answer = await diagnosis();
    const faults = answer.findings.filter(({ warning }) => !warning);
    const found = faults.map(({ host, summary, evidence }) => [host, summary, evidence.join('\n')]);
    const wanted = expected.map(([host, summary, evidence = '']) => [
      host,
      expect.stringMatching(summary),
      expect.stringMatching(evidence),
    ]);
    expect(found, JSON.stringify(answer, undefined, 1)).toEqual(wanted);
    if (expected.length === 0) expect(answer.notChecked).toEqual([]);
    return { faults, notChecked: answer.notChecked };
  };
  return eventually(attempt, { timeoutMs: 360_000 });
}

/** Runs the findings' commands in a shell, as a user would paste them. */
async function mend(...findings: { command: string }[]) {
  for (const { command } of findings) {
    const script = `provision() { "${process.execPath}" "${checkout}/bin/provision.js" "$@"; }; ${command}`;
    const { code, output } = await run(['bash', '-c', script], { env: { HOME: scratchFolder() } });
    expect(code, `${command}\n${output}`).toBe(0);
  }
}

longTest('a healthy cluster has no fault, and doctor leaves nothing on it', async () => {
  // Join tokens expire by themselves.
  const objects = () =>
    hosts[0].kubectl('get pods,services,configmaps,secrets,daemonsets -A -o name | grep -v /bootstrap-token-');
  const before = await objects();
  await Promise.all(hosts.map((host) => host.sh('touch /run/mark')));
  await diagnosed();
  expect(await objects()).toBe(before);
  const written = 'find /etc /root /home /tmp /var/tmp /{var/lib,var/log,run}/provision ! -type d -newer /run/mark';
  for (const host of hosts) expect((await host.run(written)).stdout).toBe('');
});

longTest('a clock that is ahead, a bad daemon.json, a stopped kubelet and a stopped Db2', async () => {
  const [cp, worker] = hosts;
  // A stand-in for a wrong clock, as a lab host cannot set its own. The command that would set it is not run.
  await worker.write('/usr/local/sbin/date', '#!/bin/sh\nexec /usr/bin/date -d "+1 hour" "$@"\n', '755');
  await cp.run(
    `cp -p /etc/docker/daemon.json /root; echo '{"log-drivr": "x"}' >/etc/docker/daemon.json; systemctl restart docker`,
  );
  await worker.sh('docker stop db2; systemctl stop kubelet');
  const { faults } = await diagnosed(
    [WORKER, /the clock is (59|60) min ahead/, 'chronyc'],
    [CP, 'Docker fails to start', 'log-drivr'],
    [WORKER, 'the kubelet is stopped', 'inactive'],
    [WORKER, "Db2's container is exited"],
  );
  await worker.sh('rm /usr/local/sbin/date');
  await cp.sh('mv /root/daemon.json /etc/docker');
  await mend(...faults.slice(1));
});

longTest("a masked containerd, and a kubelet's broken config", async () => {
  await hosts[0].sh('systemctl stop containerd; systemctl mask containerd');
  await hosts[1].sh("echo 'maxPods: many' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet");
  const { faults } = await diagnosed([CP, 'containerd is masked'], [WORKER, 'the kubelet fails to start', 'maxPods']);
  await mend(...faults);
});

longTest("a full disk, and a kubelet's unknown flag", async () => {
  const [cp, worker] = hosts;
  await cp.run('mount -t tmpfs -o size=8m tmpfs /var/lib/docker; cat /dev/zero >/var/lib/docker/big');
  await worker.sh(
    'cp /etc/sysconfig/kubelet /root; echo KUBELET_EXTRA_ARGS=--no-such=1 >/etc/sysconfig/kubelet; systemctl restart kubelet',
  );
  const { faults } = await diagnosed(
    [CP, 'the file system /var/lib/docker is full', '8 MB in /var/lib/docker/big'],
    [WORKER, 'the kubelet fails to start', 'unknown flag: --no-such'],
  );
  expect(faults[1].advice).toContain('--no-such in /etc/sysconfig/kubelet');
  await cp.sh('umount /var/lib/docker');
  await worker.sh('mv /root/kubelet /etc/sysconfig');
  await mend(faults[1]);
});

longTest("containerd's broken config, and a scheduler's bad flag, which status sees too", async () => {
  await hosts[0].sh(`sed -i '/- kube-scheduler$/a\\    - --no-such=1' ${SCHEDULER}`);
  await hosts[1].run("echo '[broken' >>/etc/containerd/config.toml; systemctl restart containerd");
  const { faults } = await diagnosed(
    [WORKER, 'containerd fails to start', /toml/i],
    [CP, 'kube-scheduler is not running', 'unknown flag: --no-such'],
  );
  expect(await provision(['status', file])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(faults[1].summary),
  });
  await mend(...faults.toReversed());
});

longTest("a containerd without CRI, and the API's name gone from /etc/hosts", async () => {
  await hosts[0].sh("sed -i '/api.lab.internal/d' /etc/hosts");
  await hosts[1].sh(
    `sed -i '1a disabled_plugins = ["io.containerd.grpc.v1.cri"]' /etc/containerd/config.toml; systemctl restart containerd`,
  );
  const { faults } = await diagnosed(
    [WORKER, 'without its CRI plugin', 'disabled'],
    [CP, 'api.lab.internal does not resolve'],
  );
  await mend(...faults.toReversed());
});

longTest('an image that cannot be pulled, and a pod that crashes', async () => {
  await hosts[0].kubectl('run lost --image registry.k8s.io/no-such:1');
  await hosts[0].kubectl("run crash --image busybox:1.37.0 --command -- sh -c 'echo no database; exit 3'");
  await diagnosed(
    [WORKER, 'registry.k8s.io/no-such:1 cannot be pulled, as there is no such image', 'default/lost'],
    [WORKER, 'the pod default/crash keeps crashing', /exit code 3\n.*no database/],
  );
  await hosts[0].kubectl('delete pod lost crash --now');
});

longTest('a firewall that has lost its rules, and no CoreDNS', async () => {
  await hosts[0].kubectl('-n kube-system delete deployment coredns');
  await hosts[1].sh(
    `firewall-cmd --list-rich-rules | grep -E '10250|8472' | while read -r rule; do firewall-cmd --remove-rich-rule "$rule"; done`,
  );
  const { faults } = await diagnosed(
    [WORKER, /traffic from doctor1 to its .*10250\/tcp.* is blocked/, '8472'],
    [undefined, 'coredns is missing'],
  );
  // `up` ends by testing DNS, so CoreDNS has to come back first.
  await mend(...faults.toReversed());
});

longTest('expired certificates, and an etcd without its manifest, while the API is down', async () => {
  const [cp] = hosts;
  // The timer would renew them before doctor could look.
  await cp.sh('systemctl stop provision-certificates.timer');
  await cp.sh(`mv ${ETCD} /root; cat >/root/short.yaml; kubeadm certs renew all --config /root/short.yaml`, {
    input: `${KUBEADM}certificateValidityPeriod: 1s`,
  });
  await cp.once('! pgrep -x etcd', 'true');
  const { faults, notChecked } = await diagnosed(
    [CP, /the certificate \S+ and \d+ more expired on/, 'is valid until'],
    [CP, 'etcd has no manifest'],
  );
  expect(notChecked).toContainEqual(expect.objectContaining({ subject: 'the Nodes' }));
  await cp.sh(`mv /root/etcd.yaml ${ETCD}`);
  await mend(faults[0]);
  await cp.sh('systemctl start provision-certificates.timer');
  await diagnosed();
});

longTest('a report has logs, configs and versions, and none of the secrets', async () => {
  const [cp, worker] = hosts;
  const proxyPassword = 'proxy-Pw@91c2';
  await inventoryFor(
    hosts,
    { ...SETTINGS, proxy: { url: 'http://proxy.example:3128', username: 'bob', password: proxyPassword } },
    file,
  );
  await succeeds('up', file, '--tags', 'proxy');
  await inventoryFor(hosts, SETTINGS, file);
  const db2File = join(dirname(file), 'inventory.db2-password');
  const db2Password = readFileSync(db2File, 'utf8').trim();
  // The report must find this one in Db2's container, as it finds the proxy's on the hosts.
  writeFileSync(db2File, '');

  // The cluster's real secrets go where careless programs and people leave them.
  await cp.write('/root/plain.yaml', KUBEADM);
  const log = (name: string) => `| tee /var/log/provision/${name}.log`;
  const [token, certificateKey, webToken, keys, adminConf] = await Promise.all([
    cp.sh(`kubeadm token create --print-join-command ${log('join')} | grep -oP -- '--token \\w+\\.\\K\\w+'`),
    cp.sh(`kubeadm init phase upload-certs --upload-certs --config /root/plain.yaml ${log('upload')} | tail -n 1`),
    cp.kubectl(`create token default ${log('token')} | cut -d. -f3`),
    cp.sh(
      `cat /etc/kubernetes/pki/{ca,sa,etcd/ca}.key /var/lib/kubelet/pki/kubelet.key ${log('keys')} | grep -v -- ----`,
    ),
    cp.sh(`cat /etc/kubernetes/admin.conf ${log('admin')} | sed -n 's/.*client-key-data: //p'`),
  ]);
  await cp.write(
    '/etc/keepalived/keepalived.conf',
    'vrrp_instance a {\n  authentication {\n    auth_pass vrrpPw42\n  }\n}\n',
  );
  await worker.write(
    '/etc/systemd/system/kubelet.service.d/90-leak.conf',
    `[Service]\nExecStartPre=/bin/echo leaked ${db2Password} and ${MIRROR_PASSWORD} and ${proxyPassword} and vrrpPw42
ExecStartPre=/bin/sh -c 'cat /etc/provision/proxy.env /etc/containerd/certs.d/*/hosts.toml /root/.docker/config.json; sleep 1'\n`,
  );
  await worker.sh(
    'systemctl daemon-reload; systemctl restart kubelet; seq 3000000 | paste -s >/var/log/provision/a-huge.log',
  );

  const folder = scratchFolder();
  const archive = join(folder, 'report.tgz');
  const { report } = await diagnosis('--report', archive);
  expect(report.missing).toEqual([]);
  expect(statSync(archive).mode & 0o777).toBe(0o600);
  expect((await run(['tar', '-C', folder, '--strip-components=1', '-xzf', archive])).code).toBe(0);
  const read = (path: string) => readFileSync(join(folder, path), 'utf8');
  expect(read(`hosts/${WORKER}/logs/kubelet.log`)).toContain('leaked ******** and');
  expect(read(`hosts/${WORKER}/versions.txt`)).toContain('kubelet-1.34');
  expect(read(`hosts/${CP}/logs/provision.log`)).toContain('kubeadm join');
  expect(read(`hosts/${CP}/logs/etcd.log`)).toContain('"level":"info"');
  expect(read(`hosts/${CP}/config/kube-apiserver.yaml`)).toContain('--advertise-address');
  expect(read(`hosts/${CP}/config/containerd.toml`)).toContain('SystemdCgroup');
  expect(read(`hosts/${CP}/cluster/objects.txt`)).toContain('coredns');

  const login = Buffer.from(`bob:${MIRROR_PASSWORD}`).toString('base64');
  const secrets = [
    await hosts[0].sh(`grep -oE '[A-Za-z0-9+/]{43}=' /etc/kubernetes/pki/provision/encryption.yaml`),
    ...[
      token,
      certificateKey,
      webToken,
      adminConf.slice(200, 240),
      ...keys.split('\n').filter(({ length }) => length > 20),
    ],
    ...[db2Password, MIRROR_PASSWORD, login, proxyPassword, encodeURIComponent(proxyPassword), 'vrrpPw42'],
  ];
  for (const path of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    const found = statSync(join(folder, path));
    if (!found.isFile() || path === 'report.tgz') continue;
    expect(found.size, path).toBeLessThan(1.1 * 2 ** 20);
    const text = read(path);
    expect(
      secrets.filter((secret) => text.includes(secret)),
      path,
    ).toEqual([]);
  }
});

longTest('a host is switched off', async () => {
  await hosts[1].kill();
  const { notChecked } = await diagnosed([WORKER, 'the host is out of reach']);
  expect(notChecked).toContainEqual({ subject: 'the kubelet', host: WORKER, reason: 'the host is out of reach' });
});
