import { keepalivedConfig } from '../../../src/tasks/ha/keepalived.js';
import { bare, controlPlaneOf, down, memberOf } from '../../support/fake-host.js';
import { adopted, built, controlPlane, decisionsOf, newHost, newWorker, threeControlPlanes, worker } from './table.js';

const CONF = '/etc/keepalived/keepalived.conf';
const virtualIp = (address) => ({ kubernetes: { virtualIp: address } });
const endpoint = (name) => ({ kubernetes: { endpoint: name } });
const holding = (virtualIp) => ({
  packages: { keepalived: '2.2.8' },
  units: { 'keepalived.service': 'running' as const },
  files: { [CONF]: keepalivedConfig({ virtualIp, nic: 'eth0', address: '192.0.2.1', peers: [] }) },
});
const VRRP = 'allow vrrp from provision-control-planes in firewalld';
const CHECKS = [/^create \S+provision-api-ready$/, /^create \S+provision-etcd-quorum$/];
const WATCH = /^have keepalived.service note/;

decisionsOf('virtual-ip', {
  'does nothing without the setting': { hosts: threeControlPlanes() },
  'sets up unicast VRRP between the control planes': {
    hosts: threeControlPlanes(),
    inventory: virtualIp('192.0.2.10'),
    plans: ['install keepalived', VRRP, ...CHECKS, `create ${CONF}`, WATCH, 'enable keepalived', 'start keepalived'],
    diff: [/unicast_peer {\n\+ +192.0.2.1\n\+ +192.0.2.2\n\+ +}/, '192.0.2.10/32', 'nopreempt'],
  },
  'asks before it changes the address': {
    hosts: controlPlane(holding('192.0.2.10')),
    inventory: virtualIp('192.0.2.20'),
    plans: [VRRP, ...CHECKS, `edit ${CONF}`, WATCH, /^reload keepalived/],
    risks: ['remove'],
  },
  'waits until the holder knows of a new control plane': {
    hosts: { cp1: controlPlaneOf(built, holding('192.0.2.10')), cp2: bare({ roles: ['control-plane'] }) },
    inventory: virtualIp('192.0.2.10'),
    limit: 'cp2',
    skips: 'keepalived on cp1 must learn of this host',
  },
});

decisionsOf('old-virtual-ip', {
  'asks before it gives the address up': {
    hosts: controlPlane(holding('192.0.2.10')),
    plans: [/give up the virtual IP 192.0.2.10$/],
    risks: ['remove'],
  },
  'keeps it for the nodes beyond --limit': {
    hosts: { ...controlPlane(holding('192.0.2.10')), node1: memberOf(built) },
    on: 'cp',
    limit: 'cp',
    skips: 'may still use it',
  },
  "leaves someone else's keepalived alone": {
    hosts: controlPlane({ files: { [CONF]: 'virtual_ipaddress {\n192.0.2.10\n}\n' } }),
  },
});

/** A member moves only once its cluster answers at the new address. */
const movesTo = (address) => ({
  waits: [`wait until the API answers at ${address}:6443`],
  plans: ['edit /etc/hosts'],
  diff: [`+${address} api.lab.internal`],
});

decisionsOf('api-endpoint', {
  'points the name at the first control plane of a new cluster': {
    hosts: { cp: bare(), node1: bare() },
    waits: [],
    plans: ['edit /etc/hosts'],
    diff: ['+192.0.2.1 api.lab.internal'],
  },
  'points a new worker at the running cluster': { hosts: newWorker(), ...movesTo('192.0.2.1') },
  'stays with a control plane that answers': { hosts: threeControlPlanes(), waits: [] },
  'moves on from a control plane that is lost': {
    hosts: { ...threeControlPlanes(), cp1: down(controlPlaneOf(built)) },
    ...movesTo('192.0.2.2'),
  },
  'moves to a virtual IP': { hosts: worker(), inventory: virtualIp('192.0.2.10'), ...movesTo('192.0.2.10') },
  'moves to a load balancer': { hosts: worker(), inventory: endpoint('192.0.2.50'), ...movesTo('192.0.2.50') },
  'resolves a DNS name that is added later': {
    hosts: controlPlane({ facts: { 'address of lb.example.com': '192.0.2.50' } }),
    inventory: endpoint('lb.example.com'),
    ...movesTo('192.0.2.50'),
  },
  'moves the running pods too': {
    hosts: worker({ facts: { 'API names in pods': [['192.0.2.9', 'api.lab.internal']] } }),
    plans: ['point api.lab.internal at 192.0.2.1 in the running pods too'],
  },
  "leaves a new cluster's DNS name to DNS": {
    hosts: newHost({ facts: { 'address of lb.example.com': '192.0.2.50' } }),
    inventory: endpoint('lb.example.com'),
  },
  "leaves an adopted cluster's endpoint alone": { hosts: worker({}, adopted) },
});

// The checks that this feature adds to preflight.
decisionsOf('preflight', {
  'refuses a virtual IP that is in use': {
    hosts: newHost({ facts: { 'whether 192.0.2.10 is in use': true } }),
    inventory: virtualIp('192.0.2.10'),
    refuses: '192.0.2.10, is in use',
  },
  'accepts the virtual IP that it holds itself': {
    hosts: controlPlane({ ...holding('192.0.2.10'), facts: { 'whether 192.0.2.10 is in use': true } }),
    inventory: virtualIp('192.0.2.10'),
  },
  'refuses a virtual IP in another subnet': {
    hosts: newHost(),
    inventory: virtualIp('198.51.100.10'),
    refuses: 'outside its subnet 192.0.2.0/24',
  },
  "refuses someone else's keepalived": {
    hosts: newHost({ units: { 'keepalived.service': 'running' } }),
    inventory: virtualIp('192.0.2.10'),
    refuses: 'keepalived runs here with a config of its own',
  },
  'refuses an endpoint that does not resolve': {
    hosts: newHost(),
    inventory: endpoint('lb.example.com'),
    refuses: 'does not resolve',
  },
  "refuses to change the endpoint's port": {
    hosts: controlPlane(),
    inventory: endpoint('192.0.2.50:8443'),
    refuses: 'kubeadm cannot change it',
  },
  "refuses to change an adopted cluster's endpoint": {
    hosts: controlPlane({}, adopted),
    inventory: endpoint('192.0.2.50'),
    refuses: 'endpoint is k8s.lab.example:6443',
  },
});
