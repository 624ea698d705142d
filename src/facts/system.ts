import { fact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { assignments, linesOf, wordsOf } from './text.js';

export interface OsRelease {
  /** `centos`, `rocky`, `almalinux`, `rhel`, `ol`... */
  readonly id: string;
  readonly like: readonly string[];
  readonly major: number;
  readonly prettyName: string;
}

export const osRelease: Fact<OsRelease> = fact(sh`cat /etc/os-release`, ({ stdout }) => {
  const { ID = 'unknown', ID_LIKE = '', VERSION_ID = '0', PRETTY_NAME } = assignments(stdout);
  return { id: ID, like: wordsOf(ID_LIKE), major: parseInt(VERSION_ID), prettyName: PRETTY_NAME ?? ID };
});

export interface Kernel {
  readonly hostname: string;
  readonly release: string;
  readonly architecture: string;
}

export const kernel: Fact<Kernel> = fact(sh`uname -nrm`, ({ stdout }) => {
  const [hostname = '', release = '', architecture = ''] = wordsOf(stdout);
  return { hostname, release, architecture };
});

export const cgroupVersion: Fact<1 | 2> = fact(sh`[ -e /sys/fs/cgroup/cgroup.controllers ]`, ({ code }) =>
  code === 0 ? 2 : 1,
);

export const runsSystemd: Fact<boolean> = fact(sh`[ -d /run/systemd/system ]`, ({ code }) => code === 0);

export const cpuCount: Fact<number> = fact(sh`nproc`, ({ stdout }) => Number(stdout));

export const memoryMb: Fact<number> = fact(sh`read -r _ size _ </proc/meminfo; echo "$size"`, ({ stdout }) =>
  Math.floor(Number(stdout) / 1024),
);

/** The space left on the file system that holds, or will hold, `path`. */
export function freeDiskMb(path: string): Fact<number> {
  const script = sh`
    path=${path}
    while [ ! -e "$path" ]; do path=\${path%/*}; path=\${path:-/}; done
    stat -f -c '%a %S' -- "$path"`;
  return fact(script, ({ stdout }) => {
    const [blocks, size] = wordsOf(stdout);
    return Math.floor((Number(blocks) * Number(size)) / 2 ** 20);
  });
}

export const machineId: Fact<string> = fact(sh`read -r id </etc/machine-id; echo "$id"`, ({ stdout }) => stdout.trim());

export const bootId: Fact<string> = fact(sh`cat /proc/sys/kernel/random/boot_id`, ({ stdout }) => stdout.trim());

export const clockMs: Fact<number> = fact(sh`date +%s%3N`, ({ stdout }) => Number(stdout));

export type SelinuxMode = 'enforcing' | 'permissive' | 'disabled';

export const selinuxMode: Fact<SelinuxMode> = fact(sh`cat /sys/fs/selinux/enforce`, ({ code, stdout }) => {
  if (code !== 0) return 'disabled';
  return stdout.trim() === '1' ? 'enforcing' : 'permissive';
});

export const activeSwaps: Fact<string[]> = fact(sh`cat /proc/swaps`, ({ stdout }) =>
  linesOf(stdout)
    .slice(1)
    .map((line) => wordsOf(line)[0] ?? ''),
);

export interface Account {
  readonly uid: string;
  readonly gid: string;
  readonly home: string;
}

export function account(name: string): Fact<Account | undefined> {
  return fact(sh`getent passwd -- ${name}`, ({ code, stdout }) => {
    const [, , uid = '', gid = '', , home = ''] = stdout.split(':');
    return code === 0 ? { uid, gid, home } : undefined;
  });
}
