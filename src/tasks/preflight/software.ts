import { problems } from '../../cluster/guards.js';
import { isOutOfReach } from '../../cluster/reachability.js';
import { repositoryOptions } from '../../cluster/repositories.js';
import { osSettings, runtimeSettings } from '../../cluster/settings/hosts.js';
import { mirrorSettings, proxySettings } from '../../cluster/settings/mirrors.js';
import { clusterSpec, wantedSettings } from '../../cluster/spec.js';
import { isBehind } from '../../cluster/versions.js';
import type { CheckContext } from '../../engine/context.js';
import { osRelease } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';
import { hostPlatform, installedPackages, releaseOf } from '../../platform/index.js';
import { meetsVersion, type Package } from '../../platform/platform.js';
import { apparmorProblems } from './apparmor.js';

const VERSIONED = ['kubelet', 'kubeadm', 'kubectl'];
/** The kubelet speaks only version 1 of CRI, which containerd has had since 1.6. */
const CONTAINERD_WITHOUT_CRI = /^(0\.|1\.[0-5]\.)/;

/** Whether the package manager, as the host has it set up, can install what a new host lacks. */
export async function softwareProblems(context: CheckContext): Promise<string[]> {
  const { host, inventory } = context;
  const [os, installed, options, spec] = await Promise.all([
    context.read(osRelease),
    installedPackages(context),
    repositoryOptions(context),
    isNode(host) ? clusterSpec(context) : undefined,
  ]);
  const release = releaseOf(os);
  if (!release) return [];
  const { containerdVersion, dockerVersion } = inventory.get(runtimeSettings);
  const wanted: Package[] = [
    { name: 'containerd.io', version: containerdVersion },
    ...['docker-ce', 'docker-ce-cli'].map((name) => ({ name, version: dockerVersion })),
    ...(spec ? VERSIONED.map((name) => ({ name, version: spec.version })) : []),
    ...(spec ? [{ name: 'cri-tools' }, { name: 'kubernetes-cni' }] : []),
  ];
  const packages = wanted.filter(
    ({ name, version }) => !meetsVersion(installed.get(name) ?? '', version) || !installed.has(name),
  );
  const found = await (
    await hostPlatform(context)
  ).installProblems(context, {
    packages,
    osPackages: (spec ? release.nodePackages : []).filter((name) => !installed.has(name)),
    options,
    // The proxy and the CA are not set up yet, so a repository that fails now may work at its turn.
    tryRepositories: !inventory.get(proxySettings) && inventory.get(mirrorSettings).ca.length === 0,
    isOutOfReach: inventory.get(proxySettings) ? undefined : (url) => isOutOfReach(context, url),
    getsNewKernel: inventory.get(osSettings).update,
  });
  const containerd = installed.get('containerd.io') ?? '';
  return problems(
    ...found,
    ...(spec ? await apparmorProblems(context, containerdVersion ?? installed.get('containerd.io')) : []),
    spec &&
      !containerdVersion &&
      CONTAINERD_WITHOUT_CRI.test(containerd) &&
      `its containerd ${containerd} is too old for the kubelet, which needs 1.6; update it, or set runtime.containerdVersion`,
  );
}

/** Whether the owner's holds would stop an upgrade halfway. A member that has none due is not asked. */
export async function heldUpgradeProblems(context: CheckContext): Promise<string[]> {
  const { version } = wantedSettings(context);
  if (!version) return [];
  const installed = await installedPackages(context);
  const packages = VERSIONED.filter((name) => isBehind(installed.get(name), version)).map((name) => ({
    name,
    version,
  }));
  if (packages.length === 0) return [];
  const [platform, options] = await Promise.all([hostPlatform(context), repositoryOptions(context)]);
  const request = { packages, osPackages: [], options, tryRepositories: false, getsNewKernel: false };
  return platform.installProblems(context, request);
}
