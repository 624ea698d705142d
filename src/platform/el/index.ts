import { sh } from '../../ssh/script.js';
import type { Downloads, Platform, RepoSpec } from '../platform.js';
import { bootArgument, bootWithoutSelinux, CORE_PACKAGES, netfilterModules, updatedSinceBoot } from './boot.js';
import { offline } from './bundle/index.js';
import { dnfPackages, rpmPackages } from './dnf.js';
import { installProblems } from './install-check.js';
import { EL_RELEASES, EL_SUPPORTED, elRelease, isInVault } from './releases.js';
import { CENTOS_VAULT } from './repo-repairs.js';
import { dockerRepo, kubernetesRepo, managedRepo, repairRepositories, upgradeRepository } from './repositories.js';
import { availableUpdates, dnfDownloadUpdates, dnfUpdate, unratedUpdates } from './updates.js';

// containerd.io brings its own runc, and docker-ce its own `docker`.
const CONFLICTS = [
  ...['runc', 'containerd', 'podman-docker', 'moby-engine', 'moby-cli'],
  ...['docker', 'docker-client', 'docker-client-latest', 'docker-common', 'docker-engine', 'docker-latest'],
];
// These depend on runc on EL8. On EL9 and later they use crun, and may stay.
const NEEDS_RUNC = ['podman', 'buildah'];

/** Enterprise Linux: RHEL, CentOS and their rebuilds. */
export const el: Platform = {
  supported: EL_SUPPORTED,
  release: elRelease,
  hasEnded: isInVault,

  installed: rpmPackages,
  packages: dnfPackages,
  dockerConflicts: (installed) => [
    ...CONFLICTS,
    ...(installed.has('runc') && !installed.has('crun') ? NEEDS_RUNC : []),
  ],
  installProblems,
  updates: availableUpdates,
  update: dnfUpdate,
  downloadUpdates: dnfDownloadUpdates,
  unratedUpdates,
  settingsFiles: sh`/etc/yum.conf /etc/dnf/dnf.conf /etc/yum.repos.d/*.repo`,
  packageReport: sh`rpm -qa 'kube*' 'containerd*' 'docker*' 'cri-*' 'kernel*' 'ip*tables*' systemd firewalld keepalived chrony runc`,
  offline,

  repairRepositories,
  dockerRepository: (release, options) => managedRepo(dockerRepo(release), options),
  kubernetesRepository: (minor, options) => managedRepo(kubernetesRepo(minor), options),
  upgradeRepository,
  dockerDownloads: {
    repositories: [
      ...EL_RELEASES.map((release) => download(dockerRepo(release), `for ${release.title}`)),
      { url: CENTOS_VAULT, note: 'for CentOS 7 and 8' },
    ],
    osPackages: ['container-selinux', 'kernel-modules-extra'],
  },
  kubernetesDownloads: (minor) => ({
    repositories: [download(kubernetesRepo(minor), 'it redirects to prod-cdn.packages.k8s.io')],
    osPackages: EL_RELEASES.flatMap(({ nodePackages }) => nodePackages),
  }),

  needsReboot: (name) => CORE_PACKAGES.includes(name),
  updatedSinceBoot,
  bootArgument,
  usesSelinux: true,
  bootWithoutSelinux,
  netfilterModules: netfilterModules(),

  caFile: '/etc/pki/ca-trust/source/anchors/provision.pem',
  caBundles: ['/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem', '/etc/ssl/certs/ca-certificates.crt'],
  rebuildCaBundles: sh`update-ca-trust extract`,
  kubeletEnvironment: '/etc/sysconfig/kubelet',
  chronyService: 'chronyd',
};

function download({ baseurl, gpgkey }: RepoSpec, note: string): Downloads['repositories'][number] {
  return { url: baseurl, key: gpgkey, note };
}
