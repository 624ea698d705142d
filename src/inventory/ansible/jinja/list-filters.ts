import { isMapping, merge, valueAt } from '../../data.js';
import { taking, type Callable, type Callables, type Caller } from './callable.js';
import { add, compare, equal } from './operators.js';
import { joined } from './text-filters.js';
import { defined, isTrue, itemsOf, known, mappingOf, member, refuse, settled, stringOf, textOf } from './values.js';

const STEP = 20;

/** `a.b` and `a.0`, as the filters that take an attribute write it. */
function attributeOf(item: unknown, attribute: unknown): unknown {
  const keys = textOf(attribute)
    .split('.')
    .map((key) => (/^\d+$/.test(key) ? Number(key) : key));
  return settled(keys.reduce<unknown>((value, key) => member(value, key, 'an attribute'), item));
}

/** Jinja sorts text, and finds its duplicates, without regard to case. */
const folded = (value: unknown): unknown => (typeof value === 'string' ? value.toLowerCase() : value);

function sorted(value: unknown, descending: boolean, caller: Caller): unknown[] {
  return itemsOf(value).toSorted((a, b) => {
    caller.spend(STEP);
    return (descending ? -1 : 1) * compare(folded(a), folded(b));
  });
}

function has(items: readonly unknown[], item: unknown, caller: Caller): boolean {
  caller.spend(items.length);
  return typeof item === 'string' ? items.includes(item) : items.some((other) => equal(other, item));
}

function distinct(items: readonly unknown[], caller: Caller, identity = (item: unknown): unknown => item): unknown[] {
  const seen: unknown[] = [];
  return items.filter((item) => !has(seen, identity(item), caller) && seen.push(identity(item)));
}

function listOf(value: unknown): unknown[] {
  const list = known(value);
  return Array.isArray(list) ? list : refuse('it needs a list, and has another kind of value');
}

function choosing(keep: boolean, byAttribute: boolean): Callable {
  return (value, { positional, named }, caller) => {
    const [test, ...rest] = positional.slice(Number(byAttribute));
    if (byAttribute && positional.length === 0) refuse('selectattr and rejectattr need an attribute');
    return itemsOf(value).filter((item) => {
      const subject = byAttribute ? attributeOf(item, positional[0]) : item;
      const given = { positional: rest, named };
      return isTrue(test === undefined ? subject : caller.filter(`is ${stringOf(test)}`, subject, given)) === keep;
    });
  };
}

const mapAttribute = taking('attribute default?', (value, [attribute, fallback = null], caller) =>
  itemsOf(value).map((item) => {
    const found = attributeOf(item, attribute);
    return fallback === null ? found : caller.filter('default', found, { positional: [fallback], named: {} });
  }),
);

const length = taking('', (value) => (isMapping(value) ? Object.keys(value) : itemsOf(value)).length);

export const LIST_FILTERS: Callables = {
  length,
  count: length,
  list: taking('', itemsOf),
  first: taking('', (value) => member(itemsOf(value), 0)),
  last: taking('', (value) => member(itemsOf(value), -1)),
  join: taking('d?', (value, [separator = ''], caller) =>
    joined(itemsOf(value).map(textOf), textOf(separator), caller),
  ),
  sort: taking('reverse?', (value, [reverse = false], caller) => sorted(value, isTrue(reverse), caller)),
  min: taking('', (value, _, caller) => member(sorted(value, false, caller), 0)),
  max: taking('', (value, _, caller) => member(sorted(value, true, caller), 0)),
  sum: taking('', (value) => itemsOf(value).reduce(add, 0)),
  unique: taking('', (value, _, caller) => distinct(listOf(value), caller, folded)),
  union: taking('b', (a, [b], caller) => distinct([...listOf(a), ...listOf(b)], caller, folded)),
  intersect: taking('b', (a, [b], caller) => {
    const others = listOf(b);
    const common = listOf(a).filter((item) => has(others, item, caller));
    return distinct(common, caller, folded);
  }),
  difference: taking('b', (a, [b], caller) => {
    const others = listOf(b);
    const own = listOf(a).filter((item) => !has(others, item, caller));
    return distinct(own, caller, folded);
  }),
  flatten: taking('', (value) =>
    listOf(value)
      .flat(Infinity)
      .filter((item) => item !== null && item !== 'None' && item !== 'null'),
  ),
  select: choosing(true, false),
  reject: choosing(false, false),
  selectattr: choosing(true, true),
  rejectattr: choosing(false, true),
  map: (value, { positional: [name, ...positional], named }, caller) =>
    name === undefined
      ? mapAttribute(value, { positional, named }, caller)
      : itemsOf(value).map((item) => caller.filter(stringOf(name), item, { positional, named })),
  extract: taking('container morekeys?', (key, [container, more]) =>
    settled([key, ...[more ?? []].flat()].reduce((value, next) => member(value, next), container)),
  ),
  combine: (value, { positional, named }) => {
    if (Object.keys(named).some((name) => name !== 'recursive')) refuse('of its options, combine takes only recursive');
    const isDeep = isTrue(valueAt(named, ['recursive']) ?? false);
    const mappings = [defined(value), ...positional].flat().map(mappingOf);
    return mappings.reduce((all, next) => (isDeep ? mappingOf(merge(all, next)) : { ...all, ...next }), {});
  },
};
