// A place for Vagrant and libvirt: namespaces inside the lab's, cabled to its bridge like a host. libvirt's stock NAT then
// leads a guest to the lab's servers and nowhere else, and all of it ends with the lab.
import { existsSync, readFileSync } from 'node:fs';
import { copyFile, mkdir, rm } from 'node:fs/promises';
import { eventually } from '../eventually.js';
import { findScript, inLab, inNetwork } from '../lab.js';
import { GATEWAY, HYPERVISOR, PREFIX_LENGTH } from '../network.js';
import { asset, statePath } from '../paths.js';
import { $ } from '../shell.js';

export const vmPath = (...parts: string[]): string => statePath('vm', ...parts);

const findInit = (): string | undefined => findScript(vmPath('hypervisor.sh'));

function initPid(): string {
  const pid = findInit();
  if (!pid) throw new Error("The lab's VM is not running. Start it with `npm run lab -- vm up`.");
  return pid;
}

/** Goes before a command that needs libvirt or the way to its guests. */
export const inHypervisor = (cwd: string): string[] => [
  ...['nsenter', '--target', initPid(), '--net', '--mount', '--pid'],
  ...['env', `--chdir=${cwd}`],
];

/** Starts libvirt with nothing in it, in place of an earlier one. The lab must be running. */
export async function startHypervisor(): Promise<void> {
  await stopHypervisor();
  await mkdir(vmPath());
  await copyFile(asset('vm', 'hypervisor.sh'), vmPath('hypervisor.sh'));
  const init = [vmPath('hypervisor.sh'), vmPath(), statePath('resolv.conf')];
  const log = vmPath('hypervisor.log');
  await $`${inLab()} setsid --fork unshare --net --pid --fork --mount-proc --propagation slave ${init} &>${log}`;
  await eventually(() => $`${inHypervisor('/')} test -S /run/libvirt/libvirt-sock`, { intervalMs: 200 }).catch(() => {
    throw new Error(`libvirt did not start:\n${readFileSync(log, 'utf8')}`);
  });
  const cable = [HYPERVISOR.port, HYPERVISOR.mac, `${HYPERVISOR.address}/${PREFIX_LENGTH}`, GATEWAY];
  await $`${inNetwork()} ${asset('scripts', 'plug-in.sh')} ${cable} <<<${`{"pid":${initPid()}}`}`;
}

/** Ends libvirt and its guests, and removes their files. */
export async function stopHypervisor(): Promise<void> {
  const pid = findInit();
  if (pid) {
    process.kill(Number(pid), 'SIGKILL');
    await eventually(() => !existsSync(`/proc/${pid}`), { intervalMs: 100 });
  }
  await rm(vmPath(), { recursive: true, force: true });
}
