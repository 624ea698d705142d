import { readFile } from 'node:fs/promises';
import { hostname, uptime } from 'node:os';
import type { Outcome, Summary } from '../../engine/events.js';
import { InputError } from '../../inventory/errors.js';
import { describeFileError } from '../../inventory/text-file.js';
import { HISTORY_VERSION, runFile, type RunEntry, type RunHeader } from './format.js';

export interface RunOverview extends Pick<RunHeader, 'command' | 'user' | 'machine' | 'release'> {
  readonly run: number;
  readonly startedAt: string;
  readonly durationMs: number;
  readonly outcome: Outcome | 'running';
  /** Numbers of steps. */
  readonly changed: number;
  readonly failed: number;
}

export interface RecordedRun extends Pick<RunHeader, 'plan'> {
  readonly overview: RunOverview;
  readonly entries: readonly RunEntry[];
  /** A run that was killed has none. */
  readonly summary?: Summary;
}

/** Parses one line. A kill or a full disk can leave half a line, which is skipped. */
function parsed(line: string): (RunHeader | RunEntry)[] {
  try {
    const entry = JSON.parse(line) as RunHeader | RunEntry;
    return Number.isNaN(Date.parse(entry.at)) ? [] : [entry];
  } catch {
    return [];
  }
}

function isRunning({ machine, pid, at }: RunHeader): boolean {
  const bootedSince = Date.parse(at) < Date.now() - uptime() * 1000;
  if (machine !== hostname() || bootedSince) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

export async function readRun(folder: string, run: number): Promise<RecordedRun> {
  const file = runFile(folder, run);
  const refuse = (message: string): InputError => new InputError([{ at: { file }, message }]);
  const text = await readFile(file, 'utf8').catch((error: unknown) => Promise.reject(refuse(describeFileError(error))));
  const [header, ...rest] = text.split('\n').flatMap(parsed);
  if (header?.type !== 'run') throw refuse('this is not the record of a run');
  if (header.version !== HISTORY_VERSION) {
    throw refuse(`it is in format ${header.version}, which needs provision ${header.release} or later`);
  }

  const entries = rest.filter((entry) => entry.type !== 'run');
  const summary = entries.find((entry) => entry.type === 'summary');
  const steps = (status: string): number =>
    entries.filter((entry) => entry.type === 'step' && entry.status === status).length;
  const { command, user, machine, release, at: startedAt } = header;
  const overview: RunOverview = {
    run,
    command,
    user,
    machine,
    release,
    startedAt,
    durationMs: summary?.durationMs ?? Date.parse((entries.at(-1) ?? header).at) - Date.parse(startedAt),
    outcome: summary?.outcome ?? (isRunning(header) ? 'running' : 'interrupted'),
    changed: steps('changed'),
    failed: steps('failed'),
  };
  return { overview, entries, summary, plan: header.plan };
}
