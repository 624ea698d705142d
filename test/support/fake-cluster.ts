// What a stand-in cluster knows of its hosts: its Nodes, its etcd members, and what provision wrote about their peers.
import { withApiServerFlags } from '../../src/cluster/api-server-files.js';
import { ENCRYPTION_FLAGS } from '../../src/cluster/encryption/keys.js';
import { CONTROL_PLANE_LABEL } from '../../src/facts/kubectl.js';
import { changed, LOCALHOST, RECORDED, recordedAt, type HostState } from './host-states.js';

/** A state with its place among the other hosts. */
export interface FakeHost extends HostState {
  name: string;
  address: string;
  roles: string[];
}

const isControlPlane = ({ membership }: HostState) => membership.controlPlane === true;
const peersOf = (host: FakeHost, all: FakeHost[]) => all.filter(({ cluster }) => cluster === host.cluster);

export function placed(states: Record<string, HostState>): FakeHost[] {
  const none = !Object.values(states).some((state) => state.roles?.includes('control-plane') ?? isControlPlane(state));
  const hosts = Object.entries(states).map(([name, state], index) => ({
    name,
    address: `192.0.2.${index + 1}`,
    roles: [isControlPlane(state) || (none && index === 0) ? 'control-plane' : 'worker'],
    ...changed(state, {}),
  }));
  return hosts.map((host) =>
    host.cluster ? changed(host, withPeers(host, peersOf(host, hosts)), states[host.name]) : host,
  );
}

/** The files and firewall rules that name a member and its peers. */
function withPeers(host: FakeHost, peers: FakeHost[]): Partial<HostState> {
  const { endpoint, origin } = host.cluster;
  const { origin: own } = host.membership;
  const identity = {
    '/etc/hostname': `${host.name}\n`,
    '/etc/kubernetes/pki/provision.json': own && `${JSON.stringify({ version: 1, origin: own })}\n`,
  };
  const planes = peers.filter(isControlPlane);
  const api = `${planes[0]?.address ?? '203.0.113.1'} ${endpoint.split(':')[0]}\n`;
  if (origin !== 'built') return { files: { ...identity, '/etc/hosts': LOCALHOST + api } };

  const block = (id: string, text: string) => `# BEGIN provision ${id}\n${text}# END provision ${id}\n`;
  const entries = peers.map((peer) => `${peer.address} ${peer.name}\n`).join('');
  const files = { ...identity, '/etc/hosts': LOCALHOST + block('hosts', entries) + block('api', api) };
  const facts = { 'firewall zone': zoneOf(host) };
  const sets = { 'provision-nodes': peers, ...(isControlPlane(host) && { 'provision-control-planes': planes }) };
  for (const [set, members] of Object.entries(sets)) {
    const addresses = members.map(({ address }) => address).sort();
    const list = addresses.map((address) => `  <entry>${address}</entry>\n`).join('');
    files[`/etc/firewalld/ipsets/${set}.xml`] =
      `<?xml version="1.0" encoding="utf-8"?>\n<ipset type="hash:ip">\n${list}</ipset>\n`;
    facts[`firewall set ${set}`] = addresses;
  }
  return { files, facts };
}

function zoneOf(host: FakeHost) {
  const { name, live } = recordedAt(RECORDED.version, ({ facts }) => facts['firewall zone']);
  const forWorkers = { ports: [], richRules: live.richRules.filter((rule) => !rule.includes('control-planes')) };
  const settings = isControlPlane(host) ? live : { ...live, ...forWorkers };
  return { name, live: settings, permanent: settings };
}

export function nodesOf(host: FakeHost, all: FakeHost[]) {
  return peersOf(host, all).flatMap((peer) => {
    if (peer.node === false) return [];
    const { name = peer.name, address = peer.address, ready = true, labels, annotations, taints } = peer.node ?? {};
    const worker = peer.roles.includes('worker') && peer.cluster.origin === 'built';
    const roles = {
      ...(isControlPlane(peer) && { [CONTROL_PLANE_LABEL]: '' }),
      ...(worker && { 'node-role.kubernetes.io/worker': '' }),
    };
    const alone = !all.some(({ roles }) => roles.includes('worker'));
    const tainted = isControlPlane(peer) && !worker && !alone;
    return {
      metadata: { name, uid: `uid-${name}`, labels: { ...roles, ...labels }, annotations },
      spec: {
        unschedulable: peer.node?.unschedulable,
        taints: taints ?? (tainted ? [{ key: CONTROL_PLANE_LABEL, effect: 'NoSchedule' }] : []),
      },
      status: {
        addresses: [{ type: 'InternalIP', address }],
        conditions: [{ type: 'Ready', status: ready ? 'True' : 'Unknown', message: ready ? 'ready' : 'no report' }],
        nodeInfo: {
          bootID: `boot-${peer.name}`,
          kubeletVersion: `v${peer.packages['kubelet']}`,
          containerRuntimeVersion: `containerd://${peer.packages['containerd.io']}`,
        },
      },
    };
  });
}

/** As `etcdctl member list` and `endpoint health` print them. */
export function etcdListing(host: FakeHost, all: FakeHost[]): string {
  const members = peersOf(host, all)
    .filter((peer) => isControlPlane(peer) && peer.etcd !== false)
    .map((peer) => ({ name: peer.name, address: peer.address, healthy: true, learner: false, ...peer.etcd }));
  const rows = members.map(
    ({ name, address, learner }, index) =>
      `a${index + 1}, started, ${name}, https://${address}:2380, https://${address}:2379, ${learner}\n`,
  );
  const health = members.map(({ address, healthy }) => ({ endpoint: `https://${address}:2379`, health: healthy }));
  return `${rows.join('')}---\n${JSON.stringify(health)}\n`;
}

export function configurationOf({ cluster }: FakeHost) {
  const { value } = recordedAt(cluster.version, ({ facts }) => facts['cluster configuration']);
  const own = { clusterName: cluster.name, controlPlaneEndpoint: cluster.endpoint };
  const notes = cluster.notes ?? (cluster.origin === 'built' ? value.notes : {});
  const config = { ...value.config, ...own, ...cluster.config };
  return { ...value, config: withApiServerFlags(config, cluster.encrypted ? ENCRYPTION_FLAGS : []), notes };
}

export function staticPodsOf(host: FakeHost) {
  const pods = asRecordedOn(host, ({ facts }) => facts['static pods']);
  const flags = host.cluster?.encrypted ? ENCRYPTION_FLAGS : [];
  pods['kube-apiserver'].flags.push(...flags.map(({ name, value }) => `--${name}=${value}`));
  return pods;
}

/** A part of the recording, with this host's name, address and version in it. */
export function asRecordedOn(host: FakeHost, pick: (recording: HostState) => unknown) {
  const text = JSON.stringify(recordedAt(host.membership.version ?? RECORDED.version, pick));
  return JSON.parse(text.replaceAll(RECORDED.name, host.name).replaceAll(RECORDED.address, host.address));
}
