import type { Located } from './data.js';
import { InputError, type InputProblem, type Position } from './errors.js';

export const MAX_HOSTS = 10_000;

/** An inventory of any format, in the native shape, not yet validated. */
export interface Source extends Located {
  readonly format: 'native' | 'ansible';
  readonly errors: readonly InputProblem[];
  readonly warnings: readonly InputProblem[];
  /** Groups that are declared, even if no host is in them. */
  readonly groups?: readonly string[];
  /** Text that came out of a vault. */
  readonly decrypted?: readonly string[];
}

export function limitHosts(count: number, at: Position): void {
  if (count > MAX_HOSTS) throw new InputError([{ at, message: 'more hosts than the limit of 10,000' }]);
}
