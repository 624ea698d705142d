// What later versions of Kubernetes need of etcd, containerd and the kubelet's flags.
import { expect, test } from 'vitest';
import { bare, cluster, controlPlaneOf, fails, fakeHosts, prints } from '../../support/fake-host.js';
import { controlPlane, decisionsOf, newHost, worker } from './table.js';

const to = (version, etcd?) => ({ kubernetes: { version, ...(etcd && { kubeadm: { etcd: { local: etcd } } }) } });
const at136 = cluster({ version: '1.36.5' });
const EXPERIMENTAL = { extraArgs: [{ name: 'experimental-compaction-batch-limit', value: '500' }] };
const DROPPED = 'etcd 3.7, which does not start with experimental-compaction-batch-limit';

decisionsOf('upgrade-check', {
  'refuses an argument that etcd 3.7 dropped': {
    hosts: controlPlane({}, at136),
    inventory: to('1.37', EXPERIMENTAL),
    refuses: DROPPED,
  },
  "refuses one that only the cluster's config has": {
    hosts: controlPlane({}, cluster({ version: '1.36.5', config: { etcd: { local: EXPERIMENTAL } } })),
    inventory: to('1.37'),
    refuses: DROPPED,
  },
  'accepts it for etcd 3.6': { hosts: controlPlane(), inventory: to('1.35', EXPERIMENTAL) },
  'accepts it where etcd is pinned to 3.6': {
    hosts: controlPlane({}, at136),
    inventory: to('1.37', { ...EXPERIMENTAL, imageTag: '3.6.11-0' }),
  },
});

decisionsOf('preflight', {
  'refuses that argument for a new 1.37 cluster': {
    hosts: newHost(),
    inventory: to('1.37', EXPERIMENTAL),
    refuses: DROPPED,
  },
  'lets a 1.36 cluster that has it put the upgrade off': {
    hosts: controlPlane({}, at136),
    inventory: to('1.37', EXPERIMENTAL),
  },
});

const withEtcd = (tag, more = {}) => {
  const pods = {
    etcd: { image: `registry.k8s.io/etcd:${tag}`, flags: [] },
    'kube-apiserver': { image: 'registry.k8s.io/kube-apiserver:v1.36.5', flags: [] },
  };
  return controlPlaneOf(at136, { facts: { 'static pods': pods }, ...more });
};
const three = (tag) => ({ cp1: withEtcd('3.6.8-0'), cp2: withEtcd('3.6.8-0'), cp3: withEtcd(tag) });

decisionsOf('upgrade-etcd', {
  'takes a member to 3.6.11 before 1.37': {
    hosts: three('3.6.8-0'),
    inventory: to('1.37'),
    plans: ['upgrade its etcd from 3.6.8 to 3.6.11, as 3.7 needs that first'],
    risks: ['upgrade'],
  },
  'foresees it for a control plane that joins first': {
    hosts: { ...three('3.6.8-0'), cp4: bare({ roles: ['control-plane'] }) },
    inventory: to('1.37'),
    plans: [/^upgrade its etcd to 3.6.11/],
    risks: ['upgrade'],
  },
  'leaves a later patch': { hosts: three('3.6.15-0'), inventory: to('1.37') },
  'leaves 3.7': { hosts: three('3.7.0-0'), inventory: to('1.37') },
  'leaves a single member': { hosts: { cp: withEtcd('3.6.8-0') }, inventory: to('1.37') },
  'leaves the members while Kubernetes stays': { hosts: three('3.6.8-0'), inventory: to('1.36') },
  'leaves members that are pinned to 3.6': { hosts: three('3.6.8-0'), inventory: to('1.37', { imageTag: '3.6.8-0' }) },
});

test('no tag takes a member to etcd 3.7 beside an early one', async () => {
  const hosts = fakeHosts(three('3.6.11-0'), to('1.37'));
  const options = { tags: ['upgrade-control-plane'], allow: ['upgrade' as const], onWrite: () => prints('') };
  const { outcome, steps, writes } = await hosts.run('cluster', options);
  expect(outcome).toBe('failed');
  expect(JSON.stringify(steps)).toContain('etcd must be 3.6.11 or later on cp1, cp2 first');
  expect(writes.filter(({ script }) => script.includes('kubeadm upgrade'))).toEqual([]);
});

/** A worker one minor behind its control plane. */
function behind(minor: number, { containerd = '2.3.6', flags = prints('') } = {}) {
  const old = `1.${minor - 1}.0`;
  const packages = { kubelet: old, kubeadm: old, 'containerd.io': containerd };
  const hosts = worker({ packages, facts: { "the kubelet's flags": flags } }, cluster({ version: `1.${minor}.1` }));
  return { hosts, inventory: to(`1.${minor}`) };
}
const GOES_AHEAD = { plans: [/upgrade its kubelet/], risks: ['upgrade'] };
const inSysconfig = (name) => prints(`node-ip /var/lib/kubelet/kubeadm-flags.env\n${name} /etc/sysconfig/kubelet\n`);

decisionsOf('upgrade-worker', {
  'accepts containerd 1 for 1.35': { ...behind(35, { containerd: '1.7.28' }), ...GOES_AHEAD },
  'warns of containerd 1 for 1.36': {
    ...behind(36, { containerd: '1.7.28' }),
    ...GOES_AHEAD,
    warns: ['not recommended'],
  },
  'warns of containerd 1 for 1.37': {
    ...behind(37, { containerd: '1.7.28' }),
    ...GOES_AHEAD,
    warns: ['not recommended'],
  },
  'refuses containerd 1 for 1.38': {
    ...behind(38, { containerd: '1.7.28' }),
    refuses: 'needs containerd 2, not 1.7.28',
  },
  'accepts containerd 2 for 1.38': { ...behind(38), ...GOES_AHEAD },

  "accepts a flag of cAdvisor's for 1.36": { ...behind(36, { flags: inSysconfig('containerd') }), ...GOES_AHEAD },
  'refuses it for 1.37': {
    ...behind(37, { flags: inSysconfig('containerd') }),
    refuses: 'does not start with --containerd; take it out of /etc/sysconfig/kubelet',
  },
  'refuses one that is spelt with underscores': {
    ...behind(37, { flags: inSysconfig('storage_driver_host') }),
    refuses: '--storage-driver-host',
  },
  'accepts --housekeeping-interval': { ...behind(37, { flags: inSysconfig('housekeeping-interval') }), ...GOES_AHEAD },
  'does not take flags that it cannot read for none': {
    ...behind(37, { flags: fails() }),
    refuses: "cannot read the kubelet's flags",
  },
});

test('a pin to containerd 2 counts for 1.38 only in a run that installs it', async () => {
  const { hosts, inventory } = behind(38, { containerd: '1.7.28' });
  const pinned = fakeHosts(hosts, { ...inventory, runtime: { containerdVersion: '2.3' } });
  expect((await pinned.planPlaybook('cluster', { tags: ['packages', 'upgrade'] })).errors).toEqual([]);
  expect((await pinned.planPlaybook('cluster', { tags: ['upgrade'] })).errors).toEqual([
    expect.stringContaining('needs containerd 2'),
  ]);
});
