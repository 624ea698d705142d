import { sh } from '../../ssh/script.js';
import type { Downloads, Platform } from '../platform.js';
import { bootArgument, bootWithoutSelinux, needsReboot, netfilterModules, updatedSinceBoot } from './boot.js';
import { debPackages } from './dpkg.js';
import { installProblems } from './install-check.js';
import { aptOffline } from './offline.js';
import { aptPackages } from './packages.js';
import { DEBIAN_RELEASES, DEBIAN_SUPPORTED, debianRelease } from './releases.js';
import { dockerRepository, kubernetesRepository, repairSources, upgradeRepository } from './repositories.js';
import { aptDownloadUpdates, aptUpgrade, availableUpdates, unratedUpdates } from './updates.js';
import { dockerSource, kubernetesSource, type VendorSource } from './vendors.js';

// containerd.io brings its own runc, and docker-ce-cli its own `docker` and plugins.
const CONFLICTS = [
  ...['runc', 'containerd', 'podman-docker', 'moby-engine', 'moby-cli', 'moby-containerd', 'moby-runc'],
  ...['docker.io', 'docker-cli', 'docker-engine', 'docker-buildx', 'docker-compose', 'docker-compose-v2'],
];

/** Debian and Ubuntu. */
export const debian: Platform = {
  supported: DEBIAN_SUPPORTED,
  release: debianRelease,
  hasEnded: () => false,

  installed: debPackages,
  packages: (spec) => aptPackages(spec),
  dockerConflicts: () => CONFLICTS,
  installProblems,
  updates: availableUpdates,
  update: aptUpgrade,
  downloadUpdates: aptDownloadUpdates,
  unratedUpdates,
  settingsFiles: sh`/etc/apt/{apt.conf,auth.conf,sources.list} /etc/apt/{apt.conf.d/*,auth.conf.d/*.conf,sources.list.d/*.{list,sources}}`,
  packageReport: sh`dpkg -l 'kube*' 'containerd*' 'docker*' 'cri-*' 'linux-image*' 'ip*tables*' systemd ufw apparmor keepalived chrony runc`,

  repairRepositories: repairSources,
  dockerRepository: (_, options) => dockerRepository(options),
  kubernetesRepository,
  upgradeRepository,
  dockerDownloads: {
    repositories: DEBIAN_RELEASES.map((release) => download(dockerSource(release), `for ${release.title}`)),
    osPackages: ['ca-certificates', 'apparmor', 'nftables'],
  },
  kubernetesDownloads: (minor) => ({
    repositories: [
      download(kubernetesSource(minor), 'for Debian and Ubuntu; it redirects to prod-cdn.packages.k8s.io'),
    ],
    osPackages: DEBIAN_RELEASES.flatMap(({ nodePackages }) => nodePackages),
  }),

  offline: aptOffline,

  needsReboot,
  updatedSinceBoot,
  bootArgument,
  usesSelinux: false,
  bootWithoutSelinux,
  netfilterModules: netfilterModules(),

  caPackage: 'ca-certificates',
  caFile: '/usr/local/share/ca-certificates/provision.crt',
  caBundles: ['/etc/ssl/certs/ca-certificates.crt'],
  rebuildCaBundles: sh`update-ca-certificates`,
  kubeletEnvironment: '/etc/default/kubelet',
  chronyService: 'chrony',
};

function download({ uri, suite, key }: VendorSource, note: string): Downloads['repositories'][number] {
  return { url: suite === '/' ? uri : `${uri}/dists/${suite}`, key: key.url, note };
}
