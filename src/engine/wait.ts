import { setTimeout as sleep } from 'node:timers/promises';
import { StepError } from './errors.js';

const FIRST_PAUSE_SECONDS = 0.1;
const LONGEST_PAUSE_SECONDS = 1;
const LONGEST_RELIEF_MS = 3000;
/** A long wait may outlast its cause by this share of its length, and at most by the longest slack. */
const SLACK = 0.05;
const LONGEST_SLACK_MS = 15_000;

export interface Wait {
  readonly what: string;
  readonly seconds: number;
  readonly probe: () => Promise<true | string>;
  readonly watch?: () => Promise<unknown>;
  readonly signal: AbortSignal;
  readonly progress: (text: string) => void;
}

export async function waitFor({ what, seconds, probe, watch, signal, progress }: Wait): Promise<void> {
  const start = performance.now();
  const deadline = start + seconds * 1000;
  let told: string | undefined;
  for (let pause = FIRST_PAUSE_SECONDS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_SECONDS)) {
    const asked = performance.now();
    const answer = await probe();
    if (answer === true) return;
    const [headline = '', ...details] = answer.trim().split('\n');
    const left = deadline - performance.now();
    if (left <= 0) {
      const output = details.join('\n') || undefined;
      throw new StepError(`gave up after ${seconds} s of waiting for ${what}: ${headline}`, { output });
    }
    if (headline !== told) progress(`waiting for ${what}: ${headline}`);
    told = headline;
    // A host that is slow to answer is busy starting what we wait for, so it is asked less often.
    const relief = Math.min(performance.now() - asked, LONGEST_RELIEF_MS);
    const slack = Math.min((asked - start) * SLACK, LONGEST_SLACK_MS);
    const rest = Math.min(Math.max(pause * 1000, relief, slack), Math.ceil(left));
    await Promise.all([watch?.(), sleep(rest, undefined, { signal })]);
  }
}
