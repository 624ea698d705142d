import { bare, cluster, controlPlaneOf, memberOf } from '../../support/fake-host.js';
import {
  built,
  controlPlane,
  db2Host,
  decisionsOf,
  kernel,
  listening,
  newHost,
  newWorker,
  os,
  worker,
} from './table.js';

const alsoOn = (nic, cidr) => ({
  addresses: [
    { nic: 'eth0', address: '192.0.2.1', cidr: '192.0.2.1/24' },
    { nic, address: cidr.split('/')[0], cidr },
  ],
});
const clockOff = (seconds) => ({ clock: () => Date.now() + seconds * 1000 });
const freeDisk = (mb) => ({ 'free space for /var/lib/containerd': mb });

decisionsOf('preflight', {
  'refuses an unsupported OS': { hosts: newHost({ facts: os('fedora', 43) }), refuses: 'fedora 43 is not supported' },
  'warns of an OS that gets no fixes': { hosts: newHost({ facts: os('centos', 8) }), warns: ['end of life'] },
  'accepts aarch64': { hosts: newHost({ facts: kernel({ architecture: 'aarch64' }) }) },
  'refuses another architecture': {
    hosts: newHost({ facts: kernel({ architecture: 'riscv64' }) }),
    refuses: 'riscv64 is not supported',
  },
  'refuses a host without systemd': {
    hosts: db2Host({ facts: { 'whether systemd runs': false } }),
    refuses: 'systemd is not running',
  },
  'refuses an address that the host lacks': {
    hosts: newHost({ entry: { address: '192.0.2.99' } }),
    refuses: '192.0.2.99 is on none of its NICs',
  },

  'refuses kernel 3.10 from Kubernetes 1.32': {
    hosts: newHost({ facts: kernel({ release: '3.10.0' }) }),
    inventory: { kubernetes: { version: '1.32' } },
    refuses: '1.31 at most',
  },
  "warns that kubeadm's check of kernel 4.18 is off": {
    hosts: newHost({ facts: kernel({ release: '4.18.0' }) }),
    inventory: { kubernetes: { version: '1.33' } },
    warns: ['SystemVerification'],
  },
  'refuses cgroup v1 at the default version': {
    hosts: newHost({ facts: { 'cgroup version': 1 } }),
    refuses: /needs cgroup v2.*os\.cgroups.*failCgroupV1/,
  },
  'accepts cgroup v1 if the host is to be switched': {
    hosts: newHost({ facts: { 'cgroup version': 1 } }),
    inventory: { os: { cgroups: 'v2' } },
  },
  'accepts cgroup v1 in a cluster that runs 1.34': { hosts: newWorker({ facts: { 'cgroup version': 1 } }) },

  'accepts the smallest control plane': {
    hosts: newHost({ facts: { 'CPU count': 2, memory: 1700, ...freeDisk(3000) } }),
  },
  'lists all that a control plane lacks': {
    hosts: newHost({ facts: { 'CPU count': 1, memory: 1699, ...freeDisk(2999) } }),
    refuses: /^3 problems:\n.*needs 2 CPUs.*\n.*needs 1700 MB.*\n.*needs 3000 MB free/,
  },
  'accepts the smallest worker': { hosts: newWorker({ facts: { 'CPU count': 1, memory: 900 } }) },
  'refuses a worker with less memory': { hosts: newWorker({ facts: { memory: 899 } }), refuses: 'needs 900 MB' },
  'waives NumCPU and Mem, as kubeadm does': {
    hosts: newHost({ facts: { 'CPU count': 1, memory: 512 } }),
    inventory: { kubernetes: { ignorePreflightErrors: ['NumCPU', 'Mem'] } },
  },
  'lets a member with a full disk be repaired': { hosts: worker({ facts: freeDisk(0) }) },
  "asks none of a node's needs of a Db2 host": {
    hosts: db2Host({ facts: { memory: 512, ...listening(10250, 'python3') } }),
  },

  "refuses a control plane whose API's port is taken": {
    hosts: newHost({ facts: listening(6443, 'python3') }),
    refuses: 'port 6443/tcp is in use by python3',
  },
  "refuses a port within etcd's range": {
    hosts: newHost({ facts: listening(2380, 'etcd') }),
    refuses: 'port 2380/tcp',
  },
  "lets a worker use the API's port": { hosts: newWorker({ facts: listening(6443, 'haproxy') }) },
  "refuses Flannel's port": {
    hosts: newWorker({ facts: listening(8472, 'vpn', '*', 'udp') }),
    refuses: 'port 8472/udp',
  },
  "accepts Flannel's port when Flannel is off": {
    hosts: newHost({ facts: listening(8472, 'vpn', '*', 'udp') }),
    inventory: { addons: { flannel: false } },
  },
  'accepts ports that an earlier attempt left open': {
    hosts: newHost({ membership: { touched: true }, facts: listening(6443, 'kube-apiserver') }),
  },

  'refuses a network within the pod range': {
    hosts: newHost({ facts: alsoOn('eth1', '10.244.7.1/24') }),
    inventory: { kubernetes: { podCidr: '10.244.0.0/16' } },
    refuses: /10.244.0.0\/16 overlaps 10.244.7.1\/24 on eth1.*podCidr/,
  },
  'refuses a network within the service range': {
    hosts: newHost({ facts: alsoOn('eth1', '10.100.0.1/24') }),
    inventory: { kubernetes: { serviceCidr: '10.96.0.0/12' } },
    refuses: 'choose another kubernetes.serviceCidr',
  },
  'accepts that network with another pod range': {
    hosts: newHost({ facts: alsoOn('eth1', '10.244.7.1/24') }),
    inventory: { kubernetes: { podCidr: '172.20.0.0/16' } },
  },
  "does not count the pods' own bridge": { hosts: newHost({ facts: alsoOn('cni0', '10.244.0.1/24') }) },

  'accepts a clock that is 3 s off': { hosts: newWorker({ facts: clockOff(3) }) },
  'warns of a clock that is 50 s off': { hosts: newWorker({ facts: clockOff(50) }), warns: ['s off that of cp'] },
  'refuses a clock that is 70 s ahead': { hosts: newWorker({ facts: clockOff(70) }), refuses: 's off that of cp' },
  'refuses a clock that is 70 s behind': { hosts: newWorker({ facts: clockOff(-70) }), refuses: 's off that of cp' },
  "only warns of a member's clock": { hosts: worker({ facts: clockOff(600) }), warns: ['s off that of cp'] },
  'refuses a clone': { hosts: newWorker({ facts: { 'machine id': 'machine-cp' } }), refuses: 'same machine id as cp' },
  'only warns of a clone that has joined': {
    hosts: worker({ facts: { 'machine id': 'machine-cp' } }),
    warns: ['same machine id as cp'],
  },
  'takes no two hosts without a machine id for clones': {
    hosts: { cp: bare({ facts: { 'machine id': '' } }), node1: bare({ facts: { 'machine id': '' } }) },
  },

  'refuses a worker that is listed as a control plane': {
    hosts: worker({ roles: ['control-plane'] }),
    refuses: 'node1 has joined as a worker',
  },
  'refuses a control plane that is listed as a worker': {
    hosts: { cp1: controlPlaneOf(built), cp2: controlPlaneOf(built, { roles: ['worker'] }) },
    refuses: 'is a control plane, but the inventory does not give it that role',
  },
  'refuses a member whose address has changed': {
    hosts: worker({ node: { address: '192.0.2.77' } }),
    refuses: 'has the address 192.0.2.77, not 192.0.2.2',
  },
  'refuses a kubelet that is not from a package': {
    hosts: worker({ packages: { kubelet: undefined } }),
    refuses: 'not from a package',
  },
  'reports a Node that is not listed': {
    hosts: { old: memberOf(built, { entry: false }), ...controlPlane() },
    warns: ['the Node old is not in the inventory'],
  },
  'refuses a cluster before 1.31': {
    hosts: controlPlane({}, cluster({ version: '1.30.9' })),
    refuses: 'needs 1.31 or later',
  },
  'refuses to change the pod range': {
    hosts: controlPlane(),
    inventory: { kubernetes: { podCidr: '172.20.0.0/16' } },
    refuses: 'the cluster has 10.244.0.0/16, which cannot change',
  },
});
