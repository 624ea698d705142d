import type { HostReader } from '../engine/context.js';
import { namedFact, type Fact } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { parsedFile } from './files.js';
import { smallFact } from './small.js';
import { assignments, linesOf, wordsOf } from './text.js';

export interface OsRelease {
  /** `centos`, `rocky`, `almalinux`, `rhel`, `ol`... */
  readonly id: string;
  /** The distributions that it says it resembles. */
  readonly like?: readonly string[];
  readonly version: string;
  readonly major: number;
  /** Such as `bookworm`. EL has none. */
  readonly codename?: string;
  readonly prettyName: string;
}

export const osRelease: Fact<OsRelease> = parsedFile('OS release', '/etc/os-release', (text) => {
  const { ID = 'unknown', ID_LIKE = '', VERSION_ID = '', VERSION_CODENAME, PRETTY_NAME } = assignments(text);
  return {
    id: ID,
    like: wordsOf(ID_LIKE),
    version: VERSION_ID,
    major: parseInt(VERSION_ID) || 0,
    codename: VERSION_CODENAME,
    prettyName: PRETTY_NAME ?? ID,
  };
});

export interface Kernel {
  readonly hostname: string;
  readonly release: string;
  readonly architecture: string;
}

export const kernel: Fact<Kernel> = smallFact('kernel', sh`uname -nrm`, ({ stdout }) => {
  const [hostname = '', release = '', architecture = ''] = wordsOf(stdout);
  return { hostname, release, architecture };
});

/** A `smallFact` that answers by its exit code, 0 or 1. */
export function yesOrNo<T>(name: string, script: Script, yes: T, no: T): Fact<T> {
  return smallFact(name, script, ({ code }) => (code === 0 ? yes : no), { codes: [0, 1] });
}

export const cgroupVersion = yesOrNo<1 | 2>('cgroup version', sh`[ -e /sys/fs/cgroup/cgroup.controllers ]`, 2, 1);

/** The controllers that are on, under either version of cgroups. */
export const cgroupControllers: Fact<string[]> = smallFact(
  'cgroup controllers',
  sh`cat /sys/fs/cgroup/cgroup.controllers 2>/dev/null || sed -n 's/\s.*\s1$//p' /proc/cgroups`,
  ({ stdout }) => wordsOf(stdout),
);

export const runsSystemd = yesOrNo('whether systemd runs', sh`[ -d /run/systemd/system ]`, true, false);

export const cpuCount: Fact<number> = smallFact('CPU count', sh`nproc`, ({ stdout }) => Number(stdout));

export const memoryMb: Fact<number> = smallFact(
  'memory',
  sh`read -r _ size _ </proc/meminfo && echo "$size"`,
  ({ stdout }) => Math.floor(Number(stdout) / 1024),
);

/** The space left on the file system that holds, or will hold, `path`. */
export function freeDiskMb(path: string): Fact<number> {
  const script = sh`
    path=${path}
    while [ ! -e "$path" ]; do path=\${path%/*}; path=\${path:-/}; done
    stat -f -c '%a %S' -- "$path"`;
  return namedFact(`free space for ${path}`, script, ({ stdout }) => {
    const [blocks, size] = wordsOf(stdout);
    return Math.floor((Number(blocks) * Number(size)) / 2 ** 20);
  });
}

/** Empty where the host has none, as in many containers. */
export const machineId: Fact<string> = parsedFile('machine id', '/etc/machine-id', (text) => text.trim());

export const bootId = smallFact('boot id', sh`cat /proc/sys/kernel/random/boot_id`, ({ stdout }) => stdout.trim());

// Some releases of uutils ignore the width in %3N.
export const clockMs: Fact<number> = namedFact('clock', sh`date +%s.%N`, ({ stdout }) =>
  Math.floor(Number(stdout) * 1000),
);

export type SelinuxMode = 'enforcing' | 'permissive' | 'disabled';

export const selinuxMode: Fact<SelinuxMode> = parsedFile('SELinux mode', '/sys/fs/selinux/enforce', (text) => {
  if (text === '') return 'disabled';
  return text.trim() === '1' ? 'enforcing' : 'permissive';
});

export const activeSwaps: Fact<string[]> = parsedFile('swaps', '/proc/swaps', (text) =>
  linesOf(text)
    .slice(1)
    .map((line) => wordsOf(line)[0] ?? ''),
);

/** What a playbook's templates see as `facts`. */
export interface SystemFacts {
  /** From os-release, such as `rocky`, `9.4` and 9. */
  readonly os: Pick<OsRelease, 'id' | 'version' | 'major' | 'codename'>;
  readonly hostname: string;
  readonly kernel: string;
  readonly arch: string;
  readonly cpus: number;
  readonly memoryMb: number;
}

export async function readSystemFacts({ read }: HostReader): Promise<SystemFacts> {
  const reads = [read(osRelease), read(kernel), read(cpuCount), read(memoryMb)] as const;
  const [{ id, version, major, codename }, { hostname, release, architecture }, cpus, memory] =
    await Promise.all(reads);
  return {
    os: { id, version, major, codename },
    hostname,
    kernel: release,
    arch: architecture,
    cpus,
    memoryMb: memory,
  };
}
