import type { NextStep } from '../cluster/feature.js';
import type { Emit, StepResult } from '../engine/events.js';
import type { Play } from '../engine/task.js';

/** Turns a run's events into something to read. */
export interface Reporter {
  readonly event: Emit;
  /** Called once, after the summary. */
  close?(): void | Promise<void>;
}

export interface ReportOptions {
  /** The plays of the run, for the critical path. */
  readonly plays: readonly Play[];
  /** The run only plans. */
  readonly check?: boolean;
  readonly diff?: boolean;
  readonly timings?: boolean;
  /** 1 adds unchanged and skipped steps, 2 adds commands and their output. */
  readonly verbose?: number;
  /** The run is a test, so what its steps checked is its result. */
  readonly proofs?: boolean;
  /** Shown if the run succeeds. */
  readonly nextSteps?: readonly NextStep[];
  /** Its number in the history. */
  readonly run?: number;
}

/** The next steps, less those whose task set nothing up. */
export function dueSteps(
  nextSteps: readonly NextStep[],
  steps: readonly Pick<StepResult, 'task' | 'status'>[],
): NextStep[] {
  const isSkipped = (id?: string): boolean => steps.some(({ task, status }) => task === id && status === 'skipped');
  return nextSteps.flatMap(({ task, ...step }) => (isSkipped(task) ? [] : step));
}
