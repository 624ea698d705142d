// What a host must go on reaching, against the ranges that provision brings.
import { describe, expect, test } from 'vitest';
import { bare, fails, fakeHosts, prints } from '../../support/fake-host.js';
import type { HostState } from '../../support/host-states.js';
import { controlPlane, db2Host, decisionsOf, newHost, newWorker, worker } from './table.js';

const DEFAULT_ROUTE = 'default via 192.0.2.254 dev eth0';
const routed = (...lines: string[]) => ({ routes: prints([DEFAULT_ROUTE, ...lines].join('\n')) });
const ruled = (...lines: string[]) => ({
  'routing rules': prints([...lines, '32766: from all lookup main'].join('\n')),
});
const connected = (peer: string, program = 'sshd-session') => ({
  connections: prints(
    `Recv-Q Send-Q Local Address:Port Peer Address:Port Process\n0 0 192.0.2.1:22 ${peer}:50022 users:(("${program}",pid=7,fd=4))`,
  ),
});
const alsoOn = (nic: string, cidr: string, address = '192.0.2.1') => ({
  addresses: [
    { nic: 'eth0', address, cidr: `${address}/24` },
    { nic, address: cidr.split('/')[0], cidr },
  ],
});
const resolvers = (...servers: string[]) => ({
  '/etc/resolv.conf': servers.map((server) => `nameserver ${server}\n`).join(''),
});
const outOfReach = (...servers: string[]) => ({
  facts: Object.fromEntries(servers.map((server) => [`whether the server ${server} answers`, false])),
});
const CLOSED = outOfReach('registry.k8s.io:443', 'pkgs.k8s.io:443', 'download.docker.com:443');
const PINNED = { kubernetes: { podCidr: '10.244.0.0/16', serviceCidr: '10.96.0.0/12' } };

decisionsOf('preflight', {
  'moves the default pod range away from the administrator': {
    hosts: newHost({ facts: connected('10.244.9.9') }),
    warns: ['overlaps the SSH client 10.244.9.9, so the cluster gets 10.240.0.0/16'],
  },
  'moves the default Service range away from a resolver': {
    hosts: newHost({ files: resolvers('10.100.0.2') }),
    warns: ['serviceCidr 10.96.0.0/12 overlaps the resolver 10.100.0.2, so the cluster gets 10.240.0.0/16'],
  },
  'moves both ranges out of a route to all of 10/8, to two different ones': {
    hosts: newHost({ facts: routed('10.0.0.0/8 via 192.0.2.9 dev eth0') }),
    warns: [/podCidr.* gets 172.24.0.0\/16/, /serviceCidr.* gets 172.25.0.0\/16/],
  },
  'chooses a range that suits every node': {
    hosts: { cp: bare({ facts: connected('10.240.0.5') }), node1: bare({ facts: connected('[::ffff:10.244.0.5]') }) },
    on: 'cp',
    warns: ['gets 10.241.0.0/16'],
  },
  "leaves the range of the user's own pod network to the user": {
    hosts: newHost({ facts: connected('10.244.9.9') }),
    inventory: { addons: { flannel: false } },
    refuses: 'give kubernetes.podCidr and your pod network another range, such as 10.240.0.0/16',
  },
  'keeps the Service range that clusterDNS relies on': {
    hosts: newHost({ files: resolvers('10.100.0.2') }),
    inventory: { kubernetes: { kubelet: { clusterDNS: ['10.96.0.10'] } } },
    refuses: 'choose another kubernetes.serviceCidr',
  },
  "refuses the inventory's range if it holds the administrator": {
    hosts: newHost({ facts: connected('10.244.9.9') }),
    inventory: PINNED,
    refuses: '10.244.0.0/16 overlaps the SSH client 10.244.9.9; choose another kubernetes.podCidr, such as',
  },
  "refuses the inventory's range if it holds a mirror": {
    hosts: newHost({ facts: { 'address of mirror.example': '10.97.0.4' } }),
    inventory: { ...PINNED, mirrors: { rpm: { docker: 'https://mirror.example' } } },
    refuses: 'overlaps the mirror mirror.example (10.97.0.4)',
  },
  "trusts the inventory's range within a wider route": {
    hosts: newHost({ facts: routed('10.128.0.0/9 via 192.0.2.9 dev eth0') }),
    inventory: PINNED,
    warns: ['overlaps the route to 10.128.0.0/9 via 192.0.2.9'],
  },
  "refuses a new node that has a route into the running cluster's pod range": {
    hosts: newWorker({ facts: routed('10.244.3.0/24 via 192.0.2.9 dev eth0') }),
    refuses: "the cluster's podCidr cannot change",
  },
  'lets a member with such a route be': { hosts: worker({ facts: routed('10.244.3.0/24 via 192.0.2.9 dev eth0') }) },
  "accepts an old Flannel's routes, a VPN's halves and a route to the Services": {
    hosts: newHost({
      facts: routed(
        '10.244.1.0/24 via 10.244.1.0 dev flannel.1 onlink',
        '0.0.0.0/1 via 192.0.2.9 dev eth0',
        '10.96.0.0/12 dev eth0 scope link',
      ),
    }),
  },
  'refuses a Docker bridge that hides another node': {
    hosts: {
      cp: bare({ address: '172.17.5.5' }),
      node1: bare({ facts: alsoOn('docker0', '172.17.0.1/16', '192.0.2.2') }),
    },
    refuses: 'node1 cannot reach cp (172.17.5.5), as its bridge docker0 has 172.17.0.1/16',
  },

  'refuses a new node without a default route': {
    hosts: newHost({ facts: { routes: prints('192.0.2.0/24 dev eth0 scope link') } }),
    refuses: /no default route.*ip route add default dev eth0/,
  },
  'only warns a member without one': { hosts: worker({ facts: { routes: [] } }), warns: ['no default route'] },
  'asks none of a Db2 host': { hosts: db2Host({ facts: { routes: [] } }) },
  'refuses a blackhole over the Services': {
    hosts: newWorker({ facts: routed('blackhole 10.0.0.0/8') }),
    refuses: 'the blackhole route to 10.0.0.0/8 would keep it from the Services',
  },
  "refuses a rule that takes the pods' traffic to another table": {
    hosts: newHost({
      facts: { ...routed(`${DEFAULT_ROUTE} table 100`), ...ruled('50: from 192.0.2.1 lookup 100') },
    }),
    refuses: 'ip rule add to 10.244.0.0/16 lookup main priority 49',
  },
  'accepts such a rule once the main table comes first': {
    hosts: newHost({
      facts: {
        ...routed(`${DEFAULT_ROUTE} table 100`),
        ...ruled('40: from all lookup main suppress_prefixlength 0', '50: from 192.0.2.1 lookup 100'),
      },
    }),
  },
  'does not take unreadable routes for none': {
    hosts: newHost({ facts: { routes: fails() } }),
    refuses: /^cannot read routes/,
  },
  'reports what it could not read beside what it found': {
    hosts: newHost({ files: resolvers(), facts: { routes: fails() } }),
    refuses: /names no nameserver[^]*cannot read routes/,
  },
  'lets a member whose routes cannot be read be repaired': {
    hosts: worker({ facts: { routes: fails() } }),
    warns: ['cannot read routes'],
  },

  'names every server that a closed network keeps from a new node': {
    hosts: newHost(CLOSED),
    refuses: /^3 problems:\n.*registry.k8s.io.*\n.*download.docker.com.*\n.*pkgs.k8s.io/,
  },
  'asks none of them of a member': { hosts: worker(CLOSED) },
  'tries only the proxy if there is one': {
    hosts: newHost({ facts: { ...CLOSED.facts, ...outOfReach('192.0.2.9:3128').facts } }),
    inventory: { proxy: { url: 'http://192.0.2.9:3128' } },
    refuses: /^it cannot connect to the proxy/,
  },
  'tries the mirrors in their place': {
    hosts: newHost(CLOSED),
    inventory: {
      mirrors: {
        rpm: { docker: 'https://192.0.2.9', kubernetes: 'https://192.0.2.9' },
        registries: { 'registry.k8s.io': 'https://192.0.2.9' },
      },
    },
  },
  "trusts dnf's own proxy, and images that were loaded beforehand": {
    hosts: newHost({
      ...CLOSED,
      files: {
        '/etc/dnf/dnf.conf': '[main]\nproxy=http://192.0.2.9:3128\n',
        '/var/lib/containerd/io.containerd.content.v1.content/blobs/sha256/0a': '',
      },
    }),
  },

  'refuses an empty resolv.conf': {
    hosts: newHost({ files: resolvers() }),
    refuses: /no nameserver.*kubernetes.kubelet.resolvConf/,
  },
  'refuses a resolver on loopback, and names the file with the real ones': {
    hosts: newHost({
      files: { ...resolvers('127.0.0.1'), '/run/NetworkManager/no-stub-resolv.conf': 'nameserver 192.0.2.53\n' },
    }),
    refuses: /names 127.0.0.1.*resolvConf to \/run\/NetworkManager\/no-stub-resolv.conf/,
  },
  "accepts systemd-resolved's stub, which kubeadm goes around": {
    hosts: newHost({
      files: { ...resolvers('127.0.0.53'), '/run/systemd/resolve/resolv.conf': 'nameserver 192.0.2.53\n' },
      units: { 'systemd-resolved.service': 'running' },
    }),
  },
  "checks the inventory's resolver file in place of the host's": {
    hosts: newHost({ files: { ...resolvers('::1'), '/etc/pods.conf': 'nameserver 192.0.2.53\n' } }),
    inventory: { kubernetes: { kubelet: { resolvConf: '/etc/pods.conf' } } },
  },
  "only warns of a member's resolver": {
    hosts: worker({ files: resolvers('127.0.0.1') }),
    warns: ['CoreDNS would crash'],
  },
});

decisionsOf('kubeadm-init', {
  'starts the cluster with the range that was chosen': {
    hosts: newHost({ facts: connected('10.244.9.9') }),
    plans: [/^run kubeadm init/],
    diff: ['podSubnet: 10.240.0.0/16', 'serviceSubnet: 10.96.0.0/12'],
  },
});

const DAEMON_JSON = '/etc/docker/daemon.json';

describe("Docker's ranges", () => {
  const planned = async (hosts, inventory = {}) => {
    for (const host of Object.values<HostState>(hosts)) host.units['docker.service'] ??= 'stopped';
    const { changes = [], error } = await fakeHosts(hosts, inventory).plan('docker', Object.keys(hosts).at(-1));
    const added = changes.flatMap(({ diff = '' }) => [...diff.matchAll(/^\+.*"(bip|base)": "(.*?)"/gm)]);
    return error ?? added.map(([, key, range]) => `${key} ${range}`).join(', ');
  };
  const pools = (...seconds: number[]) => seconds.map((second) => `, base 172.${second}.0.0/16`).join('');
  const MOVED = `bip 172.18.0.1/16${pools(19, 20, 21)}`;
  const bip = (range: string) => ({ runtime: { docker: { bip: range } } });
  const ADMIN = connected('172.17.3.4');

  test.each([
    ['stay as they are on an ordinary host', db2Host(), {}, ''],
    [
      'are left to Docker where it sees the network itself',
      db2Host({ facts: { ...alsoOn('eth1', '172.17.3.1/24'), ...ADMIN } }),
      {},
      '',
    ],
    ['avoid the administrator', db2Host({ facts: ADMIN }), {}, MOVED],
    [
      'avoid one who logged in before',
      db2Host({ facts: { 'addresses in logins and settings': ['172.17.3.4'] } }),
      {},
      MOVED,
    ],
    ['avoid another host', { cp: bare({ address: '172.17.5.5' }), node1: bare() }, {}, MOVED],
    ['avoid the proxy', db2Host(), { proxy: { url: 'http://172.17.0.9:3128' } }, MOVED],
    ['avoid the pods', newHost(), { kubernetes: { podCidr: '172.17.0.0/16' } }, MOVED],
    [
      'keep later networks off a resolver',
      db2Host({ files: resolvers('172.18.0.2') }),
      {},
      `bip 172.17.0.1/16${pools(19, 20, 21)}`,
    ],
    [
      'leave a routed 172.16/12',
      db2Host({ facts: routed('172.16.0.0/12 via 192.0.2.9 dev eth0') }),
      {},
      'bip 192.168.0.1/16, base 10.200.0.0/16, base 10.201.0.0/16, base 10.202.0.0/16',
    ],
    ['are never moved under a Docker that runs', worker({ facts: connected('172.19.3.4') }), {}, ''],
    [
      'keep the bip of the owner',
      db2Host({ files: { [DAEMON_JSON]: '{\n  "bip": "10.9.0.1/24",\n  "debug": true\n}\n' } }),
      {},
      '',
    ],
  ])('%s', async (_, hosts, inventory, ranges) => {
    expect(await planned(hosts, inventory)).toBe(ranges);
  });

  test("are refused if the inventory's would lock the administrator out, also where Docker runs", async () => {
    for (const hosts of [db2Host, worker].map((usual) => usual({ facts: connected('172.30.0.9') }))) {
      expect(await planned(hosts, bip('172.30.0.1/24'))).toMatch(
        /would cut the host off from the SSH client 172.30.0.9/,
      );
    }
  });

  test("may be set to the range that Docker's bridge has", async () => {
    const facts = { ...alsoOn('docker0', '172.17.0.1/16', '192.0.2.2'), ...connected('172.17.0.2', 'docker-proxy') };
    expect(await planned(worker({ facts }), bip('172.17.0.1/16'))).toBe('bip 172.17.0.1/16');
  });

  test('are refused if every private range is routed', async () => {
    const facts = routed(
      ...['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'].map((to) => `${to} via 192.0.2.9 dev eth0`),
    );
    expect(await planned(db2Host({ facts }))).toMatch(/^every range that Docker's bridge could take/);
  });
});

describe('cluster-dns', () => {
  const coreDns = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace: 'kube-system', name: 'coredns', generation: 1 },
    spec: { replicas: 2, selector: { matchLabels: { 'k8s-app': 'kube-dns' } } },
    status: { observedGeneration: 1 },
  };
  const endedWith = (exitCode: number) => ({
    metadata: { name: `coredns-${exitCode}` },
    status: { containerStatuses: [{ ready: false, lastState: { terminated: { exitCode } } }] },
  });

  test('replaces a pod that gave up, and not one that a reboot ended', async () => {
    const facts = { 'system workloads': { value: [coreDns] }, 'pods of coredns': { value: [1, 255].map(endedWith) } };
    const { plans } = await fakeHosts(controlPlane({ facts })).plan('cluster-dns', 'cp');
    expect(plans).toEqual(['replace the crashing pods coredns-1']);
  });

  test('believes the pods, while the counts of their Deployment are those from before a reboot', async () => {
    const status = { observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
    const facts = {
      'system workloads': { value: [{ ...coreDns, status }] },
      'pods of coredns': { value: [endedWith(1)] },
    };
    const { plans } = await fakeHosts(controlPlane({ facts })).plan('cluster-dns', 'cp');
    expect(plans).toEqual(['replace the crashing pods coredns-1']);
  });
});
