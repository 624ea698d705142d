// Hosts as they really come: hardened, half set up by an old tutorial, or managed by other programs too.
import { appendFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { beforeAll, describe, expect, it } from 'vitest';
import { statePath } from '../../lab/paths.js';
import {
  eventually,
  GATEWAY,
  inventoryFor,
  type LabHost,
  longTest,
  provision,
  publishPath,
  startProvision,
  useHosts,
} from './support/index.js';
import { expectOk } from './support/looks.js';
import { serveFolder } from './support/mirror.js';
import { offerStandIns } from './support/sample-packages.js';

async function upAndAgain(inventory: string, tags: string, ...flags: string[]) {
  const up = await provision(['up', inventory, '--tags', tags, '--json', ...flags]);
  expectOk(up);
  expectOk(await provision(['plan', inventory, '--tags', tags, '--exit-code']));
  return up;
}

describe('a CentOS Stream 9 host with a past', () => {
  const hosts = useHosts('used', 1);
  let host: LabHost, inventory: string;
  beforeAll(async () => {
    host = hosts[0]!;
    inventory = await inventoryFor(hosts, { db2: undefined });
  });

  it("keeps others' lines in /etc/hosts byte for byte, takes its name off loopback, and survives cloud-init", async () => {
    const template = '/etc/cloud/templates/hosts.redhat.tmpl';
    await host.sh(`
      printf '# manage_etc_hosts is on\\n127.0.0.1 localhost used1\\n127.0.1.1 used1\\r\\n192.0.2.9 caf\\351 # Latin-1' >/etc/hosts
      mkdir -p /etc/cloud/templates /etc/cloud/cloud.cfg.d
      printf '127.0.0.1 {{fqdn}} {{hostname}}\\n127.0.0.1 localhost\\n' >${template}`);
    await upAndAgain(inventory, 'hosts-file,api-endpoint,hostname');
    expect(await host.sh('getent ahostsv4 used1 | cut -d" " -f1 | sort -u')).toBe(host.address);
    expect(await host.sh(`LC_ALL=C grep -c $'^192.0.2.9 caf\\351 # Latin-1$' /etc/hosts`)).toBe('1');
    expect(await host.sh('grep ^127 /etc/hosts')).toBe('127.0.0.1 localhost');
    expect(await host.sh(`grep -v '^#' ${template}`)).toBe(
      `127.0.0.1 localhost\n${host.address} used1\n${host.address} api.lab.internal`,
    );
    expect(await host.sh('cat /etc/cloud/cloud.cfg.d/*')).toContain('preserve_hostname: true');
  });

  it('keeps a full host name that starts with the short one', async () => {
    await host.sh('hostname used1.example.com; hostname >/etc/hostname');
    expect((await upAndAgain(inventory, 'hostname')).changed).toEqual([]);
  });

  // https://github.com/puppetlabs/puppetlabs-kubernetes/issues/365
  it('takes swap out of fstab, systemd units and zram', async () => {
    await host.sh(`
      printf '# /old swap swap\\nUUID=1\\tnone\\tswap\\tnoauto 0 0\\ntmpfs /mnt/swap tmpfs noauto 0 0\\n' >/etc/fstab
      printf '[Swap]\\nWhat=/swapfile\\n[Install]\\nWantedBy=multi-user.target\\n' >/etc/systemd/system/swapfile.swap
      systemctl enable swapfile.swap
      install -m 755 /bin/true /usr/lib/systemd/system-generators/zram-generator
      echo '[zram0]' >/etc/systemd/zram-generator.conf`);
    await upAndAgain(inventory, 'swap');
    expect(await host.sh(`grep -v '^#' /etc/fstab`)).toBe('tmpfs /mnt/swap tmpfs noauto 0 0');
    expect(await host.sh('systemctl is-enabled swapfile.swap swap.target || true')).toBe('disabled\nmasked');
    expect(await host.sh('cat /etc/systemd/zram-generator.conf')).not.toContain('zram0');
    expect(await host.sh('cat /var/lib/provision/backups/etc/systemd/zram-generator.conf.*')).toBe('[zram0]');
  });

  it("keeps NetworkManager, here a stand-in unit, off the pods' links", async () => {
    const unit = '[Service]\nExecStart=/bin/sleep infinity\nExecReload=/bin/touch /run/reloaded\n';
    await host.write('/etc/systemd/system/NetworkManager.service', unit);
    await host.sh('systemctl start NetworkManager');
    await upAndAgain(inventory, 'network-manager');
    expect(await host.sh('cat /run/reloaded /etc/NetworkManager/conf.d/*')).toContain(
      'interface-name:cni0;interface-name:flannel*',
    );
  });

  // https://github.com/kubernetes/kubernetes/issues/123666
  it("mends a tutorial's dead repository before the first dnf command", async () => {
    const dead = '[kubernetes]\nbaseurl=https://packages.cloud.google.com/yum/repos/kubernetes-el7-x86_64\nenabled=1\n';
    await host.write('/etc/yum.repos.d/google.repo', dead);
    expect((await host.run('dnf makecache')).code).not.toBe(0);
    await upAndAgain(inventory, 'sources');
    expect(await host.sh('dnf -y list --disableexcludes=kubernetes kubeadm')).toContain('1.34.3');
  });

  // https://github.com/docker/docker-install/issues/230
  it('removes runc and podman only with consent', async () => {
    await offerStandIns(hosts, 'containers', [
      ['runc', '1.1'],
      ['podman', '4.9'],
    ]);
    await host.sh('dnf -y install --disablerepo=docker-ce-stable runc podman');
    const refused = await provision(['up', inventory, '--tags', 'conflicting-packages']);
    expect(refused.code).toBe(2);
    expect(refused.output).toContain('remove runc, podman');
    await host.sh('rpm -q runc podman');
    await upAndAgain(inventory, 'conflicting-packages', '--allow', 'remove');
    expect(await host.sh('rpm -qa runc podman')).toBe('');
  });

  it('fails on a full disk with the cause, and loses nothing', async () => {
    await host.sh(
      `mount -t tmpfs -o size=8k full /etc/selinux; echo SELINUX=enforcing >/etc/selinux/config; head -c 4k /dev/zero >/etc/selinux/fill`,
    );
    const up = await provision(['up', inventory, '--tags', 'selinux']);
    expect(up.code).toBe(1);
    expect(up.output).toContain('No space left on device');
    expect(await host.sh('ls -A /etc/selinux; cat /etc/selinux/config; umount /etc/selinux')).toBe(
      'config\nfill\nSELINUX=enforcing',
    );
  });

  it('waits out a held dnf lock and a mirror that fails for a while', async () => {
    let refusals = 0;
    let failing = true;
    const serve = serveFolder(statePath('www', 'download.docker.com'));
    const mirror = createServer((request, response) => {
      if (failing) refusals += 1;
      if (failing) response.writeHead(503).end();
      else serve(request, response);
    });
    await new Promise<void>((resolve) => mirror.listen(0, GATEWAY, resolve));
    try {
      const docker = `http://${GATEWAY}:${(mirror.address() as AddressInfo).port}`;
      const mirrored = await inventoryFor(hosts, { db2: undefined, mirrors: { rpm: { docker } } });
      await host.sh(
        'systemd-run -q -u other-dnf sleep 600; systemctl show --value -p MainPID other-dnf >/var/lib/dnf/rpmdb_lock.pid',
      );
      const up = startProvision(['up', mirrored, '--tags', 'repositories,packages', '-vv']);
      await up.waitFor('trying again in');
      failing = false;
      await up.waitFor('Waiting for process');
      await host.sh('systemctl stop other-dnf');
      expectOk(await up.done);
      expect(refusals).toBeGreaterThan(0);
      await host.sh('rpm -q docker-ce containerd.io kubelet');
    } finally {
      mirror.close();
    }
  });

  // https://github.com/kubernetes/website/issues/33770
  it("enables CRI, sets the driver that was asked for, and keeps daemon.json's other keys", async () => {
    await host.write('/etc/docker/daemon.json', '{"log-level":"warn","exec-opts":["native.cgroupdriver=systemd"]}');
    await host.sh('systemctl start containerd docker');
    const cgroupfs = await host.run('test ! -e /sys/fs/cgroup/cgroup.controllers').then(({ code }) => code === 0);
    const cgroupDriver = cgroupfs ? 'cgroupfs' : 'systemd';
    await upAndAgain(
      await inventoryFor(hosts, { db2: undefined, runtime: { cgroupDriver } }),
      'repositories,containerd,docker',
    );
    expect(await host.sh('ctr plugins ls')).toMatch(/grpc\.v1\s+cri\s+\S+\s+ok/);
    expect(await host.sh('containerd config dump')).toContain(`SystemdCgroup = ${!cgroupfs}`);
    expect(await host.sh(`docker info -f '{{.CgroupDriver}}'`)).toBe(cgroupDriver);
    expect(JSON.parse(await host.sh('cat /etc/docker/daemon.json'))['log-level']).toBe('warn');
  });

  // https://github.com/flannel-io/flannel/issues/2068
  it('updates the OS but not the pinned packages, reboots for new firmware, and keeps its sysctls against a hardening file', async () => {
    await offerStandIns(hosts, 'updates', [
      ['linux-firmware', '1.0'],
      ['linux-firmware', '1.1'],
      ['kubectl', '1.99'],
    ]);
    await host.sh(`
      dnf -y install linux-firmware-1.0
      echo 'net.ipv4.ip_forward=0' >/etc/sysctl.d/zz-hardening.conf
      printf 'net/bridge/bridge-nf-call-iptables = 0\\nnet.ipv4.conf.all.log_martians = 1\\n' >>/etc/sysctl.conf
      ln -sf ../sysctl.conf /etc/sysctl.d/99-sysctl.conf`);
    await upAndAgain(inventory, 'bridge-netfilter');
    const bootId = () => host.sh('cat /proc/sys/kernel/random/boot_id');
    const before = await bootId();

    const up = await upAndAgain(
      await inventoryFor(hosts, { db2: undefined, os: { update: true } }),
      'os,bridge-netfilter',
    );
    expect(up.changed).toEqual(['used1 os-update', 'used1 reboot']);
    expect(await bootId()).not.toBe(before);
    expect(await host.sh(`rpm -q --qf '%{VERSION} ' lab-outdated kubectl`)).toBe('1.1 1.34.3');
    const keys = 'net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables net.ipv4.conf.all.log_martians';
    expect(await host.sh(`sysctl -n ${keys}`)).toBe('1\n1\n1');
  });
});

describe('hosts behind a router, on which podman, CIS and an earlier cluster have been', () => {
  const hosts = useHosts('past', 2);
  const PLAIN = { db2: undefined, addons: { dashboard: false } };
  const ADMINISTRATOR = '172.17.0.50';
  const PODMAN = '/etc/cni/net.d/87-podman-bridge.conflist';
  const podmanNetwork = JSON.stringify({
    cniVersion: '0.4.0',
    name: 'podman',
    plugins: [
      { type: 'bridge', bridge: 'cni-podman0', isGateway: true, ipam: { type: 'host-local', subnet: '10.88.0.0/16' } },
    ],
  });
  const dnsAddresses = () => hosts[0]!.kubectl(`-n kube-system get pods -l k8s-app=kube-dns -o jsonpath='{..podIP}'`);

  // https://github.com/moby/moby/issues/27213, https://github.com/kubernetes/kubeadm/issues/2400 and 2127
  longTest("builds a cluster from a bastion in Docker's range, around a network in the pods' range", async () => {
    const [host, router] = hosts as [LabHost, LabHost];
    await router.sh(`
      ip address add ${ADMINISTRATOR}/32 dev eth0
      ip route add ${host.address} dev eth0 src ${ADMINISTRATOR}`);
    await host.write(PODMAN, podmanNetwork);
    await host.sh(`
      ip route replace default via ${router.address}
      ip route add 10.244.200.0/24 via ${router.address}
      mkdir -p /var/lib/etcd/lost+found
      echo net.ipv4.conf.default.forwarding=0 >/etc/sysctl.d/net_ipv4_conf_default_forwarding.conf
      ip link add cni0 type bridge; ip address add 10.32.0.1/24 dev cni0
      systemctl mask docker.socket kubelet.service`);
    const inventory = await inventoryFor([host], {
      ...PLAIN,
      hosts: { past1: { ssh: { jump: `lab@${router.address}` } } },
    });
    await appendFile(inventory.replace(/yml$/, 'known_hosts'), router.knownHosts);

    const up = await provision(['up', inventory]);
    expectOk(up);
    expect(up.output).toContain('so the cluster gets 10.240.0.0/16');
    expect(await host.sh(`ip route get ${ADMINISTRATOR}`)).toContain(`via ${router.address}`);
    expect(await host.sh('ip -4 -br address show docker0')).toContain('172.18.0.1/16');
    expect(await dnsAddresses()).toMatch(/^10\.240\.0\.\d+ 10\.240\.0\.\d+$/);
    expect(await host.sh(`cat ${PODMAN}`)).toBe(podmanNetwork);
    expectOk(await provision(['plan', inventory, '--exit-code']));
    await router.sh(`ip route del ${host.address}; ip address del ${ADMINISTRATOR}/32 dev eth0`);
  });

  // https://github.com/kubernetes/kubernetes/issues/71705
  longTest('replaces CoreDNS pods that kept a broken resolv.conf, after a reboot', async () => {
    const host = hosts[0]!;
    await host.sh('cp /etc/resolv.conf /root; : >/etc/resolv.conf');
    await host.restart();
    const inventory = await inventoryFor([host], PLAIN);
    await eventually(
      async () =>
        expect(
          await host.kubectl(
            `-n kube-system get pods -l k8s-app=kube-dns -o jsonpath='{..lastState.terminated.exitCode}'`,
          ),
        ).toBe('1 1'),
      { timeoutMs: 300_000, intervalMs: 2000 },
    );
    expect((await provision(['plan', inventory, '--tags', 'preflight'])).output).toContain('names no nameserver');

    await host.sh('cp /root/resolv.conf /etc');
    const up = await provision(['up', inventory]);
    expectOk(up);
    expect(up.output).toContain('replace the crashing pods');
    expect(await host.sh('cat /proc/sys/net/ipv4/conf/cni0/forwarding')).toBe('1');
  });

  longTest('joins a worker with a half-done join behind it, and with no router', async () => {
    const worker = hosts[1]!;
    await worker.write(PODMAN, podmanNetwork);
    await worker.write('/etc/kubernetes/bootstrap-kubelet.conf', '');
    await worker.sh('ip route del default; ip route add default dev eth0 metric 9999');
    const inventory = await inventoryFor(hosts, PLAIN);
    expectOk(await provision(['up', inventory]));
    expect(await worker.sh('ip -br link; ls /var/lib/cni/networks || true')).not.toContain('podman');
    expectOk(await provision(['verify', inventory]));
  });
});

// https://github.com/redhat-cip/dci-openshift-agent/issues/17, https://github.com/rocky-linux/documentation/issues/2324
describe('a host that presents as CentOS Stream 8', () => {
  const hosts = useHosts('ended', 1, { os: { id: 'centos', version: '8' } });

  it('moves to the vault with a warning, and takes Docker from the repository that is still built', async () => {
    const host = hosts[0]!;
    await publishPath(
      'http://vault.centos.org/centos/8-stream/BaseOS',
      statePath('www', 'mirror.stream.centos.org/9-stream/BaseOS'),
    );
    await host.sh(
      `sed -i 's,^baseurl=.*,mirrorlist=http://mirrorlist.centos.org/?release=8-stream\\n#baseurl=http://mirror.centos.org/centos/8-stream/BaseOS/$basearch/os/,' /etc/yum.repos.d/centos.repo`,
    );
    expect((await host.run('dnf makecache')).output).toContain('mirrorlist.centos.org');

    const up = await provision(['up', await inventoryFor(hosts, { db2: undefined }), '--tags', 'sources']);
    expectOk(up);
    expect(up.output).toContain('end of life');
    const where = await host.sh('dnf -y -q repoquery --disableexcludes=all --location socat containerd.io');
    expect(where).toContain('http://vault.centos.org/centos/8-stream/');
    expect(where).toContain('https://download.docker.com/linux/rhel/8/');
  });
});
