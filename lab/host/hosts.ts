import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import { aptSystemOf } from '../apt/systems.js';
import { serveAptSystem, serveNewRuntime } from '../catalog.js';
import { locked } from '../lock.js';
import { MAX_HOSTS } from '../network.js';
import { labId, statePath } from '../paths.js';
import { Host } from './host.js';
import { majorOf, type Os } from './os-release.js';

const HOSTS_AT_ONCE = 8;

async function forEach(hosts: Host[], work: (host: Host) => Promise<void>): Promise<void> {
  const limit = pLimit(HOSTS_AT_ONCE);
  await Promise.all(hosts.map((host) => limit(work, host)));
}

export function listHosts(): Host[] {
  if (!existsSync(statePath('slots'))) return [];
  return readdirSync(statePath('slots'))
    .map((name) => new Host(name, Number(readFileSync(statePath('slots', name), 'utf8'))))
    .sort((a, b) => a.slot - b.slot);
}

export function findHost(name: string): Host {
  const host = listHosts().find((candidate) => candidate.name === name);
  if (!host) throw new Error(`The lab has no host named ${name}. \`npm run lab -- list\` shows those that it has.`);
  return host;
}

/** Boots bare hosts. One that exists under the same name is replaced. A list gives each host its own OS. */
export async function addHosts(names: string[], os?: Os | Os[]): Promise<Host[]> {
  const invalid = names.find((name, index) => !/^[a-z][a-z0-9-]{0,62}$/.test(name) || names.indexOf(name) !== index);
  if (invalid !== undefined)
    throw new Error(`"${invalid}" is not a unique name of lower-case letters, digits and "-".`);
  await Promise.all([os ?? []].flat().map(servePackagesFor));
  const hosts = await locked(`${labId}-slots`, () => claimSlots(names));
  await forEach(hosts, (host) => host.wipe(Array.isArray(os) ? os[hosts.indexOf(host)] : os));
  return hosts;
}

async function servePackagesFor(os: Os): Promise<void> {
  const system = aptSystemOf(os);
  if (system) await serveAptSystem(system);
  else if (majorOf(os) >= 10) await serveNewRuntime();
}

export async function removeHosts(hosts: Host[]): Promise<void> {
  await forEach(hosts, async (host) => {
    await host.destroy();
    await locked(`${labId}-slots`, () => rm(statePath('slots', host.name), { force: true }));
  });
}

/** Slots are handed out in turn, so that a stray packet for a removed host does not reach a new one. */
async function claimSlots(names: string[]): Promise<Host[]> {
  const hosts = listHosts();
  const cursor = statePath('next-slot');
  let next = existsSync(cursor) ? Number(readFileSync(cursor, 'utf8')) : 0;
  const fresh = names.filter((name) => !hosts.some((host) => host.name === name));
  if (hosts.length + fresh.length > MAX_HOSTS) throw new Error(`The lab holds at most ${MAX_HOSTS} hosts.`);
  for (const name of fresh) {
    while (hosts.some((host) => host.slot === next)) next = (next + 1) % MAX_HOSTS;
    hosts.push(new Host(name, next));
    await writeFile(statePath('slot.new'), String(next));
    await rename(statePath('slot.new'), statePath('slots', name));
    next = (next + 1) % MAX_HOSTS;
  }
  await writeFile(cursor, String(next));
  return names.map(findHost);
}
