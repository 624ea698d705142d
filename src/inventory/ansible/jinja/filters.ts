import { isMapping, mapValues } from '../../data.js';
import { taking, type Callables } from './callable.js';
import { LIST_FILTERS } from './list-filters.js';
import { COMPARISONS } from './operators.js';
import { regexFor } from './regex.js';
import { TEXT_FILTERS } from './text-filters.js';
import {
  defined,
  isFloat,
  isTrue,
  known,
  Lazy,
  numberOf,
  numeric,
  refuse,
  refuseIfMayBeNumber,
  stringOf,
  textOf,
  Undefined,
} from './values.js';

const DECIMAL = /^\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i;

/** Undefined for what `int` and `float` replace with their default. */
function converted(value: unknown): number | undefined {
  const given = known(value);
  if (typeof given === 'number' || typeof given === 'boolean') return Number(given);
  if (typeof given !== 'string') return undefined;
  if (/^\s*[+-]?(0x|\d[\d.]*_\d|inf|nan)|[^\t-~]/i.test(given)) refuse('a number in it is not in plain digits');
  return DECIMAL.test(given) ? Number(given) : undefined;
}

/** A value that is there but cannot be read, such as a vault without its password, is not undefined. */
function isDefined(value: unknown): boolean {
  return !(value instanceof Undefined) && defined(value) !== undefined;
}

const orDefault = taking('default_value? boolean?', (value, [fallback = '', ifFalse = false]) =>
  isDefined(value) && (!isTrue(ifFalse) || isTrue(value)) ? defined(value) : fallback,
);

const NAMED_COMPARISONS = { eq: '==', equalto: '==', ne: '!=', lt: '<', le: '<=', gt: '>', ge: '>=' };

const COMPARISON_TESTS: Callables = mapValues(
  { ...mapValues(COMPARISONS, (_, sign) => sign), ...NAMED_COMPARISONS },
  (sign) => taking('other', (value, [other]) => COMPARISONS[sign]?.(value, other)),
);

/** Only numbers between dots, on which all of Ansible's kinds of version agree. */
function versionParts(version: unknown): number[] {
  const text = textOf(version);
  return /^\d+(\.\d+)*$/.test(text) ? text.split('.').map(Number) : refuse('a version in it is not only numbers');
}

function ofType(type: string): Callables[string] {
  return taking('', (value) => {
    refuseIfMayBeNumber(value);
    const kind = isDefined(value) && typeof defined(value);
    return kind === type || (type === 'number' && kind === 'boolean');
  });
}

const TESTS: Callables = {
  ...COMPARISON_TESTS,
  defined: taking('', isDefined),
  undefined: taking('', (value) => !isDefined(value)),
  none: taking('', (value) => isDefined(value) && value === null),
  string: ofType('string'),
  number: ofType('number'),
  boolean: ofType('boolean'),
  mapping: taking('', (value) => isDefined(value) && (isMapping(value) || value instanceof Lazy)),
  match: taking('pattern ignorecase?', (value, [pattern, ignoreCase]) =>
    regexFor(textOf(value), pattern, ignoreCase, 'y').test(textOf(value)),
  ),
  search: taking('pattern ignorecase?', (value, [pattern, ignoreCase]) =>
    regexFor(textOf(value), pattern, ignoreCase).test(textOf(value)),
  ),
  version: taking('version operator?', (value, [version, operator = 'eq'], caller) => {
    const [ours, theirs] = [versionParts(value), versionParts(version)];
    const differences = ours.slice(0, theirs.length).map((part, at) => part - (theirs[at] ?? 0));
    const order = differences.find(Boolean) ?? ours.length - theirs.length;
    return caller.filter(`is ${stringOf(operator).replace(/^=$/, '==')}`, order, { positional: [0], named: {} });
  }),
};

/** Every filter, and every test under "is NAME" and "is not NAME". */
export const FILTERS: Callables = {
  ...TEXT_FILTERS,
  ...LIST_FILTERS,
  default: orDefault,
  d: orDefault,
  mandatory: taking('msg?', defined),
  bool: taking('', (value) => {
    const given = known(value);
    if (typeof given === 'string' && Number(given) === 1) refuseIfMayBeNumber(given);
    if (given === null || typeof given === 'boolean') return given;
    return given === 1 || (typeof given === 'string' && /^(yes|on|1|true)$/i.test(given));
  }),
  int: taking('default?', (value, [fallback = 0]) => {
    const number = converted(value);
    return number === undefined ? fallback : numeric(Math.trunc(number), false);
  }),
  float: taking('default?', (value, [fallback = '0.0']) => {
    const number = converted(value);
    return number === undefined ? fallback : numeric(number, true);
  }),
  abs: taking('', (value) => numeric(Math.abs(numberOf(value)), isFloat(value))),
  ternary: taking('true_val false_val none_val?', (value, [yes, no, ifNone = null]) =>
    value === null && ifNone !== null ? ifNone : isTrue(value) ? yes : no,
  ),
  ...Object.fromEntries(
    Object.entries(TESTS).flatMap(([name, test]): [string, Callables[string]][] => [
      [`is ${name}`, test],
      [`is not ${name}`, (value, given, caller) => !test(value, given, caller)],
    ]),
  ),
};
