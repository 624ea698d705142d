import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, parse } from 'node:path';
import { stringify } from 'yaml';
import type { Host } from './host/host.js';
import { statePath } from './paths.js';

export type Settings = Record<string, unknown>;

const isSettings = (value: unknown): value is Settings =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Maps merge, `undefined` removes a key, and anything else replaces. */
export function merge(base: Settings, overrides: Settings): Settings {
  const merged = { ...base };
  for (const [key, value] of Object.entries(overrides)) {
    const current = merged[key];
    merged[key] = isSettings(current) && isSettings(value) ? merge(current, value) : value;
  }
  return merged;
}

/**
 * Writes an inventory, and beside it the files that it names. The first host is the control plane, the rest are workers,
 * and the last also runs Db2, unless the overrides hold `db2: undefined`.
 */
export async function writeInventory(file: string, hosts: Host[], overrides: Settings = {}): Promise<string> {
  const beside = (suffix: string): string => join(dirname(file), `${parse(file).name}.${suffix}`);
  const [knownHosts, password] = [beside('known_hosts'), beside('db2-password')];
  await mkdir(dirname(file), { recursive: true });
  await writeFile(knownHosts, hosts.map((host) => host.knownHosts).join(''));
  if (!existsSync(password)) await writeFile(password, `Pw${randomBytes(8).toString('hex')}\n`, { mode: 0o600 });

  const withDb2 = !('db2' in overrides) || overrides.db2 !== undefined;
  const roles = (index: number): string[] => [
    index === 0 ? 'control-plane' : 'worker',
    ...(withDb2 && index === hosts.length - 1 ? ['db2'] : []),
  ];
  const defaults = {
    name: 'lab',
    ssh: { user: 'lab', key: statePath('id_ed25519'), knownHosts },
    hosts: Object.fromEntries(hosts.map(({ name, address }, index) => [name, { address, roles: roles(index) }])),
    // Lab hosts may neither size the kernel's conntrack table nor lower an OOM score.
    kubernetes: { version: '1.34', kubeProxy: { conntrack: { maxPerCore: 0 } } },
    runtime: { containerd: { plugins: { 'io.containerd.grpc.v1.cri': { restrict_oom_score_adj: true } } } },
    db2: { acceptLicense: true, password: { file: password }, database: 'sample' },
  };
  await writeFile(file, stringify(merge(defaults, overrides), { aliasDuplicateObjects: false }));
  return file;
}
