import { containerdProblems } from '../../cluster/containerd-floor.js';
import { refusing } from '../../cluster/guards.js';
import { liveCluster, nodeOf } from '../../cluster/live.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { minorOf } from '../../cluster/versions.js';
import type { CheckContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Guard } from '../../engine/task.js';
import { installedPackages } from '../../platform/index.js';
import { sh } from '../../ssh/script.js';

/** From this minor on, the kubelet does not start with one of cAdvisor's flags, other than --housekeeping-interval. */
const CADVISOR_FLAGS_END = 37;
const CADVISOR_FLAGS = [
  'application-metrics-count-limit',
  'boot-id-file',
  'container-hints',
  'containerd',
  'containerd-namespace',
  'enable-load-reader',
  'event-storage-age-limit',
  'event-storage-event-limit',
  'global-housekeeping-interval',
  'log-cadvisor-usage',
  'machine-id-file',
  ...['buffer-duration', 'db', 'host', 'password', 'secure', 'table', 'user'].map((name) => `storage-driver-${name}`),
];

interface Flag {
  readonly name: string;
  readonly file: string;
}

/** The flags in the kubelet's unit, drop-ins and environment files. Their values stay on the host, as one may be a password. */
export const kubeletFlags: Fact<Flag[]> = namedFact(
  "the kubelet's flags",
  sh`
    unit=$(systemctl show -p FragmentPath,DropInPaths,EnvironmentFile,EnvironmentFiles kubelet.service) || exit
    grep -o '/[^ ]*' <<<"$unit" | while read -r file; do
      [ -e "$file" ] || continue
      text=$(sed '/^[[:space:]]*[#;]/d' "$file") || exit
      grep -oE '(^|[^[:alnum:]_-])--[a-z][a-z_-]*' <<<"$text" | while read -r flag; do echo "\${flag#*--} $file"; done
    done`,
  // The kubelet takes an underscore for a hyphen.
  ({ stdout }) =>
    [...stdout.matchAll(/^(\S+) (.+)$/gm)].map(([, name = '', file = '']) => ({
      name: name.replaceAll('_', '-'),
      file,
    })),
);

async function flagProblems({ read, inventory }: CheckContext): Promise<string[]> {
  const { version } = inventory.get(kubernetesSettings);
  if (version === undefined || minorOf(version) < CADVISOR_FLAGS_END) return [];
  const dropped = (await read(kubeletFlags)).filter(({ name }) => CADVISOR_FLAGS.includes(name));
  return dropped.map(({ name, file }) => `a ${version} kubelet does not start with --${name}; take it out of ${file}`);
}

async function runtimeProblems(context: CheckContext): Promise<string[]> {
  const { inventory, host } = context;
  const [cluster, installed] = await Promise.all([liveCluster(context), installedPackages(context)]);
  const moves = (await context.earlierChanges()).some(({ packages }) => packages?.includes('containerd.io'));
  // An adopted node may have its containerd from another package, or from none.
  const reported = cluster && nodeOf(cluster, host)?.status.nodeInfo.containerRuntimeVersion;
  const present = installed.get('containerd.io') ?? /^containerd:\/\/v?(.+)/.exec(reported ?? '')?.[1];
  const containerd = (moves ? inventory.get(runtimeSettings).containerdVersion : undefined) ?? present;
  const { version } = inventory.get(kubernetesSettings);
  return containerd && version ? containerdProblems(context, containerd, version) : [];
}

/** Refuses a node on which the new kubelet would not start. */
export const nodeCanRunIt: Guard = refusing(flagProblems, runtimeProblems);
