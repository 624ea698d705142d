import { problems } from '../../cluster/guards.js';
import { collect, liveCluster } from '../../cluster/live.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import type { CheckContext } from '../../engine/context.js';
import { fileText } from '../../facts/files.js';
import { lacksFileTypes, mountOf, optionsAtBoot } from '../../facts/mounts.js';
import { isNode } from '../../inventory/model.js';

interface Folder {
  readonly path: string;
  /** Programs are run from it. */
  readonly runs?: boolean;
  /** It holds images, as layers for overlayfs. */
  readonly layers?: boolean;
  /** With a smaller share of its disk free, the kubelet by default evicts pods and takes no new ones. */
  readonly leastFreePercent?: number;
}

function foldersOf({ host, inventory }: CheckContext): Folder[] {
  const { containerd, docker } = inventory.get(runtimeSettings);
  const chosen = (value: unknown, usual: string): string => (typeof value === 'string' ? value : usual);
  const everywhere: Folder[] = [
    { path: '/etc' },
    { path: '/usr/bin', runs: true },
    { path: '/var/log' },
    { path: chosen(docker['data-root'], '/var/lib/docker') },
  ];
  const images = { path: chosen(containerd['root'], '/var/lib/containerd'), layers: isNode(host) };
  if (!isNode(host)) return [...everywhere, images];
  return [
    ...everywhere,
    { ...images, leastFreePercent: 15 },
    { path: '/var/lib/kubelet', leastFreePercent: 10 },
    { path: '/opt/cni/bin', runs: true },
    ...(host.roles.includes('control-plane') ? [{ path: '/var/lib/etcd' }] : []),
  ];
}

/** Whether the folders that the runtime and Kubernetes use can be written to and run from, now and after a reboot. */
export async function storageProblems(context: CheckContext): Promise<string[]> {
  const { read, inventory, host } = context;
  const [fstab = '', cluster] = await Promise.all([
    read(fileText('/etc/fstab')),
    isNode(host) ? liveCluster(context) : undefined,
  ]);
  const ownLimits = inventory.get(kubernetesSettings).kubelet['evictionHard'] ?? cluster?.kubelet?.['evictionHard'];
  const found = await collect(foldersOf(context), async ({ path, runs, layers, leastFreePercent = 0 }) => {
    const { target, type, options, freePercent } = await read(mountOf(path));
    const unfit = ['ro', ...(runs ? ['noexec'] : [])].map((option) => {
      const now = options.includes(option);
      if (!now && !optionsAtBoot(fstab, target).includes(option)) return undefined;
      return (
        `${target} ${now ? 'is' : 'will at the next boot be'} mounted ${option}, and ${path} must allow ` +
        `${option === 'ro' ? 'writing' : 'running programs'}; change that mount and its line in /etc/fstab, or give ${path} its own`
      );
    });
    const noOverlay = layers && (/^(nfs|cifs)/.test(type) || (type === 'xfs' && (await read(lacksFileTypes(target)))));
    return problems(
      ...unfit,
      noOverlay &&
        `${path} is on ${type === 'xfs' ? 'XFS with ftype=0' : type}, which cannot hold overlayfs; ` +
          'mount ext4 or a newly made XFS there',
      !ownLimits &&
        !options.includes('ro') &&
        freePercent < leastFreePercent &&
        `only ${Math.floor(freePercent)}% of the disk of ${path} is free, and below ${leastFreePercent}% the kubelet ` +
          'evicts pods; make room, or set kubernetes.kubelet.evictionHard',
    );
  });
  return problems(...found);
}
