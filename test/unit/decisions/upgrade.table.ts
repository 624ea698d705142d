import { expect, test } from 'vitest';
import { cluster, controlPlaneOf, down, fails, fakeHosts, memberOf } from '../../support/fake-host.js';
import { built, controlPlane, decisionsOf, newWorker, threeControlPlanes, worker } from './table.js';

const to = (version) => ({ kubernetes: { version } });
const upgraded = cluster({ version: '1.35.1' });
const kubeletAt = (version) => ({ packages: { kubelet: version, kubeadm: version } });
const BEGUN = { packages: { kubeadm: '1.35.1' } };

decisionsOf('upgrade-check', {
  'accepts the next minor': { hosts: worker(), inventory: to('1.35') },
  'refuses to skip a minor': { hosts: worker(), inventory: to('1.36'), refuses: 'would skip a minor version' },
  'refuses an older minor': { hosts: worker(), inventory: to('1.33'), refuses: 'a downgrade is not possible' },
  'refuses an older patch': { hosts: worker(), inventory: to('1.34.2'), refuses: 'a downgrade is not possible' },
  'accepts a kubelet that will be three minors behind': { hosts: worker(kubeletAt('1.32.0')), inventory: to('1.35') },
  'refuses a kubelet that would be four behind': {
    hosts: worker(kubeletAt('1.31.0')),
    inventory: to('1.35'),
    refuses: 'the kubelet of node1 is v1.31.0, too old',
  },
  'refuses a host with cgroup v1': {
    hosts: worker({ facts: { 'cgroup version': 1 } }),
    inventory: to('1.35'),
    refuses: 'node1: Kubernetes 1.35 needs cgroup v2',
  },
  'refuses a flag that was added by hand': {
    hosts: controlPlane({ facts: { 'flags added to the static pods': ['--audit-log-path=/a'] } }),
    inventory: to('1.35'),
    refuses: '--audit-log-path on cp',
  },

  'refuses a node that is not Ready': {
    hosts: worker({ node: { ready: false } }),
    inventory: to('1.35'),
    refuses: 'node1 is not Ready',
  },
  'goes on if the upgrade had begun on that node': {
    hosts: worker({ ...BEGUN, node: { ready: false } }),
    inventory: to('1.35'),
  },
  'refuses that node if it only got kubeadm ahead of its turn': {
    hosts: { ...worker(), node2: memberOf(built, { ...BEGUN, node: { ready: false } }) },
    inventory: to('1.35'),
    refuses: 'node2 is not Ready',
  },
  'goes on if that node was drained for its turn': {
    hosts: { ...worker(), node2: memberOf(built, { ...BEGUN, node: { ready: false, unschedulable: true } }) },
    inventory: to('1.35'),
  },
  'ignores that node when there is nothing to upgrade': {
    hosts: worker({ node: { ready: false } }),
    inventory: to('1.34'),
  },
  'refuses an etcd member that is down': {
    hosts: threeControlPlanes({ etcd: { healthy: false } }),
    inventory: to('1.35'),
    refuses: 'the etcd member cp3 is down',
  },
  'refuses a single member that does not answer': {
    hosts: controlPlane({ etcd: { healthy: false } }),
    inventory: to('1.35'),
    refuses: 'no member answers',
  },
  'does not take a slow etcdctl for a sick etcd': {
    hosts: controlPlane({ facts: { 'etcd members': fails(124) } }),
    inventory: to('1.35'),
  },
  'refuses an API server that is down': {
    hosts: threeControlPlanes({ apiDown: true }),
    inventory: to('1.35'),
    refuses: 'the API server of cp3',
  },
  'refuses a host that is out of reach': {
    hosts: { node1: down(memberOf(built)), ...controlPlane() },
    inventory: to('1.35'),
    refuses: 'node1 is out of reach',
  },

  'lets --limit leave that worker out': {
    hosts: { node1: down(memberOf(built)), ...controlPlane() },
    inventory: to('1.35'),
    limit: 'control-plane',
  },
  'refuses a --limit that leaves out a control plane': {
    hosts: threeControlPlanes(),
    inventory: to('1.35'),
    limit: '!cp2',
    refuses: 'this run leaves out cp2',
  },
  'accepts a worker alone once the control planes are done': {
    hosts: worker(kubeletAt('1.34.3'), upgraded),
    inventory: to('1.35'),
    limit: 'node1',
  },
});

decisionsOf('upgrade-snapshot', {
  'comes before an upgrade': { hosts: controlPlane(), inventory: to('1.35'), plans: [/^save etcd and the keys/] },
  'is not taken again once a control plane has moved': {
    hosts: threeControlPlanes({ membership: { version: '1.35.1' } }),
    inventory: to('1.35'),
  },
});

decisionsOf('upgrade-downloads', {
  'gives a worker kubeadm, and downloads its kubelet': {
    hosts: worker(),
    inventory: to('1.35'),
    plans: [/^edit \S+kubernetes.repo/, 'install kubeadm 1.35'],
    waits: ['download kubelet and kubectl 1.35'],
  },
  'only downloads on a control plane': {
    hosts: controlPlane(),
    inventory: to('1.35'),
    waits: ['download kubelet and kubectl 1.35'],
  },
  "takes the control planes' patch, and kube-proxy's image": {
    hosts: worker(kubeletAt('1.34.3'), upgraded),
    inventory: to('1.35'),
    plans: ['install kubeadm 1.35.1'],
    waits: ['download kubelet and kubectl 1.35.1', 'try to pull registry.k8s.io/kube-proxy:v1.35.1'],
  },
  'has nothing to do without an upgrade': { hosts: worker(), inventory: to('1.34'), waits: [] },
});

decisionsOf('upgrade-kubeadm', {
  'switches the repository, and then kubeadm': {
    hosts: controlPlane(),
    inventory: to('1.35'),
    plans: [/^edit \S+kubernetes.repo/, 'install kubeadm 1.35'],
  },
  'takes the patch that another control plane got': {
    hosts: threeControlPlanes(BEGUN),
    on: 'cp1',
    inventory: to('1.35'),
    plans: [/^edit \S+kubernetes.repo/, 'install kubeadm 1.35.1'],
  },
});

decisionsOf('upgrade-control-plane', {
  'upgrades nothing without a version': { hosts: controlPlane() },
  'stays on its patch with only a minor': { hosts: controlPlane(), inventory: to('1.34') },
  'goes to a later patch': {
    hosts: controlPlane(),
    inventory: to('1.34.10'),
    plans: ['control plane 1 of 1: upgrade from 1.34.3 to 1.34.10'],
    risks: ['upgrade'],
  },
  'finishes an upgrade that moved only the pods': {
    hosts: controlPlane({ ...BEGUN, membership: { version: '1.35.1' } }),
    inventory: to('1.35'),
    plans: ['control plane 1 of 1: finish the upgrade to 1.35.1'],
    risks: ['upgrade'],
  },
});

decisionsOf('upgrade-worker', {
  "takes the control plane's patch": {
    hosts: worker(kubeletAt('1.34.3'), upgraded),
    inventory: to('1.35'),
    plans: ['node 2 of 2: drain it, and upgrade its kubelet from 1.34.3 to 1.35.1'],
    risks: ['upgrade'],
  },
  'leaves a worker alone that is done': { hosts: worker({}, upgraded), inventory: to('1.35') },
  'upgrades a host that joins in the same run': {
    hosts: newWorker(),
    inventory: to('1.35'),
    plans: ['node 2 of 2: drain it, and upgrade its kubelet to 1.35'],
    risks: ['upgrade'],
  },
});

test('an upgrade begins with the snapshot and the first control plane, and stops at the first failure', async () => {
  const hosts = fakeHosts(
    { node1: memberOf(built), ...threeControlPlanes(), cp1: controlPlaneOf(built, BEGUN) },
    to('1.35'),
  );
  const { writes, errors } = await hosts.run('cluster', {
    tags: ['upgrade'],
    allow: ['upgrade'],
    onWrite: ({ script }) => script.includes('kubeadm upgrade') && fails(),
  });
  expect([...new Set(writes.map(({ host, task }) => `${host} ${task}`))]).toEqual([
    'cp1 upgrade-snapshot',
    'cp1 upgrade-control-plane',
  ]);
  expect(errors).toEqual([expect.stringMatching(/^cp1 upgrade-control-plane: /)]);
});
