import { valueAt, type Mapping } from '../../data.js';
import { refuse } from './values.js';

export interface Arguments {
  readonly positional: readonly unknown[];
  readonly named: Mapping;
}

/** What a filter may ask of the evaluation that calls it. */
export interface Caller {
  /** Counts work and memory against the limits, in characters. Call it before the work. */
  spend(characters: number): void;
  /** Applies another filter, or a test, whose name starts with "is ". */
  filter(name: string, value: unknown, given: Arguments): unknown;
}

/** A filter, a test or a method, applied to `value`. */
export type Callable = (value: unknown, given: Arguments, caller: Caller) => unknown;

export type Callables = Readonly<Record<string, Callable>>;

/**
 * Takes the parameters that `signature` lists by their Python names, of which those with "?" are optional.
 * Any other argument is refused, as it would change the result in Ansible.
 */
export function taking(
  signature: string,
  apply: (value: unknown, parameters: readonly unknown[], caller: Caller) => unknown,
): Callable {
  const parameters = signature.split(' ').filter(Boolean);
  const names = parameters.map((parameter) => parameter.replace('?', ''));
  return (value, { positional, named }, caller) => {
    const values = names.map((name, at) => (at < positional.length ? positional[at] : valueAt(named, [name])));
    const isForeign = Object.keys(named).some((name) => names.indexOf(name) < positional.length);
    const isMissing = parameters.some((parameter, at) => !parameter.endsWith('?') && values[at] === undefined);
    if (positional.length > names.length || isForeign || isMissing)
      refuse('a filter or method in it has arguments that are wrong or not supported');
    return apply(value, values, caller);
  };
}
