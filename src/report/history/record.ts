import { appendFileSync, closeSync, mkdirSync, openSync, statSync, writeFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { failureOf } from '../../engine/errors.js';
import type { Reporter } from '../reporter.js';
import { HISTORY_VERSION, historyFolder, RECORDED, runFile, runNumbers, type RunHeader } from './format.js';

export interface Recorder extends Reporter {
  /** Absent if the history cannot be written. */
  readonly run?: number;
}

/** Creating the file is what claims a number, so two runs at once never share one. */
function claimRun(inventoryFile: string): { run: number; file: number } {
  const kind = statSync(inventoryFile);
  if (!kind.isFile() && !kind.isDirectory()) throw new Error('the inventory came through a pipe');
  const folder = historyFolder(inventoryFile);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, '.gitignore'), '*\n', { mode: 0o600 });
  for (let run = (runNumbers(folder).at(-1) ?? 0) + 1; ; run += 1) {
    try {
      return { run, file: openSync(runFile(folder, run), 'ax', 0o600) };
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
  }
}

/** Writes each event as it comes, so that a killed run is recorded too. A write that fails only gives a warning. */
export function recordRun(
  inventoryFile: string,
  about: Pick<RunHeader, 'command' | 'release' | 'plan'>,
  warn: (message: string) => void,
): Recorder {
  let claim: ReturnType<typeof claimRun> | undefined;
  let working = true;
  const attempt = (action: () => void): void => {
    try {
      if (working) action();
    } catch (error) {
      working = false;
      warn(`this run is not recorded in the history: ${failureOf(error).message}`);
    }
  };
  const append = (entry: object): void =>
    attempt(() => claim && appendFileSync(claim.file, `${JSON.stringify({ ...entry, at: new Date() })}\n`));

  attempt(() => (claim = claimRun(inventoryFile)));
  const who = { user: process.env.SUDO_USER ?? userInfo().username, machine: hostname(), pid: process.pid };
  append({ type: 'run', version: HISTORY_VERSION, ...about, ...who });
  return {
    run: claim?.run,
    event(event) {
      if (RECORDED.some((type) => type === event.type)) append(event);
    },
    close: () => attempt(() => claim && closeSync(claim.file)),
  };
}
