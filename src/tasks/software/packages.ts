import { bundleOf } from '../../bundle/settings.js';
import { keepsExistingSettings } from '../../cluster/adoption.js';
import { containerdProblems } from '../../cluster/containerd-floor.js';
import type { Check } from '../../cluster/guards.js';
import { hostKubernetesVersion } from '../../cluster/repositories.js';
import { osSettings, runtimeSettings } from '../../cluster/settings/hosts.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { ifReachable, Refusal } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { liveDocker } from '../../facts/runtime.js';
import { osRelease } from '../../facts/system.js';
import { unitState } from '../../facts/units.js';
import { hostsWithRole, isNode } from '../../inventory/model.js';
import { hostPlatform, installedPackages, packages, releaseOf } from '../../platform/index.js';
import { meetsVersion, type Package, type Versions } from '../../platform/platform.js';
import { withChangeOptions } from '../../resources/compose.js';
import { service } from '../../resources/service.js';

const RUNTIME_PACKAGES = ['containerd.io', 'docker-ce', 'docker-ce-cli'];
export const VERSIONED_PACKAGES = ['kubelet', 'kubeadm', 'kubectl'];
export const NODE_TOOLS = ['cri-tools', 'kubernetes-cni'];

export const conflictingPackages = task(
  'conflicting-packages',
  'Remove packages that conflict with Docker',
  async (context) => {
    const [platform, installed, kept] = await Promise.all([
      hostPlatform(context),
      installedPackages(context),
      keepsExistingSettings(context),
    ]);
    if (kept || installed.has('docker-ce')) return [];
    const removal = platform.packages({ packages: platform.dockerConflicts(installed), state: 'absent' }, installed);
    return [withChangeOptions({ risk: 'remove' }, removal)];
  },
);

/** All that a host needs, in one transaction. */
export const installPackages = task('packages', 'Install the container runtime and Kubernetes', async (context) => {
  const { host, read } = context;
  const [os, installed, { joined }, docker, kept, version, planeVersions, chrony] = await Promise.all([
    read(osRelease),
    installedPackages(context),
    read(membership),
    read(liveDocker),
    keepsExistingSettings(context),
    isNode(host) ? hostKubernetesVersion(context) : undefined,
    context.once(controlPlaneRuntimes),
    needsChrony(context),
  ]);
  const release = releaseOf(os);
  if (!release) return skip(`${os.prettyName} is not supported`);

  // Installing Docker sets the FORWARD policy to DROP, which an adopted node's network may not survive.
  const needsDocker = !kept || host.roles.includes('db2');
  const runtime = needsDocker ? runtimePackages(context, installed, planeVersions.get(release.dockerRepo)) : [];
  // A member keeps the versions that it has, as only the rolling upgrade moves them.
  const versioned = VERSIONED_PACKAGES.map((name) => (joined && installed.has(name) ? name : { name, version }));
  const kubernetes = isNode(host) ? [...versioned, ...(kept ? [] : [...NODE_TOOLS, ...release.nodePackages])] : [];
  const resource = packages({
    packages: [...runtime, ...kubernetes, ...(chrony ? ['chrony'] : [])],
    unhold: true,
    keepTheirs: kept,
  });

  await requireReadableConfig(context, runtime, installed);
  const movesRuntime = runtime.some(
    (item) => !meetsVersion(installed.get(item.name) ?? item.version ?? '', item.version),
  );
  const inUse = joined || (docker?.runningContainers ?? 0) > 0;
  return [movesRuntime && inUse ? withChangeOptions({ risk: 'upgrade', drains: true }, resource) : resource];
});

/** The package restarts containerd before its config is rewritten, and 1.x does not start with a config of 2.x. */
async function requireReadableConfig({ read }: CheckContext, wanted: Package[], installed: Versions): Promise<void> {
  const pin = wanted.find(({ name }) => name === 'containerd.io')?.version ?? '';
  const goesBack = parseInt(pin) === 1 && parseInt(installed.get('containerd.io') ?? '') > 1;
  if (!goesBack || !/^version = [3-9]/m.test((await read(fileText('/etc/containerd/config.toml'))) ?? '')) return;
  throw new Refusal(`containerd ${pin} would not start with the present config, which is for containerd 2`, {
    hint: 'First run `up` without the pin and with `version: 2` under runtime.containerd. Then pin it.',
  });
}

/** The inventory's pins. Without one, an installed runtime stays, and a new host gets what the control plane runs. */
function runtimePackages({ inventory }: CheckContext, installed: Versions, onControlPlane?: Versions): Package[] {
  const { containerdVersion, dockerVersion } = inventory.get(runtimeSettings);
  const bare = !RUNTIME_PACKAGES.some((name) => installed.has(name));
  return RUNTIME_PACKAGES.map((name) => {
    const pin = name === 'containerd.io' ? containerdVersion : dockerVersion;
    return { name, version: pin ?? (bare ? onControlPlane?.get(name) : undefined) };
  });
}

/** A new node gets the containerd that `packages` will install or keep. A member's is judged when its kubelet is upgraded. */
export const newContainerdProblems: Check = async (context) => {
  if (!isNode(context.host)) return [];
  const [os, installed, { joined }, version, planeVersions] = await Promise.all([
    context.read(osRelease),
    installedPackages(context),
    context.read(membership),
    hostKubernetesVersion(context),
    context.once(controlPlaneRuntimes),
  ]);
  const release = releaseOf(os);
  if (joined || !release) return [];
  const planned = runtimePackages(context, installed, planeVersions.get(release.dockerRepo));
  const pinned = planned.find(({ name }) => name === 'containerd.io')?.version;
  return containerdProblems(context, pinned ?? installed.get('containerd.io') ?? `${release.containerdMajor}`, version);
};

/** The control planes' packages, by Docker repository, as each repository has its own versions. */
async function controlPlaneRuntimes(fleet: FleetReader): Promise<Map<string | undefined, Versions>> {
  const answers = await Promise.all(
    hostsWithRole(fleet.inventory, 'control-plane').map((host) => {
      const reader = fleet.on(host);
      return ifReachable(Promise.all([reader.read(osRelease), installedPackages(reader)]));
    }),
  );
  // A later bundle has only later versions.
  if (await bundleOf(fleet)) return new Map();
  const complete = answers.flatMap((answer) =>
    answer && RUNTIME_PACKAGES.every((name) => answer[1].has(name)) ? [answer] : [],
  );
  return new Map(complete.map(([os, installed]) => [releaseOf(os)?.dockerRepo, installed]));
}

const OTHER_DAEMONS = [
  'ntpd.service',
  'ntpsec.service',
  'openntpd.service',
  'systemd-timesyncd.service',
  'ptp4l.service',
];

export async function needsChrony(context: CheckContext): Promise<boolean> {
  if (!isNode(context.host) || !context.inventory.get(osSettings).timeSync) return false;
  const [kept, ...others] = await Promise.all([
    keepsExistingSettings(context),
    ...OTHER_DAEMONS.map((name) => context.read(unitState(name))),
  ]);
  return !kept && !others.some(({ active }) => active);
}

export const timeSync = task('time-sync', 'Keep the clock in sync', async (context) =>
  (await needsChrony(context))
    ? [service({ name: (await hostPlatform(context)).chronyService, state: 'running', enabled: true })]
    : skip('the clock is left to other means'),
);
