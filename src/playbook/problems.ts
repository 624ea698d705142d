import { InputError, type Position } from '../inventory/errors.js';
import { inFileOrder } from '../inventory/validate.js';

export function inputError(at: Position, message: string): InputError {
  return new InputError([{ at, message }]);
}

/** As `Promise.all`, but the problems of all the parts are thrown together. */
export async function allOrProblems<T>(parts: readonly Promise<T>[]): Promise<T[]> {
  const problems = (await Promise.allSettled(parts)).flatMap((part) => {
    if (part.status === 'fulfilled') return [];
    if (part.reason instanceof InputError) return part.reason.problems;
    throw part.reason;
  });
  if (problems.length > 0) throw new InputError(inFileOrder(problems));
  return Promise.all(parts);
}

/** Gives a place to the problems of `action` that have none. */
export function placed<T>(at: Position, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map((problem) => ({ at, ...problem })));
  }
}
