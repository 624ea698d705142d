// Python's rules for the values in a template. Where JavaScript's would give another answer, the template is refused.
import { isMapping, mapLeaves, valueAt, type Mapping } from '../../data.js';
import { Unavailable } from '../../secret.js';

/** What nothing defines. `default` and `is defined` take it, and any other use is an error. */
export class Undefined extends Unavailable {}

/** An environment variable that is not set. It is empty text to a filter, and a missing value by itself. */
export class Unset extends Unavailable {}

/** Ends the evaluation of a template, which then has `value`. */
export class Stop extends Error {
  constructor(readonly value: Unavailable) {
    super(value.reason);
  }
}

export const ADVICE = 'write the value itself, or pass it with -e';

/** `why` never quotes a value, as that may be a secret. */
export function refuse(why: string): never {
  throw new Stop(new Unavailable(`this Jinja template cannot be evaluated, as ${why}; ${ADVICE}`));
}

export function undefinedName(name: string): Undefined {
  return new Undefined(`this Jinja template uses ${name}, which the inventory does not set; ${ADVICE}`);
}

/** A list or mapping whose entries are evaluated only when they are read. `hostvars` cannot be had `whole`. */
export class Lazy {
  constructor(
    readonly get: (key: string) => unknown,
    readonly whole?: () => unknown,
  ) {}
}

export function settled(value: unknown): unknown {
  return value instanceof Lazy && value.whole ? value.whole() : value;
}

/** A value to compute with. Its items may still be undefined. */
export function defined(value: unknown): unknown {
  if (value instanceof Unset) return '';
  if (value instanceof Unavailable) throw new Stop(value);
  return value;
}

/** Plain data, of which every part is known. */
export function known(value: unknown): unknown {
  return mapLeaves(value, (leaf) => (leaf instanceof Lazy ? refuse('it uses hostvars as a whole') : defined(leaf)));
}

/** A number such as 1.30 or 2.0 is kept as text, so whether such text is a number cannot be told. */
export function mayBeNumber(value: unknown): value is string {
  return typeof value === 'string' && /^-?(\d+\.\d*0|0\d+|0x[\da-f]+)$/i.test(value);
}

export function refuseIfMayBeNumber(...values: unknown[]): void {
  if (values.some(mayBeNumber)) refuse('a value such as 1.30 or 0644 may be text or a number');
}

export function isFloat(value: unknown): boolean {
  return typeof value === 'number' ? !Number.isInteger(value) : mayBeNumber(value) && value.includes('.');
}

export function numberOf(value: unknown): number {
  const given = defined(value);
  return typeof given === 'number' || isFloat(given) ? Number(given) : refuse('it computes with what is not a number');
}

export function integerOf(value: unknown): number {
  return Number.isSafeInteger(defined(value)) ? (value as number) : refuse('it needs a whole number');
}

/** The result of arithmetic. A whole float keeps its ".0", as it would if the inventory had written it. */
export function numeric(result: number, float: boolean): number | string {
  const size = Math.abs(result);
  if (!(size <= Number.MAX_SAFE_INTEGER) || (size > 0 && size < 1e-4)) refuse('a number in it is out of range');
  return float && Number.isInteger(result) ? `${result}.0` : result + 0;
}

export function stringOf(value: unknown): string {
  const given = defined(value);
  return typeof given === 'string' ? given : refuse('it needs text, and has another kind of value');
}

export function mappingOf(value: unknown): Mapping {
  return isMapping(defined(value)) ? (value as Mapping) : refuse('it needs a mapping, and has another kind of value');
}

export function keysOf(mapping: Mapping): string[] {
  const keys = Object.keys(mapping);
  return keys.some((key) => /^\d+$/.test(key)) ? refuse('it lists a mapping whose keys are numbers') : keys;
}

/** What a loop over a value gives. */
export function itemsOf(value: unknown): unknown[] {
  const given = defined(value);
  if (Array.isArray(given)) return given;
  if (typeof given === 'string') return [...given];
  return isMapping(given) ? keysOf(given) : refuse('it needs a list, and has another kind of value');
}

export function isTrue(value: unknown): boolean {
  const given = defined(value);
  if (Number(typeof given === 'string' ? given : 1) === 0) refuseIfMayBeNumber(given);
  return Array.isArray(given) || isMapping(given) ? Object.keys(given).length > 0 : Boolean(given);
}

function repr(value: unknown): string {
  if (typeof value !== 'string') return textOf(value);
  refuseIfMayBeNumber(value);
  return /^[ -&(-[\]-~]*$/.test(value) ? `'${value}'` : refuse('it prints a list of text with special characters');
}

/** As Python's `str`. */
export function textOf(value: unknown): string {
  const given = known(value);
  if (typeof given === 'string' || typeof given === 'number') return String(given);
  if (Array.isArray(given)) return `[${given.map(repr).join(', ')}]`;
  if (!isMapping(given)) return given === null ? 'None' : given ? 'True' : 'False';
  const entries = keysOf(given).map((key) => `${repr(key)}: ${repr(given[key])}`);
  return `{${entries.join(', ')}}`;
}

/** `value[key]`. As in Ansible, a part of what is undefined is undefined too. */
export function member(value: unknown, key: unknown, name = 'a key or an item'): unknown {
  if (value instanceof Undefined) return value;
  const [owner, given] = [defined(value), defined(key)];
  if (typeof given !== 'string' && typeof given !== 'number') refuse('a key in it is neither text nor a number');
  let found: unknown;
  if (owner instanceof Lazy) found = owner.get(String(given));
  else if (isMapping(owner)) found = valueAt(owner, [given]);
  else if (typeof given === 'number' && (typeof owner === 'string' || Array.isArray(owner)))
    found = itemsOf(owner).at(integerOf(given));
  return found === undefined ? undefinedName(name) : found;
}
