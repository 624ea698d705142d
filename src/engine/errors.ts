import { ConnectionError } from '../ssh/connection.js';

/** Fails one step, and with it the rest of that host's run. */
export class StepError extends Error {
  /** The next step to suggest. */
  readonly hint?: string;
  /** The last lines of the command that failed. */
  readonly output?: string;

  constructor(message: string, details: { hint?: string; output?: string } = {}) {
    super(message);
    this.hint = details.hint;
    this.output = details.output;
  }
}

/** Thrown while planning, it stops the whole run before any change. */
export class Refusal extends StepError {}

/** The inventory contradicts the hosts. The rest of the plan follows from that mistake, so only this is shown. */
export class WrongInventory extends Refusal {}

/**
 * The step cannot run because something that it depends on is missing, and its host stops. It is reported as skipped if
 * another step has failed, and otherwise as the run's failure.
 */
export class Blocked extends Error {}

/** The engine itself has left the step out, because of a failure that another step reports. */
export class LeftOut extends Blocked {}

/** The step's check could not read all that it compares. Unlike other errors, it does not stop the host. */
export class Incomplete extends Blocked {
  constructor(reason: string) {
    super(`cannot tell what is to be done, as ${reason}`);
  }
}

/** A user's JavaScript can throw `undefined`, which must not pass for no error. */
export function thrown(error: unknown): unknown {
  return error ?? new StepError(`the task threw ${String(error)}`);
}

export interface Failure {
  readonly message: string;
  readonly hint?: string;
  readonly output?: string;
}

export function failureOf(error: unknown): Failure {
  if (error instanceof StepError) return { message: error.message, hint: error.hint, output: error.output };
  if (error instanceof ConnectionError) return { message: error.message, hint: error.hint };
  if (error instanceof AggregateError && !error.message && error.errors.length > 0) return failureOf(error.errors[0]);
  return { message: (error instanceof Error && error.message) || String(error) || 'an error without a message' };
}

/** For reads of other hosts, where one that is down is an answer. */
export async function ifReachable<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof ConnectionError) return undefined;
    throw error;
  }
}

export function lastLines(text: string, count = 15): string {
  return text.trimEnd().split('\n').slice(-count).join('\n');
}
