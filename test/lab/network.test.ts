// Two hosts whose firewalls have a past. The tests run in order, on one cluster.
import { beforeAll, expect, test } from 'vitest';
import {
  inventoryFor,
  type LabHost,
  longTest,
  provision,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';

const hosts = useHosts('net', 2);
let plane: LabHost, worker: LabHost, inventory: string, impatient: string;

const stepOf = (result, task: string) => result.steps.find((step) => step.task === task && step.status !== 'skipped');
const probes = () => plane.kubectl('get pods,networkpolicies -A -l provision/verify -o name');
const listeners = (host: LabHost) => host.sh('pgrep -a systemd-socket || true; find /run/provision -name "listen.*"');

/** Drops packets before the host's own filters see them. It stands in for a firewall between the hosts. */
const dropOnTheWay = (host: LabHost, match: string) =>
  host.sh(`nft add table ip outside
    nft add chain ip outside way '{ type filter hook prerouting priority -400; }'
    nft add rule ip outside way ${match}`);
const clearTheWay = (host: LabHost) => host.sh('nft delete table ip outside');

beforeAll(async () => {
  [plane, worker] = hosts;
  await Promise.all([
    // https://github.com/firewalld/firewalld/issues/192
    plane.sh(`firewall-cmd -q --permanent --zone work --add-source 198.18.0.0/16
      firewall-cmd -q --permanent --zone work --add-port 6000-7000/tcp
      firewall-cmd -q --reload`),
    // https://github.com/flannel-io/flannel/issues/981, and a source that is wider than the pods' range.
    worker.sh(`ip address add ${worker.spareAddress}/16 dev eth0
      firewall-cmd -q --permanent --zone internal --add-source 10.0.0.0/8
      firewall-cmd -q --reload`),
  ]);
  const settings = {
    db2: undefined,
    addons: { dashboard: false },
    hosts: { net2: { address: worker.spareAddress, roles: ['worker'], ssh: { host: worker.address } } },
  };
  inventory = await inventoryFor(hosts, settings);
  impatient = await inventoryFor(hosts, { ...settings, addons: { dashboard: false, timeout: 8 } });
});

test("refuses a host's own nftables and iptables rules before any change", async () => {
  await worker.sh(`nft add table inet own
    nft add chain inet own input '{ type filter hook input priority 0; }'
    nft add rule inet own input ct state established,related accept
    nft add rule inet own input tcp dport 22 accept
    nft add rule inet own input reject`);
  await plane.sh('iptables -A FORWARD -j REJECT --reject-with icmp-host-prohibited');
  const up = await provision(['up', inventory, '--json']);
  await Promise.all([worker.sh('nft delete table inet own'), plane.sh('iptables -F FORWARD')]);
  expect({ code: up.code, changed: up.changed }).toEqual({ code: 1, changed: [] });
  expect(up.stdout).toContain('inet own input drops incoming 10250/tcp, 8472/udp');
  expect(up.stdout).toContain('FORWARD drops the traffic of pods');
});

test('names a filter between the hosts before anything is installed, and leaves no listener', async () => {
  await Promise.all([dropOnTheWay(plane, 'tcp dport 6443 drop'), dropOnTheWay(worker, 'udp dport 8472 drop')]);
  const up = await provision(['up', inventory]);
  await Promise.all(hosts.map(clearTheWay));
  expect(up.code, up.output).toBe(1);
  expect(up.output).toMatch(/net2 cannot reach 6443\/tcp .* on net1/);
  expect(up.output).toMatch(/net1 cannot reach 8472\/udp .* on net2/);
  expect(up.output).not.toMatch(/cannot reach 10250|net2 cannot reach 8472/);
  for (const host of hosts) {
    expect(await listeners(host)).toBe('');
    expect(await host.sh('rpm -qa kubeadm')).toBe('');
  }
});

longTest("builds a cluster that works, with no image for the test, and keeps the owner's rules", async () => {
  const up = await succeeds('up', inventory, '--json');
  expect(stepOf(up, 'network-proof').checks).toHaveLength(1);
  expect(up.stdout).not.toMatch(/not (tried|tested)/);
  expect(await probes()).toBe('');
  for (const host of hosts) {
    expect(await listeners(host)).toBe('');
    expect(await host.sh('ctr -n k8s.io images list -q')).not.toContain('busybox');
  }
  expect(await plane.sh('firewall-cmd --permanent --zone work --list-ports')).toBe('6000-7000/tcp');

  // A reload leaves only the permanent rules, as a reboot does.
  await Promise.all(hosts.map((host) => host.sh('firewall-cmd -q --reload')));
  await succeeds('verify', inventory);
  const again = await succeeds('up', inventory, '--json');
  expect(again.changed).toEqual([]);
  expect(stepOf(again, 'network-proof').checks).toBeUndefined();
});

longTest('never says Done over a broken network, after a run that was killed in its test or failed it', async () => {
  await dropOnTheWay(worker, 'udp dport 8472 drop');
  await worker.sh('rm /etc/firewalld/ipsets/provision-nodes.xml');
  const killed = startProvision(['up', inventory, '-v']);
  await killed.waitFor('waiting for the network');
  killed.kill('SIGKILL');
  await killed.done;

  const failed = await provision(['up', impatient, '--json']);
  expect({ code: failed.code, changed: failed.changed }).toEqual({ code: 1, changed: [] });
  expect(JSON.stringify(stepOf(failed, 'network-proof'))).toMatch(/a pod on net. cannot reach a pod on net..*8472/);
  expect(await probes()).toBe('');
  expect(await Promise.all(hosts.map(listeners))).toEqual(['', '']);
  const [status, doctor] = await Promise.all([provision(['status', inventory]), provision(['doctor', inventory])]);
  expect(status.code, status.output).toBe(1);
  expect(status.output).toContain('its last test failed');
  expect(doctor.output).toContain('traffic from net1 to its 8472/udp is blocked');

  await clearTheWay(worker);
  expect(stepOf(await succeeds('up', inventory, '--json'), 'network-proof').checks).toHaveLength(1);
  await succeeds('status', inventory);
});

longTest('verify names a host that has just died, and leaves no pod there', async () => {
  await worker.kill();
  const verify = await provision(['verify', inventory, '--json']);
  expect(verify.code).toBe(1);
  expect(JSON.stringify(stepOf(verify, 'verify-pod-network'))).toMatch(/net2 is (out of reach|not Ready)/);
  expect(await probes()).toBe('');
});

longTest("reset takes its rules out of every zone, and leaves the owner's range whole", async () => {
  await succeeds('reset', await inventoryFor([plane], { db2: undefined }), '--yes');
  const zone = await plane.sh('firewall-cmd --permanent --zone work --list-all; firewall-cmd --zone work --list-all');
  expect(zone).not.toContain('provision');
  expect(zone.match(/ ports: .*/g)).toEqual([' ports: 6000-7000/tcp', ' ports: 6000-7000/tcp']);
});
