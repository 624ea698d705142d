import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { copyFile, mkdir, rm, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';
import { eventually } from './eventually.js';
import { locked } from './lock.js';
import { prepareMachine } from './machine.js';
import { GATEWAY, PREFIX_LENGTH } from './network.js';
import { asset, labId, statePath } from './paths.js';
import { $ } from './shell.js';

const MARKER = 'provision-lab';

/** The process that runs a script, found by its command line: a stored id could outlive it and name another. */
export function findScript(path: string): string | undefined {
  const wanted = `/bin/bash\0${path}\0`;
  return readdirSync('/proc').find((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(wanted);
    } catch {
      return false;
    }
  });
}

const findInit = (): string | undefined => findScript(statePath('init.sh'));

export const isRunning = (): boolean => findInit() !== undefined;

function initPid(): string {
  const pid = findInit();
  if (!pid) throw new Error('The lab is not running. Start it with `npm run lab -- up`.');
  return pid;
}

/** Goes before a command that needs only the lab's network. The command keeps its process id. */
export const inNetwork = (): string[] => [asset('scripts', 'enter.sh'), initPid(), statePath()];

/** Goes before a command that is to be a part of the lab, and end with it. */
export const inLab = (): string[] => ['nsenter', '--target', initPid(), '--net', '--mount', '--pid'];

/** Starts the network and its servers, with no host. Returns false if they were running already. */
export function startLab(): Promise<boolean> {
  return locked(labId, async () => {
    if (isRunning()) return false;
    await prepareMachine();
    await removeRemains();
    await createState();
    const init = [statePath('init.sh'), statePath(), `${GATEWAY}/${PREFIX_LENGTH}`, process.execPath];
    await $({
      cwd: '/',
    })`setsid --fork unshare --net --pid --fork --mount-proc --propagation slave ${init} &>${statePath('lab.log')}`;
    await eventually(() => $`${inLab()} ss --no-header --listening --tcp sport :443 | grep .`, {
      timeoutMs: 30_000,
      intervalMs: 100,
    }).catch(() => {
      throw new Error(`The lab did not start:\n${readFileSync(statePath('lab.log'), 'utf8')}`);
    });
    return true;
  });
}

export function stopLab(): Promise<void> {
  return locked(labId, async () => {
    const pid = findInit();
    if (pid) {
      process.kill(Number(pid), 'SIGKILL');
      await eventually(() => !existsSync(`/proc/${pid}`), { intervalMs: 100 });
    }
    await removeRemains();
  });
}

/** Removes the cgroups with this name (a glob) and those below them. It takes a moment for them to empty. */
export async function removeCgroups(name: string): Promise<void> {
  const paths = ['(', '-path', `*/${name}`, '-o', '-path', `*/${name}/*`, ')'];
  await eventually(() => $`find /sys/fs/cgroup -ignore_readdir_race -depth -type d ${paths} -delete`, {
    timeoutMs: 30_000,
    intervalMs: 200,
  });
}

/** Cgroups and files are all that outlives the lab's first process. */
async function removeRemains(): Promise<void> {
  await removeCgroups(`${labId}-*`);
  if (existsSync(statePath()) && readdirSync(statePath()).length > 0 && !existsSync(statePath(MARKER))) {
    throw new Error(`${statePath()} holds something other than a lab, so it is left alone.`);
  }
  // The marker goes last, so that an interrupted removal can be finished.
  if (existsSync(statePath())) await $`find ${statePath()} -mindepth 1 -maxdepth 1 ! -name ${MARKER} -exec rm -rf {} +`;
  await rm(statePath(), { recursive: true, force: true });
}

async function createState(): Promise<void> {
  await mkdir(statePath(), { recursive: true, mode: 0o700 });
  await writeFile(statePath(MARKER), '');
  for (const folder of ['hosts', 'slots', 'names', 'certs', 'www', 'images']) await mkdir(statePath(folder));
  await writeFile(statePath('resolv.conf'), `nameserver ${GATEWAY}\n`);
  await copyFile(asset('scripts', 'init.sh'), statePath('init.sh'));
  await $`ssh-keygen -q -t ed25519 -N '' -C lab -f ${statePath('id_ed25519')}`;
  await $`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj '/CN=provision lab CA' \
    -addext keyUsage=critical,keyCertSign -keyout ${statePath('ca.key')} -out ${statePath('ca.crt')}`;
  // Bundled, so that the lab keeps running whatever becomes of this checkout.
  await build({
    entryPoints: [asset('server', 'main.ts')],
    outfile: statePath('server.mjs'),
    bundle: true,
    platform: 'node',
    format: 'esm',
  });
}
