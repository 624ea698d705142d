import { mkdir, rm, writeFile } from 'node:fs/promises';
import { $, online } from '../shell.js';
import { cached } from './cache.js';

const MIRROR = 'http://deb.debian.org/debian';
const ARCHIVE = 'http://archive.debian.org/debian';
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

export type Suite = 'trixie' | 'bookworm' | 'testing' | 'bullseye';

const BASE_PACKAGES = `systemd systemd-sysv dbus libnss-myhostname openssh-server sudo dnf dnf-plugins-core rpm
  firewalld nftables iptables ipset curl ca-certificates openssl iproute2 iputils-ping procps kmod util-linux mount
  hostname gawk e2fsprogs libseccomp2 xz-utils`.split(/\s+/);

/** A plain Debian 13 with the programs that a minimal EL server has. */
export const debianBase = (): Promise<string> => bootstrap('trixie', BASE_PACKAGES);

/** A root file system with apt, these packages and what they need. */
export function bootstrap(suite: Suite, packages: string[]): Promise<string> {
  const options = [
    '--variant=apt',
    '--mode=root',
    `--include=${packages.join(',')}`,
    ...['man', 'locale', 'doc'].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`),
    '--dpkgopt=force-unsafe-io',
    suite,
  ];
  return cached(
    'debian',
    options,
    (folder) => $`${online} unshare --mount mmdebstrap --keyring=${KEYRING} ${options} ${folder} ${MIRROR}`,
  );
}

/** The unpacked files of Debian packages, and of those of their dependencies that the base lacks. */
export async function debianFiles(packages: string[], suite: Suite = 'trixie'): Promise<string> {
  const base = await debianBase();
  return cached(`debian-${suite}-${packages[0]}`, [base, suite, packages], async (folder) => {
    const archives = `${folder}/.archives`;
    await download(archives, suite, packages, `${base}/var/lib/dpkg/status`);
    await $`for deb in ${archives}/*.deb; do dpkg-deb --extract "$deb" ${folder}; done`;
    await rm(archives, { recursive: true });
  });
}

/** Debian's own package files, with all that they need. The packages of one group must not conflict. */
export function debianPackages(suite: Suite, groups: string[][]): Promise<string> {
  return cached(`debs-${suite}`, groups, async (folder) => {
    for (const packages of groups) await download(folder, suite, packages, '/dev/null');
  });
}

async function download(folder: string, suite: Suite, packages: string[], installed: string): Promise<void> {
  await mkdir(`${folder}/partial`, { recursive: true });
  const options = [
    ...aptOptions(await packageIndex(suite)),
    `-oDir::State::status=${installed}`,
    `-oDir::Cache::archives=${folder}`,
  ];
  await $`${online} apt-get ${options} install --download-only --yes --no-install-recommends ${packages}`;
}

/** The upstream version of a package among `debianFiles`. */
export async function upstreamVersion(files: string, name: string): Promise<string> {
  const changelog = await $`gzip -dc ${files}/usr/share/doc/${name}/changelog.Debian.gz`.text();
  const version = /\((?:\d+:)?(\d+(?:\.\d+)+)/.exec(changelog)?.[1];
  if (!version) throw new Error(`The changelog of ${name} names no version.`);
  return version;
}

/** Mirrors drop superseded packages, so an index serves for one day. */
function packageIndex(suite: Suite): Promise<string> {
  return cached(`index-${suite}`, new Date().toISOString().slice(0, 10), async (folder) => {
    await mkdir(`${folder}/lists/partial`, { recursive: true });
    const update = async (mirror: string): Promise<void> => {
      await writeFile(`${folder}/sources.list`, `deb [signed-by=${KEYRING}] ${mirror} ${suite} main\n`);
      await $`${online} apt-get ${aptOptions(folder)} --error-on=any update`;
    };
    // Debian 11 is past its end of life, and due to move.
    await (suite === 'bullseye' ? update(MIRROR).catch(() => update(ARCHIVE)) : update(MIRROR));
  });
}

/** Keeps the machine's proxy settings, and leaves its sources, pins and package lists alone. */
function aptOptions(index: string): string[] {
  return Object.entries({
    'Dir::Etc::sourcelist': `${index}/sources.list`,
    'Dir::Etc::sourceparts': '-',
    'Dir::Etc::preferencesparts': '-',
    'Dir::State': index,
    'Dir::State::lists': `${index}/lists`,
    'Dir::Cache': index,
    'Dir::Cache::pkgcache': 'pkgcache.bin',
    'Dir::Cache::srcpkgcache': 'srcpkgcache.bin',
    'Acquire::Languages': 'none',
    'APT::Sandbox::User': 'root',
    'Debug::NoLocking': 'true',
  }).map(([key, value]) => `-o${key}=${value}`);
}
