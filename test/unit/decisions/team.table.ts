import { cluster } from '../../support/fake-host.js';
import { Output } from '../../support/host-states.js';
import { built, controlPlane, db2Host, decisionsOf, newHost, worker } from './table.js';

const FOLDER = '/etc/kubernetes/pki/provision';
const kubernetes = (settings) => ({ kubernetes: settings });
const metrics = { addons: { metrics: true } };
const violating = (...names: string[]) => ({
  facts: {
    'namespaces whose pods are not baseline': new Output(
      0,
      '',
      names.map((name) => `Warning: existing pods in namespace "${name}" violate the new level\n`).join(''),
    ),
  },
});

decisionsOf('control-plane-files', {
  'has nothing to do by default': { hosts: controlPlane() },
  'leaves a new host to kubeadm-init': { hosts: newHost(), inventory: kubernetes({ audit: true }) },
  'gives a live control plane the audit policy': {
    hosts: controlPlane(),
    inventory: kubernetes({ audit: true }),
    plans: [/audit-policy.yaml/],
  },
  'leaves an edited file to the roll of the API servers': {
    hosts: controlPlane({ files: { [`${FOLDER}/audit-policy.yaml`]: 'old' } }),
    inventory: kubernetes({ audit: true }),
  },
  'mends it at once for an API server that is down': {
    hosts: controlPlane({ apiDown: true, files: { [`${FOLDER}/audit-policy.yaml`]: 'old' } }),
    inventory: kubernetes({ audit: true }),
    plans: [/audit-policy.yaml/],
  },
  'asks before Pod Security would refuse pods that run today': {
    hosts: controlPlane(violating('kube-system', 'kube-flannel', 'legacy', 'spared')),
    inventory: kubernetes({ podSecurity: { level: 'baseline', exempt: ['spared'] } }),
    plans: [/^refuse pods such as those that run in legacy today/, /pod-security.yaml/],
    risks: ['restrict'],
  },
  'does not ask if all pods meet the level': {
    hosts: controlPlane(violating('kube-system')),
    inventory: kubernetes({ podSecurity: 'baseline' }),
    plans: [/pod-security.yaml/],
  },
});

decisionsOf('old-control-plane-files', {
  'keeps the key of the Secrets': { hosts: controlPlane() },
  'removes its own policy unasked': {
    hosts: controlPlane({ files: { [`${FOLDER}/audit-policy.yaml`]: 'old' } }),
    plans: [`remove ${FOLDER}/audit-policy.yaml`],
  },
  "asks before it removes the user's file": {
    hosts: controlPlane({ files: { [`${FOLDER}/tracing.yml`]: 'old' } }),
    plans: [`remove ${FOLDER}/tracing.yml`],
    risks: ['remove'],
  },
  'keeps a file that a flag names': {
    hosts: controlPlane({ files: { [`${FOLDER}/tracing.yml`]: 'old' } }),
    inventory: kubernetes({
      kubeadm: { apiServer: { extraArgs: [{ name: 'tracing-config-file', value: `${FOLDER}/tracing.yml` }] } },
    }),
  },
});

const marked = { labels: { 'node-restriction.kubernetes.io/provision-addresses': '192.0.2.1' } };
const kubelet = (signed: boolean, node = {}) =>
  controlPlane({ node, facts: { 'certificate of the kubelet at 192.0.2.1': signed } });
const APPROVES = ["approve the kubelet's serving certificate"];

decisionsOf('kubelet-certificate', {
  'has nothing to do by default': { hosts: worker() },
  'approves for metrics-server': { hosts: kubelet(false), inventory: metrics, plans: APPROVES },
  'approves for serverTLSBootstrap alone': {
    hosts: kubelet(false, marked),
    inventory: kubernetes({ kubelet: { serverTLSBootstrap: true } }),
    plans: APPROVES,
  },
  'marks a signed node for the timer': { hosts: kubelet(true), inventory: metrics, plans: APPROVES },
  'then has nothing to do': { hosts: kubelet(true, marked), inventory: metrics },
  'takes the mark away with the setting': { hosts: kubelet(true, marked), plans: [/^approve no more/] },
});

const storageClass = (name: string) => ({
  metadata: { name, annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
});
const withClasses = (...value: object[]) => controlPlane({ facts: { 'storage classes': { value } } });

decisionsOf('storage', {
  'is off by default': { hosts: controlPlane(), skips: 'is off' },
  'becomes the default StorageClass': {
    hosts: withClasses(),
    inventory: { addons: { storage: true } },
    plans: [/^create .*Namespace local-path-storage/],
    diff: [/is-default-class: .true/],
  },
  "leaves someone else's default in force": {
    hosts: withClasses(storageClass('ceph')),
    inventory: { addons: { storage: true } },
    plans: [/^create .*Namespace local-path-storage/],
    diff: [/is-default-class: .false/],
  },
});

decisionsOf('storage-folder', {
  'keeps the users of the host out': {
    hosts: worker(),
    inventory: { addons: { storage: true } },
    plans: [/\/opt\/local-path-provisioner/],
  },
  'leaves the data when storage is off': { hosts: worker({ files: { '/opt/local-path-provisioner/pvc-1/a': '' } }) },
});

decisionsOf('metrics', {
  'takes the release that suits Kubernetes 1.33': {
    hosts: controlPlane({}, cluster({ version: '1.33.4' })),
    inventory: metrics,
    plans: [/^create .*metrics-server/],
    diff: ['metrics-server:v0.8.0'],
  },
});

const withIngressClasses = (...names: string[]) =>
  controlPlane({ facts: { 'ingress classes': { value: names.map((name) => ({ metadata: { name } })) } } }, built);
const ingress = { ingress: { gatewayApi: false } };

decisionsOf('ingress', {
  'listens on the nodes without MetalLB': {
    hosts: withIngressClasses(),
    inventory: { addons: ingress },
    plans: [/^create .*Namespace traefik/],
    diff: ['type: NodePort', /is-default-class: .true/],
  },
  "takes an address from MetalLB, and not another controller's Ingresses": {
    hosts: withIngressClasses('nginx'),
    inventory: { addons: { ...ingress, metallb: { addresses: ['192.0.2.60'] } } },
    plans: [/^create .*Namespace traefik/],
    diff: ['type: LoadBalancer', /is-default-class: .false/],
  },
});

const DOCKER = '/root/.docker/config.json';
const registries = { 'r.example.com': { username: 'ci', password: 'a long secret' } };
const logins = (auths) => db2Host({ files: { [DOCKER]: { text: JSON.stringify({ auths }), mode: '0600' } } });

decisionsOf('registry-logins', {
  "leaves someone else's logins alone": { hosts: logins({ 'other.example.com': { auth: 'YTpi' } }) },
  "gives Docker the login for Db2's image": { hosts: db2Host(), inventory: { registries }, plans: [/config.json/] },
  'takes back a login that has left the inventory': {
    hosts: logins({ 'r.example.com': { auth: 'YTpi', managedByProvision: true } }),
    plans: [/config.json/],
  },
});
