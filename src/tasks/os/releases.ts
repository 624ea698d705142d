import type { OsRelease } from '../../facts/system.js';

/** All that differs between the supported releases. */
export interface Release {
  readonly major: number;
  /** Under https://download.docker.com/linux/. */
  readonly dockerRepo: string;
  /** What that repository installs today, for a plan made before it is installed. */
  readonly containerdMajor: 1 | 2;
  /** What the kubelet, kube-proxy and Flannel need from the OS. */
  readonly nodePackages: readonly string[];
}

const DISTRIBUTIONS = ['centos', 'rhel', 'rocky', 'almalinux', 'ol'];
export const ARCHITECTURES = ['x86_64', 'aarch64'];
export const SUPPORTED = 'CentOS 7, CentOS Stream, Rocky, AlmaLinux, RHEL and Oracle Linux 8 to 10';

const tools = (iptables: string): string[] => ['iproute', 'conntrack-tools', iptables];

// Docker stopped building centos/8, and its rocky/ tree has been without packages.
const RELEASES: readonly Release[] = [
  { major: 7, dockerRepo: 'centos/7', containerdMajor: 1, nodePackages: tools('iptables') },
  { major: 8, dockerRepo: 'rhel/8', containerdMajor: 2, nodePackages: tools('iptables') },
  { major: 9, dockerRepo: 'centos/9', containerdMajor: 2, nodePackages: tools('iptables-nft') },
  { major: 10, dockerRepo: 'centos/10', containerdMajor: 2, nodePackages: tools('iptables-nft') },
];

/** Undefined for an OS that is not supported. */
export function releaseOf({ id, major }: OsRelease): Release | undefined {
  const release = DISTRIBUTIONS.includes(id) ? RELEASES.find((row) => row.major === major) : undefined;
  return release && id === 'rhel' && major >= 9 ? { ...release, dockerRepo: `rhel/${major}` } : release;
}
