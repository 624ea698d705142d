import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { RunEvent } from '../../engine/events.js';

export const HISTORY_VERSION = 1;

/** The first line of a run's file. */
export interface RunHeader {
  readonly type: 'run';
  readonly version: number;
  readonly at: string;
  readonly command: string;
  readonly user: string;
  readonly machine: string;
  readonly pid: number;
  /** The release of provision that ran. */
  readonly release: string;
  /** The id of the saved plan that it applied. */
  readonly plan?: string;
}

export const RECORDED = ['step-start', 'command', 'output', 'step', 'warning', 'summary'] as const;

/** Every later line: an event, and when it happened. */
export type RunEntry = Extract<RunEvent, { type: (typeof RECORDED)[number] }> & { readonly at: string };

/** Follows links, so that each site keeps its own history when inventory.yml is a link that is switched between sites. */
export function historyFolder(inventoryFile: string): string {
  const path = existsSync(inventoryFile) ? realpathSync(inventoryFile) : resolve(inventoryFile);
  return join(dirname(path), '.provision', 'history', basename(path));
}

export function runFile(folder: string, run: number): string {
  return join(folder, `${run}.jsonl`);
}

/** The numbers of the recorded runs, oldest first. */
export function runNumbers(folder: string): number[] {
  return readdirSync(folder)
    .filter((name) => /^[1-9]\d*\.jsonl$/.test(name))
    .map((name) => parseInt(name, 10))
    .sort((left, right) => left - right);
}
