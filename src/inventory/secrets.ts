import { accessSync, constants } from 'node:fs';
import { NOT_FOUND, runProgram } from '../programs.js';
import { valueAt } from './data.js';
import { InputError, type InputProblem } from './errors.js';
import type { Inventory } from './model.js';
import type { Secret, SecretSource } from './secret.js';
import { readTextFile } from './text-file.js';
import { problemAt } from './validate.js';

const COMMAND_SECONDS = 120;

/** The command keeps the terminal, so that a password manager can ask to be unlocked. */
async function outputOf(command: string, folder: string): Promise<string> {
  const { code, signal, timedOut, stdout } = await runProgram(['/bin/sh', '-c', command], COMMAND_SECONDS, {
    cwd: folder,
    stdio: ['inherit', 'pipe', 'ignore'],
  });
  if (timedOut) throw new Error(`its command did not end within ${COMMAND_SECONDS} seconds`);
  if (code === 0) return stdout;
  // Neither the command nor what it printed is shown: either may hold the secret.
  const cause = code === NOT_FOUND ? 'was not found' : `failed with ${signal ?? `exit code ${code}`}`;
  throw new Error(`its command ${cause}; run it by hand to see why`);
}

/** As in Ansible, a password file that can be executed is a program that prints the password. */
export function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The value of one source. Commands run in `folder`. */
export async function readSecret(source: SecretSource, folder: string): Promise<string> {
  if (typeof source === 'string') return source;
  if ('unavailable' in source) throw new Error(source.unavailable);
  if ('env' in source) {
    const value = process.env[source.env];
    if (!value) throw new Error(`the environment variable ${source.env} is ${value === '' ? 'empty' : 'not set'}`);
    return value;
  }
  const raw = 'file' in source ? await readTextFile(source.file) : await outputOf(source.command, folder);
  const value = raw.replace(/\r?\n$/, '');
  if (value === '') throw new Error('file' in source ? `${source.file} is empty` : 'its command printed nothing');
  return value;
}

function isUnder({ path }: Secret, key: string): boolean {
  const own = path[0] === 'hosts' ? path.slice(2) : path;
  return key.split('.').every((part, index) => own[index] === part);
}

/** Resolves the secrets under some keys, such as `db2`, reading each source once. `ssh` covers each host's own too. */
export async function resolveSecrets(inventory: Inventory, keys: readonly string[]): Promise<void> {
  const bySource = new Map<string, Secret[]>();
  for (const secret of inventory.secrets) {
    const source = JSON.stringify([secret.source, valueAt(secret.source, ['command']) && secret.folder]);
    if (!secret.resolved) bySource.set(source, [...(bySource.get(source) ?? []), secret]);
  }
  const problems: InputProblem[] = [];
  // One at a time, as a command may prompt.
  for (const sharing of bySource.values()) {
    const wanted = sharing.find((secret) => keys.some((key) => isUnder(secret, key)));
    if (!wanted) continue;
    try {
      const value = await readSecret(wanted.source, wanted.folder ?? inventory.folder);
      for (const secret of sharing) secret.resolve(value);
    } catch (error) {
      problems.push(problemAt(inventory, wanted.path, (error as Error).message));
    }
  }
  if (problems.length > 0) throw new InputError(problems);
}
