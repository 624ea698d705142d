import { isIP } from 'node:net';
import type { HostEntry } from './core-schema.js';
import { withoutUndefined } from './data.js';
import type { Host, SshSettings } from './model.js';

export interface HostDefaults {
  readonly ssh: Partial<SshSettings>;
  readonly vars: Readonly<Record<string, unknown>>;
  readonly extraVars: Readonly<Record<string, unknown>>;
}

/** Whether a variable is for playbooks, as opposed to a password or our own settings. */
export function isPlainVariable(name: string): boolean {
  return !/^(provision|ansible_\w*pass(word|phrase)?)$/.test(name);
}

export function buildHost(written: string, entry: HostEntry, defaults: HostDefaults, machine?: SshSettings): Host {
  const roles = entry.roles ?? [];
  const ssh = { host: entry.address ?? written, ...machine, ...defaults.ssh, ...withoutUndefined(entry.ssh ?? {}) };
  if (ssh.options) ssh.options = { ...machine?.options, ...defaults.ssh.options, ...ssh.options };
  return {
    // kubeadm lower-cases node names.
    name: roles.some((role) => role !== 'db2') ? written.toLowerCase() : written,
    address: entry.address ?? ssh.host,
    discoverAddress: !isIP(entry.address ?? ''),
    roles,
    groups: [...new Set(entry.groups)],
    labels: entry.labels ?? {},
    taints: entry.taints ?? [],
    vars: { ...defaults.vars, ...entry.vars, ...defaults.extraVars },
    ssh,
  };
}
