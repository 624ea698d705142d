import type { Position } from './errors.js';
import type { KeyPath } from './model.js';

export type Mapping = Record<string, unknown>;

/** Plain data that knows where each part of it was written. */
export interface Located {
  readonly data: unknown;
  /** Where a key, or else its nearest parent, was written. */
  locate(path: KeyPath): Position;
  /** What messages call a key, where that is not its path. */
  label?(path: KeyPath): string | undefined;
}

export function isMapping(value: unknown): value is Mapping {
  if (typeof value !== 'object' || value === null) return false;
  // The TOML parser's tables have no prototype.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

export function valueAt(data: unknown, path: KeyPath): unknown {
  let value = data;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Mapping)[key];
  }
  return value;
}

/** The part of `source` under `path`. */
export function within(source: Located, path: KeyPath): Located {
  return { data: valueAt(source.data, path), locate: (rest) => source.locate([...path, ...rest]) };
}

export function mapValues<A, B>(
  record: Readonly<Record<string, A>>,
  map: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));
}

/** A copy of `data` in which everything but lists and mappings has been through `map`. */
export function mapLeaves(data: unknown, map: (leaf: unknown, path: KeyPath) => unknown, path: KeyPath = []): unknown {
  if (Array.isArray(data)) return data.map((item, index) => mapLeaves(item, map, [...path, index]));
  if (isMapping(data)) return mapValues(data, (value, key) => mapLeaves(value, map, [...path, key]));
  return map(data, path);
}

/** `{ a: { b: value } }` for the path a, b. */
export function nest(path: KeyPath, value: unknown): unknown {
  return path.reduceRight((inner, key) => ({ [key]: inner }), value);
}

/** Mappings merge key by key; any other value in `over` replaces the one in `base`. */
export function merge(base: unknown, over: unknown): unknown {
  if (!isMapping(base) || !isMapping(over)) return over === undefined ? base : over;
  return { ...base, ...mapValues(over, (value, key) => merge(valueAt(base, [key]), value)) };
}

export function withoutUndefined<T extends object>(record: T): T {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined)) as T;
}

/** Adds `item` to the list under `key`, which is started if need be. */
export function addTo<K, T>(lists: Map<K, T[]>, key: K, item: T): void {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key)?.push(item);
}

/** The value under `key`, which `make` gives the first time. */
export function getOrAdd<K, T>(
  values: Pick<Map<K, T>, 'has' | 'get'> & { set(key: K, value: T): unknown },
  key: K,
  make: () => T,
): T {
  if (!values.has(key)) values.set(key, make());
  return values.get(key) as T;
}
