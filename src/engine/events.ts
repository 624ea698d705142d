import type { Host } from '../inventory/model.js';
import { Blocked, failureOf, Incomplete, type Failure } from './errors.js';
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
  /** Why the check could not read all that it compares. */
  readonly unread?: string;
  readonly access?: string;
  readonly error?: unknown;
}

/** Findings as the last word on a step, where a check that could not read everything is an error. */
export function concluded<T extends Findings>(findings: T): T {
  const { unread, error } = findings;
  return unread === undefined || error !== undefined ? findings : { ...findings, error: new Incomplete(unread) };
}

export function stepId({ host, play, task }: Step): StepId {
  return { host: host.name, play: play.name, task: task.id, title: task.title };
}

function noteOf({ summary, diff, risk, keep, deferred, exposes }: Change): ChangeNote {
  return { summary, diff, risk, keep, deferred: deferred || undefined, exposes };
}

export function stepResult(id: StepId, { changes: all, skip, access, error }: Findings, durationMs = 0): StepResult {
  const changes = all.filter((change) => !change.passive).map(noteOf);
  const checks = all.filter((change) => change.passive).map((change) => change.summary);
  const result = { ...id, changes, checks: checks.length > 0 ? checks : undefined, durationMs };
  if (error instanceof Blocked) return { ...result, status: 'skipped', reason: error.message, blocked: true };
  if (error !== undefined) return { ...result, status: 'failed', error: failureOf(error) };
  if (skip !== undefined) return { ...result, status: 'skipped', reason: skip };
  return { ...result, status: changes.length > 0 ? 'changed' : 'unchanged', access };
}

export interface StepId {
  readonly host: string;
  readonly play: string;
  readonly task: string;
  readonly title: string;
}

export interface StepResult extends StepId {
  readonly status: 'changed' | 'unchanged' | 'skipped' | 'failed';
  readonly changes: readonly ChangeNote[];
  /** What the step waits for or tests, without changing anything. */
  readonly checks?: readonly string[];
  /** Who can connect to what the step sets up, once its changes are made. */
  readonly access?: string;
  readonly reason?: string;
  /** It was skipped because something failed, not because there was no call for it. */
  readonly blocked?: boolean;
  readonly error?: Failure;
  readonly durationMs: number;
}

export interface HostTally {
  changed: number;
  unchanged: number;
  skipped: number;
  failed: number;
  unreachable: boolean;
  roundTrips: number;
}

export type Outcome = 'done' | 'failed' | 'declined' | 'interrupted';

export interface Summary {
  readonly outcome: Outcome;
  readonly durationMs: number;
  readonly hosts: Readonly<Record<string, HostTally>>;
}

/** Everything that a run tells. Secrets are already masked. */
export type RunEvent =
  | { readonly type: 'phase'; readonly phase: 'connect' | 'check' | 'apply'; readonly hosts: readonly string[] }
  /** What the checks found, before anything is changed. */
  | { readonly type: 'plan'; readonly steps: readonly StepResult[] }
  /** A step begins to change or wait for something. One with nothing to do sends only `step`. */
  | ({ readonly type: 'step-start' } & StepId)
  | { readonly type: 'progress'; readonly host: string; readonly task: string; readonly text: string }
  | { readonly type: 'output'; readonly host: string; readonly task: string; readonly line: string }
  /** The first line of a command, for `-v`. */
  | { readonly type: 'command'; readonly host: string; readonly task: string; readonly text: string }
  | ({ readonly type: 'step' } & StepResult)
  | { readonly type: 'warning'; readonly host?: string; readonly message: string }
  | ({ readonly type: 'summary' } & Summary);

export type Emit = (event: RunEvent) => void;
