import { existsSync, readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { InputError, type InputProblem } from '../inventory/errors.js';
import type { Host, Inventory, SshSettings } from '../inventory/model.js';
import type { BuiltinClient } from './builtin/client.js';
import { ConfigFiles } from './config-files.js';
import { ConnectionError, lost, type Connector, type Dialogue, type Link, type Shell } from './connection.js';
import { needsOpenssh, withAuthorities } from './host-keys.js';
import type { OpensshClient } from './openssh/client.js';
import { RemoteShell } from './shell/remote-shell.js';
import { startRootBash } from './shell/root-bash.js';
import { resolveTarget, type Target } from './target.js';

export interface ConnectorOptions {
  /** Hidden input on a terminal, for passphrases and keyboard-interactive logins. Absent without a terminal. */
  readonly prompt?: (question: string) => Promise<string>;
  readonly notice?: (host: Host, message: string) => void;
  readonly debug?: (host: Host, message: string) => void;
}

export function createConnector({ prompt, notice, debug }: ConnectorOptions = {}): Connector {
  const files = new ConfigFiles();
  const shells = new Set<Shell>();
  const oneAtATime = pLimit(1);
  let builtin: Promise<BuiltinClient> | undefined;
  let openssh: Promise<OpensshClient> | undefined;
  let closed = false;

  async function link(given: Target, dialogue: Dialogue): Promise<Link> {
    const { client } = given.settings;
    if (client === 'local') return (await import('./local.js')).localLink(dialogue);
    const target = withAuthorities(given);
    if (client ? client === 'openssh' : needsOpenssh(target)) {
      openssh ??= import('./openssh/client.js').then(({ OpensshClient }) => new OpensshClient());
      return (await openssh).link(target, dialogue);
    }
    builtin ??= import('./builtin/client.js').then(({ BuiltinClient }) => new BuiltinClient());
    return (await builtin).connect(target, dialogue);
  }

  function targetOf(host: Host): Target {
    try {
      return resolveTarget(host.ssh, files);
    } catch (error) {
      throw new ConnectionError('unreachable', (error as Error).message);
    }
  }

  return {
    async connect(host) {
      const target = targetOf(host);
      if (closed) throw lost(target, 'it was closed');
      const opened = await link(target, {
        prompt: prompt && ((question) => oneAtATime(prompt, question)),
        notice: (message) => notice?.(host, message),
        debug: (message) => debug?.(host, message),
      });
      try {
        const { user, timeoutSeconds } = target;
        const channel = await startRootBash(opened, { user, timeoutSeconds, sudoPassword: host.ssh.sudoPassword });
        const shell = new RemoteShell(user, { ...channel, destroy: () => opened.close() });
        shells.add(shell);
        void channel.ended.then(() => {
          shells.delete(shell);
          opened.close();
        });
        return Object.assign(shell, { openSftp: opened.openSftp?.bind(opened) });
      } catch (error) {
        opened.close();
        throw error;
      }
    },

    async close() {
      closed = true;
      await Promise.all([...shells].map((shell) => shell.close()));
      (await builtin)?.close();
      (await openssh)?.close();
    },
  };
}

/** Why a key file is unusable. Its passphrase is not checked: it may not be resolved yet, or an agent may hold the key. */
async function keyProblem(file: string, client: SshSettings['client']): Promise<string | undefined> {
  if (!existsSync(file)) return `the SSH key file ${file} does not exist`;
  try {
    const text = readFileSync(file, 'utf8');
    // OpenSSH reads more kinds of key than we can check.
    if (client === 'openssh') return undefined;
    const { readKey } = await import('./builtin/keys.js');
    const key = readKey(file);
    const isPrivate = key === 'locked' || text.includes('PRIVATE KEY') || key.isPrivateKey();
    if (isPrivate || process.env.SSH_AUTH_SOCK) return undefined;
    return `the SSH key file ${file} is a public key; name the private one`;
  } catch (error) {
    const { message } = error as Error;
    const hint = /key type|Invalid.*type/i.test(message) ? '; set ssh.client to openssh for this kind of key' : '';
    return `the SSH key file ${file} cannot be used: ${message}${hint}`;
  }
}

/** Finds, without connecting, key files that are missing or unreadable and invalid SSH settings. */
export async function checkSshSettings(
  inventory: Pick<Inventory, 'hosts' | 'locate'>,
  hosts: readonly Host[] = inventory.hosts,
): Promise<void> {
  const files = new ConfigFiles();
  const checkedKeys = new Set<string>();
  const problems = new Map<string, InputProblem>();
  for (const { name, ssh } of hosts.filter((host) => host.ssh.client !== 'local')) {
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
