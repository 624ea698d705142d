import { existsSync } from 'node:fs';
import { locked } from './lock.js';
import { $, online, say } from './shell.js';

/** The programs that the lab runs on this machine, each with its Debian package. */
const tools = {
  'apt-ftparchive': 'apt-utils',
  createrepo_c: 'createrepo-c',
  curl: 'curl',
  dnsmasq: 'dnsmasq-base',
  gpg: 'gnupg',
  ip: 'iproute2',
  mmdebstrap: 'mmdebstrap debian-archive-keyring',
  openssl: 'openssl',
  rpmbuild: 'rpm',
  runc: 'runc',
  'ssh-keygen': 'openssh-client',
};

/** Why this machine cannot run the lab, if it cannot. */
export function whyNoLab(): string | undefined {
  if (process.platform !== 'linux' || process.arch !== 'x64') return 'the lab needs Linux on x86_64';
  if (process.getuid?.() !== 0) return 'the lab needs root';
  if (!existsSync('/usr/bin/apt-get')) return 'the lab is built with apt, so it needs Debian or Ubuntu';
  if (!existsSync('/proc/sys/net/bridge')) return 'lab hosts cannot load modules: run `modprobe br_netfilter` first';
  return undefined;
}

export async function hasProgram(name: string): Promise<boolean> {
  return (await $`command -v ${name}`.nothrow()).ok;
}

export async function prepareMachine(): Promise<void> {
  const reason = whyNoLab();
  if (reason) throw new Error(`Cannot start: ${reason}.`);
  await installPrograms(tools);
}

/** Installs the Debian packages of those programs that this machine lacks, and says so. */
export async function installPrograms(packagesOf: Record<string, string>): Promise<void> {
  await locked('apt', async () => {
    const missing: string[] = [];
    for (const [program, packages] of Object.entries(packagesOf)) {
      if (!(await hasProgram(program))) missing.push(...packages.split(' '));
    }
    if (missing.length === 0) return;
    say(`installing on this machine, with apt: ${missing.join(' ')}`);
    // One dead third-party source must not stop us: the install says so if it lacks something.
    await $`${online} apt-get update`.nothrow();
    await $`${online} env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends ${missing}`;
  });
}
