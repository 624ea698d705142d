import type { StepResult, Summary } from '../engine/events.js';
import type { Output } from './output.js';
import { dueSteps, type Reporter, type ReportOptions } from './reporter.js';
import { Stopwatch } from './timings.js';

/** The version of every JSON format that the commands print. Keys may be added within a version. */
export const JSON_VERSION = 1;

export function stepJson(step: StepResult): object {
  const { host, play, task, title, status, changes, checks, access, reason, blocked, error, durationMs } = step;
  const failure = { error: error?.message, hint: error?.hint, output: error?.output };
  return {
    type: 'step',
    host,
    task,
    status,
    changes,
    checks,
    access,
    reason,
    blocked,
    ...failure,
    play,
    title,
    durationMs,
  };
}

export function summaryJson({ outcome, durationMs, hosts }: Summary): object {
  return { type: 'summary', version: JSON_VERSION, ok: outcome === 'done', durationMs, hosts, outcome };
}

export function jsonLinesReporter(out: Output, options: ReportOptions): Reporter {
  const stopwatch = options.timings ? new Stopwatch() : undefined;
  const steps: StepResult[] = [];
  return {
    event(event) {
      stopwatch?.event(event);
      if (event.type === 'step') steps.push(event);
      if (event.type === 'step') out.json(stepJson(event));
      if (event.type === 'warning') out.json(event);
      if ((event.type === 'command' || event.type === 'output') && (options.verbose ?? 0) >= 2) out.json(event);
      if (event.type !== 'summary') return;
      if (stopwatch) out.json({ type: 'timings', ...stopwatch.timings(options.plays) });
      const nextSteps = event.outcome === 'done' ? options.nextSteps && dueSteps(options.nextSteps, steps) : undefined;
      out.json({ ...summaryJson(event), run: options.run, nextSteps });
    },
  };
}
