import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { constants, networkInterfaces } from 'node:os';
import { describe, expect, test } from 'vitest';
import { eventually, GATEWAY, publishFile, run, scratchFolder, sshKey, unpublish, useHosts } from './support/index.js';

const hosts = useHosts('selftest', 2);

describe('a new host', () => {
  test('boots with no failed unit, and with its firewall on', async () => {
    expect(await hosts[0].sh('systemctl --failed --no-legend')).toBe('');
    expect(await hosts[0].sh('firewall-cmd --get-default-zone; firewall-cmd --query-service=ssh')).toBe('public\nyes');
  });

  test('is bare', async () => {
    const programs = 'docker dockerd containerd runc kubeadm kubelet kubectl keepalived';
    expect((await hosts[0].run(`command -v ${programs}`)).stdout).toBe('');
    expect((await hosts[0].run('ls -d /etc/kubernetes /etc/containerd /etc/docker /opt/cni')).stdout).toBe('');
    expect(await hosts[0].sh('hostname; . /etc/os-release; echo $PRETTY_NAME')).toBe(
      'localhost.localdomain\nCentOS Stream 9',
    );
  });

  test('has an identity of its own', async () => {
    const identity = 'cat /etc/machine-id /proc/sys/kernel/random/boot_id /etc/ssh/*.pub /sys/class/net/eth0/address';
    const lines = (await Promise.all(hosts.map((host) => host.sh(identity)))).flatMap((text) => text.split('\n'));
    expect(new Set(lines).size).toBe(10);
  });

  test('lets the user lab log in with the key and use sudo', async () => {
    const knownHosts = `${scratchFolder()}/known_hosts`;
    await writeFile(knownHosts, hosts[0].knownHosts);
    const login = ['ssh', '-F', 'none', '-i', sshKey, `-oUserKnownHostsFile=${knownHosts}`, `lab@${hosts[0].address}`];
    expect((await run([...login, 'sudo -n id -un'])).output).toBe('root\n');
  });

  test('installs signed packages with dnf', async () => {
    expect(await hosts[0].sh('dnf -qy install lab-sample >&2; lab-sample')).toBe('2.0');
  });
});

const APT_SYSTEMS = process.env.PROVISION_LONG
  ? ['debian:12', 'debian:13', 'ubuntu:22.04', 'ubuntu:24.04', 'ubuntu:26.04']
  : ['debian:13'];

describe.each(APT_SYSTEMS)('a new host with %s', (os) => {
  const own = useHosts('selfapt', 1, { os });

  test('boots with no failed unit, with ufw on, and with nothing of EL', async () => {
    expect(await own[0].sh('systemctl --failed --no-legend; . /etc/os-release; echo $ID:$VERSION_ID')).toBe(os);
    expect(await own[0].sh('ufw status')).toMatch(/^Status: active[^]*22\/tcp +ALLOW/);
    expect((await own[0].run('command -v rpm dnf firewall-cmd containerd kubeadm')).stdout).toBe('');
  });

  test('installs signed packages with apt', async () => {
    expect(await own[0].sh('{ apt-get --error-on=any update; apt-get -y install lab-sample; } >&2; lab-sample')).toBe(
      '2.0-1',
    );
  });

  test('has sudo-rs and uutils only as Ubuntu 26.04', async () => {
    const versions = await own[0].sh('sudo --version; date --version; cp --version');
    expect(versions.match(/sudo-rs|\w+ \(uutils/g)).toEqual(os === 'ubuntu:26.04' ? ['sudo-rs', 'date (uutils'] : null);
  });
});

describe('the guards', () => {
  test.each([
    ['SYS_MODULE', 16n],
    ['SYS_RAWIO', 17n],
    ['SYS_TIME', 25n],
    ['MAC_ADMIN', 33n],
  ])('no process of a host can gain CAP_%s', async (_, bit) => {
    const bounding = BigInt(`0x${await hosts[0].sh(`awk '/^CapBnd/ { print $2 }' /proc/1/status`)}`);
    expect((bounding >> bit) & 1n).toBe(0n);
  });

  test('only network sysctls are writable, and they are the host’s own', async () => {
    const writable =
      'for key in vm/swappiness kernel/pid_max net/ipv4/ip_forward; do test -w /proc/sys/$key && echo $key; done';
    expect(await hosts[0].sh(writable)).toBe('net/ipv4/ip_forward');
    await hosts[0].sh('sysctl -w net.ipv4.ip_forward=1');
    expect(await hosts[1].sh('sysctl -n net.ipv4.ip_forward')).toBe('0');
    expect(readFileSync('/proc/sys/net/ipv4/ip_forward', 'utf8')).toBe('0\n');
  });

  test('a host sees no swap, block device or SELinux switch, and cannot call swapoff', async () => {
    expect(await hosts[0].sh('tail -n +2 /proc/swaps; find /dev -type b; find /sys/fs -name enforce')).toBe('');
    // The kernel itself would answer "Invalid argument" for a file that is not swap.
    const swapoff =
      'import ctypes; c = ctypes.CDLL(None, use_errno=True); c.swapoff(b"/etc/hostname"); print(ctypes.get_errno())';
    expect(await hosts[0].sh(`python3 -c '${swapoff}'`)).toBe(String(constants.errno.EPERM));
  });

  test('the network of the lab, which tests are in, has no way out', async () => {
    // `hypervisor` is the bridge's port for the VM, whose test may be running beside this one.
    expect(Object.keys(networkInterfaces()).filter((name) => !/^(lo|lab0|port\d+|hypervisor)$/.test(name))).toEqual([]);
    expect((await run(['ip', 'route', 'show', 'default'])).output).toBe('');
    expect(await hosts[0].sh('ip route show default')).toContain(GATEWAY);
  });
});

describe('the controls', () => {
  test('a published file is served over trusted HTTPS, until the link is cut', async () => {
    const url = 'https://files.lab.test/selftest.txt';
    await publishFile(url, 'hello');
    expect(await eventually(() => hosts[1].sh(`curl -fsS ${url}`))).toBe('hello');
    await hosts[1].cutLink();
    expect((await hosts[1].run(`curl -fsS --max-time 0.5 http://${GATEWAY}/`)).code).toBe(28);
    await hosts[1].restoreLink();
    await unpublish(url);
    expect(await hosts[1].sh(`curl -s -w '%{http_code}' ${url}`)).toBe('404');
  });

  test('a reboot and a power cut keep the disk and lose /run', async () => {
    const kept = await Promise.all(
      hosts.map(async (host, index) => {
        await host.sh('touch /root/mark /run/mark');
        await (index === 0 ? host.restart() : host.kill().then(() => host.start()));
        return (await host.run('ls /root/mark /run/mark')).stdout;
      }),
    );
    expect(kept).toEqual(['/root/mark\n', '/root/mark\n']);
  });
});
