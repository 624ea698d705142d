// The main job on three hosts, as one story: plan, build, do nothing, repair, come back from a restart.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { bootIds, cordonsDuring, expectRebootResumed, expectWorkerDrained } from './checks/maintenance.js';
import { expectNoDataStranded } from './checks/stranded-data.js';
import { install } from './support/installed.js';
import {
  eventually,
  inventoryFor,
  type LabHost,
  longTest,
  offerDebs,
  provision,
  run,
  scratchFolder,
  useHosts,
} from './support/index.js';
import { answersOn, changedFilesSince, expectOk, markTime, readyNodes, runningSince } from './support/looks.js';
import { offerStandIns } from './support/sample-packages.js';

// The cluster is a mixed one: the worker that runs Db2 is plain Debian, with apt and ufw.
const hosts = useHosts('main', 3, { os: ['centos:9', 'centos:9', 'debian:13'] });
const savedPlan = join(scratchFolder(), 'plan.json');
let inventory: string;
let first: LabHost, second: LabHost, third: LabHost;

const everywhere = (script: string) => Promise.all(hosts.map((host) => host.sh(script)));
const db2Connects = () => third.sh(`docker exec db2 su - db2inst1 -c 'db2 connect to sample'`);
const dashboard = (path: string, ...options: string[]) =>
  run(['curl', '-skm5', '-o/dev/null', '-w%{http_code}', ...options, `https://${second.address}:31000${path}`]);

beforeAll(async () => {
  [first, second, third] = hosts as [LabHost, LabHost, LabHost];
  const worker = { labels: { disk: 'ssd' }, taints: ['dedicated=db:PreferNoSchedule'] };
  inventory = await inventoryFor(hosts, { hosts: { [third.name]: worker } });
});

describe('on bare hosts', () => {
  it('plan lists the work with diffs, and changes nothing', async () => {
    const state = `hostname; cat /proc/sys/net/ipv4/ip_forward
      if [ -e /etc/debian_version ]; then dpkg-query -W; ufw status verbose; else rpm -qa | sort; firewall-cmd --list-all; fi`;
    await Promise.all(hosts.map(markTime));
    const before = await everywhere(state);

    const plan = await provision(['plan', inventory, '--exit-code', '--out', savedPlan]);
    expect(plan.code, plan.output).toBe(3);
    expect(plan.stdout).toContain(`+${first.address} api.lab.internal`);
    expect(plan.stdout).toContain('+SELINUX=permissive');
    expect(plan.stdout).toContain('+SystemdCgroup = true');
    const exposed = plan.stdout.slice(plan.stdout.indexOf('reachable from outside'));
    for (const port of ['6443', '31000', '50000']) expect(exposed).toContain(port);

    expect(await Promise.all(hosts.map(changedFilesSince))).toEqual(['', '', '']);
    expect(await everywhere(state)).toEqual(before);
  });

  it('status says that there is no cluster yet', async () => {
    const status = await provision(['status', inventory]);
    expect(status.code).toBe(1);
    expect(status.stdout).toContain('not built yet');
  });

  it('up, installed from the packed tarball, applies that plan and says what to do next', async () => {
    const { program } = await install('tarball', scratchFolder(), { global: true });
    const up = await provision(['up', inventory, '--plan', savedPlan], { program });
    expectOk(up);
    expect(up.stdout).toContain('provision kubeconfig');
    expect(up.stdout).toMatch(/https:\/\/\S+:31000/);
    expect(up.stdout).toContain(`${third.address}:50000`);
    expect(await readyNodes(first)).toEqual(hosts.map(({ name }) => name));
    expect(await first.kubectl('get pods -A --no-headers')).not.toMatch(/ 0\/\d/);
    await db2Connects();
  });
});

describe('the built cluster', () => {
  it('has each host prepared', async () => {
    for (const host of hosts) {
      expect(await host.sh('hostname; cat /etc/hostname')).toBe(`${host.name}\n${host.name}`);
      expect(await host.sh(`getent ahostsv4 ${second.name}`)).toContain(second.address);
      expect(await host.sh(`awk '!/^#/ && $3 == "swap"' /etc/fstab`)).toBe('');
      expect(await host.sh('sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables')).toBe('1\n1');
      expect(await host.sh(`docker info -f '{{.CgroupDriver}}'`)).toBe('systemd');
      expect(await host.sh('containerd config dump')).toContain('SystemdCgroup = true');
      expect(await host.sh('grep ^cgroupDriver /var/lib/kubelet/config.yaml')).toBe('cgroupDriver: systemd');
      expect(await host.sh('systemctl is-enabled kubelet containerd docker | sort -u')).toBe('enabled');
    }
    for (const host of [first, second]) {
      expect(await host.sh('grep ^SELINUX= /etc/selinux/config')).toBe('SELINUX=permissive');
      expect(await host.sh('systemctl is-enabled firewalld')).toBe('enabled');
    }
    expect(await third.sh('systemctl is-enabled ufw; ufw status | head -n 1')).toBe('enabled\nStatus: active');
    expect(await third.sh('apt-mark showhold')).toMatch(/kubeadm\nkubectl\nkubelet/);
  });

  it("had fetched the workers' first images before their kubelets asked", async () => {
    const events = await first.kubectl('get events -A --no-headers -o custom-columns=:.source.host,:.message');
    for (const image of ['kube-proxy', 'flannel', 'flannel-cni-plugin'])
      expect(events).toMatch(new RegExp(`^${second.name} +Container image ".*/${image}:.*" already present`, 'm'));
    expect(events).not.toMatch(new RegExp(`^${second.name} +Pulling image ".*(kube-proxy|flannel)`, 'm'));
  });

  it("has the inventory's addresses, labels and taints on its Nodes", async () => {
    const { items } = JSON.parse(await first.kubectl('get nodes -o json'));
    expect(items.map((node) => node.status.addresses[0].address)).toEqual(hosts.map(({ address }) => address));
    expect(items[0].spec.taints).toEqual([{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }]);
    expect(items[2].metadata.labels.disk).toBe('ssd');
    expect(items[2].spec.taints).toEqual([{ key: 'dedicated', value: 'db', effect: 'PreferNoSchedule' }]);
  });

  it('passes verify, which leaves nothing behind', async () => {
    const objects = () => first.kubectl('get namespaces,pods,services -A -o name');
    const before = await objects();
    expectOk(await provision(['verify', inventory]));
    expect(await objects()).toBe(before);
    expectOk(await provision(['status', inventory]));
  });

  it('opens the API, the Dashboard and Db2 to the outside, and the kubelet and etcd to peers only', async () => {
    expect((await dashboard('/')).stdout).toBe('200');
    expect(await answersOn(third.address, 50000)).toBe(true);
    expect(await answersOn(first.address, 6443)).toBe(true);
    expect(await answersOn(first.address, 10250)).toBe(false);
    expect(await answersOn(first.address, 2379)).toBe(false);
    expect(await answersOn(third.address, 10250)).toBe(false);
    expect(await answersOn(third.address, 31000)).toBe(true);
    expect((await second.run(`: </dev/tcp/${first.address}/10250`)).code).toBe(0);
    expect((await second.run(`: </dev/tcp/${first.address}/2379`)).code).not.toBe(0);
  });

  it('hands out a kubeconfig that works away from the nodes, and a token for the Dashboard', async () => {
    const file = join(scratchFolder(), 'kubeconfig.yml');
    expectOk(await provision(['kubeconfig', inventory, '--output', file]));
    expect(statSync(file).mode & 0o777).toBe(0o600);
    const kubeconfig = readFileSync(file, 'utf8');
    expect(parse(kubeconfig).clusters[0].cluster.server).toBe(`https://${first.address}:6443`);
    expect(await second.sh('kubectl --kubeconfig /dev/stdin get nodes -o name', { input: kubeconfig })).toContain(
      'main3',
    );
    expect(await first.sh(`su - lab -c 'kubectl get nodes -o name'`)).toContain('main3');

    const token = (await provision(['token', inventory])).stdout.trim();
    expect((await dashboard('/api/v1/namespaces', '-H', `Authorization: Bearer ${token}`)).stdout).toBe('200');
    expect((await dashboard('/api/v1/namespaces')).stdout).toBe('401');
  });

  it('lets exec use kubectl, and is not mistaken for the cluster of a copied inventory', async () => {
    const exec = await provision(['exec', first.name, '-i', inventory, '--', 'kubectl', 'get', 'nodes']);
    expect(exec.stdout).toMatch(/main3 +Ready/);
    const reset = await provision(['reset', await inventoryFor(hosts, { name: 'copy' }), '--check']);
    expect([reset.code, reset.output]).toEqual([1, expect.stringContaining('belong to the cluster "lab"')]);
  });

  it('lets no node leave with a local volume, and names the pods that lose data', () =>
    expectNoDataStranded(first, second, inventory));

  it('keeps no join token', async () => {
    const secrets = await first.kubectl(`-n kube-system get secrets -o jsonpath='{.items[*].data.expiration}'`);
    for (const expiry of secrets.split(' ').filter(Boolean))
      expect(Date.parse(atob(expiry))).toBeLessThan(Date.now() + 60_000);
    expect(await second.sh('ls /run/provision')).not.toContain('kubeadm-join');
  });

  it('is left alone by a second up, in at most 6 round trips a host', async () => {
    const before = await Promise.all(hosts.map(runningSince));
    const up = await provision(['up', inventory, '--json']);
    expectOk(up);
    const { summary } = up;
    for (const { name } of hosts) {
      expect(summary.hosts[name]).toMatchObject({ changed: 0, failed: 0 });
      expect(summary.hosts[name].roundTrips).toBeLessThanOrEqual(6);
    }
    expect(await Promise.all(hosts.map(runningSince))).toEqual(before);
    expectOk(await provision(['plan', inventory, '--exit-code']));
  });
});

describe('after drift by hand', () => {
  const flipDriver = `sed -i 's/SystemdCgroup = true/SystemdCgroup = false/' /etc/containerd/config.toml; systemctl restart containerd`;
  const drift = () =>
    [
      `${first.name} flannel`,
      `${first.name} hosts-file`,
      `${second.name} bridge-netfilter`,
      `${second.name} containerd`,
      `${second.name} kubelet`,
      `${third.name} containerd`,
      `${third.name} db2`,
      `${third.name} node-settings`,
    ].sort();

  beforeAll(async () => {
    await first.sh(`sed -i '/ ${third.name}$/d' /etc/hosts`);
    await first.kubectl(`-n kube-flannel delete daemonset kube-flannel-ds`);
    await first.kubectl(`label node ${third.name} disk-`);
    await second.sh(`sysctl -w net.bridge.bridge-nf-call-iptables=0; systemctl disable kubelet; ${flipDriver}`);
    await third.sh(`docker stop db2; ${flipDriver}`);
  });

  it('plan shows that drift alone', async () => {
    const plan = await provision(['plan', inventory, '--json', '--exit-code']);
    expect(plan.changed).toEqual(drift());
    expect(plan.code).toBe(3);
  });

  it('up changes nothing without consent to the restarts', async () => {
    const up = await provision(['up', inventory]);
    expect(up.code, up.output).toBe(2);
    expect(up.output).toContain('--allow restart');
    expect(await first.sh('cat /etc/hosts')).not.toContain(third.name);
  });

  it('up --yes repairs it, restarting one node at a time', async () => {
    const untouched = await first.sh('systemctl show -p InvocationID containerd');
    // Each restart is made to last, so that two at once could not be missed.
    const slowStart = '[Service]\nExecStartPre=/bin/sleep 2\n';
    for (const host of [second, third])
      await host.write('/run/systemd/system/containerd.service.d/slow.conf', slowStart);

    const up = await provision(['up', inventory, '--yes', '--json']);
    expectOk(up);
    expect(up.changed).toEqual(drift());

    const moments = 'ActiveExitTimestampMonotonic ActiveEnterTimestampMonotonic';
    const downtimes = await Promise.all(
      [second, third].map(async (host) =>
        (await host.sh(`for key in ${moments}; do systemctl show --value -p $key containerd; done`))
          .split('\n')
          .map(Number),
      ),
    );
    const [earlier, later] = downtimes.sort((left, right) => left[0]! - right[0]!);
    expect(earlier![1]! - earlier![0]!).toBeGreaterThan(2e6);
    expect(later![0]).toBeGreaterThan(earlier![1]!);
    expect(await first.sh('systemctl show -p InvocationID containerd')).toBe(untouched);

    expect(await first.sh(`getent hosts ${third.name}`)).toContain(third.address);
    expect(await second.sh('sysctl -n net.bridge.bridge-nf-call-iptables; systemctl is-enabled kubelet')).toBe(
      '1\nenabled',
    );
    expect(await third.sh('containerd config dump')).toContain('SystemdCgroup = true');
    expect(await first.kubectl(`-n kube-flannel get ds kube-flannel-ds -o jsonpath='{.status.numberReady}'`)).toBe('3');
    await db2Connects();
    expectOk(await provision(['plan', inventory, '--exit-code']));
  });
});

describe('maintenance', () => {
  it('patch reboots members only with consent, one at a time and drained', async () => {
    await offerStandIns([second], 'firmware', [['linux-firmware', '1.0']]);
    await offerDebs([third], 'microcode', [{ name: 'intel-microcode', version: '1.0-1' }]);
    await Promise.all([
      second.sh('dnf -y install linux-firmware'),
      third.sh('apt-get update; apt-get -y install intel-microcode'),
    ]);
    const command = ['patch', inventory, '--limit', 'worker', '--allow'];
    const before = await bootIds(hosts);

    const refused = await provision([...command, 'upgrade']);
    expect(refused.code, refused.output).toBe(2);
    expect(refused.output).toContain('--allow reboot');

    const pods = () => first.kubectl('-n kubernetes-dashboard get pods -o name');
    const podsBefore = (await pods()).split('\n');
    const cordons = await cordonsDuring(first, async () => expectOk(await provision([...command, 'upgrade,reboot'])));
    expect(cordons).toEqual(['', second.name, '', third.name, '']);
    expect((await bootIds(hosts)).map((id, index) => id === before[index])).toEqual([true, false, false]);
    for (const pod of podsBefore) expect(await pods()).not.toContain(pod);
    expect(await readyNodes(first)).toHaveLength(3);
    await db2Connects();
  });

  it('a drained host stays out of service, Db2 included, until uncordon', () =>
    expectWorkerDrained(first, third, inventory));

  longTest('reboot goes on where it was killed', () => expectRebootResumed(hosts, inventory));
});

describe('after every host restarts', () => {
  it('the cluster and Db2 come back unaided', async () => {
    await Promise.all(hosts.map((host) => host.restart()));
    const patiently = { timeoutMs: 300_000, intervalMs: 1000 };
    await eventually(db2Connects, patiently);
    await eventually(async () => (await dashboard('/')).stdout === '200', patiently);
    await eventually(async () => {
      const boots = await first.kubectl(
        `get nodes -o jsonpath='{range .items[*]}{.status.nodeInfo.bootID}{"\\n"}{end}'`,
      );
      expect(boots.split('\n')).toEqual(await everywhere('cat /proc/sys/kernel/random/boot_id'));
      expect(await readyNodes(first)).toHaveLength(3);
      expect(await first.kubectl('get pods -A --no-headers')).not.toMatch(/ 0\/\d/);
    }, patiently);
    expectOk(await provision(['verify', inventory]));
    expectOk(await provision(['plan', inventory, '--exit-code']));
  });
});
