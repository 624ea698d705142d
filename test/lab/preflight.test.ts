import { existsSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { GATEWAY, inventoryFor, type LabHost, provision, useHosts } from './support/index.js';
import { changedFilesSince, expectOk, markTime } from './support/looks.js';

const hosts = useHosts('fit', 3);
const OLD_DROP_IN = '/etc/systemd/system/kubelet.service.d/20-old.conf';
const errorOf = (result, host: LabHost) =>
  result.steps.find((step) => step.host === host.name && step.task === 'preflight')?.error;

describe('preflight', () => {
  it.skipIf(existsSync('/sys/fs/cgroup/cgroup.controllers'))(
    'refuses Kubernetes 1.35 on cgroup v1, with the ways out',
    async () => {
      const plan = await provision(['plan', await inventoryFor(hosts, { kubernetes: { version: '1.35' } }), '--json']);
      expect(plan.code).toBe(1);
      for (const host of hosts) expect(errorOf(plan, host)).toMatch(/needs cgroup v2.*os\.cgroups.*failCgroupV1/);
    },
  );

  it('starts no cluster while a control plane is out of reach, as that may hold one', async () => {
    const roles = { roles: ['control-plane'] };
    const inventory = await inventoryFor(hosts, {
      hosts: { fit2: roles, fit3: { ...roles, ssh: { port: 2222 } } },
      db2: undefined,
    });
    await markTime(hosts[0]!);
    const up = await provision(['up', inventory]);
    expect(up.code).toBe(1);
    expect(up.output).toContain('no cluster is started while fit3 is out of reach');
    expect(await changedFilesSince(hosts[0]!)).toBe('');
  });

  it('names what five years have left on each host, changes none, and passes once all is mended', async () => {
    const [first, second, third] = hosts as [LabHost, LabHost, LabHost];
    const inventory = await inventoryFor(hosts, { db2: undefined, kubernetes: { podCidr: '10.244.0.0/16' } });
    await Promise.all(hosts.map((host) => host.sh('cp -a /etc/resolv.conf /etc/dnf/dnf.conf /run')));
    await first.sh(`
      ip route add 10.244.8.0/24 via ${GATEWAY}
      mkdir -p /var/lib/etcd/lost+found /var/lib/etcd/default.etcd /etc/modprobe.d
      echo 'install overlay /bin/false' >/etc/modprobe.d/cis.conf
      echo 'exclude=kube*' >>/etc/dnf/dnf.conf
      mount -t tmpfs -o noexec opt /opt`);
    await second.write('/etc/yum.repos.d/vendor.repo', '[vendor]\nname=vendor\nbaseurl=https://gone.test/\n');
    await second.write(OLD_DROP_IN, '[Service]\nEnvironment="KUBELET_EXTRA_ARGS=--network-plugin=cni"\n');
    await second.sh(`
      ip route del default
      install -m 755 /bin/true /usr/local/bin/kubeadm
      systemctl set-environment HTTPS_PROXY=http://127.0.0.1:3128`);
    await third.write('/etc/systemd/system/containerd.service', '[Service]\nExecStart=/opt/containerd\n');
    await third.sh(`
      echo 'nameserver 127.0.0.1' >/etc/resolv.conf
      ip route add default via ${GATEWAY} table 100; ip rule add from ${third.address} lookup 100 priority 50
      systemd-run -q -u k3s-agent sleep 600 # a stand-in`);
    await Promise.all(hosts.map(markTime));

    const up = await provision(['up', inventory, '--json']);
    expect(up.code).toBe(1);
    const expected = [
      [first, '10.244.0.0/16 overlaps the route to 10.244.8.0/24'],
      [first, '/var/lib/etcd holds default.etcd,'],
      [first, '/etc/modprobe.d/cis.conf forbids the kernel module overlay'],
      [first, 'exclude= in /etc/dnf/dnf.conf hides kubelet'],
      [first, '/opt is mounted noexec'],
      [second, 'the repository vendor in /etc/yum.repos.d/vendor.repo does not answer'],
      [second, `${OLD_DROP_IN} gives the kubelet --network-plugin`],
      [second, 'no default route'],
      [second, '/usr/local/bin/kubeadm would be run'],
      [second, 'the proxy 127.0.0.1:3128, which does not answer'],
      [second, 'add api.lab.internal to NO_PROXY'],
      [third, '/etc/resolv.conf names 127.0.0.1'],
      [third, 'cannot connect to registry.k8s.io'],
      [third, 'cannot connect to pkgs.k8s.io'],
      [third, 'starts /opt/containerd'],
      [third, 'routing rule 50'],
      [third, 'k3s-agent.service runs'],
    ] as const;
    for (const [host, problem] of expected) expect.soft(errorOf(up, host)).toContain(problem);
    expect.soft(await Promise.all(hosts.map(changedFilesSince))).toEqual(['', '', '']);

    await Promise.all(hosts.map((host) => host.sh('cp /run/resolv.conf /etc; cp /run/dnf.conf /etc/dnf')));
    await first.sh(
      'ip route del 10.244.8.0/24; rm -r /var/lib/etcd/default.etcd /etc/modprobe.d/cis.conf; umount /opt',
    );
    await second.sh(`
      echo skip_if_unavailable=1 >>/etc/yum.repos.d/vendor.repo
      rm ${OLD_DROP_IN} /usr/local/bin/kubeadm
      ip route add default via ${GATEWAY}
      systemctl unset-environment HTTPS_PROXY`);
    await third.sh(`
      rm /etc/systemd/system/containerd.service; systemctl stop k3s-agent
      ip rule add to 10.244.0.0/16 lookup main priority 49`);
    expectOk(await provision(['plan', inventory]));
  });

  describe('with many problems', () => {
    beforeAll(async () => {
      const [first, second, third] = hosts as [LabHost, LabHost, LabHost];
      await first.sh(`
        mkdir -p /run/systemd/system/ssh.service.d
        printf '[Service]\\nCPUAffinity=0\\n' >/run/systemd/system/ssh.service.d/one-cpu.conf
        systemctl daemon-reload; systemctl restart ssh
        sed 's/^MemTotal:.*/MemTotal: 1048576 kB/' /proc/meminfo >/run/meminfo; mount --bind /run/meminfo /proc/meminfo
        systemd-run -q python3 -m http.server 6443
        ip address add 10.244.7.1/24 dev eth0
        timeout 20 bash -c 'until ss -ltn | grep -q :6443; do sleep 0.1; done'`);
      await second.write('/run/machine-id', await first.sh('cat /etc/machine-id'));
      await second.sh(
        'mount --bind /run/machine-id /etc/machine-id; mount -t tmpfs -o size=100m small /var/lib/containerd',
      );
      // A stand-in for a wrong clock: lab hosts share the machine's, and may not set it.
      await second.write('/usr/local/bin/date', '#!/bin/sh\nexec /usr/bin/date -d "+10 minutes" "$@"\n', '755');
      await third.sh(`
        sed -i 's/^ID=.*/ID=fedora/; s/^PRETTY_NAME=.*/PRETTY_NAME="Fedora 43"/' /usr/lib/os-release
        mkdir -p /etc/kubernetes/pki; cp /etc/pki/ca-trust/source/anchors/* /etc/kubernetes/pki/ca.crt
        echo '    server: https://other.test:6443' >/etc/kubernetes/kubelet.conf`);
    });
    afterAll(() => hosts[0]!.sh('umount /proc/meminfo'));

    it('reports them all together, and changes no host', async () => {
      const [first, second, third] = hosts as [LabHost, LabHost, LabHost];
      const moved = { address: third.spareAddress, ssh: { host: third.address } };
      await Promise.all(hosts.map(markTime));
      const up = await provision([
        'up',
        await inventoryFor(hosts, { hosts: { fit3: moved }, db2: undefined, kubernetes: { podCidr: '10.244.0.0/16' } }),
        '--json',
      ]);

      expect(up.code).toBe(1);
      expect(errorOf(up, first)).toContain('needs 2 CPUs, and this has 1');
      expect(errorOf(up, first)).toContain('needs 1700 MB of memory, and this has 1024');
      expect(errorOf(up, first)).toContain('port 6443/tcp is in use by python3');
      expect(errorOf(up, first)).toContain('10.244.0.0/16 overlaps 10.244.7.1/24 on eth0');
      expect(errorOf(up, second)).toContain('same machine id as fit1');
      expect(errorOf(up, second)).toMatch(/clock is [56]\d\d s off/);
      expect(errorOf(up, second)).toContain('MB free for /var/lib/containerd, and this has 100');
      expect(errorOf(up, third)).toContain('Fedora 43 is not supported');
      expect(errorOf(up, third)).toContain(`${third.spareAddress} is on none of its NICs`);
      expect(errorOf(up, third)).toMatch(/member of .*other\.test:6443/);
      expect(await Promise.all(hosts.map(changedFilesSince))).toEqual(['', '', '']);
    });

    it('lets the rest be planned without the hosts that --limit leaves out', async () => {
      const [first] = hosts as [LabHost];
      await first.sh('ip address del 10.244.7.1/24 dev eth0; systemctl stop "run-*.service"');
      const kubernetes = { ignorePreflightErrors: ['NumCPU', 'Mem'] };
      expectOk(await provision(['plan', await inventoryFor(hosts, { kubernetes }), '--limit', first.name]));
    });
  });
});
