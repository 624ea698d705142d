import { controlPlaneOf, memberOf, prints } from '../../support/fake-host.js';
import { built, controlPlane, decisionsOf, newHost, newWorker, worker } from './table.js';

const NODES = '/etc/firewalld/ipsets/provision-nodes.xml';
const PLANES = '/etc/firewalld/ipsets/provision-control-planes.xml';
const RELOAD = /^reload firewalld/;
const RANGES = 'everything from 10.244.0.0/16, everything from 10.96.0.0/12';
const WITH_A_THIRD = { facts: { 'firewall set provision-nodes': ['192.0.2.1', '192.0.2.2', '192.0.2.3'] } };
const WORKER_RULES = '10250/tcp from provision-nodes, 8472/udp from provision-nodes';
const NONE = { ports: [], richRules: [], sources: [] };
const RULES_IN_WORK = '10250/tcp from provision-nodes (zone work), 8472/udp from provision-nodes (zone work)';

function zone(name: string, sources: string[], more = {}) {
  const settings = { ...NONE, sources };
  const found = { name, facesPeers: false, acceptsAll: false, live: settings, permanent: settings, ...more };
  return { 'other firewall zones': [found] };
}

function withOpenPorts(...ports: string[]) {
  const settings = { ports, richRules: [], trustedSources: [] };
  return { facts: { 'firewall zone': { name: 'public', live: settings, permanent: settings } } };
}

decisionsOf('reset-firewall', {
  "never cuts the API's port out of the owner's range": {
    hosts: controlPlane(withOpenPorts('6000-7000/tcp')),
    plans: [`edit ${NODES}`, `edit ${PLANES}`, /^remove .* from provision-nodes/, /^remove .* from provision-control/],
    risks: ['remove'],
  },
});

decisionsOf('firewall', {
  'counts a port in an open range as open': {
    hosts: controlPlane(withOpenPorts('6000-7000/tcp')),
    plans: [/^allow 10250\/tcp from provision-nodes, 2379/],
  },
  'does not count a range of the other protocol, or one that ends short': {
    hosts: controlPlane(withOpenPorts('6000-7000/udp', '6000-6442/tcp')),
    plans: [/^allow 6443\/tcp from anywhere/],
  },
  "admits the address that a node's traffic comes from": {
    hosts: worker({ facts: { 'source addresses': ['192.0.2.77'] } }),
    on: 'cp',
    plans: [`edit ${NODES}`, 'add 192.0.2.77 to provision-nodes'],
  },
  'keeps an address that may be the source of a node beyond --limit': {
    hosts: { cp: controlPlaneOf(built, WITH_A_THIRD), node1: memberOf(built) },
    on: 'cp',
    limit: 'cp',
    plans: [`edit ${NODES}`],
  },
  "follows a zone that has the nodes' subnet as a source": {
    hosts: worker({ facts: zone('work', ['192.0.2.0/24']) }),
    plans: [`allow ${RULES_IN_WORK} in firewalld`],
  },
  'follows a source that only the next boot binds': {
    hosts: worker({ facts: zone('work', ['192.0.2.1'], { live: NONE }) }),
    plans: [`allow ${RULES_IN_WORK} in firewalld`],
  },
  "follows a zone whose source is one of the owner's address sets": {
    hosts: worker({ facts: { ...zone('work', ['ipset:servers']), 'firewall set servers': ['192.0.2.0/28'] } }),
    plans: [`allow ${RULES_IN_WORK} in firewalld`],
  },
  'follows the zone of another NIC that leads to a node': {
    hosts: worker({ facts: zone('work', [], { facesPeers: true }) }),
    plans: [`allow ${RULES_IN_WORK} in firewalld`],
  },
  'opens the API only to the nodes in a zone that blocks its sources': {
    hosts: {
      cp: controlPlaneOf(built, { facts: zone('drop', ['192.0.2.0/24'], { blocks: true }) }),
      node1: memberOf(built),
    },
    on: 'cp',
    plans: [/^allow 6443\/tcp from provision-nodes \(zone drop\), 10250/],
  },
  'leaves a zone alone whose sources hold no node': { hosts: worker({ facts: zone('work', ['198.51.100.0/24']) }) },
  "puts the cluster's ranges ahead of a wider source": {
    hosts: newWorker({ facts: zone('internal', ['10.0.0.0/8']) }),
    plans: [
      /^put 10.244.0.0\/16, 10.96.0.0\/12 in the zone 00-provision/,
      `create ${NODES}`,
      RELOAD,
      `allow ${WORKER_RULES}, ${RANGES} in firewalld`,
    ],
  },
  'refuses when a filtering zone has the pod range itself': {
    hosts: newWorker({ facts: zone('work', ['10.244.0.0/16']) }),
    refuses: "the cluster's range 10.244.0.0/16 in the zone work",
  },
  'takes a zone that accepts the pod range as it is': {
    hosts: newWorker({ facts: zone('pods', ['10.244.0.0/16'], { acceptsAll: true }) }),
    plans: [`create ${NODES}`, RELOAD, `allow ${WORKER_RULES}, everything from 10.96.0.0/12 in firewalld`],
  },
  'opens the API to all, and etcd only to control planes': {
    hosts: newHost(),
    plans: [
      `create ${NODES}`,
      `create ${PLANES}`,
      RELOAD,
      'allow 6443/tcp from anywhere, 10250/tcp from provision-nodes, 2379-2380/tcp from provision-control-planes, ' +
        `8472/udp from provision-nodes, ${RANGES} in firewalld`,
    ],
  },
  'opens nothing to all on a worker': {
    hosts: newWorker(),
    plans: [
      `create ${NODES}`,
      RELOAD,
      `allow 10250/tcp from provision-nodes, 8472/udp from provision-nodes, ${RANGES} in firewalld`,
    ],
  },
  "keeps Flannel's port closed when Flannel is off": {
    hosts: newWorker(),
    inventory: { addons: { flannel: false } },
    plans: [`create ${NODES}`, RELOAD, `allow 10250/tcp from provision-nodes, ${RANGES} in firewalld`],
  },
  'admits a new worker without a reload, and not to etcd': {
    hosts: newWorker(),
    on: 'cp',
    plans: [`edit ${NODES}`, 'add 192.0.2.2 to provision-nodes'],
  },
  'does not admit a Db2 host': { hosts: newWorker({ roles: ['db2'] }), on: 'cp' },
  'drops an address that is neither listed nor a Node': {
    hosts: worker(WITH_A_THIRD),
    plans: ['remove 192.0.2.3 from provision-nodes'],
  },
  'does not cut off a Node that is not listed': { hosts: worker({ entry: false }), on: 'cp' },
  'cuts off nobody while the API is down': {
    hosts: { cp: controlPlaneOf(built, { apiDown: true }), node1: memberOf(built, { entry: false }) },
    on: 'cp',
  },
  'does not start firewalld': { hosts: newHost({ units: { 'firewalld.service': 'stopped' } }), skips: 'not running' },
  'saves the rules of a stopped firewalld that starts at boot': {
    hosts: newWorker({
      units: { 'firewalld.service': { exists: true, masked: false, active: false, atBoot: 'enabled' } },
      facts: { 'saved firewall zones': prints('public\nown eth0\n---\npublic\n  ports: \n\ntrusted\n  sources: \n') },
    }),
    plans: [
      `create ${NODES}`,
      `allow ${WORKER_RULES}, ${RANGES} in the saved rules of firewalld, which starts at boot`,
    ],
  },
  'leaves an unmanaged firewall alone': {
    hosts: newHost(),
    inventory: { os: { firewall: 'unmanaged' } },
    skips: 'unmanaged',
  },
});
