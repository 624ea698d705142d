import { describe, expect, it } from 'vitest';
import { nodeAddressCandidates } from '../../../src/cluster/addresses.js';
import { withoutConflicts } from '../../../src/cluster/hosts-file.js';
import { kernelVerdict } from '../../../src/cluster/kernel.js';
import { withoutRemovedFlags } from '../../../src/cluster/kubeadm.js';
import { elRelease } from '../../../src/platform/el/releases.js';
import { refreshedKubeconfig } from '../../../src/cluster/user-kubeconfig.js';
import { skewSeconds } from '../../../src/tasks/preflight/peers.js';
import { daemonSettings } from '../../../src/tasks/runtime/docker.js';

// https://github.com/rocky-linux/documentation/issues/2324, https://github.com/docker/docker-install/pull/557
describe("Docker's repository", () => {
  it.each([
    ['centos', 7, 'centos/7'],
    ['centos', 8, 'rhel/8'],
    ['rocky', 8, 'rhel/8'],
    ['ol', 8, 'rhel/8'],
    ['centos', 9, 'centos/9'],
    ['rocky', 9, 'centos/9'],
    ['rhel', 9, 'rhel/9'],
    ['almalinux', 10, 'centos/10'],
    ['rhel', 10, 'rhel/10'],
    ['rhel', 7, undefined],
    ['centos', 6, undefined],
    ['fedora', 43, undefined],
  ])('for %s %i is %s', (id, major, path) => {
    expect(elRelease({ id, major })?.dockerRepo).toBe(path);
  });
});

// https://github.com/kubernetes/kubernetes/issues/129462, https://github.com/kubernetes/minikube/issues/22315
describe('a kernel and a Kubernetes version', () => {
  it.each([
    ['3.10.0-1160.el7', 1, '1.31', 'fits'],
    ['3.10.0-1160.el7', 1, '1.32', 'refused'],
    ['4.18.0-553.el8', 1, '1.31.4', 'fits'],
    ['4.18.0-553.el8', 2, '1.32', 'unverified'],
    ['4.18.0-553.el8', 1, '1.33.4', 'unverified'],
    ['4.18.0-553.el8', 1, '1.34', 'fits'],
    ['4.18.0-553.el8', 1, '1.35', 'refused'],
    ['4.18.0-553.el8', 2, '1.36', 'fits'],
    ['5.14.0-570.el9', 2, '1.33', 'fits'],
    ['6.12.0-55.el10', 2, '1.37', 'fits'],
  ] as const)('%s on cgroup v%i with %s: %s', (release, cgroupVersion, version, expected) => {
    const verdict = kernelVerdict({ release, cgroupVersion }, version);
    expect(!verdict.fits ? 'refused' : verdict.unverified ? 'unverified' : 'fits').toBe(expected);
  });

  it('may stay on cgroup v1 when the kubelet is told to', () => {
    expect(kernelVerdict({ release: '4.18.0', cgroupVersion: 1 }, '1.36', true)).toMatchObject({
      fits: true,
      unverified: expect.any(String),
    });
  });
});

describe('a line of /etc/hosts', () => {
  it.each([
    ['127.0.0.1\tlocalhost  localhost4', '127.0.0.1\tlocalhost  localhost4'],
    ['192.0.2.1 node1.example.com node1', '192.0.2.1 node1.example.com node1'],
    ['# 127.0.0.1 node1', '# 127.0.0.1 node1'],
    ['2001:db8::1 node1', '2001:db8::1 node1'],
    ['127.0.0.1 localhost Node1 # installer', '127.0.0.1 localhost # installer'],
    ['::1 localhost node1\r', '::1 localhost\r'],
    ['127.0.1.1 node1 node1', '# disabled by provision: 127.0.1.1 node1 node1'],
    ['192.0.2.99 node1', '# disabled by provision: 192.0.2.99 node1'],
  ])('%j becomes %j', (line, expected) => {
    expect(withoutConflicts(line, new Map([['node1', '192.0.2.1']]))).toBe(expected);
  });
});

// https://github.com/kubernetes/kubernetes/issues/60835
describe('a discovered node address', () => {
  const best = (routeNic: string, nics: Record<string, string>) =>
    nodeAddressCandidates(
      Object.entries(nics).map(([nic, address]) => ({ nic, address, cidr: `${address}/24` })),
      routeNic,
    )[0]?.address;

  it("is not Vagrant's NAT or management address, though the default route is there", () => {
    expect(best('eth0', { lo: '127.0.0.1', eth0: '10.0.2.15', eth1: '192.168.56.11' })).toBe('192.168.56.11');
    expect(best('eth0', { eth0: '192.168.121.7', docker0: '172.17.0.1', eth1: '192.168.56.11' })).toBe('192.168.56.11');
  });

  it("is otherwise the default route's", () => {
    expect(best('ens4', { ens3: '192.0.2.1', ens4: '198.51.100.1' })).toBe('198.51.100.1');
  });
});

describe('clock skew', () => {
  it('is only what a slow round trip cannot explain', () => {
    expect(skewSeconds({ offsetMs: [-9000, 1000] }, { offsetMs: [0, 100] })).toBe(0);
    expect(skewSeconds({ offsetMs: [-90_000, -80_000] }, { offsetMs: [0, 100] })).toBe(80);
  });
});

describe('daemon.json', () => {
  const systemd = 'native.cgroupdriver=systemd';
  it.each([
    [{}, 1, { 'exec-opts': [systemd] }],
    [{}, 2, {}],
    [
      { debug: true, 'exec-opts': ['a=b', 'native.cgroupdriver=cgroupfs'] },
      2,
      { debug: true, 'exec-opts': ['a=b', systemd] },
    ],
  ] as const)('%j on cgroup v%i becomes %j', (current, cgroups, expected) => {
    expect(daemonSettings(current, { driver: 'systemd', cgroups, overlay: {} })).toEqual(expected);
  });
});

// https://github.com/kubernetes/kubeadm/issues/3281
describe("the kubelet's extra arguments", () => {
  it('lose the flag that 1.35 removed, and nothing else', () => {
    const line = 'KUBELET_EXTRA_ARGS="--v=2 --pod-infra-container-image=registry.k8s.io/pause:3.9 --max-pods=50"';
    expect(withoutRemovedFlags(line)).toBe('KUBELET_EXTRA_ARGS="--v=2 --max-pods=50"');
    expect(withoutRemovedFlags(`# ${line}`)).toBe(`# ${line}`);
  });
});

describe("the SSH user's kubeconfig", () => {
  const kubeconfig = (ca: string, credentials: string, more = '') =>
    `    certificate-authority-data: ${ca}\n${more}- name: kubernetes-admin\n` +
    `    client-certificate-data: cert${credentials}\n    client-key-data: key${credentials}\n`;
  const admin = kubeconfig('ours', 'New');

  it('is a copy where there is none', () => expect(refreshedKubeconfig(undefined, admin)).toBe(admin));

  it("gets renewed credentials, and keeps the user's edits", () => {
    const edit = '    namespace: shop\n';
    expect(refreshedKubeconfig(kubeconfig('ours', 'Old', edit), admin)).toBe(kubeconfig('ours', 'New', edit));
  });

  it("is not ours if it is another cluster's", () => {
    expect(refreshedKubeconfig(kubeconfig('theirs', 'Old'), admin)).toBeUndefined();
    expect(refreshedKubeconfig('', admin)).toBeUndefined();
  });
});
