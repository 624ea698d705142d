import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { expectEncrypted, expectPrivateFiles } from './checks/encryption.js';
import { expectControlPlaneDrained, expectControlPlanesRebooted } from './checks/maintenance.js';
import { expectRenewalByTimer } from './checks/renewal.js';
import { expectSnapshotFromReset } from './checks/snapshots.js';
import {
  eventually,
  GATEWAY,
  inventoryFor,
  longTest,
  provision,
  run,
  scratchFolder,
  startProvision,
  useHosts,
} from './support/index.js';
import { runningContainers } from './support/looks.js';
import { inTerminal } from './support/terminal.js';

const MINUTES = 60_000;
const NAME = 'api.lab.internal';

/** One cluster, from its birth to its reset. Each test goes on from where the one before it ended. */
describe('a cluster that grows, loses hosts and shrinks', () => {
  const hosts = useHosts('ha', 4);
  const host = (name) => hosts.find((one) => one.name === name);
  const file = join(scratchFolder(), 'inventory.yml');
  const virtualIp = () => hosts[0].spareAddress;

  /** Rewrites the inventory, which also takes in the host key of a reinstalled host. */
  function describeCluster(controlPlanes, workers, kubernetes = {}, more = {}) {
    const roles = (name) => [controlPlanes.includes(name) ? 'control-plane' : 'worker'];
    const names = [...controlPlanes, ...workers];
    const overrides = {
      hosts: Object.fromEntries(names.map((name) => [name, { roles: roles(name) }])),
      ssh: { timeout: 5 },
      kubernetes,
      addons: { dashboard: false },
      db2: undefined,
      ...more,
    };
    return inventoryFor(names.map(host), overrides, file);
  }

  async function succeed(...args) {
    const result = await provision([args[0], file, ...args.slice(1), '--json'], { timeoutMs: 14 * MINUTES });
    // Of a run that was killed at its limit, the last steps tell where it hung.
    const telling = result.signal ? result.steps.slice(-5) : result.steps.filter((step) => step.status === 'failed');
    expect(result.code, `${JSON.stringify(telling, null, 2)}\n${result.stderr}`).toBe(0);
    return result;
  }

  const nodesSeenBy = (name) => host(name).kubectl(`get nodes -o jsonpath='{.items[*].metadata.name}'`);
  const apiAddressOn = (name) => host(name).sh(`getent hosts ${NAME} | cut -d' ' -f1`);
  const holdsVirtualIp = async (name) => (await host(name).sh(`ip -o address show to ${virtualIp()}`)) !== '';
  const invocations = (name, units) => host(name).sh(`systemctl show -p InvocationID ${units}`);
  const answersAt = async (address) =>
    (await run(['curl', '-skf', '--noproxy', '*', '--max-time', '1', `https://${address}/readyz`])).code === 0;

  async function etcdMembers(name) {
    const pki = '/etc/kubernetes/pki/etcd';
    const identity = `--cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key`;
    const list = await host(name).kubectl(`-n kube-system exec etcd-${name} -- etcdctl ${identity} member list`);
    return list
      .split('\n')
      .map((line) => line.split(', ')[2])
      .sort();
  }

  async function expectClean(name) {
    const left = await host(name).sh(`
      find /etc/kubernetes /var/lib/etcd /var/lib/kubelet /etc/cni/net.d /run/flannel ~lab/.kube -type f ! -name .kubelet-keep 2>/dev/null || true
      ctr -n k8s.io tasks list -q
      pgrep -ax catatonit || true
      { ip -o link; ip -o address; iptables-save; firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones; cat /etc/hosts; } |
        grep -E 'cni0|flannel|KUBE-|FLANNEL-|provision-|6443|10[.]244[.]|${NAME}|${virtualIp()}/' || true
      for unit in kubelet keepalived provision-split-guard; do systemctl is-active --quiet $unit && echo $unit runs || true; done`);
    expect(left, name).toBe('');
  }

  test('is born with one control plane, and takes a worker under --limit', async () => {
    await describeCluster(['ha1'], []);
    await succeed('up');
    const hostsFile = await host('ha1').sh('cat /etc/hosts');

    await describeCluster(['ha1'], ['ha4']);
    const { stdout, stderr } = await succeed('up', '--limit', 'ha4');
    expect(await nodesSeenBy('ha1')).toBe('ha1 ha4');
    expect(stdout + stderr).toMatch(/still pending on ha1: ha4 in \/etc\/hosts and in the firewall/);
    expect(await host('ha1').sh('cat /etc/hosts')).toBe(hostsFile);
    // A later test's empty plan shows that the taint goes again.
    expect(await host('ha1').kubectl('get node ha4 -o jsonpath={.spec.taints}')).toContain('provision/awaiting-peers');
  });

  test('refuses a virtual IP that is in use, or outside the subnet', async () => {
    for (const [address, problem] of [
      [host('ha3').address, 'is in use'],
      ['192.0.2.50', 'is outside its subnet'],
    ]) {
      await describeCluster(['ha1'], ['ha4'], { virtualIp: address });
      const { code, output } = await provision(['up', file, '--yes']);
      expect([code, output]).toEqual([1, expect.stringContaining(problem)]);
    }
    expect((await host('ha1').run('rpm -q keepalived')).code).toBe(1);
  });

  test('grows to three control planes behind a virtual IP, and restarts nothing on the worker', async () => {
    const running = () =>
      Promise.all([
        invocations('ha1', 'kubelet containerd docker'),
        invocations('ha4', 'kubelet containerd docker'),
        runningContainers(host('ha4')),
      ]);
    const before = await running();
    await describeCluster(['ha1', 'ha2', 'ha3'], ['ha4'], { virtualIp: virtualIp() });
    await succeed('up', '--yes');

    expect(await etcdMembers('ha1')).toEqual(['ha1', 'ha2', 'ha3']);
    expect(await running()).toEqual(before);
    await expectEncrypted(['ha1', 'ha2', 'ha3'].map(host));
    await expectPrivateFiles(hosts);
    expect(await apiAddressOn('ha4')).toBe(virtualIp());
    expect(await host('ha4').sh(`cat /proc/$(pgrep -x kube-proxy)/root/etc/hosts`)).toContain(`${virtualIp()} ${NAME}`);
    expect((await succeed('plan', '--exit-code')).changed).toEqual([]);
  });

  const PLANES = ['ha1', 'ha2', 'ha3'];
  const holders = async () => {
    const holds = await Promise.all(PLANES.map(holdsVirtualIp));
    return PLANES.filter((_, index) => holds[index]);
  };
  const ownApi = (name, args) => host(name).kubectl(`--server https://${host(name).address}:6443 ${args}`);
  const archive = (name) => join(dirname(file), `${name}.tar.gz`);

  async function failedInStatus() {
    const { items } = JSON.parse((await provision(['status', file, '--json'])).stdout);
    return items.flatMap(({ state, detail }) => (state === 'failed' ? detail : [])).join('\n');
  }

  test('names a control plane that is cut off, which never takes the address', async () => {
    const [holder] = await holders();
    const cut = PLANES.find((name) => name !== holder);
    const others = PLANES.filter((name) => name !== cut).map((name) => host(name).address);
    const rules = (verb) => `iptables ${verb} INPUT -s ${others} -j DROP; iptables ${verb} OUTPUT -d ${others} -j DROP`;
    await host(cut).sh(rules('-I'));
    try {
      await eventually(async () => expect(await failedInStatus()).toContain(`${cut} is cut off from the others`));
      expect((await provision(['plan', file])).output).toContain(`${cut} is cut off from the others`);
      expect(await holders()).toEqual([holder]);
      const mac = await host(holder).sh('cat /sys/class/net/eth0/address');
      expect(await host('ha4').sh(`ip neighbour show to ${virtualIp()}`)).toContain(mac);
    } finally {
      await host(cut).sh(rules('-D'));
    }
    await eventually(() => answersAt(`${host(cut).address}:6443`));
  });

  test('moves the address before it renews the certificates of its holder', async () => {
    const [holder] = await holders();
    const renewal = succeed('certs', '--renew', '--yes', '--limit', holder);
    await host(holder).once(
      'systemctl is-active --quiet provision-job-kubeadm-certs',
      `[ -z "$(ip -o address show to ${virtualIp()})" ]`,
    );
    await renewal;
    expect(await holders()).toEqual([expect.not.stringContaining(holder)]);
  });

  longTest('drains the holder of the address, and then no second control plane', async () => {
    const [holder] = await holders();
    await expectControlPlaneDrained([holder, PLANES.find((name) => name !== holder)].map(host), virtualIp(), file);
  });

  longTest('reboots its control planes with no outage', () =>
    expectControlPlanesRebooted(PLANES.map(host), host('ha4'), virtualIp(), file),
  );

  longTest('has its short-lived certificates renewed by the timers, one host at a time', () =>
    expectRenewalByTimer(PLANES.map(host)),
  );

  longTest('names a lost quorum, and comes back from the data of the one survivor', async () => {
    await ownApi('ha3', 'create configmap oldest');
    await Promise.all(['ha1', 'ha2'].map((name) => host(name).kill()));
    // After a start without a quorum, etcd does not open its client port.
    await host('ha3').restart();
    await eventually(async () => expect(await failedInStatus()).toContain('lost its quorum: 1 of 3 members run'));
    const { output } = await succeed('backup', '--output', archive('survivor'));
    expect(output).not.toContain('could not be read');

    await describeCluster(['ha3'], ['ha4'], { virtualIp: virtualIp() });
    await succeed('restore', archive('survivor'), '--yes');
    await ownApi('ha3', 'get configmap oldest');
    await ownApi('ha3', 'create configmap newest');
    // This closes etcd's ports to the lost hosts. CoreDNS may still be placed on them.
    await succeed('up', '--tags', 'firewall,virtual-ip', '--skip-tags', 'network-proof');
  });

  longTest('keeps the two that come back from serving the old cluster, and names the split', async () => {
    await Promise.all(['ha1', 'ha2'].map((name) => host(name).start()));
    for (const name of ['ha1', 'ha2'])
      await host(name).once('[ ! -e /etc/kubernetes/manifests/kube-apiserver.yaml ] && ! pgrep -x kube-apiserver', '');
    await eventually(async () => expect(await holders()).toEqual(['ha3']));
    await host('ha3').kubectl('get configmap newest');

    const named = 'a restore left ha1, ha2 behind';
    expect(await failedInStatus()).toContain(named);
    expect((await provision(['plan', file])).output).toContain(named);
  });

  longTest('joins them again only with consent, and keeps their old data', async () => {
    await describeCluster(PLANES, ['ha4'], { virtualIp: virtualIp() });
    expect((await provision(['up', file])).code).toBe(2);
    await succeed('up', '--allow', 'remove');

    expect(await etcdMembers('ha3')).toEqual(PLANES);
    for (const name of ['ha1', 'ha2']) {
      await ownApi(name, 'get configmap newest');
      await host(name).sh('grep -q /registry/configmaps/default/oldest /var/lib/provision/backups/etcd.*/snap/db');
    }
    await eventually(() => succeed('status'));
  });

  test('is restored onto all three control planes', async () => {
    await ownApi('ha1', 'create configmap kept');
    await succeed('backup', '--output', archive('three'));
    await ownApi('ha1', 'delete configmap kept');
    await succeed('restore', archive('three'), '--yes');

    await eventually(() => ownApi('ha3', 'create configmap later'));
    for (const name of PLANES) await eventually(() => ownApi(name, 'get configmap kept later'));
    expect(await eventually(() => etcdMembers('ha2'))).toEqual(PLANES);
  });

  let lost;
  let survivors;

  test('answers again within 15 s of losing the host with the address, and status names it', async () => {
    await eventually(async () => expect(await holders()).toHaveLength(1));
    [lost] = await holders();
    survivors = PLANES.filter((name) => name !== lost);

    await host(lost).kill();
    await eventually(() => answersAt(`${virtualIp()}:6443`), { timeoutMs: 15_000 });

    const status = await provision(['status', file, '--json']);
    const items = JSON.parse(status.stdout).items;
    expect(status.code).toBe(1);
    expect(items).toContainEqual(expect.objectContaining({ kind: 'host', name: lost, state: 'failed' }));
    expect(items.find(({ kind }) => kind === 'etcd').detail).toBe(`2 of 3 up, 2 needed; ${lost} is down`);
    expect(items.find(({ kind }) => kind === 'virtual-ip').state).toBe('ok');
    expect((await provision(['kubeconfig', file])).stdout).toContain(`server: https://${virtualIp()}:6443`);

    // kube-proxy was born pointing at the first control plane, and only a working watch gives it this Service.
    await eventually(() => host(survivors[0]).kubectl('create service clusterip later --tcp=80'));
    await eventually(() => host('ha4').sh('iptables-save | grep -q default/later'), { timeoutMs: 2 * MINUTES });
  });

  test('refuses to remove or restart a second control plane meanwhile', async () => {
    const [name] = survivors;
    const removal = await provision(['remove-node', file, name, '--yes']);
    expect([removal.code, removal.output]).toEqual([1, expect.stringContaining("would break etcd's quorum")]);
    expect(await host(name).kubectl(`get node ${name} -o jsonpath='{.spec.unschedulable}'`)).toBe('');

    const before = await invocations(name, 'containerd');
    const runtime = { containerd: { debug: { level: 'warn' } } };
    await describeCluster(['ha1', 'ha2', 'ha3'], ['ha4'], { virtualIp: virtualIp() }, { runtime });
    const restart = await provision(['up', file, '--yes', '--limit', name, '--tags', 'containerd']);
    expect([restart.code, restart.output]).toEqual([1, expect.stringContaining('etcd would have 1 of 3 members up')]);
    expect(await invocations(name, 'containerd')).toBe(before);
  });

  test('removes a worker that is no longer listed only when asked, and cleans it when it is', async () => {
    await describeCluster(['ha1', 'ha2', 'ha3'], [], { virtualIp: virtualIp() });
    const plan = await succeed('remove-node', 'ha4', '--check');
    expect(plan.steps.flatMap(({ changes = [] }) => changes.map(({ summary }) => summary))).toEqual([
      'drain ha4',
      'delete the Node ha4',
    ]);
    expect((await provision(['remove-node', file, 'ha4'])).code).toBe(2);
    expect(await nodesSeenBy(survivors[0])).toContain('ha4');

    // A test pod, as a run that is killed in its test of the network leaves it.
    await host(survivors[0]).kubectl(
      `-n kube-system run provision-verify-9 -l provision/verify=9 --image none --overrides '{"spec":{"nodeName":"ha4"}}'`,
    );
    await succeed('remove-node', 'ha4', '--yes');
    expect(await nodesSeenBy(survivors[0])).toBe('ha1 ha2 ha3');

    await describeCluster(['ha1', 'ha2', 'ha3'], ['ha4'], { virtualIp: virtualIp() });
    const terminal = inTerminal(['remove-node', file, 'ha4'], dirname(file));
    await terminal.press('Go ahead', '');
    // After the plan was made, the kubelet registers its Node again, and a pod's shim gets stuck.
    await host('ha4').sh('systemctl restart kubelet');
    await eventually(async () => expect(await nodesSeenBy(survivors[0])).toContain('ha4'));
    await host('ha4').jamPod();
    await terminal.answer('', 'y');
    expect(await terminal.exitCode, terminal.screen()).toBe(0);
    expect(await nodesSeenBy(survivors[0])).toBe('ha1 ha2 ha3');
    await expectClean('ha4');
    await host('ha4').stop();
  });

  longTest(
    'joins the lost control plane again once it is reinstalled, though the first join dies, and leaves the address where it is',
    async () => {
      const uid = () => host(survivors[0]).kubectl(`get namespace kube-system -o jsonpath='{.metadata.uid}'`);
      const state = () =>
        Promise.all([uid(), ...survivors.flatMap((name) => [holdsVirtualIp(name), invocations(name, 'keepalived')])]);
      const before = await state();
      await host(lost).wipe();
      await describeCluster(['ha1', 'ha2', 'ha3'], [], { virtualIp: virtualIp() });
      const first = startProvision(['up', file]);
      await host(lost).once('[ -e /etc/kubernetes/manifests/etcd.yaml ]', 'systemctl stop provision-job-kubeadm-join');
      expect((await first.done).code).toBe(1);
      await succeed('up');

      expect(await etcdMembers(lost)).toEqual(['ha1', 'ha2', 'ha3']);
      expect(await state()).toEqual(before);
      expect(await holdsVirtualIp(lost)).toBe(false);
    },
  );

  longTest('removes the first control plane while it is dead, and cleans it when it comes back', async () => {
    await host('ha1').kill();
    await eventually(() => answersAt(`${virtualIp()}:6443`));
    const { steps } = await provision(['up', file, '--json']);
    expect(steps.filter(({ status }) => status === 'failed' || status === 'changed')).toMatchObject([
      { host: 'ha1', task: 'connect' },
    ]);

    const { stdout, stderr } = await succeed('remove-node', 'ha1', '--yes');
    expect(stdout + stderr).toContain('it is not cleaned');
    expect(await etcdMembers('ha2')).toEqual(['ha2', 'ha3']);
    expect(await nodesSeenBy('ha2')).toBe('ha2 ha3');

    await host('ha1').start();
    await succeed('remove-node', 'ha1', '--yes');
    await expectClean('ha1');
  });

  longTest('gives up the virtual IP, and removes the live control plane that the name then points at', async () => {
    await describeCluster(['ha2', 'ha3'], ['ha1'], { certificateNames: [virtualIp()] });
    await succeed('up', '--allow', 'remove');
    expect(await Promise.all(['ha2', 'ha3'].map(holdsVirtualIp))).toEqual([false, false]);
    expect(await apiAddressOn('ha1')).toBe(host('ha2').address);

    await succeed('remove-node', 'ha2', '--yes');
    expect(await apiAddressOn('ha1')).toBe(host('ha3').address);
    expect(await etcdMembers('ha3')).toEqual(['ha3']);
    await expectClean('ha2');
    await host('ha2').stop();
  });

  longTest('is reset only with consent, also when that is killed halfway, and keeps what is not its own', async () => {
    await describeCluster(['ha3'], ['ha1']);
    await host('ha3').sh(`
      firewall-cmd --add-port=8080/tcp
      iptables -N MINE; iptables -A MINE -j RETURN
      echo 'kind: Config' >~lab/.kube/config
      mv /etc/kubernetes/pki/provision.json /root/`);
    const foreign = await provision(['reset', file, '--yes']);
    expect([foreign.code, foreign.output]).toEqual([2, expect.stringContaining('--allow adopt')]);
    await host('ha3').sh('mv /root/provision.json /etc/kubernetes/pki/');
    expect((await provision(['reset', file])).code).toBe(2);
    expect(await nodesSeenBy('ha3')).toBe('ha1 ha3');

    const first = startProvision(['reset', file, '--yes']);
    await host('ha3').once('[ ! -e /var/lib/etcd/member ]', 'systemctl stop provision-job-kubeadm-reset || true');
    first.kill('SIGKILL');
    const { output } = await first.done;
    await succeed('reset', '--yes');
    await expectSnapshotFromReset(host('ha3'), output);

    expect(await host('ha3').sh('cat ~lab/.kube/config; rm ~lab/.kube/config')).toBe('kind: Config');
    for (const name of ['ha1', 'ha3']) await expectClean(name);
    await host('ha3').sh('firewall-cmd --query-port=8080/tcp; iptables -C MINE -j RETURN');
    expect((await succeed('reset', '--yes')).changed).toEqual([]);
  });

  /** A load balancer for one control plane, in this process. */
  let connections = 0;
  const balancer = createServer((client) => {
    connections += 1;
    const server = connect(6443, host('ha3').address);
    for (const socket of [client, server])
      socket.unref().on('error', () => [client, server].map((end) => end.destroy()));
    client.pipe(server).pipe(client);
  });
  afterAll(() => void balancer.close());

  longTest('is built again with another pod range, behind a load balancer', async () => {
    await once(balancer.listen(0, GATEWAY), 'listening');
    const endpoint = `${GATEWAY}:${balancer.address().port}`;
    await describeCluster(['ha3'], ['ha1'], { podCidr: '10.200.0.0/16', endpoint });
    await succeed('up');
    await succeed('verify');

    expect(await host('ha1').sh('ip -o -4 address show cni0')).toContain('10.200.');
    expect(await host('ha1').sh('grep server: /etc/kubernetes/kubelet.conf')).toContain(
      endpoint.replace(GATEWAY, NAME),
    );
    expect(connections).toBeGreaterThan(0);
    expect(await host('ha3').sh('openssl x509 -noout -text -in /etc/kubernetes/pki/apiserver.crt')).toContain(
      `IP Address:${GATEWAY}`,
    );
  });
});
