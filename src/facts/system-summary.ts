import { parse } from 'shell-quote';
import { fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';

/** What a playbook's templates see as `facts`. */
export interface SystemFacts {
  /** From os-release, such as `rocky`, `9.4` and 9. */
  readonly os: { readonly id: string; readonly version: string; readonly major: number };
  readonly hostname: string;
  readonly kernel: string;
  readonly arch: string;
  readonly cpus: number;
  readonly memoryMb: number;
}

export const systemSummary = fact(
  sh`uname -n; uname -r; uname -m; nproc; cat /proc/meminfo /etc/os-release`,
  ({ stdout }): SystemFacts => {
    const [hostname = '', kernel = '', arch = '', cpus] = stdout.split('\n');
    const release = (key: string): string => {
      const [word] = parse(new RegExp(`^${key}=(.*)`, 'm').exec(stdout)?.[1] ?? '');
      return typeof word === 'string' ? word : '';
    };
    const version = release('VERSION_ID');
    const os = { id: release('ID'), version, major: Number.parseInt(version, 10) };
    const memoryMb = Math.floor(Number(/^MemTotal:\s*(\d+)/m.exec(stdout)?.[1]) / 1024);
    return { os, hostname, kernel, arch, cpus: Number(cpus), memoryMb };
  },
);
