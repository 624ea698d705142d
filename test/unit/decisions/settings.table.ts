import { cluster, fails } from '../../support/fake-host.js';
import { controlPlane, decisionsOf, worker } from './table.js';

const setting = (kubernetes) => ({ kubernetes });
const EVENT_TTL = { apiServer: { extraArgs: [{ name: 'event-ttl', value: '2h' }] } };
const eventTtl = setting({ kubeadm: EVENT_TTL });
const maxPods = setting({ kubelet: { maxPods: 200 } });
const risks = ['restart'];

decisionsOf('cluster-settings', {
  "changes the API server's flag": {
    hosts: controlPlane(),
    inventory: eventTtl,
    plans: [/^change .*event-ttl$/],
    risks,
    diff: [/^\+.*value: 2h/m],
  },
  'changes nothing that holds already': {
    hosts: controlPlane({}, cluster({ config: EVENT_TTL })),
    inventory: eventTtl,
  },
  'keeps a flag of an adopted cluster that the inventory omits': {
    hosts: controlPlane({}, cluster({ origin: 'adopted', config: EVENT_TTL })),
  },
  "changes the kubelets' config": {
    hosts: controlPlane(),
    inventory: maxPods,
    plans: ['change kubelet.maxPods'],
    risks,
  },
  'rolls out kube-proxy': {
    hosts: controlPlane(),
    inventory: setting({ kubeProxy: { mode: 'nftables' } }),
    plans: ['change kubeProxy.mode, and roll out kube-proxy anew'],
    risks,
  },
  'rolls out CoreDNS': {
    hosts: controlPlane(),
    inventory: setting({ kubeadm: { dns: { imageTag: 'v1.12.0' } } }),
    plans: ['change kubeadm.dns.imageTag, and roll out coredns anew'],
    risks,
  },
  'refuses another DNS domain': {
    hosts: controlPlane(),
    inventory: setting({ kubeadm: { networking: { dnsDomain: 'k8s.example' } } }),
    refuses: /dnsDomain cannot change.*cluster.local/,
  },
  'refuses another staticPodPath': {
    hosts: controlPlane(),
    inventory: setting({ kubelet: { staticPodPath: '/srv/pods' } }),
    refuses: 'staticPodPath cannot change',
  },
  'refuses what kubeadm rejects': {
    hosts: controlPlane({ facts: { "kubeadm's verdict on the config": fails(1, 'unknown field') } }),
    inventory: maxPods,
    refuses: 'kubeadm rejects the change to kubelet.maxPods',
  },
  'refuses to undo a flag that was added by hand': {
    hosts: controlPlane({ facts: { 'flags added to the static pods': ['--profiling=false'] } }),
    inventory: eventTtl,
    refuses: '--profiling on cp',
  },
  'takes over that flag once the inventory has it': {
    hosts: controlPlane({ facts: { 'flags added to the static pods': ['--event-ttl=2h'] } }),
    inventory: eventTtl,
    plans: [/^change .*event-ttl$/],
    risks,
  },
});

decisionsOf('control-plane-settings', {
  'restarts the pods for a new name in the certificate': {
    hosts: controlPlane(),
    inventory: setting({ certificateNames: ['k8s.example.com'] }),
    plans: [/^restart the control plane's pods.*k8s.example.com/],
    risks,
  },
  'restarts the pods for a flag that only the stored config has': {
    hosts: controlPlane({}, cluster({ config: EVENT_TTL })),
    inventory: eventTtl,
    plans: [/^restart the control plane's pods.*event-ttl/],
    risks,
  },
  "restarts no pod for a kubelet's setting": { hosts: controlPlane(), inventory: maxPods },
  'waits for an unfinished upgrade': {
    hosts: controlPlane({ membership: { version: '1.35.1' } }),
    inventory: eventTtl,
    skips: 'unfinished upgrade',
  },
});

decisionsOf('kubelet-settings', {
  'edits the key, and restarts the kubelet': {
    hosts: worker(),
    inventory: maxPods,
    plans: ['restart the kubelet with the changed kubelet.maxPods'],
    risks,
    diff: ['+maxPods: 200'],
  },
  'leaves a kubelet alone that has the value': {
    hosts: worker({ files: { '/var/lib/kubelet/config.yaml': 'maxPods: 200\n' } }),
    inventory: maxPods,
  },
  "restarts no kubelet for the API server's flag": { hosts: worker(), inventory: eventTtl },
  'cannot tell while the API is down': {
    hosts: controlPlane({ apiDown: true }),
    inventory: maxPods,
    refuses: 'the API does not answer',
  },
});
