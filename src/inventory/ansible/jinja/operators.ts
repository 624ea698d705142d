import { isMapping, valueAt } from '../../data.js';
import {
  defined,
  isFloat,
  itemsOf,
  known,
  Lazy,
  mayBeNumber,
  numberOf,
  numeric,
  refuse,
  refuseIfMayBeNumber,
  stringOf,
  textOf,
} from './values.js';

const isNumeric = (value: unknown): boolean => typeof value === 'number' || typeof value === 'boolean';

/** Two texts such as 1.0 and 2.5 may both have been numbers. */
function refuseIfBothMayBeNumbers(a: string, b: string): void {
  if (mayBeNumber(a) && mayBeNumber(b)) refuseIfMayBeNumber(a);
}

function same(a: unknown, b: unknown): boolean {
  if (isNumeric(a) && isNumeric(b)) return Number(a) === Number(b);
  if ((isNumeric(a) || isNumeric(b)) && typeof a !== 'object' && Number(a) === Number(b)) refuseIfMayBeNumber(a, b);
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => same(item, b[at]));
  if (!isMapping(a) || !isMapping(b)) return a === b;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => same(a[key], valueAt(b, [key])));
}

export function equal(a: unknown, b: unknown): boolean {
  return same(known(a), known(b));
}

export function compare(left: unknown, right: unknown): number {
  const [a, b] = [defined(left), defined(right)];
  if (typeof a !== 'string' || typeof b !== 'string') return numberOf(a) - numberOf(b);
  refuseIfBothMayBeNumbers(a, b);
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

export function contains(container: unknown, item: unknown): boolean {
  const within = defined(container);
  if (typeof within === 'string') return within.includes(stringOf(item));
  if (within instanceof Lazy) return within.get(stringOf(item)) !== undefined;
  if (isMapping(within)) return Object.hasOwn(within, textOf(item));
  return itemsOf(within).some((one) => equal(one, item));
}

type Operator = (a: unknown, b: unknown) => unknown;

function arithmetic(compute: (a: number, b: number) => number): Operator {
  return (a, b) => numeric(compute(numberOf(a), numberOf(b)), isFloat(a) || isFloat(b));
}

export function add(left: unknown, right: unknown): unknown {
  const [a, b] = [defined(left), defined(right)];
  if (Array.isArray(a) && Array.isArray(b)) return [...itemsOf(a), ...itemsOf(b)];
  if (typeof a !== 'string' || typeof b !== 'string') return arithmetic((x, y) => x + y)(a, b);
  refuseIfBothMayBeNumbers(a, b);
  return a + b;
}

function wholeArithmetic(compute: (a: number, b: number) => number): Operator {
  return (a, b) => (isFloat(a) || isFloat(b) ? refuse('// and % take whole numbers') : arithmetic(compute)(a, b));
}

export const COMPARISONS: Readonly<Record<string, Operator>> = {
  '==': equal,
  '!=': (a, b) => !equal(a, b),
  '<': (a, b) => compare(a, b) < 0,
  '<=': (a, b) => compare(a, b) <= 0,
  '>': (a, b) => compare(a, b) > 0,
  '>=': (a, b) => compare(a, b) >= 0,
  in: (a, b) => contains(b, a),
  'not in': (a, b) => !contains(b, a),
};

export const OPERATORS: Readonly<Record<string, Operator>> = {
  ...COMPARISONS,
  '~': (a, b) => textOf(a) + textOf(b),
  '+': add,
  '-': arithmetic((a, b) => a - b),
  '*': arithmetic((a, b) => a * b),
  '**': arithmetic((a, b) => a ** b),
  '/': (a, b) => numeric(numberOf(a) / numberOf(b), true),
  '//': wholeArithmetic((a, b) => Math.floor(a / b)),
  '%': wholeArithmetic((a, b) => ((a % b) + b) % b),
};
