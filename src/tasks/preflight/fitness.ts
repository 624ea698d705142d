import { problems } from '../../cluster/guards.js';
import { hostKernelVerdict } from '../../cluster/kernel.js';
import { podNetwork } from '../../cluster/networks/index.js';
import { covers, portsOn, type DeclaredPorts } from '../../cluster/ports.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import type { CheckContext } from '../../engine/context.js';
import { pathExists } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { listeners, localAddresses, type Listener } from '../../facts/network.js';
import {
  cgroupControllers,
  cpuCount,
  freeDiskMb,
  kernel,
  memoryMb,
  osRelease,
  runsSystemd,
} from '../../facts/system.js';
import { ARCHITECTURES, hasEnded, releaseOf, SUPPORTED } from '../../platform/index.js';

const NEEDS = {
  controlPlane: { cpus: 2, memoryMb: 1700 },
  worker: { cpus: 1, memoryMb: 900 },
};
const FREE_DISK_MB = 3000;
const CONTROLLERS = ['cpu', 'cpuset', 'memory', 'pids'];

export async function platformProblems({ read, host, warn }: CheckContext): Promise<string[]> {
  const [os, { architecture }, systemd, addresses] = await Promise.all([
    read(osRelease),
    read(kernel),
    read(runsSystemd),
    read(localAddresses),
  ]);
  if (hasEnded(os)) warn(`${os.prettyName} has reached its end of life and gets no security fixes`);
  const own = addresses.filter(({ nic }) => nic !== 'lo').map(({ nic, address }) => `${address} on ${nic}`);
  return problems(
    !releaseOf(os) && `${os.prettyName} is not supported; provision runs on ${SUPPORTED}`,
    !ARCHITECTURES.includes(architecture) && `${architecture} is not supported, only ${ARCHITECTURES.join(' and ')}`,
    !systemd && 'systemd is not running',
    !addresses.some(({ address }) => address === host.address) &&
      `the address ${host.address} is on none of its NICs (it has ${own.join(', ')}); ` +
        'put one of those in `address`, and an address that only SSH uses in `ssh.host`',
  );
}

function isWaived({ inventory }: CheckContext, check: string): boolean {
  return inventory.get(kubernetesSettings).ignorePreflightErrors.some((name) => name.toLowerCase() === check);
}

export async function kernelProblems(context: CheckContext): Promise<string[]> {
  const [verdict, controllers] = await Promise.all([hostKernelVerdict(context), context.read(cgroupControllers)]);
  if (verdict.fits && verdict.unverified)
    context.warn(`kubeadm's SystemVerification is ignored: ${verdict.unverified}`);
  const missing = CONTROLLERS.filter((name) => !controllers.includes(name));
  return problems(
    !verdict.fits && verdict.problem,
    missing.length > 0 &&
      !isWaived(context, 'systemverification') &&
      `the kubelet needs the cgroup controller ${missing.join(', ')}; take cgroup_disable out of the kernel's arguments, and reboot`,
  );
}

export async function capacityProblems(context: CheckContext): Promise<string[]> {
  const { read, host } = context;
  const [cpus, memory] = await Promise.all([read(cpuCount), read(memoryMb)]);
  const [role, needs] = host.roles.includes('control-plane')
    ? ['control plane', NEEDS.controlPlane]
    : ['worker', NEEDS.worker];
  return problems(
    cpus < needs.cpus && !isWaived(context, 'numcpu') && `a ${role} needs ${needs.cpus} CPUs, and this has ${cpus}`,
    memory < needs.memoryMb &&
      !isWaived(context, 'mem') &&
      `a ${role} needs ${needs.memoryMb} MB of memory, and this has ${memory}`,
  );
}

export async function diskProblems({ read }: CheckContext): Promise<string[]> {
  const disk = await read(freeDiskMb('/var/lib/containerd'));
  return problems(
    disk < FREE_DISK_MB && `a node needs ${FREE_DISK_MB} MB free for /var/lib/containerd, and this has ${disk}`,
  );
}

export async function portProblems(
  { read, host, inventory }: CheckContext,
  declared: DeclaredPorts,
): Promise<string[]> {
  const links = podNetwork(inventory)?.leftovers.links ?? [];
  const [{ touched }, listening, ...oldLinks] = await Promise.all([
    read(membership),
    read(listeners),
    ...links.map((link) => read(pathExists(`/sys/class/net/${link}`))),
  ]);
  // What an earlier attempt left running goes with the clean-up before the next.
  if (touched) return [];
  // The kernel itself listens for an old VXLAN link, which the task `leftovers` removes.
  const goesAway = ({ program, protocol }: Listener): boolean =>
    program === 'kubelet' || (!program && protocol === 'udp' && oldLinks.includes(true));
  const ports = portsOn(host, declared, inventory);
  return problems(
    ...listening
      .filter((listener) => ports.some((port) => covers(port, listener)) && !goesAway(listener))
      .map(({ port, protocol, program }) => `port ${port}/${protocol} is in use${program ? ` by ${program}` : ''}`),
  );
}
