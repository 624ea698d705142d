import { bare, changed, controlPlaneOf, down, memberOf, recorded } from '../../support/fake-host.js';
import { adopted, built, controlPlane, decisionsOf, newHost, newWorker, threeControlPlanes, worker } from './table.js';

const newPlane = bare({ roles: ['control-plane'] });
const { value } = recorded().facts['cluster configuration'];
const withoutWorkloads = {
  facts: { 'cluster configuration': { value: { ...value, hasCoreDns: false, hasKubeProxy: false } } },
};

decisionsOf('kubeadm-init', {
  'starts a cluster with the defaults': {
    hosts: newHost(),
    plans: ['run kubeadm init for Kubernetes 1.36'],
    diff: ['controlPlaneEndpoint: api.lab.internal:6443', 'podSubnet: 10.244.0.0/16'],
  },
  'hands cgroupfs to the kubelets': {
    hosts: newHost({ facts: { 'cgroup version': 1 } }),
    inventory: { runtime: { cgroupDriver: 'cgroupfs' } },
    plans: [/^run kubeadm init/],
    diff: ['cgroupDriver: cgroupfs'],
  },
  'takes the patch of the installed kubeadm': {
    hosts: newHost({ packages: { kubeadm: '1.34.2' } }),
    inventory: { kubernetes: { version: '1.34' } },
    plans: ['run kubeadm init for Kubernetes 1.34.2'],
  },
  'makes a DNS name the endpoint': {
    hosts: newHost(),
    inventory: { kubernetes: { endpoint: 'lb.example.com:8443' } },
    plans: [/^run kubeadm init/],
    diff: ['controlPlaneEndpoint: lb.example.com:8443'],
  },
  'leaves the start to the first control plane': {
    hosts: { cp1: newPlane, cp2: newPlane },
    skips: 'cp1 starts the cluster',
  },
  'starts none while a control plane is out of reach': {
    hosts: { cp1: newPlane, cp2: down(newPlane) },
    on: 'cp1',
    refuses: 'no cluster is started while cp2 is out of reach',
  },
  'starts no second cluster on a reinstalled first control plane': {
    hosts: { cp1: newPlane, cp2: controlPlaneOf(built) },
    on: 'cp1',
  },
  "starts no second cluster while the other's API is down": {
    hosts: { cp1: newPlane, cp2: controlPlaneOf(built, { apiDown: true }) },
    on: 'cp1',
    waits: [],
    refuses: 'the API does not answer',
  },
  'finishes an interrupted init': {
    hosts: newHost({ membership: { touched: true, unfinishedInit: true } }),
    plans: [/^finish kubeadm init/],
  },
  'leaves a running cluster alone': { hosts: controlPlane(), waits: [] },
  'waits for a control plane that is down, and does not reset it': {
    hosts: controlPlane({ apiDown: true }),
    waits: [/^wait for the API server/],
    refuses: 'the API does not answer',
  },
  'restores CoreDNS and kube-proxy': {
    hosts: controlPlane(withoutWorkloads),
    plans: ['put CoreDNS back into the cluster', 'put kube-proxy back into the cluster'],
  },
  'lets an adopted cluster do without them': { hosts: controlPlane(withoutWorkloads, adopted) },
});

const REJOIN = 'clear what is left of an earlier join, and run kubeadm join';

decisionsOf('kubeadm-join', {
  'joins a new host': { hosts: newWorker(), plans: ['run kubeadm join'] },
  'joins a cluster that the same run starts': { hosts: { cp: bare(), node1: bare() }, plans: ['run kubeadm join'] },
  'leaves a member alone': { hosts: worker() },
  'leaves a member alone that is not Ready': { hosts: worker({ node: { ready: false } }) },
  'leaves a member alone whose Node has another name': { hosts: worker({ node: { name: 'ip-2' } }, adopted) },
  'leaves a member alone while the API is down': {
    hosts: { ...controlPlane({ apiDown: true }), node1: memberOf(built) },
    refuses: 'the API does not answer',
  },
  'joins a reinstalled host whose Node is still there': {
    hosts: newWorker({ cluster: built }),
    plans: ['run kubeadm join'],
  },
  'joins a partly joined host again': { hosts: newWorker({ membership: { touched: true } }), plans: [REJOIN] },
  'joins a member again whose Node was deleted': { hosts: worker({ node: false }), plans: [REJOIN] },
  'never resets a control plane': {
    hosts: { cp1: controlPlaneOf(built), cp2: controlPlaneOf(built, { node: false }) },
    refuses: "would wipe etcd's data",
  },
});

const JOIN = 'run kubeadm join as a control plane';
const REJOIN_PLANE = `clear what is left of an earlier membership, and ${JOIN}`;

decisionsOf('control-plane-join', {
  'leaves the first host to kubeadm init': { hosts: newHost() },
  'joins the second host of a new cluster': { hosts: { cp1: newPlane, cp2: newPlane }, plans: [JOIN] },
  'joins a running cluster': { hosts: { cp1: controlPlaneOf(built), cp2: newPlane }, plans: [JOIN] },
  'joins the first host to the cluster of the second': {
    hosts: { cp1: newPlane, cp2: controlPlaneOf(built) },
    on: 'cp1',
    plans: [JOIN],
  },
  'clears a partial join first': {
    hosts: { cp1: controlPlaneOf(built), cp2: changed(newPlane, { membership: { touched: true } }) },
    plans: [REJOIN_PLANE],
  },
  "admits a host to the others' firewalls, even beyond --limit": {
    hosts: { cp1: controlPlaneOf(built), cp2: newPlane },
    limit: 'cp2',
    plans: ['add 192.0.2.2 to provision-control-planes on cp1', 'add 192.0.2.2 to provision-nodes on cp1', JOIN],
  },
  'leaves a member alone': { hosts: threeControlPlanes() },
  'leaves a member alone whose API server and etcd are down': {
    hosts: threeControlPlanes({ apiDown: true, etcd: { healthy: false } }),
  },
  'replaces the etcd member of a reinstalled host': {
    hosts: threeControlPlanes({ etcd: { healthy: false }, apiDown: true, facts: { membership: { touched: false } } }),
    plans: ['remove the stale etcd member cp3', JOIN],
  },
  'registers a deleted Node without a new join': {
    hosts: threeControlPlanes({ node: false }),
    plans: ['register the Node as a control plane'],
  },
  'replaces the etcd member of a host that has lost its data': {
    hosts: threeControlPlanes({ etcd: { healthy: false }, apiDown: true, membership: { etcdData: false } }),
    plans: ['remove the stale etcd member cp3', REJOIN_PLANE],
  },
});

const PLANE_TAINT = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };
const labelled = { labels: { disk: 'ssd', rack: 'a' }, annotations: { 'provision/labels': 'disk' } };

decisionsOf('node-settings', {
  'leaves a worker as it is': { hosts: worker() },
  'sets a label, and records that it did': {
    hosts: worker({ entry: { labels: { disk: 'ssd' } } }),
    plans: ['label the Node: disk=ssd', 'annotate the Node: provision/labels=disk'],
  },
  'corrects a label': {
    hosts: worker({ node: labelled, entry: { labels: { disk: 'nvme' } } }),
    plans: ['label the Node: disk=nvme'],
  },
  "removes its own label, and not someone else's": {
    hosts: worker({ node: labelled }),
    plans: ['label the Node: disk-', 'annotate the Node: provision/labels-'],
  },
  'sets a taint': {
    hosts: worker({ entry: { taints: ['gpu=yes:NoSchedule'] } }),
    plans: ['taint the Node: gpu=yes:NoSchedule', /^annotate the Node: provision\/taints=gpu/],
  },
  'keeps the taint of a control plane that has workers': { hosts: worker(), on: 'cp' },
  'lets a control plane without workers run pods': {
    hosts: controlPlane({ node: { taints: [PLANE_TAINT] } }),
    plans: [`taint the Node: ${PLANE_TAINT.key}:NoSchedule-`],
  },
  'taints a control plane once there are workers': {
    hosts: { node1: memberOf(built), ...controlPlane({ node: { taints: [] } }) },
    plans: [`taint the Node: ${PLANE_TAINT.key}:NoSchedule`],
  },
  'does not taint an adopted control plane': {
    hosts: { node1: memberOf(adopted), ...controlPlane({ node: { taints: [] } }, adopted) },
  },
  'cannot tell while the API is down': { hosts: controlPlane({ apiDown: true }), refuses: 'the API does not answer' },
});
