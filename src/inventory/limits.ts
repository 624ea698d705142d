// Limits that keep bad input from using up the stack or the memory. docs/inventory.md lists them.
import { isMapping } from './data.js';
import { inputError, type Position } from './errors.js';

export const MAX_DEPTH = 100;
const MAX_VARIABLES = 5_000_000;

export function limitDepth(depth: number, at: Position): void {
  if (depth > MAX_DEPTH) throw inputError(at, `lists and mappings nest past the limit of ${MAX_DEPTH} levels`);
}

export function limitVariables(values: number, at: Position): void {
  if (values <= MAX_VARIABLES) return;
  throw inputError(at, "the hosts' variables add up to more than the limit of 5,000,000 values");
}

/** Counts the values in data level by level, as it may be too deep for recursion. */
export function measure(data: unknown): { values: number; depth: number } {
  const inside = (value: unknown): unknown[] =>
    Array.isArray(value) ? value : isMapping(value) ? Object.values(value) : [];
  const size = { values: 0, depth: 0 };
  for (let level = [data]; level.length > 0; level = level.flatMap(inside)) {
    size.values += level.length;
    size.depth++;
  }
  return size;
}
