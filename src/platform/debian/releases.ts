import type { OsRelease } from '../../facts/system.js';
import type { Release } from '../platform.js';

export interface DebianRelease extends Release {
  readonly title: string;
  readonly id: 'debian' | 'ubuntu';
  readonly version: string;
  readonly codename: string;
}

export const DEBIAN_SUPPORTED = 'Debian 12 and 13; Ubuntu 22.04, 24.04 and 26.04';

// A minimal install has no curl, with which provision asks containerd and the API server.
const nodePackages = ['iproute2', 'conntrack', 'iptables', 'curl'];

function release(name: 'Debian' | 'Ubuntu', version: string, codename: string): DebianRelease {
  const id = name === 'Debian' ? 'debian' : 'ubuntu';
  const title = `${name} ${version}`;
  return { title, id, version, codename, dockerRepo: `${id}/dists/${codename}`, containerdMajor: 2, nodePackages };
}

export const DEBIAN_RELEASES: readonly DebianRelease[] = [
  release('Debian', '12', 'bookworm'),
  release('Debian', '13', 'trixie'),
  release('Ubuntu', '22.04', 'jammy'),
  release('Ubuntu', '24.04', 'noble'),
  release('Ubuntu', '26.04', 'resolute'),
];

export function debianRelease({ id, version }: Pick<OsRelease, 'id' | 'version'>): DebianRelease | undefined {
  // Debian's point releases share one VERSION_ID, whereas Ubuntu 24.10 is another release than 24.04.
  const wanted = id === 'debian' ? version.split('.')[0] : version.split('.', 2).join('.');
  return DEBIAN_RELEASES.find((row) => row.id === id && row.version === wanted);
}

/** As `--os` takes it. */
export function systemName({ id, version }: DebianRelease): string {
  return `${id}:${version}`;
}

/** Whether dpkg manages the OS, be it supported or not. */
export function usesDpkg({ id, like = [] }: OsRelease): boolean {
  return [id, ...like].some((name) => name === 'debian' || name === 'ubuntu');
}
