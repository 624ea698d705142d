// How a stand-in host answers each fact, by its name. A fact that is new in src/ needs a line here.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { isListed } from '../../src/cluster/objects/live.js';
import { finder, ownerOf } from '../../src/cluster/objects/object.js';
import type { Fact } from '../../src/engine/fact.js';
import { merge } from '../../src/inventory/data.js';
import { asRecordedOn, configurationOf, etcdListing, nodesOf, staticPodsOf, type FakeHost } from './fake-cluster.js';
import { etcdView, etcdViewAt } from './fake-etcd.js';
import { fails, Output, prints } from './host-states.js';

export class Unanswered extends Error {}

interface Question {
  host: FakeHost;
  all: FakeHost[];
  fact: Fact<unknown>;
  /** What the `*` in the name stands for. */
  subject: string;
}

const DAY_MS = 86_400_000;
const NO_MEMBER = { joined: false, controlPlane: false, etcdData: false, touched: false, unfinishedInit: false };
const ONLY_SSH = { ports: [], services: ['ssh'], richRules: [] };
const NO_RULES = { ports: [], richRules: [], trustedSources: [] };

function fileOf({ files }: FakeHost, path: string) {
  const file = files[path];
  return typeof file === 'string' ? { text: file } : file;
}

const pathsOf = ({ files }: FakeHost) => Object.keys(files).filter((path) => files[path] !== undefined);
const below = (host: FakeHost, folder: string) => pathsOf(host).filter((path) => path.startsWith(`${folder}/`));
const exists = (host: FakeHost, path: string) => host.files[path] !== undefined || below(host, path).length > 0;

function textFiles(host: FakeHost, pattern: RegExp) {
  const paths = pathsOf(host).filter((path) => pattern.test(path));
  return paths.sort().map((path) => ({ path, text: fileOf(host, path).text }));
}

function ownership(owner = 'root') {
  const id = owner === 'root' ? '0' : '1000';
  return { owner, group: owner, uid: id, gid: id };
}

const digestOf = (text: string) => createHash('sha256').update(text).digest('hex');

function treeOf({ host, subject, fact }: Question) {
  if (!exists(host, subject)) return undefined;
  const item = (file) =>
    file
      ? { type: 'file', mode: file.mode ?? '0644', ...ownership(file.owner), sha256: digestOf(file.text) }
      : { type: 'directory', mode: '0755', ...ownership() };
  const found = fact.stdin.split('\0').filter((name) => name && exists(host, `${subject}/${name}`));
  return new Map(found.map((name) => [name, item(fileOf(host, `${subject}/${name}`))]));
}

function unitOf({ units }: FakeHost, name: string) {
  const unit = units[name];
  if (typeof unit === 'object') return unit;
  const active = unit === 'running';
  return { exists: unit !== undefined, masked: false, active, atBoot: active ? 'enabled' : 'disabled' };
}

const runs = (host: FakeHost, name: string) => unitOf(host, `${name}.service`).active;

/** A running unit has started with its files as they are now. */
function watchedFiles({ host, subject }: Question) {
  const [unit, paths] = subject.split(' watches: ');
  const now = paths.split(', ').map((path) => {
    const file = fileOf(host, path);
    return file ? digestOf(file.text) : null;
  });
  return { now, atStart: unitOf(host, unit).active ? now : undefined, newerThanStart: [] };
}

function certificates({ host }: Question) {
  const usual = asRecordedOn(host, ({ certificates }) => certificates);
  return (host.certificates ?? []).map(({ name, daysLeft = 300 }) => ({
    ...usual.find((certificate) => certificate.name === name),
    starts: new Date(Date.now() - (365 - daysLeft) * DAY_MS),
    expires: new Date(Date.now() + (daysLeft + 0.5) * DAY_MS),
  }));
}

/** Only a control plane can ask the API, and only its own. */
const fromApi = (answer: (question: Question) => unknown) => (question: Question) => {
  const { cluster, membership, apiDown, address } = question.host;
  if (!cluster || !membership.controlPlane) return fails(1, 'no API server is set up here');
  if (apiDown) return fails(1, `The connection to the server ${address}:6443 was refused`);
  const value = answer(question);
  return value instanceof Output ? value : { value };
};

const sentObjects = ({ stdin }: Fact<unknown>) => stdin.split('\n').map((line) => JSON.parse(line));
const liveObject = ({ cluster }: FakeHost, ref) => finder(cluster.objects)(ref);
const ofKinds = (...kinds: string[]) =>
  fromApi(({ host }) => host.cluster.objects.filter(({ kind }) => kinds.includes(kind)));

const CENTOS = 'ID=centos\nID_LIKE="rhel fedora"\nVERSION_ID=9\nPRETTY_NAME="CentOS Stream 9"\n';
const isDebian = ({ packages }: FakeHost) => packages['dpkg'] !== undefined;

/** A version may be followed by dpkg's status, as in `1.34.3-1.1 hold ok installed`, and by what the package provides. */
function dpkgListing({ packages }: FakeHost) {
  const rows = Object.entries(packages).flatMap(([name, entry]) => {
    const [version, wish = 'install', flag = 'ok', state = 'installed', provides = ''] = entry?.split(' ') ?? [];
    return version ? `${name}\tamd64\t${wish} ${flag} ${state}\t${version}\t${provides}\n` : [];
  });
  return `amd64\n${rows.join('')}`;
}

const ANSWERS: Record<string, (question: Question) => unknown> = {
  'OS release': ({ host }) => prints(fileOf(host, '/etc/os-release')?.text ?? CENTOS),
  kernel: ({ host }) => ({
    hostname: fileOf(host, '/etc/hostname')?.text.trim() ?? 'localhost',
    release: '5.14.0-500.el9.x86_64',
    architecture: 'x86_64',
  }),
  'cgroup version': () => 2,
  'whether systemd runs': () => true,
  'cgroup controllers': () => ['cpuset', 'cpu', 'io', 'memory', 'pids'],
  'CPU count': () => 4,
  memory: () => 8192,
  'free space for *': () => 50_000,
  'machine id': ({ host }) => `machine-${host.name}`,
  'boot id': ({ host }) => `boot-${host.name}`,
  clock: () => Date.now(),
  'boot arguments': () => undefined,
  'enabled swap units': () => [],
  'netfilter modules': () => true,
  'module *': ({ host, subject }) => host.modules.includes(subject),
  'sysctl files': ({ host }) =>
    textFiles(host, /\/sysctl\.d\/.*\.conf$/).map((file) => ({ ...file, name: basename(file.path) })),
  'sysctl *': ({ host, subject }) => host.sysctls[subject],

  'file *': ({ host, subject }) => {
    const file = fileOf(host, subject);
    return file && { mode: file.mode ?? '0644', ...ownership(file.owner), content: Buffer.from(file.text) };
  },
  'checksum of *': ({ host, subject }) => {
    const file = fileOf(host, subject);
    return (
      file && {
        mode: file.mode ?? '0644',
        ...ownership(file.owner),
        size: file.text.length,
        sha256: digestOf(file.text),
      }
    );
  },
  'tree of *': treeOf,
  'link *': ({ host, subject }) =>
    exists(host, subject) ? { type: fileOf(host, subject) ? 'file' : 'directory' } : undefined,
  'archive *': () => undefined,
  'missing unpackers': () => [],
  'mount table': () => prints('1 0 253:0 / / rw,relatime - xfs /dev/vda1 rw\n'),
  'the mount point *': ({ host, subject }) => (exists(host, subject) ? subject : undefined),
  'the mount source *': ({ host, subject }) => (exists(host, subject) ? { path: subject, devices: [] } : undefined),
  'the files in *': ({ host, subject }) => ({
    files: below(host, subject).map((path) => path.slice(subject.length + 1)),
    holdsEtcd: exists(host, `${subject}/member/snap/db`),
    users: [],
  }),
  'the file of *': ({ host, subject }) =>
    fileOf(host, `/etc/systemd/system/${subject}`) || !unitOf(host, subject).exists
      ? ''
      : `/usr/lib/systemd/system/${subject}`,
  'the schedule *': () => undefined,
  'own SSH connection': ({ host }) => ({ client: '203.0.113.7', server: host.address, port: 22 }),
  'key of this login': () => undefined,
  'openings of the zone *': ({ subject }) => ({
    name: subject,
    acceptsAll: false,
    live: ONLY_SSH,
    permanent: ONLY_SSH,
  }),
  "firewalld's services": () => new Map(Object.entries({ ssh: ['22/tcp'], http: ['80/tcp'], nfs: ['2049/tcp'] })),
  'text of /etc/resolv.conf': ({ host }) => fileOf(host, '/etc/resolv.conf')?.text ?? 'nameserver 192.0.2.253\n',
  'text of *': ({ host, subject }) => fileOf(host, subject)?.text,
  'path *': ({ host, subject }) => exists(host, subject),
  'directory *': ({ host, subject }) =>
    exists(host, subject) ? { mode: '0755', ...ownership(), empty: false } : undefined,
  'entries of *': ({ host, subject }) =>
    [...new Set(below(host, subject).map((path) => path.slice(subject.length + 1).split('/')[0]))].sort(),
  'mount of *': () => ({ target: '/', type: 'xfs', options: ['rw'], freePercent: 80 }),
  'XFS features of *': () => false,
  'shadowing programs': ({ host }) => textFiles(host, /^\/usr\/local\/s?bin\//).map(({ path }) => path),
  'missing tools': () => [],
  'whether cloud-init keeps a loopback line': ({ host }) =>
    textFiles(host, /^\/etc\/cloud\//).some(({ text }) => text.includes('manage_etc_hosts: localhost')),
  'modprobe files': ({ host }) => textFiles(host, /\/modprobe\.d\//),
  'fapolicyd rules': ({ host }) => textFiles(host, /^\/etc\/fapolicyd\/.*\.rules$/),
  'account *': ({ subject }) => (subject === 'lab' ? { uid: '1000', gid: '1000', home: '/home/lab' } : undefined),
  'user *': () => undefined,
  'password hash of *': () => undefined,
  'authorized keys of *': () => '',
  'the condition of *': () => false,

  'installed packages': ({ host }) => new Map(Object.entries(host.packages).filter(([, version]) => version)),
  "dpkg's packages": ({ host }) => (isDebian(host) ? prints(dpkgListing(host)) : fails(3, '')),
  "dependencies of dpkg's packages": () => [],
  "apt's sources": ({ host }) => textFiles(host, /^\/etc\/apt\/sources\.list(\.d\/.*\.(list|sources))?$/),
  "apt's preferences": ({ host }) => textFiles(host, /^\/etc\/apt\/preferences/),
  "apt's trial install": () => '',
  "apt's *updates": () => prints(''),
  'whether apt has a proxy': () => false,
  'whether AppArmor is on': () => false,
  'removal of *': ({ subject }) => subject.split(', '),
  'packages that await a boot': () => [],
  "GRUB's arguments": () => undefined,
  'provider of *': ({ host, subject }) => host.packages[subject] !== undefined,
  'documentation of *': () => false,
  'repository files': ({ host }) => textFiles(host, /^\/etc\/yum\.repos\.d\/.*\.repo$/),
  'package manager settings': ({ host }) => textFiles(host, /^\/etc\/dnf\/(dnf\.conf|plugins\/versionlock)/),
  'trial install': () => 'Operation aborted.\n',
  'available updates': () => prints(''),
  'available security updates': () => ({ names: [] }),
  'note of a patch or reboot': ({ host }) => prints(fileOf(host, '/var/lib/provision/round.json')?.text ?? ''),
  'packages updated since boot': () => [],
  'missing archive tools': ({ host }) => ['tar', 'gzip'].filter((name) => !host.packages[name]),
  'trust store': () => false,
  'registry mirror files': ({ host }) => textFiles(host, /\/hosts\.toml$/).map(({ path }) => path),

  'unit *': ({ host, subject }) => unitOf(host, subject),
  'systemd version': () => 252,
  'overriding unit files': ({ host }) =>
    textFiles(host, /^\/etc\/systemd\/system\/(kubelet|containerd|docker)\.service/),
  "systemd's proxy": () => prints(''),
  'files that *': watchedFiles,
  'whether docker.service needs a reload': () => false,
  'containerd status': ({ host }) =>
    runs(host, 'containerd') ? { enabled: true, cgroupDriver: 'systemd' } : undefined,
  'Docker status': ({ host }) => (runs(host, 'docker') ? { cgroupDriver: 'systemd', runningContainers: 0 } : undefined),
  'container *': ({ host }) => ({ known: runs(host, 'docker') }),
  'image *': () => false,
  "containerd's images": ({ host }) => (runs(host, 'containerd') ? new Map() : undefined),
  "containerd's content": () => new Set(),
  "Docker's layers": () => prints(''),
  'staged files of the bundle': () => new Map(),
  'disk of *': () => prints('1\n4096 10000000 12000000\n'),
  'connection to *': () => fails(3, ''),
  "Docker's image store": ({ host }) => (runs(host, 'docker') ? prints('/var/lib/docker\n[]\n') : fails(3, '')),
  'logging of *': ({ host }) => prints(runs(host, 'docker') ? ' (LOGARCHMETH1) = DISK:/database/logs/\n' : ''),
  'days that the password of db2inst1 lasts': () => prints(''),
  "release of Db2's instance": () => fails(1, ''),
  "Db2's backups": () => prints('ActiveState=active\nResult=success\nSubState=dead\n'),
  'Db2 data folder': ({ host }) =>
    prints(fileOf(host, '/etc/systemd/system/docker.service.d/50-provision-db2.conf')?.text ?? ''),

  addresses: ({ host: { address } }) => [{ nic: 'eth0', address, cidr: `${address}/24` }],
  routes: () => prints('default via 192.0.2.254 dev eth0\n'),
  'routing rules': () => prints('0:\tfrom all lookup local\n32766:\tfrom all lookup main\n'),
  connections: () => [{ peer: '203.0.113.7', program: 'sshd' }],
  'addresses in logins and settings': () => [],
  'default route': () => 'eth0',
  'address of *': ({ all, subject }) => all.find(({ name }) => name === subject)?.address,
  'whether the server * answers': () => true,
  'whether * is in use': ({ all, subject }) => all.some(({ address }) => address === subject),
  'listening ports': () => [],
  'firewall zone': ({ host }) =>
    runs(host, 'firewalld') ? { name: 'public', live: NO_RULES, permanent: NO_RULES } : undefined,
  'other firewall zones': ({ host }) => (runs(host, 'firewalld') ? [] : undefined),
  "firewalld's running rules": () => [],
  "the filter of Db2's port": () => prints(''),
  'kernel support for *': () => 'loadable',
  'source addresses': ({ host }) => [host.address],
  'packet filters': () => [],
  'pause image': () => 'registry.k8s.io/pause:3.10.1',
  'process of pod *': () => 4242,
  'kubelet of *': fromApi(() => prints('ok')),
  'pods of coredns': fromApi(() => []),
  'call to *': () => true,
  'download from *': () => true,
  'DNS lookup of *': () => true,
  'datagrams to *': ({ host, subject }) => ({ trace: `${host.name} to ${subject}` }),
  'arrived datagrams': ({ fact }) => fact.stdin.split('\n'),
  'firewall set *': () => undefined,
  'keepalived config': ({ host }) => prints(fileOf(host, '/etc/keepalived/keepalived.conf')?.text ?? ''),
  'CNI configs': ({ host }) => below(host, '/etc/cni/net.d').map((path) => basename(path)),
  'checksum offload': () => false,
  'folders with copies of the cluster': () => [],
  snapshots: () => prints(''),
  'state of the * timer': ({ host, subject }) => ({
    isOn: unitOf(host, `provision-${subject}.timer`).active,
    isAtWork: false,
    hasFailed: false,
  }),
  'pod network leftovers': () => [],
  '*tables chains': () => '',

  membership: ({ host }) => ({ ...NO_MEMBER, ...host.membership }),
  certificates,
  'static pods': ({ host }) => (host.membership.controlPlane ? staticPodsOf(host) : {}),
  "modes of the node's files": ({ host, fact }) =>
    fact.stdin.split('\n').flatMap((path) => (fileOf(host, path) ? [[path, fileOf(host, path).mode ?? '0644']] : [])),
  'states of the static pods': fromApi(({ host }) => {
    const pods = host.facts['static pods'] ?? asRecordedOn(host, ({ facts }) => facts['static pods']);
    return Object.fromEntries(Object.keys(pods).map((name) => [name, { image: pods[name].image }]));
  }),
  'version of the running kubelet': ({ host }) => host.packages['kubelet'],
  "the kubelet's flags": () => [],
  'whether the control plane lacks files': ({ host }) => !host.membership.controlPlane,
  'API names in pods': () => [],
  'flags added to the static pods': () => [],
  'trials of settings': () => [],
  'whether the image of *': () => false,
  "*'s verdict on the config": () => undefined,

  nodes: fromApi(({ host, all }) => ({ items: nodesOf(host, all) })),
  'etcd members': fromApi(({ host, all }) => prints(etcdListing(host, all))),
  'etcd member': ({ host, all }) => etcdView(host, all),
  'etcd member at *': ({ all, subject }) => etcdViewAt(subject, all),
  'cluster configuration': fromApi(({ host }) => configurationOf(host)),
  'owned objects': fromApi(({ host }) => host.cluster.objects.filter((object) => ownerOf(object) && isListed(object))),
  'named objects': fromApi(({ host, fact }) => sentObjects(fact).flatMap((ref) => liveObject(host, ref) ?? [])),
  // A real server would also fill in defaults, and drop the fields that are no longer sent.
  'dry run of *': fromApi(({ host, fact }) => sentObjects(fact).map((sent) => merge(liveObject(host, sent), sent))),
  'system workloads': fromApi(({ host }) => asRecordedOn(host, ({ facts }) => facts['system workloads']).value),
  workloads: ofKinds('DaemonSet', 'Deployment'),
  services: ofKinds('Service'),
  'network policies': ofKinds('NetworkPolicy'),
  'persistent volumes': fromApi(({ host }) => ({
    items: host.cluster.objects.filter(({ kind }) => kind === 'PersistentVolume'),
  })),
  'pods with emptyDir volumes': fromApi(() => [null]),
  'owners of the pods on *': fromApi(() => ['DaemonSet', 'ReplicaSet', null]),
  'probe objects': fromApi(() => []),

  'disk usage': () => prints('1 4096 10000000 8000000 5000000 4900000 / rw,relatime\n'),
  'whether * answers': () => undefined,
  'last run of *': () => prints('ActiveState=inactive\nSubState=dead\nResult=success\n'),
  'complaints of *': () => [],
  'last words of *': () => [],
  'time sources': () => [],
  'CRI plugin': () => undefined,
  'unready pods': () => [],
};

function usualAnswer(name: string, question: Omit<Question, 'subject'>) {
  for (const [pattern, answer] of Object.entries(ANSWERS)) {
    const [start, end] = pattern.split('*');
    if (end === undefined ? name === start : name.startsWith(start) && name.endsWith(end)) {
      return answer({ ...question, subject: name.slice(start.length, name.length - (end ?? '').length) });
    }
  }
  throw new Unanswered(`the fake host ${question.host.name} has no answer to the fact "${name}"`);
}

export function answer(host: FakeHost, all: FakeHost[], fact: Fact<unknown>) {
  const { name = `unnamed: ${fact.script.source}` } = fact;
  const given = name in host.facts ? host.facts[name] : usualAnswer(name, { host, all, fact });
  const value = typeof given === 'function' ? given(fact) : given;
  return value instanceof Output ? fact.parse({ ...value, bytes: Buffer.from(value.stdout) }) : value;
}
