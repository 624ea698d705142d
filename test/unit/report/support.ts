import { PassThrough } from 'node:stream';
import type { HostTally, RunEvent, StepResult } from '../../../src/engine/events.js';
import { render, type Line } from '../../../src/report/lines.js';
import { Output } from '../../../src/report/output.js';

export function step(host: string, task: string, rest: Partial<StepResult> = {}) {
  const status = rest.error ? 'failed' : rest.changes?.length ? 'changed' : 'unchanged';
  const defaults = { play: 'main', title: `Title of ${task}`, status, changes: [], durationMs: 0 } as const;
  return { type: 'step', host, task, ...defaults, ...rest } satisfies RunEvent;
}

export const tally = (rest: Partial<HostTally> = {}): HostTally => ({
  changed: 0,
  unchanged: 0,
  skipped: 0,
  failed: 0,
  unreachable: false,
  roundTrips: 2,
  ...rest,
});

export const text = (lines: readonly Line[]) => lines.map((line) => render(line)).join('\n');

export const numbered = (count: number) => Array.from({ length: count }, (_, index) => `node${index + 1}`);

/** A stream that keeps what is written to it. */
export function sink(extra: object = {}) {
  const chunks: string[] = [];
  const stream = Object.assign(new PassThrough({ encoding: 'utf8' }), extra);
  stream.on('data', (chunk: string) => chunks.push(chunk));
  return { stream, text: () => chunks.join('') };
}

export function outputs() {
  const [out, err] = [sink(), sink()];
  return { out: new Output(out.stream), err: new Output(err.stream), stdout: out.text, stderr: err.text };
}
