import { fileURLToPath } from 'node:url';
import { cluster, controlPlaneOf, memberOf } from '../../support/fake-host.js';
import { adopted, built, controlPlane, decisionsOf, newHost, newWorker, worker } from './table.js';

const CREATE = /^create ClusterRole kube-network-policies/;
const policy = (name: string, spec: object, labels = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { namespace: 'shop', name, labels },
  spec: { podSelector: {}, policyTypes: ['Ingress'], ...spec },
});
const daemon = (name: string, image: string) => ({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  metadata: { namespace: 'theirs', name },
  spec: { template: { spec: { containers: [{ image }] } } },
});
/** A cluster as the first release built it. */
const older = (...more) =>
  cluster({ objects: [...built.objects.filter(({ metadata }) => metadata.name !== 'kube-network-policies'), ...more] });
const named = { addons: { networkPolicy: true } };

decisionsOf('network-policy', {
  'is in a new cluster': { hosts: newHost(), plans: [CREATE], diff: ['--nfqueue-id=98'] },
  'comes to an older cluster unasked if no policy denies anything': {
    hosts: controlPlane(
      {},
      older(policy('open', { ingress: [{}] }), policy('provision-verify-0', {}, { 'provision/verify': '0' })),
    ),
    plans: [CREATE],
  },
  ...Object.fromEntries(
    Object.entries({
      'all ingress': {},
      'other ports': { ingress: [{ ports: [{ port: 80 }] }] },
      'egress alone': { policyTypes: ['Ingress', 'Egress'], ingress: [{}] },
    }).map(([what, spec]) => [
      `asks before a policy begins to deny ${what}`,
      {
        hosts: controlPlane({}, older(policy('deny', spec))),
        plans: [/^begin to enforce NetworkPolicy shop\/deny/, CREATE],
        risks: ['restrict'],
      },
    ]),
  ),
  'asks nothing once it runs': {
    hosts: controlPlane({}, cluster({ objects: [...built.objects, policy('deny', {})] })),
  },
  "stands aside for someone else's enforcer": {
    hosts: controlPlane({}, older(daemon('router', 'cloudnativelabs/kube-router:v2'))),
    skips: 'installed by someone else',
  },
  'stands aside for one among the manifests': {
    hosts: newHost(),
    inventory: { addons: { manifests: fileURLToPath(new URL('../../fixtures/enforcer.yaml', import.meta.url)) } },
    skips: 'installed by someone else',
  },
  "leaves policies to the user's network": {
    hosts: newHost(),
    inventory: { addons: { flannel: false } },
    skips: 'left to your pod network',
  },
  "goes beside the user's own Flannel when it is named": {
    hosts: controlPlane({}, adopted),
    inventory: { addons: { flannel: false, networkPolicy: true } },
    plans: [CREATE],
  },
  'does not come to an adopted cluster': { hosts: controlPlane({}, adopted), skips: 'does not name' },
  'comes to an adopted cluster that names it': { hosts: controlPlane({}, adopted), inventory: named, plans: [CREATE] },
  'asks before it removes itself': {
    hosts: controlPlane(),
    inventory: { addons: { networkPolicy: false } },
    plans: [/^remove .*kube-network-policies/],
    risks: ['remove'],
  },
});

const queue = (support: string) => ({ facts: { 'kernel support for nft_queue': support } });
const LACKS = /lacks nft_queue.*addons.networkPolicy: false/;

decisionsOf('preflight', {
  'refuses a new node whose kernel cannot queue packets': { hosts: newWorker(queue('unsupported')), refuses: LACKS },
  'refuses a member that is about to get the enforcer, and lacks the file of its module': {
    hosts: { cp: controlPlaneOf(older()), node1: memberOf(older(), queue('missing')) },
    refuses: LACKS,
  },
  "refuses a ban on the enforcer's module": {
    hosts: newHost({ files: { '/etc/modprobe.d/cis.conf': 'blacklist nfnetlink_queue\n' } }),
    refuses: 'forbids the kernel module nfnetlink_queue',
  },
  'says so if it cannot tell what the kernel has': {
    hosts: newHost(queue('unknown')),
    warns: ['cannot tell whether kernel'],
  },
  'never blocks the repair of a node that has the enforcer': { hosts: worker(queue('unsupported')) },
  'asks nothing of the kernel with policies off': {
    hosts: newHost(queue('unsupported')),
    inventory: { addons: { networkPolicy: false } },
  },
  'asks nothing of the kernel in an adopted cluster': { hosts: newWorker(queue('unsupported'), adopted) },
});

const TAINTED = { node: { taints: [{ key: 'provision/awaiting-peers', effect: 'NoSchedule' }] } };
const UNAWARE = { facts: { 'firewall set provision-nodes': ['192.0.2.1', '192.0.2.2'] } };
const grown = (cp = {}, node1 = {}, node2 = {}) => ({
  cp: controlPlaneOf(built, cp),
  node1: memberOf(built, node1),
  node2: memberOf(built, { ...TAINTED, ...node2 }),
});
const NO_WAY = { facts: { 'call to 192.0.2.2:10250': 'no route to host' } };
const RELEASE = ['let node2 take pods, as its peers admit it'];

decisionsOf('node-admission', {
  'lets a node take pods in the run that tells its peers': { hosts: grown(UNAWARE, UNAWARE), plans: RELEASE },
  'waits for a control plane beyond --limit': {
    hosts: grown(UNAWARE),
    limit: 'node2',
    warns: ['firewalls of cp admit'],
  },
  'waits for a worker beyond --limit that it cannot call': {
    hosts: grown({}, {}, NO_WAY),
    limit: 'node2',
    warns: ['firewalls of node1 admit'],
  },
  'does not wait for one that it can call': { hosts: grown(), limit: 'node2', plans: RELEASE },
  'does not wait for one that is down': {
    hosts: grown({}, { node: { ready: false } }, NO_WAY),
    limit: 'node2',
    plans: RELEASE,
  },
  'cannot tell while both are beyond --limit': { hosts: grown(), on: 'cp', limit: 'cp', warns: ['firewalls of node1'] },
});
