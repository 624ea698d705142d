import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { AnsibleConfig, configuredInventory } from '../inventory/ansible/config-file.js';
import { describeProblem, InputError } from '../inventory/errors.js';
import { JSON_VERSION } from '../report/json-lines.js';
import type { Line } from '../report/lines.js';
import type { Flags } from './flags.js';
import type { Terminal } from './terminal.js';

export const EXIT = { done: 0, failed: 1, usage: 2, drift: 3, interrupted: 130 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export const OUTCOME_CODES = {
  done: EXIT.done,
  failed: EXIT.failed,
  declined: EXIT.usage,
  interrupted: EXIT.interrupted,
} as const;

/** What a command is given. `Own` are the flags that only it has. */
export interface Invocation<Own = unknown> {
  readonly name: string;
  readonly args: readonly string[];
  readonly flags: Flags & Own;
  readonly terminal: Terminal;
}

export const DEFAULT_FILE = 'inventory.yml';

/**
 * The inventory that the FILE argument or `-i` names, or else the one in this folder, or else that of ansible.cfg.
 * `tell` gets a note on that last choice, as the file that makes it may be far from here.
 */
export function inventoryFile(
  argument: string | undefined,
  { inventory }: Flags,
  tell?: (note: string) => void,
): string {
  if (argument === '') throw new InputError('the name of the inventory is empty');
  if (argument !== undefined && inventory !== undefined) {
    throw new InputError(`two inventories were named, ${argument} and ${inventory}; give one`);
  }
  const named = argument ?? inventory;
  if (named !== undefined) return named;
  if (existsSync(DEFAULT_FILE)) return DEFAULT_FILE;
  const config = new AnsibleConfig();
  const configured = configuredInventory(config);
  if (!configured) {
    const message = `there is no ${DEFAULT_FILE} here. Name an inventory, or write one with \`provision init\`.`;
    throw new InputError([{ message }, ...config.warnings]);
  }
  const nearby = relative('.', configured.text) || '.';
  const file = nearby.startsWith('..') ? configured.text : nearby;
  tell?.(describeProblem({ at: configured.at, message: `${configured.name}: using ${file}` }));
  return file;
}

/** Prints a command's result: `json` under `--json`, and otherwise `text`. */
export function printResult({ flags, terminal }: Invocation, json: object, text: readonly Line[]): void {
  if (flags.json) terminal.out.json({ version: JSON_VERSION, ...json });
  else terminal.out.print(text);
}
