import type { HostWriter, RunOptions } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { jobLog } from '../../engine/jobs.js';
import { sh, type Script } from '../../ssh/script.js';
import { adviceFor } from './failures.js';

export interface Failed {
  readonly error: StepError;
  /** The error has only its last lines. */
  readonly log: string;
}

/** Runs apt so that a lost link cannot cut it. */
export async function tryJob(
  host: HostWriter,
  name: string,
  script: Script,
  options: Pick<RunOptions, 'retry' | 'hint'>,
): Promise<Failed | undefined> {
  try {
    await host.job(name, script, { ...options, timeoutSeconds: 3600 });
    return undefined;
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    return { error, log: (await host.attempt(sh`cat ${jobLog(name)}`)).stdout.toString() };
  }
}

export function explained({ error, log }: Failed, notes: readonly string[] = []): StepError {
  const hint = [adviceFor(log), ...notes, error.hint].filter(Boolean).join(' ');
  return new StepError(error.message, { output: error.output, hint });
}
