import { expect, test } from 'vitest';
import { cluster, fails, fakeHosts } from '../../support/fake-host.js';
import { adopted, db2Host, decisionsOf, dockerRuns, newHost, newWorker, os, worker } from './table.js';

const DOCKER = { 'containerd.io': '1.7.24', 'docker-ce': '26.1.5', 'docker-ce-cli': '26.1.5' };
const newerDocker = { runtime: { dockerVersion: '28.5' } };
const DOCKER_UPGRADE = 'install docker-ce 28.5, docker-ce-cli 28.5';

decisionsOf('packages', {
  'installs the newest runtime and the default Kubernetes in one transaction': {
    hosts: newHost(),
    plans: [/^install containerd.io, docker-ce, docker-ce-cli, kubelet 1.36, kubeadm 1.36, kubectl 1.36, .*chrony$/],
  },
  'follows the pins': {
    hosts: newHost(),
    inventory: { runtime: { dockerVersion: '28.5.2', containerdVersion: '2.1' }, kubernetes: { version: '1.33.4' } },
    plans: [/^install containerd.io 2.1, docker-ce 28.5.2, docker-ce-cli 28.5.2, kubelet 1.33.4,/],
  },
  "gives a new worker the control plane's versions": {
    hosts: newWorker(),
    plans: [/^install containerd.io 1.7.24, docker-ce 26.1.5, docker-ce-cli 26.1.5, kubelet 1.34.3,/],
  },
  'gives a worker with another Docker repository the newest runtime': {
    hosts: newWorker({ facts: os('rocky', 10) }),
    plans: [/^install containerd.io, docker-ce, docker-ce-cli, kubelet 1.34.3,/],
  },
  "keeps a new worker's own runtime": {
    hosts: newWorker({ packages: { ...DOCKER, 'docker-ce': '27.0.1' } }),
    plans: [/^install kubelet 1.34.3,/],
  },
  'gives a Db2 host only the runtime': { hosts: db2Host(), plans: ['install containerd.io, docker-ce, docker-ce-cli'] },
  'leaves chrony out where ntpd runs': {
    hosts: worker({ packages: { chrony: undefined }, units: { 'ntpd.service': 'running' } }),
  },
  "leaves a member's Kubernetes to the upgrade tasks": {
    hosts: worker(),
    inventory: { kubernetes: { version: '1.35' } },
  },
  'takes any patch for a pin to a minor': { hosts: worker(), inventory: { runtime: { dockerVersion: '26.1' } } },
  'installs no Docker on an adopted node': { hosts: worker({}, adopted), inventory: newerDocker },
  'installs Docker on an adopted node that is to run Db2': {
    hosts: worker({ roles: ['worker', 'db2'] }, adopted),
    plans: ['install docker-ce, docker-ce-cli'],
  },

  'asks before it moves the runtime of a member': {
    hosts: worker(),
    inventory: newerDocker,
    plans: [DOCKER_UPGRADE],
    risks: ['upgrade'],
  },
  'asks before it moves the runtime under a container': {
    hosts: db2Host({ packages: DOCKER, facts: dockerRuns(1) }),
    inventory: newerDocker,
    plans: [DOCKER_UPGRADE],
    risks: ['upgrade'],
  },
  'moves an idle runtime without asking': {
    hosts: db2Host({ packages: DOCKER, facts: dockerRuns(0) }),
    inventory: newerDocker,
    plans: [DOCKER_UPGRADE],
  },
  'refuses to put containerd 1 under a config of containerd 2': {
    hosts: worker({
      packages: { 'containerd.io': '2.1.5' },
      files: { '/etc/containerd/config.toml': 'version = 3\n' },
    }),
    inventory: { runtime: { containerdVersion: '1.7' } },
    refuses: 'containerd 1.7 would not start with the present config',
  },
  'does not take a failed rpm for an empty host': {
    hosts: db2Host({ packages: DOCKER, facts: { ...dockerRuns(1), 'installed packages': fails(1) } }),
    inventory: newerDocker,
    refuses: 'cannot read installed packages',
  },
  'does not trust an rpm that reports damage and exits 0': {
    hosts: db2Host({ facts: { ...dockerRuns(1), 'installed packages': fails(0, 'error: rpmdb: damaged header') } }),
    inventory: newerDocker,
    refuses: 'cannot read installed packages',
  },
  'does not take a silent Docker for an idle one': {
    hosts: db2Host({ packages: DOCKER, facts: { 'Docker status': fails(1) } }),
    inventory: newerDocker,
    refuses: 'cannot read Docker status',
  },
});

const runs = (version, containerdVersion?) => ({ kubernetes: { version }, runtime: { containerdVersion } });

decisionsOf('preflight', {
  'accepts containerd 1 for a new 1.35 node': { hosts: newHost(), inventory: runs('1.35', '1.7') },
  'warns of containerd 1 for a new 1.36 node': {
    hosts: newHost(),
    inventory: runs('1.36', '1.7'),
    warns: ['containerd 1.7 is not recommended for Kubernetes 1.36'],
  },
  'refuses the containerd 1 that a new 1.38 node has already': {
    hosts: newHost({ packages: DOCKER }),
    inventory: runs('1.38'),
    refuses: 'Kubernetes 1.38 needs containerd 2, not 1.7.24',
  },
  'accepts that node with a pin to containerd 2': {
    hosts: newHost({ packages: DOCKER }),
    inventory: runs('1.38', '2.3'),
  },
  "says nothing of a member's containerd": { hosts: worker({}, cluster({ version: '1.36.5' })) },
});

test('a pin from containerd 1 to 2 foresees the restart for the new config', async () => {
  const runtime = { containerdVersion: '2.1', containerd: undefined };
  const { step } = await fakeHosts(worker(), { runtime }).planPlaybook('cluster', { tags: ['runtime'] });
  expect(step('node1', 'packages').changes).toMatchObject([{ risk: 'upgrade' }]);
  expect(step('node1', 'containerd').changes).toMatchObject([
    { diff: expect.stringContaining('+version = 3') },
    { risk: 'restart' },
  ]);
});

decisionsOf('conflicting-packages', {
  'removes runc, and podman with it': {
    hosts: newHost({ packages: { runc: '1.1', podman: '4.9' } }),
    plans: ['remove runc, podman'],
    risks: ['remove'],
  },
  'keeps a podman that has crun': {
    hosts: newHost({ packages: { runc: '1.1', crun: '1.14', podman: '4.9' } }),
    plans: ['remove runc'],
    risks: ['remove'],
  },
  "keeps an adopted node's runc": { hosts: worker({ packages: { runc: '1.1' } }, adopted) },
});

const DOCKER_REPO = '/etc/yum.repos.d/docker-ce.repo';
const KUBERNETES_REPO = '/etc/yum.repos.d/kubernetes.repo';
const BOTH = [`create ${DOCKER_REPO}`, `create ${KUBERNETES_REPO}`];
const theirRepo = { files: { [KUBERNETES_REPO]: '[kubernetes]\nbaseurl=https://mirror.example/v1.34/rpm/\n' } };

decisionsOf('repositories', {
  'writes both, and holds their packages back from dnf update': {
    hosts: newHost(),
    plans: BOTH,
    diff: ['/centos/9/', '/v1.36/', /exclude=.*docker-ce/, /exclude=.*kubelet/],
  },
  "takes RHEL's repository on Rocky 8": { hosts: newHost({ facts: os('rocky', 8) }), plans: BOTH, diff: ['/rhel/8/'] },
  "gives a new worker the cluster's minor": {
    hosts: newWorker({}, cluster({ version: '1.33.4' })),
    plans: BOTH,
    diff: ['/v1.33/'],
  },
  "gives a Db2 host only Docker's": { hosts: db2Host(), plans: [`create ${DOCKER_REPO}`] },
  "leaves a member's minor to the upgrade tasks": { hosts: worker(), inventory: { kubernetes: { version: '1.35' } } },
  'undoes an edit on a node that it built': { hosts: worker(theirRepo), plans: [/^edit \S+kubernetes.repo/] },
  "keeps an adopted node's file": { hosts: worker(theirRepo, adopted) },
});

const update = { os: { update: true } };
const outdated = { facts: { 'available updates': { names: ['bash'] } } };

decisionsOf('os-update', {
  'is off by default': { hosts: newHost(outdated), skips: 'os.update is off' },
  'updates a new host': { hosts: newHost(outdated), inventory: update, plans: ['update bash'] },
  'asks before it updates a member': {
    hosts: worker(outdated),
    inventory: update,
    plans: ['update bash'],
    risks: ['upgrade'],
  },
  'does not take a failed listing for no updates': {
    hosts: worker({ facts: { 'available updates': fails(1) } }),
    inventory: update,
    refuses: 'cannot list the updates',
  },
});
