import type { Artifact, Feature } from '../../cluster/feature.js';
import { bundleOf } from '../../bundle/settings.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { osUpdates } from '../../cluster/os-updates.js';
import { hostKubernetesVersion, repositoryOptions } from '../../cluster/repositories.js';
import { osSettings, runtimeSettings } from '../../cluster/settings/hosts.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { DEFAULT_VERSION, minorOf } from '../../cluster/versions.js';
import { skip, task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { osRelease } from '../../facts/system.js';
import { hostsWithRole, isNode, type Inventory } from '../../inventory/model.js';
import { hostPlatform, PLATFORMS, releaseOf } from '../../platform/index.js';
import type { Downloads } from '../../platform/platform.js';
import { withChangeOptions } from '../../resources/compose.js';
import {
  conflictingPackages,
  installPackages,
  newContainerdProblems,
  NODE_TOOLS,
  timeSync,
  VERSIONED_PACKAGES,
} from './packages.js';

/** The inventory does not say which OS a host runs, so what differs by release is listed for each, with a note. */
function softwareArtifacts(inventory: Inventory): Artifact[] {
  const nodes = inventory.hosts.some(isNode);
  if (!nodes && hostsWithRole(inventory, 'db2').length === 0) return [];
  const version = inventory.get(kubernetesSettings).version ?? DEFAULT_VERSION;
  const { dockerVersion, containerdVersion } = inventory.get(runtimeSettings);
  const docker = PLATFORMS.map(({ dockerDownloads }) => dockerDownloads);
  const kubernetes = PLATFORMS.map(({ kubernetesDownloads }) => kubernetesDownloads(minorOf(version)));
  const everywhere = [
    ...docker.flatMap(repositoriesOf),
    pinned('containerd.io', containerdVersion),
    ...['docker-ce', 'docker-ce-cli'].map((name) => pinned(name, dockerVersion)),
    ...docker.flatMap(({ osPackages }) => osPackages).map(fromOs),
  ];
  if (!nodes) return everywhere;
  return [
    ...everywhere,
    ...kubernetes.flatMap(repositoriesOf),
    ...VERSIONED_PACKAGES.map((name) => pinned(name, version)),
    ...NODE_TOOLS.map((name) => pinned(name, undefined)),
    ...kubernetes.flatMap(({ osPackages }) => osPackages).map(fromOs),
    ...(inventory.get(osSettings).timeSync ? [fromOs('chrony')] : []),
  ];
}

function repositoriesOf({ repositories }: Downloads): Artifact[] {
  return repositories.flatMap(({ url, key, note }): Artifact[] => [
    { kind: 'repo', name: url, note },
    ...(key ? [{ kind: 'url', name: key, note: 'signing key' } as const] : []),
  ]);
}

function pinned(name: string, version: string | undefined): Artifact {
  return { kind: 'package', name: version ? `${name}-${version}` : name, wanted: { name, version } };
}

function fromOs(name: string): Artifact {
  const note = "from the OS's repositories, where that release has it";
  return { kind: 'package', name, note, wanted: { name, optional: true } };
}

export const osUpdate = task('os-update', 'Update the OS', async (context) => {
  if (!context.inventory.get(osSettings).update) return skip('os.update is off');
  const [{ joined }, bundle] = await Promise.all([context.read(membership), bundleOf(context)]);
  if (bundle) {
    context.warn('os.update is left out, as a bundle holds no OS updates');
    return skip('a bundle holds no OS updates');
  }
  return withChangeOptions({ risk: joined ? 'upgrade' : undefined }, osUpdates({}));
});

const FROM_BUNDLE = 'the packages come from the bundle';

/** One repository that is gone fails every install, so this comes before the first of them. */
export const oldRepositories = task('old-repositories', 'Mend repositories that are gone', async (context) => {
  const [platform, options] = await Promise.all([hostPlatform(context), repositoryOptions(context)]);
  return (await bundleOf(context)) ? skip(FROM_BUNDLE) : [platform.repairRepositories(options)];
});

export const repositories = task('repositories', "Add Docker's and Kubernetes' repositories", async (context) => {
  const [os, { dockerRepository, kubernetesRepository }, options, version] = await Promise.all([
    context.read(osRelease),
    hostPlatform(context),
    repositoryOptions(context),
    isNode(context.host) ? hostKubernetesVersion(context) : undefined,
  ]);
  const release = releaseOf(os);
  if (!release) return skip(`${os.prettyName} is not supported`);
  if (await bundleOf(context)) return skip(FROM_BUNDLE);
  return [dockerRepository(release, options), version !== undefined && kubernetesRepository(minorOf(version), options)];
});

export const software: Feature = {
  tasks: [oldRepositories, repositories, conflictingPackages, osUpdate, installPackages, timeSync],
  guards: HOST_GUARDS,
  preflight: [newContainerdProblems],
  artifacts: softwareArtifacts,
};
