import { liveCluster } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import type { CheckContext } from '../../engine/context.js';
import { fileText } from '../../facts/files.js';
import { KUBELET_CONFIG, membership } from '../../facts/kubeadm.js';
import { nameserversIn, RESOLV_CONF, RESOLVED_SERVERS, RESOLVER_FILES } from '../../facts/resolvers.js';
import { flagsIn } from '../../facts/unit-files.js';
import { unitState } from '../../facts/units.js';
import { isLoopback } from '../../inventory/addresses.js';
import { kubeletFlagFiles } from './kubelet-flags.js';

/** The kubelet passes no more servers than this on to a pod. */
const MOST_SERVERS = 3;

/** Whether CoreDNS can start with the resolver file that the kubelet hands to it. */
export async function resolverProblems(context: CheckContext): Promise<string[]> {
  const faultOf = async (path: string): Promise<string | undefined> =>
    fault(path === '' ? undefined : await context.read(fileText(path)));
  const [path] = await Promise.all([kubeletResolverFile(context), faultOf(RESOLV_CONF)]);
  const found = await faultOf(path);
  if (!found) return [];
  const faults = await Promise.all(RESOLVER_FILES.map(faultOf));
  const usable = RESOLVER_FILES.find((_, index) => !faults[index]) ?? 'a file that does';
  return [
    `${path || "the kubelet's resolver file"} ${found}, so CoreDNS would crash here; have it name only servers that ` +
      `pods can reach, or set kubernetes.kubelet.resolvConf to ${usable}`,
  ];
}

function fault(text: string | undefined): string | undefined {
  if (text === undefined) return 'is missing';
  const servers = nameserversIn(text).slice(0, MOST_SERVERS);
  if (servers.length === 0) return 'names no nameserver';
  const own = servers.find((address) => isLoopback(address) || address === '0.0.0.0');
  return own && `names ${own}, which in a pod is the pod itself`;
}

async function kubeletResolverFile(context: CheckContext): Promise<string> {
  const { read, inventory } = context;
  const [{ joined }, config = '', cluster, resolved, flagFiles] = await Promise.all([
    read(membership),
    read(fileText(KUBELET_CONFIG)),
    liveCluster(context),
    read(unitState('systemd-resolved.service')),
    kubeletFlagFiles(context),
  ]);
  const choices = [
    flagFiles.flatMap(({ text }) => flagsIn(text)).findLast(({ name }) => name === 'resolv-conf')?.value,
    inventory.get(kubernetesSettings).kubelet['resolvConf'],
    joined ? (/^resolvConf: *"?([^"\s]*)/m.exec(config)?.[1] ?? RESOLV_CONF) : cluster?.kubelet?.['resolvConf'],
    // kubeadm makes this choice by itself.
    resolved.active ? RESOLVED_SERVERS : undefined,
  ];
  return choices.find((choice) => typeof choice === 'string') ?? RESOLV_CONF;
}
