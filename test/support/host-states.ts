// The states that a fake host can be in, and builders for the usual ones.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { KEY_FILE, keyFileText } from '../../src/cluster/encryption/keys.js';
import { withOwnerLabelAndDigest, type Manifest } from '../../src/cluster/objects/object.js';
import { renderManifests } from '../../src/cluster/objects/parse.js';
import type { EtcdView } from '../../src/facts/etcd.js';
import type { Membership } from '../../src/facts/kubeadm.js';
import type { UnitState } from '../../src/facts/units.js';

export interface Cluster {
  name: string;
  /** `foreign` was made with plain kubeadm. `adopted` is the same, just after provision has noted its adoption. */
  origin: 'built' | 'adopted' | 'foreign';
  version: string;
  caHash: string;
  /** As `host:port`. */
  endpoint: string;
  /** The add-ons' objects, and any other that a task may ask the API for. */
  objects: Manifest[];
  /** Merged into kubeadm's ClusterConfiguration. */
  config?: Record<string, unknown>;
  /** Its Secrets are encrypted with provision's key, as they are by default if provision built it. */
  encrypted?: boolean;
  /** The data of provision's ConfigMap of settings. */
  notes?: Record<string, string>;
}

export interface HostState {
  /** 192.0.2.1, 192.0.2.2 and so on by default. */
  address?: string;
  /** Its roles in the inventory. By default a control plane has that role, or else the first host, and the rest are workers. */
  roles?: string[];
  /** More of its entry in the inventory. With false, the inventory does not list it. */
  entry?: Record<string, unknown> | false;
  unreachable?: boolean;
  files: Record<string, string | { text: string; mode?: string; owner?: string } | undefined>;
  packages: Record<string, string | undefined>;
  units: Record<string, 'running' | 'stopped' | UnitState | undefined>;
  sysctls: Record<string, string | undefined>;
  modules: string[];
  membership: Partial<Membership>;
  certificates?: { name: string; daysLeft?: number }[];
  cluster?: Cluster;
  /** How its Node differs from the usual. With false, the cluster has no Node for it. */
  node?:
    | {
        name?: string;
        address?: string;
        ready?: boolean;
        unschedulable?: boolean;
        labels?: Record<string, string>;
        annotations?: Record<string, string>;
        taints?: object[];
      }
    | false;
  /** How its etcd member differs from the usual. With false, etcd has no member for it. */
  etcd?: { name?: string; address?: string; healthy?: boolean; learner?: boolean; view?: Partial<EtcdView> } | false;
  /** Its API server does not answer. */
  apiDown?: boolean;
  /** Answers by the fact's name, which come before all the rest: a value, `fails()`, `prints()`, or a function for one. */
  facts: Record<string, unknown>;
}

/** What a fact's script printed. The fact's own parser reads it. */
export class Output {
  constructor(
    readonly code: number,
    readonly stdout: string,
    readonly stderr: string,
  ) {}
}

export const fails = (code = 1, stderr = 'Input/output error') => new Output(code, '', stderr);
export const prints = (stdout: string) => new Output(0, stdout, '');

const MAPS = ['files', 'packages', 'units', 'sysctls', 'membership', 'facts'];

/** A copy with changes. Files, packages, units, sysctls, membership and facts merge by key, and `undefined` removes. */
export function changed(state: HostState, ...changes: Partial<HostState>[]): HostState {
  return changes.reduce<HostState>(
    (old, change) => ({
      ...old,
      ...change,
      ...Object.fromEntries(MAPS.map((key) => [key, { ...old[key], ...change[key] }])),
    }),
    state,
  );
}

const RECORDING = parse(readFileSync(new URL('../fixtures/hosts/released.yml', import.meta.url), 'utf8'));
// The recording names each object's field managers, but not their fields. This stands in for those of provision's.
for (const { metadata } of RECORDING.facts['owned objects'].value) {
  const fieldsV1 = { 'f:metadata': { 'f:labels': { 'f:provision/addon': {} } } };
  metadata.managedFields.find(({ manager }) => manager.startsWith('provision-')).fieldsV1 ??= fieldsV1;
}
// The recording lacks this mode, which kubeadm sets.
RECORDING.files['/etc/kubernetes/admin.conf'].mode = '0600';
// The recording has none of these lists.
for (const name of ['pods of coredns', 'network policies']) RECORDING.facts[name] = { value: [] };
export const RECORDED = { name: 'fct1', address: '198.18.1.15', version: '1.34.3', db2Password: 'Recorded123' };

/** A lab host as the released version built it: control plane, worker and Db2. Name it `RECORDED.name`. */
export function recorded(more: Partial<HostState> = {}): HostState {
  const roles = ['control-plane', 'worker', 'db2'];
  return changed(
    { modules: [], membership: {}, ...structuredClone(RECORDING), address: RECORDED.address, roles },
    more,
  );
}

/** A part of the recording, as it would be at another Kubernetes version. */
export function recordedAt(version: string, pick: (recording: HostState) => unknown) {
  const minor = (full: string) => `v${full.split('.', 2).join('.')}/`;
  const text = JSON.stringify(pick(RECORDING));
  return JSON.parse(text.replaceAll(RECORDED.version, version).replaceAll(minor(RECORDED.version), minor(version)));
}

const OWN_FLANNEL = {
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  metadata: { namespace: 'kube-flannel', name: 'kube-flannel-ds' },
  spec: { template: { spec: { containers: [{ image: 'ghcr.io/flannel-io/flannel:v0.26.0' }] } } },
};

/** The recording is older than the enforcer of NetworkPolicies. It is rolled out as the recorded Flannel is. */
const ENFORCER = renderManifests('network-policy', {
  image: 'registry.k8s.io/networking/kube-network-policies:v1.1.0',
}).map((object) => {
  const model = RECORDING.facts['owned objects'].value.find(({ kind }) => kind === 'DaemonSet');
  const { metadata, ...rest } = withOwnerLabelAndDigest(object, 'network-policy', true);
  const { fieldsV1 } = model.metadata.managedFields.find(({ manager }) => manager.startsWith('provision-'));
  const managedFields = [{ manager: 'provision-network-policy', fieldsV1 }];
  return {
    ...rest,
    metadata: { ...metadata, managedFields, generation: model.metadata.generation },
    status: model.status,
  };
});

export function cluster(more: Partial<Cluster> = {}): Cluster {
  const { name = 'lab', origin = 'built', version = RECORDED.version } = more;
  const caHash = `sha256:${createHash('sha256').update(name).digest('hex')}`;
  const built = origin === 'built';
  const endpoint = built ? `api.${name}.internal:6443` : `k8s.${name}.example:6443`;
  const objects = built
    ? [...recordedAt(version, ({ facts }) => facts['owned objects']).value, ...structuredClone(ENFORCER)]
    : [OWN_FLANNEL];
  return { name, origin, version, caHash, endpoint, objects, encrypted: built, ...more };
}

export const LOCALHOST = '127.0.0.1   localhost\n::1         localhost\n';

/** CentOS Stream 9, just installed, with firewalld running. */
export function bare(more: Partial<HostState> = {}): HostState {
  const state = {
    files: {
      '/etc/hosts': LOCALHOST,
      '/etc/fstab': '/dev/mapper/cs-root / xfs defaults 0 0\n/dev/mapper/cs-swap none swap defaults 0 0\n',
      '/etc/selinux/config': 'SELINUX=enforcing\nSELINUXTYPE=targeted\n',
    },
    packages: { bash: '5.1.8', curl: '7.76.1', dnf: '4.14.0', firewalld: '1.3.4', rpm: '4.16.1', systemd: '252' },
    units: { 'firewalld.service': 'running' as const },
    sysctls: { 'net.ipv4.ip_forward': '0', 'net.ipv4.ip_nonlocal_bind': '0' },
    modules: [],
    membership: {},
    facts: { 'SELinux mode': 'enforcing', swaps: ['/dev/dm-1'] },
  };
  return changed(state, more);
}

/** Debian or Ubuntu, just installed, with no firewall. */
export function bareDebian(os = 'debian:13', more: Partial<HostState> = {}): HostState {
  const [id, version] = os.split(':');
  const like = id === 'debian' ? '' : 'ID_LIKE=debian\n';
  const name = `${id[0].toUpperCase()}${id.slice(1)} ${version}`;
  const state = {
    files: {
      '/etc/os-release': `PRETTY_NAME="${name}"\nVERSION_ID="${version}"\nID=${id}\n${like}`,
      '/etc/hosts': LOCALHOST,
      '/etc/fstab': '/dev/vda1 / ext4 errors=remount-ro 0 1\n',
    },
    packages: { apt: '3.0.3', bash: '5.2.37-2', 'ca-certificates': '20250419', dpkg: '1.22.21', iproute2: '6.15.0-1' },
    units: {},
    sysctls: { 'net.ipv4.ip_forward': '0', 'net.ipv4.ip_nonlocal_bind': '0' },
    modules: [],
    membership: {},
    facts: { 'SELinux mode': 'disabled', swaps: [] },
  };
  return changed(state, more);
}

/** Which recorded files a node has. The others belong to Db2, or name the host and its peers. */
const ON_A_BUILT_NODE = /^(?!.*(db2|ipsets|\/etc\/host|admin\.conf|\.kube))/;
const ON_ANY_NODE = /fstab|selinux|kubelet|kubernetes\.repo|docker-ce\.repo/;
/** The release left these readable, and `up` now corrects that. */
const PRIVATE_FILES = ['/etc/containerd/config.toml', '/etc/docker/daemon.json', '/var/lib/kubelet/config.yaml'];

/** A worker that has joined. In a cluster that provision built, `up` has nothing to do on it. */
export function memberOf(of: Cluster, more: Partial<HostState> = {}): HostState {
  const built = of.origin === 'built';
  const { files, packages, units, sysctls, facts } = recordedAt(of.version, (all) => all);
  for (const path of PRIVATE_FILES) files[path].mode = '0600';
  const only = (map, pattern) => Object.fromEntries(Object.entries(map).filter(([key]) => pattern.test(key)));
  const state = {
    cluster: of,
    files: built
      ? only(files, ON_A_BUILT_NODE)
      : { ...only(files, ON_ANY_NODE), '/etc/containerd/config.toml': PLAIN_CONTAINERD },
    packages: only(packages, built ? /./ : /^(?!docker)/),
    units: only(units, built ? /^(?!provision-db2)/ : /^(?!provision|docker|firewalld)/),
    sysctls,
    modules: ['overlay', 'br_netfilter'],
    membership: {
      caHash: of.caHash,
      joined: true,
      touched: true,
      cgroupDriver: 'systemd',
      server: of.endpoint,
    },
    certificates: [{ name: 'ca' }, { name: 'kubelet' }],
    facts: {
      'SELinux mode': 'permissive',
      swaps: [],
      ...only(facts, /^(pod network leftovers|ip6?tables chains)$/),
    },
  };
  return changed(state as HostState, more);
}

const PLAIN_CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
`;

export const FIRST_KEY = { name: 'key1-20260101-0a0b0c', secret: Buffer.alloc(32, 'first').toString('base64') };

/** A control plane whose API server and etcd member answer. */
export function controlPlaneOf(of: Cluster, more: Partial<HostState> = {}): HostState {
  const { files, certificates } = RECORDING;
  const origin = of.origin === 'foreign' ? undefined : of.origin;
  const networks = { podCidr: '10.244.0.0/16', serviceCidr: '10.96.0.0/12' };
  const state = {
    files: {
      '/etc/kubernetes/admin.conf': files['/etc/kubernetes/admin.conf'],
      '/home/lab/.kube/config': origin === 'built' ? files['/home/lab/.kube/config'] : undefined,
      [KEY_FILE]: of.encrypted ? { text: keyFileText([FIRST_KEY]), mode: '0600' } : undefined,
    },
    membership: { controlPlane: true, etcdData: true, origin, version: of.version, ...networks },
    certificates,
  };
  return changed(memberOf(of, state), more);
}

/** A host that is switched off: SSH fails, its Node is not Ready, and its etcd member is unhealthy. */
export function down(state: HostState): HostState {
  const { node = {}, etcd = {} } = state;
  return {
    ...state,
    unreachable: true,
    node: node && { ready: false, ...node },
    etcd: etcd && { healthy: false, ...etcd },
  };
}
