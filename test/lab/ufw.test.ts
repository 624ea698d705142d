// The cluster's rules and a playbook's, on bare hosts with real ufw. The first two are nodes, and the third a stranger.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import {
  eventually,
  inventoryFor,
  longTest,
  provision,
  removeHosts,
  scratchFolder,
  startHosts,
  succeeds,
  useHosts,
  type LabHost,
} from './support/index.js';

const hosts = useHosts('ufw', 3, { os: 'debian:13' });
const SETTINGS = {
  db2: undefined,
  kubernetes: { podCidr: '10.244.0.0/16', networkPorts: ['7000-7009/tcp', 'ipip', 'icmp'] },
  addons: { metallb: { addresses: ['198.51.100.200-198.51.100.210'] } },
};
const POD = '10.244.0.2';
const NODE_PORT = 30_080;
let cp: LabHost, worker: LabHost, stranger: LabHost;
let inventory: string;
let before: string[];

const TAGS = ['--tags', 'firewall,metallb-firewall', '--skip-tags', 'preflight'];
const up = (file = inventory) => succeeds('up', file, ...TAGS);
const planIsEmpty = (file = inventory) => succeeds('plan', file, ...TAGS, '--exit-code');

const OWNERS_FILES = 'cd /etc/ufw; sha256sum before.rules user.rules user6.rules ufw.conf /etc/default/ufw';
const EVERYTHING = `${OWNERS_FILES}; cat after.rules; iptables -S | sed -En '/provision|ufw-user/p'`;

/** Nothing need listen: ufw drops in silence, so a refusal shows that the packet got through. */
async function reaches(from: LabHost, address: string, port: number, { asPod = false, seconds = 20 } = {}) {
  const call = `${asPod ? 'nsenter --net=/run/netns/pod' : ''} timeout ${seconds} bash -c ': </dev/tcp/${address}/${port}'`;
  const { code, stderr } = await from.run(call);
  return code === 0 || stderr.includes('Connection refused');
}

const isShutOut = async (from: LabHost, address: string, port: number) =>
  !(await reaches(from, address, port, { seconds: 2 }));
const allHold = async (facts: Record<string, Promise<boolean>>) => {
  const answers = await Promise.all(Object.values(facts));
  expect(Object.keys(facts).filter((_, index) => !answers[index])).toEqual([]);
};

/** A network namespace stands in for a pod, and these rules for those of kube-proxy and Flannel. */
const STAND_INS = `
  sysctl -q net.ipv4.ip_forward=1
  ip netns add pod
  ip link add cni0 type veth peer name eth0 netns pod
  ip address add 10.244.0.1/24 dev cni0; ip link set cni0 up
  ip -n pod address add ${POD}/24 dev eth0; ip -n pod link set eth0 up; ip -n pod route add default via 10.244.0.1
  iptables -t nat -A PREROUTING -p tcp --dport ${NODE_PORT} -j DNAT --to ${POD}:80
  iptables -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE`;

beforeAll(async () => {
  [cp, worker, stranger] = hosts;
  inventory = await inventoryFor([cp, worker], SETTINGS);
  await Promise.all([
    cp.sh(`${STAND_INS}
      ufw allow from ${worker.address} to any port 10250 proto tcp comment mine
      ufw deny from ${worker.address} to any port 7005 proto tcp
      ufw default deny outgoing`),
    worker.sh(`ufw disable; ip route add 10.244.0.0/24 via ${cp.address}`),
    stranger.sh(`ip route add 10.244.0.0/24 via ${cp.address}`),
  ]);
  before = await Promise.all([cp, worker].map((host) => host.sh(EVERYTHING)));
  await up();
});

const clusterWorks = () =>
  allHold({
    'the API is open to all': reaches(stranger, cp.address, 6443),
    'a node reaches a listed range': reaches(worker, cp.address, 7001),
    "a node reaches MetalLB's port": reaches(worker, cp.address, 7946),
    'the control plane calls a kubelet': reaches(cp, worker.address, 10_250),
    'a pod reaches its node': reaches(cp, cp.address, 9100, { asPod: true }),
    'a pod calls out': reaches(cp, stranger.address, 22, { asPod: true }),
    'a node reaches its pod': reaches(cp, POD, 80),
    'another node reaches the pod': reaches(worker, POD, 80),
    'a NodePort is open': reaches(stranger, cp.address, NODE_PORT),
    'a stranger is kept from the kubelet': isShutOut(stranger, cp.address, 10_250),
    'a worker is kept from etcd': isShutOut(worker, cp.address, 2379),
    'a node is kept from other ports': isShutOut(worker, cp.address, 9100),
    "the owner's denial holds": isShutOut(worker, cp.address, 7005),
    'other outgoing traffic stays denied': isShutOut(cp, worker.address, 22),
  });

test("opens the cluster's ports to its nodes alone, and changes nothing of the owner's", async () => {
  await clusterWorks();
  expect(before[0]).toContain(await cp.sh(OWNERS_FILES));
  await planIsEmpty();
});

test("Flannel's own rule does not let a stranger route to pods", async () => {
  await cp.sh('iptables -A FORWARD -d 10.244.0.0/16 -j ACCEPT');
  expect(await isShutOut(stranger, POD, 80)).toBe(true);
  await cp.sh('iptables -D FORWARD -d 10.244.0.0/16 -j ACCEPT');
});

test('an inactive ufw stays so, and has the rules once it is enabled; they outlast a reload', async () => {
  expect(await worker.sh('ufw status; iptables -S')).toMatch(/^Status: inactive(?![^]*provision)/);
  await Promise.all([worker.sh('ufw --force enable'), cp.sh('ufw reload')]);
  await Promise.all([clusterWorks(), planIsEmpty()]);
  expect(await isShutOut(stranger, worker.address, 10_250)).toBe(true);
});

test('a change that reached only the kernel, or only the file, is finished', async () => {
  await cp.sh(`iptables -D ufw-after-input -j provision-input
    iptables -A provision-nodes -s ${stranger.address} -j ACCEPT`);
  await worker.sh(`sed -i /provision/d /etc/ufw/after.rules`);
  await succeeds('up', inventory, '--tags', 'firewall', '--skip-tags', 'preflight');
  await allHold({
    "another task's rule, which is yet to be saved again, goes on running": reaches(cp, worker.address, 7946),
    'a node is admitted': reaches(worker, cp.address, 7001),
    'the stranger is not': isShutOut(stranger, cp.address, 7001),
  });
  expect(await worker.sh('cat /etc/ufw/after.rules')).toContain(`-A provision-nodes -s ${cp.address}/32 -j ACCEPT`);
  expect(await worker.sh('iptables -S ufw-after-input | grep -c provision')).toBe('1');
  await up();
});

longTest("preflight names the owner's rule that shuts a node out", async () => {
  const { code, output } = await provision(['plan', inventory, '--tags', 'preflight']);
  expect(code, output).toBe(1);
  expect(output.replace(/\s+/g, ' ')).toContain(`ufw denies 7000-7009/tcp from ${worker.name}, by \`-A ufw-user-input`);
});

longTest('the rules outlast a reboot', async () => {
  await worker.restart();
  await eventually(() => planIsEmpty());
  await allHold({
    'a node is admitted': reaches(cp, worker.address, 10_250),
    'the stranger is not': isShutOut(stranger, worker.address, 10_250),
  });
});

longTest('200 peers are admitted, and dropped when they leave', async () => {
  const peers = Array.from({ length: 200 }, (_, index) => [
    `peer${index}`,
    { address: `203.0.113.${index + 1}`, roles: ['worker'] },
  ]);
  // Hosts beyond --limit are never called.
  const large = await inventoryFor([cp, worker], { ...SETTINGS, hosts: Object.fromEntries(peers) });
  const limited = [large, ...TAGS, '--limit', cp.name];
  await succeeds('up', ...limited);
  await succeeds('plan', ...limited, '--exit-code');
  expect(await cp.sh('iptables -S provision-nodes | grep -c ACCEPT')).toBe('202');
  await up();
  expect(await cp.sh('cat /etc/ufw/after.rules; iptables -S')).not.toContain('203.0.113.');
});

longTest("a host with firewalld too gets the rules in both, and keeps ufw's through firewalld's reload", async () => {
  // Debian 12's firewalld flushes ufw's chains whenever it starts or reloads.
  const [host] = await startHosts('ufwboth', 1, { os: 'debian:12' });
  onTestFinished(() => removeHosts([host]));
  await host.sh(`apt-get update -q; DEBIAN_FRONTEND=noninteractive apt-get install -qy firewalld
    systemctl start firewalld; firewall-cmd --state; ufw reload`);
  const both = await inventoryFor([host], SETTINGS);
  await up(both);
  await planIsEmpty(both);
  expect(await host.sh('ufw status')).toContain('Status: active');
  expect(await reaches(worker, host.address, 6443)).toBe(true);
  await succeeds('reset', both, '--yes');
  expect(await host.sh('firewall-cmd --list-all; iptables -S')).not.toMatch(/6443|provision/);
});

test("reset leaves ufw as it was, with the owner's rule for the same port", async () => {
  await worker.sh('ufw disable');
  await succeeds('reset', inventory, '--yes');
  expect(await Promise.all([cp, worker].map((host) => host.sh(EVERYTHING)))).toEqual(before);
});

describe('the resource `firewall`', () => {
  async function play(tasks: object[], ...flags: string[]) {
    const playbook = join(scratchFolder(), 'site.yml');
    await writeFile(playbook, stringify([{ hosts: 'all', tasks: tasks.map((firewall) => ({ firewall })) }]));
    return provision(['run', playbook, '-i', await inventoryFor([stranger], { db2: undefined }), ...flags]);
  }
  const added = () => stranger.sh('ufw show added');

  test("adds ordinary rules, leaves the owner's like one, and removes them with consent", async () => {
    await stranger.sh('ufw allow proto tcp from 0.0.0.0/0 to any port 8080 comment mine');
    const start = await added();
    const tasks = [
      { port: '6000-6010', from: worker.address },
      { service: 'WWW Full', from: '2001:DB8::/32' },
    ];
    const opened = await play([...tasks, { port: 8080 }]);
    expect(opened.code, opened.output).toBe(0);
    expect(await added()).toMatch(/8080\/tcp comment 'mine'[^]*app 'WWW Full' comment 'provision'/);
    expect(await reaches(worker, stranger.address, 6005)).toBe(true);

    const closing = [...tasks, { port: 8080, from: '::/0' }].map((task) => ({ ...task, state: 'absent' }));
    expect((await play(closing, '--yes')).code).toBe(2);
    const closed = await play(closing, '--allow', 'restrict');
    expect(closed.code, closed.output).toBe(0);
    expect(await added()).toBe(start);
    expect(await isShutOut(worker, stranger.address, 6005)).toBe(true);
  });

  test('never closes its own way in', async () => {
    const { output } = await play([{ service: 'ssh', state: 'absent' }], '--allow', 'restrict');
    expect(output).toContain("would lock provision's own SSH connection out");
    expect(await added()).toContain('ufw allow 22/tcp');
  });

  longTest('saves a rule while the service of an enabled ufw is stopped, and does not start it', async () => {
    await stranger.sh('systemctl stop ufw');
    const { code, output } = await play([{ service: ['https', 'WWW Full'] }]);
    expect(code, output).toBe(0);
    expect(await stranger.sh('ufw status')).toBe('Status: inactive');
    await stranger.sh('systemctl start ufw');
    expect(await reaches(worker, stranger.address, 443)).toBe(true);
  });
});
