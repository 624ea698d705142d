// The root file systems of Debian and Ubuntu hosts, and the repositories of the OS itself.
import { cached, contents } from '../build/cache.js';
import { bootstrap, debianBase, debianPackages } from '../build/debian.js';
import { signingKey } from '../build/rpm.js';
import { asset } from '../paths.js';
import { $ } from '../shell.js';
import { aptRepository, sampleDeb } from './deb.js';
import type { AptSystem, Source } from './systems.js';

const words = (text: string): string[] => text.split(/\s+/);

/** What Debian's installer leaves on a server with SSH, and ufw. It has no curl, gawk or gnupg. */
const SERVER = words(`apt systemd systemd-sysv systemd-timesyncd dbus openssh-server sudo ufw nftables ca-certificates
  iproute2 iputils-ping procps kmod mount e2fsprogs xz-utils mawk`);

const UBUNTU_SERVER = words('curl gawk systemd-resolved');

/** What hosts can install. It comes in groups, as chrony conflicts with systemd-timesyncd, and cloud-init with firewalld. */
const ON_OFFER = [
  words('apparmor chrony conntrack ethtool firewalld gpg ipset keepalived needrestart socat unattended-upgrades'),
  ['cloud-init'],
];

const archive = ({ base }: AptSystem): Promise<string> =>
  debianPackages(base, [['?essential', ...SERVER, ...UBUNTU_SERVER], ...ON_OFFER]);

const sample = (name: string, version: string): Promise<string> => sampleDeb({ name, version: `${version}-1` });

export function osRepository(system: AptSystem, { suite, pocket, components, release }: Source): Promise<string> {
  const packages = {
    release: () => [archive(system), sample('lab-sample', '1.0'), sample('lab-outdated', '1.0')],
    updates: () => [sample('lab-sample', '2.0')],
    security: () => [sample('lab-outdated', '1.1')],
  };
  return aptRepository(suite, { suite, components, release }, packages[pocket]());
}

/** The layers of a bare host's root file system, topmost first. */
export async function aptLayers(system: AptSystem): Promise<string[]> {
  const [base, key, repository] = await Promise.all([
    // To take dnf and firewalld out of the base of EL hosts costs far less than a second bootstrap.
    system.base === 'trixie' ? debianBase() : bootstrap(system.base, SERVER),
    signingKey(),
    osRepository(system, system.sources[0]),
  ]);
  // apt would keep the base's gawk, as it provides awk. The minus removes it.
  const packages = [...SERVER, ...(system.id === 'ubuntu' ? UBUNTU_SERVER : ['gawk-']), 'lab-outdated'];
  const scripts = asset('apt', 'layer');
  const inputs = [key, repository, system.id, packages.join(' ')];
  const server = await cached(
    `${system.id}-${system.version}-layer`,
    [contents(scripts), contents(asset('os', 'root')), base, inputs],
    (folder) => $`unshare --mount --net ${scripts}/build.sh ${base} ${folder} ${inputs}`,
  );
  return [...(system.hasRustTools ? [await rustTools()] : []), `${server}/layer`, base];
}

async function rustTools(): Promise<string> {
  const [script, debs] = [
    asset('apt', 'rust-tools.sh'),
    await debianPackages('testing', [['sudo-rs', 'rust-coreutils']]),
  ];
  return cached('rust-tools', [contents(script), debs], (folder) => $`${script} ${debs} ${folder}`);
}
