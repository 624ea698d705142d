import { existsSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { inventoryFor, type LabHost, provision, useHosts } from './support/index.js';
import { changedFilesSince, expectOk, markTime } from './support/looks.js';

const hosts = useHosts('fit', 3);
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
        await inventoryFor(hosts, { hosts: { fit3: moved }, db2: undefined }),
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
