import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { join } from 'node:path';
import { refresh } from './catalog.js';
import { addHosts, findHost, listHosts, removeHosts } from './host/hosts.js';
import type { Os } from './host/os-release.js';
import { writeInventory } from './inventory.js';
import { inNetwork, startLab, stopLab } from './lab.js';
import { checkout, statePath } from './paths.js';
import { startVm, writeVmInventory } from './vm/vm.js';

const inventories = join(checkout, '.lab');

/** Starts the lab if need be, boots bare hosts, and returns the path of their inventory. */
export async function add(names: string[], inventory: string, os?: Os): Promise<string> {
  await startLab();
  await refresh();
  return writeInventory(join(inventories, `${inventory}.yml`), await addHosts(names, os));
}

export async function up(count: number, os?: Os): Promise<string> {
  const names = Array.from({ length: count }, (_, index) => `node${index + 1}`);
  await startLab();
  await removeHosts(listHosts().filter(({ name }) => /^node\d+$/.test(name) && !names.includes(name)));
  return add(names, 'inventory', os);
}

export async function upVm(): Promise<string> {
  await startLab();
  await refresh();
  await startVm();
  return writeVmInventory(join(inventories, 'vm.yml'));
}

export async function down(): Promise<void> {
  await stopLab();
  await rm(inventories, { recursive: true, force: true });
}

/** Runs a command in the lab's network. */
export const run = (command: string[]): Promise<number> => runHere([...inNetwork(), ...command]);

/** Runs a command on this terminal, and returns its exit code. */
export async function runHere([program = '', ...args]: string[]): Promise<number> {
  const child = spawn(program, args, { stdio: 'inherit' });
  // A terminal sends Ctrl-C to the command too; it decides when to end.
  process.on('SIGINT', () => undefined);
  process.on('SIGTERM', () => child.kill());
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}

export async function ssh(name: string, command: string[]): Promise<number> {
  const host = findHost(name);
  const knownHosts = statePath('hosts', name, 'known_hosts');
  await writeFile(knownHosts, host.knownHosts);
  const options = [`UserKnownHostsFile=${knownHosts}`, 'IdentitiesOnly=yes', 'BatchMode=yes', 'ConnectTimeout=20'];
  const login = ['-F', 'none', '-i', statePath('id_ed25519'), ...options.map((option) => `-o${option}`)];
  return run(['ssh', ...login, '--', `root@${host.address}`, ...command]);
}
