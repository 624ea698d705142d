// Present, absent and unknown are three answers. The messages are the programs' own, as lab hosts print them.
import { describe, expect, test } from 'vitest';
import { nodeCertificates } from '../../../src/cluster/certificates.js';
import { staticPods } from '../../../src/cluster/static-pods.js';
import { FactLoader } from '../../../src/engine/fact-loader.js';
import { containerState, hasImage } from '../../../src/facts/docker-containers.js';
import { firewallZone, liveIpset } from '../../../src/facts/firewalld.js';
import { membership } from '../../../src/facts/kubeadm.js';
import { nodeList } from '../../../src/facts/kubectl.js';
import { defaultRouteNic, listeners, localAddresses, resolvedAddress } from '../../../src/facts/network.js';
import { liveCri, liveDocker } from '../../../src/facts/runtime.js';
import { liveSysctl } from '../../../src/facts/sysctl.js';
import { activeSwaps, cpuCount, machineId, osRelease, selinuxMode } from '../../../src/facts/system.js';
import { unitState } from '../../../src/facts/units.js';
import { account, userState } from '../../../src/facts/users.js';
import { lastDataDir } from '../../../src/tasks/db2/container.js';
import { ourKeepalived } from '../../../src/cluster/virtual-ip.js';

const ends = (code, stderr = '', stdout = '') => ({ code, stdout, stderr, bytes: Buffer.from(stdout) });
const prints = (stdout) => ends(0, '', stdout);
const noFile = (program, path) => `${program}: ${path}: No such file or directory\n`;
const badDisk = (program, path) => `${program}: ${path}: Input/output error\n`;
const missing = (program) => ends(127, `bash: line 1: ${program}: command not found\n`);

const NO_BUS = ends(1, 'Failed to connect to system scope bus via local transport: No such file or directory\n');
const NO_DOCKER = 'Cannot connect to the Docker daemon at unix:///run/docker.sock. Is the docker daemon running?\n';
const CA = '/etc/kubernetes/pki/ca.crt';
const ETCD = '/etc/kubernetes/manifests/etcd.yaml';
const NO_UNIT = { exists: false, masked: false, active: false, atBoot: 'disabled' };

describe('an answer', () => {
  test.each([
    ['Docker runs', liveDocker, prints('systemd 2\n'), { cgroupDriver: 'systemd', runningContainers: 2 }],
    ['Docker is stopped', liveDocker, ends(3), undefined],
    ['Docker lacks an image', hasImage('x'), ends(1, 'Error response from daemon: No such image: x:latest\n'), false],
    [
      'Docker lacks a container',
      containerState('x'),
      ends(1, 'Error response from daemon: No such container: x\n', '[]\n'),
      { known: true },
    ],
    ['a container while Docker is stopped', containerState('x'), ends(3), { known: false }],
    ['containerd is down', liveCri, ends(7, "curl: (7) Couldn't connect to server\n"), undefined],
    ['curl has no HTTP/2', liveCri, ends(2, 'curl: option --http2-prior-knowledge: is unknown\n'), undefined],
    ['there is no curl', liveCri, missing('curl'), undefined],
    [
      'a unit runs',
      unitState('sshd.service'),
      prints('LoadState=loaded\nActiveState=active\nUnitFileState=enabled\n'),
      { exists: true, masked: false, active: true, atBoot: 'enabled' },
    ],
    ['no such unit', unitState('x.service'), prints('LoadState=not-found\nActiveState=inactive\n'), NO_UNIT],
    ['a host without systemd', unitState('x.service'), ends(3), NO_UNIT],
    ['firewalld has a set', liveIpset('x'), prints('as 2 "192.0.2.1" "192.0.2.2"\n'), ['192.0.2.1', '192.0.2.2']],
    ['firewalld lacks a set', liveIpset('x'), ends(1, 'Call failed: INVALID_IPSET: x\n'), undefined],
    [
      'firewalld is stopped',
      firewallZone('192.0.2.1'),
      ends(3, 'Call failed: The name is not activatable\n'),
      undefined,
    ],
    ['no swap in the kernel', activeSwaps, ends(1, noFile('cat', '/proc/swaps')), []],
    ['no SELinux', selinuxMode, ends(1, noFile('cat', '/sys/fs/selinux/enforce')), 'disabled'],
    ['no machine id', machineId, ends(1, noFile('cat', '/etc/machine-id')), ''],
    ['no such user', account('x'), ends(2), undefined],
    ['a name that does not resolve', resolvedAddress('x'), ends(2), undefined],
    ['no default route', defaultRouteNic, prints(''), undefined],
    ['no static pods', staticPods, ends(2, noFile('grep', ETCD)), {}],
    ['no certificates', nodeCertificates, ends(2, `sed: can't read ${CA}: No such file or directory\n`), []],
    ['an API that is down', nodeList, ends(1, 'connection refused\n'), { problem: 'connection refused' }],
    ['a kubectl that was killed', nodeList, ends(137), { problem: 'kubectl ended with exit code 137' }],
  ])('%s', (_, fact, output, expected) => {
    expect(fact.parse(output)).toEqual(expected);
  });

  test('a host without any of the files of kubeadm is untouched', () => {
    const output = ends(1, noFile('cat', CA) + noFile('grep', '/var/lib/kubelet/config.yaml'));
    expect(membership.parse(output)).toMatchObject({ touched: false, joined: false, caHash: undefined });
  });
});

describe('no answer fails the step, and names the fact and the cause', () => {
  test.each([
    ['Docker status', liveDocker, ends(0, NO_DOCKER, ' 0\n')],
    ['Docker status', liveDocker, NO_BUS],
    ['image x', hasImage('x'), ends(1, NO_DOCKER, '\n')],
    ['container x', containerState('x'), ends(1, NO_DOCKER, '[]\n')],
    ['containerd status', liveCri, ends(28, 'curl: (28) Operation timed out after 10002 milliseconds\n')],
    ['unit x.service', unitState('x.service'), NO_BUS],
    ['unit x.service', unitState('x.service'), prints('')],
    ['firewall set x', liveIpset('x'), ends(1, 'Call failed: Connection timed out\n')],
    ['firewall zone', firewallZone('192.0.2.1'), NO_BUS],
    ['membership', membership, ends(1, badDisk('cat', CA) + noFile('grep', '/etc/kubernetes/admin.conf'))],
    ['static pods', staticPods, ends(2, badDisk('grep', ETCD))],
    [
      'static pods',
      staticPods,
      ends(127, 'grep: libpcre2-8.so.0: cannot open shared object file: No such file or directory\n'),
    ],
    ['certificates', nodeCertificates, missing('sed')],
    ['swaps', activeSwaps, ends(1, 'cat: /proc/swaps: Permission denied\n')],
    ['SELinux mode', selinuxMode, ends(1, 'cat: /sys/fs/selinux/enforce: Permission denied\n')],
    ['OS release', osRelease, ends(1, badDisk('cat', '/etc/os-release'))],
    [
      'sysctl vm.swappiness',
      liveSysctl('vm.swappiness'),
      ends(1, 'bash: /proc/sys/vm/swappiness: Permission denied\n'),
    ],
    ['CPU count', cpuCount, missing('nproc')],
    ['listening ports', listeners, missing('ss')],
    ['addresses', localAddresses, missing('ip')],
    ['default route', defaultRouteNic, missing('ip')],
    ['address of x', resolvedAddress('x'), missing('getent')],
    ['account x', account('x'), missing('getent')],
    ['user x', userState('x'), ends(137)],
    ['keepalived config', ourKeepalived, ends(1, badDisk('cat', '/etc/keepalived/keepalived.conf'))],
    ['Db2 data folder', lastDataDir, ends(137)],
  ])('%s (%#)', (name, fact, output) => {
    const cause = { message: `cannot read ${name} (exit code ${output.code})`, output: output.stderr.trimEnd() };
    expect(() => fact.parse(output)).toThrow(expect.objectContaining(cause));
  });

  test('a fact that runs out of time', async () => {
    const loader = new FactLoader(async () => [{ code: 124, stdout: Buffer.of(), stderr: '', timedOut: true }]);
    await expect(loader.read(liveDocker, false)).rejects.toThrow('no answer within 60 s about Docker status');
  });
});
