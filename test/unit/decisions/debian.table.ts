import { bareDebian, prints } from '../../support/fake-host.js';
import type { HostState } from '../../support/host-states.js';
import { adopted, decisionsOf, newWorker, worker } from './table.js';

type Changes = Partial<HostState>;

const debian = (changes?: Changes, os?: string) => ({ cp: bareDebian(os, changes) });
const db2 = (changes?: Changes) => debian({ roles: ['db2'], ...changes });
const SOURCES = '/etc/apt/sources.list.d';
const TIMESYNCD: Changes = {
  packages: { 'systemd-timesyncd': '257.8-1' },
  units: { 'systemd-timesyncd.service': 'running' },
};

const installed = (status: string) => ({
  'containerd.io': `1.7.24-1 ${status}`,
  'docker-ce': `5:26.1.5-1~debian.13~trixie ${status}`,
  'docker-ce-cli': `5:26.1.5-1~debian.13~trixie ${status}`,
  ...Object.fromEntries(['kubelet', 'kubeadm', 'kubectl'].map((name) => [name, `1.34.3-1.1 ${status}`])),
  'cri-tools': `1.34.0-1.1 ${status}`,
  'kubernetes-cni': `1.7.1-1.1 ${status}`,
  ...Object.fromEntries(['iproute2', 'conntrack', 'iptables', 'curl', 'chrony'].map((name) => [name, '1-1'])),
});

function member({ files, packages }: Changes = {}, of?: typeof adopted) {
  const os = bareDebian();
  return worker(
    { files: { ...os.files, ...files }, packages: { ...os.packages, ...installed('hold'), ...packages } },
    of,
  );
}

const NEW_SOURCES = [
  /^fetch the signing key \S+\/linux\/\w+\/gpg to \/etc\/apt\/keyrings\/docker.asc$/,
  `create ${SOURCES}/docker.sources`,
  /^fetch the signing key \S+\/deb\/Release.key to /,
  `create ${SOURCES}/kubernetes.sources`,
];
const THEIR_DOCKER = 'deb [arch=amd64 signed-by=/k.gpg] https://download.docker.com/linux/debian trixie stable\n';
const THEIR_KUBERNETES = 'deb [signed-by=/k.gpg] https://mirror.example/core:/stable:/v1.34/deb/ /\n';

decisionsOf('repositories', {
  "adds Docker's source for Ubuntu's release, and the flat one of Kubernetes": {
    hosts: debian({}, 'ubuntu:24.04'),
    plans: NEW_SOURCES,
    diff: ['linux/ubuntu\n+Suites: noble\n+Components: stable\n', 'v1.36/deb/\n+Suites: /\n+Signed-By'],
  },
  'installs the CAs first on a Debian that has none': {
    hosts: debian({ packages: { 'ca-certificates': undefined } }),
    plans: ['install ca-certificates', ...NEW_SOURCES],
  },
  "keeps a deb mirror's login out of the source": {
    hosts: db2(),
    inventory: {
      mirrors: { deb: { docker: { url: 'https://mirror.example/d', username: 'u', password: 'hunter22' } } },
    },
    plans: ['create /etc/apt/auth.conf.d/provision-docker.conf (secret, so no diff)', ...NEW_SOURCES.slice(0, 2)],
    diff: ['URIs: https://mirror.example/d/linux/debian\n'],
  },
  'refuses a password that apt would cut short': {
    hosts: db2(),
    inventory: {
      mirrors: { deb: { docker: { url: 'https://mirror.example', username: 'u', password: 'two words' } } },
    },
    refuses: 'holds a space',
  },
  'never adds a source beside one with another key, whatever the tags': {
    hosts: db2({ files: { [`${SOURCES}/docker.list`]: THEIR_DOCKER } }),
    plans: [`edit ${SOURCES}/docker.list (secret, so no diff)`, ...NEW_SOURCES.slice(0, 2)],
  },
  "keeps an adopted Debian node's own sources": {
    hosts: member({ files: { [`${SOURCES}/a.list`]: THEIR_DOCKER + THEIR_KUBERNETES } }, adopted),
  },
  'skips a release of Ubuntu between two that are supported': {
    hosts: debian({}, 'ubuntu:24.10'),
    skips: 'Ubuntu 24.10 is not supported',
  },
});

decisionsOf('old-repositories', {
  "takes out Google's old apt source, and leaves its cloud SDK": {
    hosts: debian({
      files: {
        [`${SOURCES}/old.list`]: 'deb https://packages.cloud.google.com/apt kubernetes-xenial main\n',
        [`${SOURCES}/sdk.list`]: 'deb https://packages.cloud.google.com/apt cloud-sdk main\n',
      },
    }),
    plans: [`edit ${SOURCES}/old.list (secret, so no diff)`],
  },
  "leaves the owner's apt source for kubectl on a host that is no node": {
    hosts: db2({ files: { [`${SOURCES}/k.list`]: 'deb https://pkgs.k8s.io/core:/stable:/v1.30/deb/ /\n' } }),
  },
});

decisionsOf('conflicting-packages', {
  "removes Debian's Docker with consent, and names what goes with it": {
    hosts: debian({
      packages: { 'docker.io': '26.1.5-1', runc: '1.1-1', containerd: '1.7-1 deinstall ok config-files' },
      facts: {
        'removal of runc, docker.io': prints('Remv podman [5.4]\nRemv docker.io [26.1.5-1]\nRemv runc [1.1-1]\n'),
      },
    }),
    plans: ['remove runc, docker.io, and with that podman'],
    risks: ['remove'],
  },
  'does not remove what the owner holds': {
    hosts: debian({ packages: { runc: '1.1-1 hold' } }),
    refuses: 'runc is on hold',
  },
});

decisionsOf('packages', {
  "installs Debian's names for the node's tools, and leaves the clock to systemd-timesyncd": {
    hosts: debian(TIMESYNCD),
    plans: [/^install containerd.io, docker-ce, .* kubernetes-cni, conntrack, iptables, curl$/],
  },
  'says that chrony replaces a systemd-timesyncd that is off': {
    hosts: debian({ packages: TIMESYNCD.packages }),
    plans: [/, chrony, which replaces systemd-timesyncd$/],
  },
  'adds the parser where the kernel has AppArmor on': {
    hosts: db2({ facts: { 'whether AppArmor is on': true } }),
    plans: ['install containerd.io, docker-ce, docker-ce-cli, apparmor'],
  },
  "gives a Debian worker of an EL cluster its Kubernetes, but not another repository's runtime": {
    hosts: { cp: newWorker().cp, node1: bareDebian() },
    plans: [/^install containerd.io, docker-ce, docker-ce-cli, kubelet 1.34.3,/],
  },
  'has nothing to do on a Debian member, whatever epoch and revision its pins have': {
    hosts: member(),
    inventory: { runtime: { dockerVersion: '26.1.5', containerdVersion: '1.7' } },
  },
  'holds again what has lost its hold': {
    hosts: member({ packages: { kubelet: '1.34.3-1.1' } }),
    plans: ['hold kubelet'],
  },
  'puts no hold on an adopted node': { hosts: member({ packages: installed('install') }, adopted) },
  "finishes a member's interrupted kubelet at the version that it has": {
    hosts: member({ packages: { kubelet: '1.34.3-1.1 install ok unpacked' } }),
    inventory: { kubernetes: { version: '1.35' } },
    plans: ['finish the interrupted install of kubelet'],
  },
  'keeps needrestart away from the runtime and the kubelet': {
    hosts: member({ packages: { needrestart: '3.11-1' } }),
    plans: ['create /etc/needrestart/conf.d/provision.conf'],
  },
  "does not go past the owner's pin": {
    hosts: debian({
      files: { '/etc/apt/preferences.d/k8s': 'Package: kube*\nPin: version 1.33.*\nPin-Priority: 1001\n' },
    }),
    refuses: '/etc/apt/preferences.d/k8s pins kubelet at 1.33.*, and 1.36 is due',
  },
});

const SIMULATION = (lines: string) =>
  prints(`Hit:1 http://deb.debian.org/debian trixie InRelease\n-- simulation --\n${lines}`);
const NEW_LIBC = 'Inst libc6 [2.41-1] (2.41-2 Debian-Security:13/stable-security [amd64]) []\n';
const failedAt = (url: string) =>
  prints(`Err:1 ${url} InRelease\n  404  Not Found\nThe update failed.\n-- simulation --\n${NEW_LIBC}`);
const updating = (answer: unknown) => ({
  hosts: debian({ facts: { "apt's updates": answer } }),
  inventory: { os: { update: true } },
});

decisionsOf('os-update', {
  "lists apt's updates, and warns of those that it keeps back, but not of provision's own": {
    ...updating(SIMULATION(`The following packages have been kept back:\n  kubelet sudo\n${NEW_LIBC}`)),
    plans: ['update libc6'],
    warns: ['the updates of sudo are kept back'],
  },
  'counts what an interrupted update has only unpacked': {
    ...updating(SIMULATION('Conf sudo (1.9-2 Debian:13/stable [amd64])\n')),
    plans: ['update sudo'],
  },
  "cannot tell while one of the OS's sources fails": {
    ...updating(failedAt('http://mirror.example/linux/debian')),
    refuses: 'cannot list the updates',
  },
  "does without Kubernetes' source, from which it takes nothing": {
    ...updating(failedAt('https://prod-cdn.packages.k8s.io/repositories/isv:/kubernetes:/core:/stable:/v1.34/deb ')),
    plans: ['update libc6'],
  },
});

const onCgroupV1 = (grub?: string) => ({
  hosts: debian({ facts: { 'cgroup version': 1, ...(grub && { "GRUB's arguments": prints(grub) }) } }),
  inventory: { os: { cgroups: 'v2' } },
});

decisionsOf('reboot', {
  "outvotes the owner's argument for cgroup v1 in GRUB": {
    ...onCgroupV1('\tlinux /vmlinuz systemd.unified_cgroup_hierarchy=1 ro systemd.unified_cgroup_hierarchy=0\n'),
    plans: [
      /^create \/etc\/default\/grub.d\/zz-provision/,
      /^add systemd.unified_cgroup_hierarchy=1/,
      'reboot for cgroup v2',
    ],
  },
  'refuses to switch cgroups on a Debian host without GRUB': { ...onCgroupV1(), refuses: 'has no GRUB' },
});

decisionsOf('extra-modules', {
  "installs the running kernel's extra modules on an Ubuntu that lacks them": {
    hosts: debian({ facts: { 'netfilter modules': false, kernel: { release: '5.15.0-1-raspi' } } }, 'ubuntu:22.04'),
    plans: ['install linux-modules-extra-5.15.0-1-raspi'],
  },
});
