import { fileURLToPath } from 'node:url';
import { cluster, memberOf } from '../../support/fake-host.js';
import { adopted, built, controlPlane, decisionsOf, newHost } from './table.js';

/** An adopted cluster in which someone else has deployed an image. */
function running(kind, name, image) {
  const spec = { template: { spec: { containers: [{ image }] } } };
  const objects = [{ apiVersion: 'apps/v1', kind, metadata: { namespace: 'theirs', name }, spec }];
  return controlPlane({}, cluster({ origin: 'adopted', objects }));
}

const calico = running('DaemonSet', 'calico-node', 'quay.io/calico/node:v3.29.0');
const theirDashboard = running('Deployment', 'ui', 'kubernetesui/dashboard:v2.7.0');
const withCniConfig = (name) => newHost({ files: { [`/etc/cni/net.d/${name}`]: '{}' } });
const addons = (settings) => ({ addons: settings });

decisionsOf('flannel', {
  "takes the cluster's pod range": {
    hosts: newHost(),
    inventory: { kubernetes: { podCidr: '172.20.0.0/16' } },
    plans: [/^create Namespace kube-flannel/],
    diff: ['172.20.0.0/16'],
  },
  "stands aside for someone else's Flannel": { hosts: controlPlane({}, adopted), skips: 'installed by someone else' },
  'refuses to go over another pod network': { hosts: calico, refuses: /another pod network.*calico-node/ },
  'leaves that network alone when it is off': { hosts: calico, inventory: addons({ flannel: false }), skips: 'is off' },
  "refuses another network's config on a host": {
    hosts: withCniConfig('10-calico.conflist'),
    refuses: '10-calico.conflist on cp',
  },
  "does not take podman's config for a pod network": {
    hosts: withCniConfig('87-podman.conflist'),
    plans: [/^create Namespace kube-flannel/],
  },
  'asks before it removes itself': {
    hosts: controlPlane(),
    inventory: addons({ flannel: false }),
    plans: [/^remove .*kube-flannel/],
    risks: ['remove'],
  },
});

const withoutService = cluster({
  objects: built.objects.filter(({ kind, metadata }) => kind !== 'Service' || metadata.name !== 'kubernetes-dashboard'),
});

decisionsOf('dashboard', {
  'puts back an object that was deleted': {
    hosts: controlPlane({}, withoutService),
    plans: ['create Service kubernetes-dashboard/kubernetes-dashboard'],
  },
  'moves its port without asking': {
    hosts: controlPlane(),
    inventory: addons({ dashboard: { nodePort: 31500 } }),
    plans: [/Service kubernetes-dashboard\/kubernetes-dashboard$/],
    diff: [/^\+.*nodePort: 31500/m],
  },
  'asks before it removes itself': {
    hosts: controlPlane(),
    inventory: addons({ dashboard: false }),
    plans: [/^remove .*kubernetes-dashboard/],
    risks: ['remove'],
  },
  "stands aside for someone else's": {
    hosts: theirDashboard,
    skips: 'Deployment theirs/ui was installed by someone else',
  },
  "does not remove someone else's": { hosts: theirDashboard, inventory: addons({ dashboard: false }), skips: 'is off' },
  'changes nothing while the API is down': {
    hosts: controlPlane({ apiDown: true }),
    waits: [/once the API server answers/],
    refuses: 'the API does not answer',
  },
});

decisionsOf('headlamp', {
  'is off by default': { hosts: controlPlane(), skips: 'addons.headlamp is off' },
  'is deployed beside the Dashboard': {
    hosts: theirDashboard,
    inventory: addons({ headlamp: true }),
    plans: [/^create Namespace headlamp/],
  },
  "stands aside for someone else's": {
    hosts: running('Deployment', 'ui', 'ghcr.io/headlamp-k8s/headlamp:v0.30.0'),
    inventory: addons({ headlamp: true }),
    skips: 'installed by someone else',
  },
});

// A local manifest, so that nothing is downloaded.
const manifest = fileURLToPath(new URL('../../lab/addons/metallb-stand-in.yml', import.meta.url));
const pool = (range) => addons({ metallb: { addresses: [range], manifest } });

decisionsOf('metallb', {
  'is off by default': { hosts: controlPlane(), skips: 'addons.metallb is off' },
  "stands aside for someone else's": {
    hosts: running('DaemonSet', 'speaker', 'quay.io/metallb/speaker:v0.14.0'),
    inventory: pool('192.0.2.15-192.0.2.19'),
    skips: 'installed by someone else',
  },
  'refuses a pool with the address of a Node that is not listed': {
    hosts: { old: memberOf(built, { address: '192.0.2.16', entry: false }), ...controlPlane() },
    inventory: pool('192.0.2.15-192.0.2.19'),
    refuses: 'the node old',
  },
});
