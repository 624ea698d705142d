import { existsSync, readFileSync } from 'node:fs';
import { InputError, type InputProblem } from '../inventory/errors.js';
import type { Host, Inventory, SshSettings } from '../inventory/model.js';
import { ConfigFiles } from './config-files.js';
import { hostOptions, resolveTarget } from './target.js';

/** Where a host's SSH connection goes. Pass one `files` for many hosts, to read ssh_config once. */
export function describeTarget(host: Host, files = new ConfigFiles()): { host: string; port: number; user: string } {
  const { hostName, port, user } = hostOptions(host.ssh, files);
  return { host: hostName, port, user };
}

/** Passphrases are left to the login: they may not be resolved yet, and an agent may hold the key. */
async function keyProblem(file: string, client: SshSettings['client']): Promise<string | undefined> {
  if (!existsSync(file)) return `the SSH key file ${file} does not exist`;
  try {
    const text = readFileSync(file, 'utf8');
    // OpenSSH reads more kinds of key than we can check.
    if (client === 'openssh') return undefined;
    const { readKey } = await import('./builtin/keys.js');
    const key = readKey(file);
    if (key === 'locked' || text.includes('PRIVATE KEY') || key.isPrivateKey() || process.env.SSH_AUTH_SOCK)
      return undefined;
    return `the SSH key file ${file} is a public key; name the private one`;
  } catch (error) {
    const { message } = error as Error;
    const hint = /key type|Invalid.*type/i.test(message) ? '; set ssh.client to openssh for this kind of key' : '';
    return `the SSH key file ${file} cannot be used: ${message}${hint}`;
  }
}

/** Finds, without connecting, key files that are missing or unreadable and SSH settings that lead nowhere. */
export async function checkSshSettings(
  inventory: Pick<Inventory, 'hosts' | 'locate'>,
  hosts: readonly Host[] = inventory.hosts,
): Promise<void> {
  const files = new ConfigFiles();
  const checkedKeys = new Set<string>();
  const problems = new Map<string, InputProblem>();
  for (const { name, ssh } of hosts) {
    const report = (key: string, message: string): void => {
      if (!problems.has(message)) problems.set(message, { message, at: inventory.locate(['hosts', name, 'ssh', key]) });
    };
    if (ssh.key && !checkedKeys.has(`${ssh.client} ${ssh.key}`)) {
      checkedKeys.add(`${ssh.client} ${ssh.key}`);
      const problem = await keyProblem(ssh.key, ssh.client);
      if (problem) report('key', problem);
    }
    try {
      resolveTarget(ssh, files);
    } catch (error) {
      report(error instanceof InputError ? 'config' : 'jump', (error as Error).message);
    }
  }
  if (problems.size > 0) throw new InputError([...problems.values()]);
}
