import type { Host } from '../inventory/model.js';
import { Blocked, failureOf } from './errors.js';
import type { StepId, StepResult } from './events.js';
import type { Change, ChangeNote, Play, Task } from './task.js';

/** One task of one play on one host. */
export interface Step {
  readonly host: Host;
  readonly play: Play;
  readonly task: Task;
}

export interface Findings {
  readonly changes: readonly Change[];
  readonly skip?: string;
  readonly error?: unknown;
}

export function stepId({ host, play, task }: Step): StepId {
  return { host: host.name, play: play.name, task: task.id, title: task.title };
}

function noteOf({ summary, diff, risk, deferred, exposes }: Change): ChangeNote {
  return { summary, diff, risk, deferred: deferred || undefined, exposes };
}

export function stepResult(id: StepId, { changes: all, skip, error }: Findings, durationMs = 0): StepResult {
  const changes = all.filter((change) => !change.passive).map(noteOf);
  const checks = all.filter((change) => change.passive).map((change) => change.summary);
  const result = { ...id, changes, checks: checks.length > 0 ? checks : undefined, durationMs };
  if (error instanceof Blocked) return { ...result, status: 'skipped', reason: error.message, blocked: true };
  if (error !== undefined) return { ...result, status: 'failed', error: failureOf(error) };
  if (skip !== undefined) return { ...result, status: 'skipped', reason: skip };
  return { ...result, status: changes.length > 0 ? 'changed' : 'unchanged' };
}
