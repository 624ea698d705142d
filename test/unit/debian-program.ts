import { execFileSync, spawnSync } from 'node:child_process';

const has = (program: string) => spawnSync('sh', ['-c', `command -v ${program}`]).status === 0;

/** Whether a real program is there to compare with. As root on Debian it is installed, and CI fails without it. */
export function ensureProgram(program: string, name: string) {
  if (!has(program) && process.getuid?.() === 0 && has('apt-get')) {
    console.log(`Installing ${name} with apt-get, to compare with it.`);
    const apt = 'apt-get -qq -o DPkg::Lock::Timeout=300';
    const install = `${apt} update; DEBIAN_FRONTEND=noninteractive ${apt} install -y --no-install-recommends ${name}`;
    // The lock keeps two test files from downloading into apt's folders at once.
    execFileSync('flock', ['/etc/apt', 'sh', '-c', install], { timeout: 600_000 });
  }
  if (has(program)) return true;
  if (process.env.CI === 'true') throw new Error(`${name} is not installed`);
  console.log(`Left out: the comparison with the real ${program}, as ${name} is not installed.`);
  return false;
}
