import { isMapping, merge, valueAt, type Located, type Mapping } from '../data.js';
import type { InputProblem, Position } from '../errors.js';
import type { KeyPath } from '../model.js';
import type { Value } from './scope.js';

const keyOf = (path: KeyPath): string => path.join('\0');

/** Native settings made from Ansible's variables. Each remembers its variable, so that messages point at that. */
export class Translation {
  readonly errors: InputProblem[] = [];
  readonly warnings: InputProblem[] = [];
  readonly #data: Mapping = {};
  readonly #origins = new Map<string, Value>();
  /** The mappings that only hold other settings. */
  readonly #opened = new Set<string>();

  /** Replaces what is at `path`, unless there is no value. */
  set(path: KeyPath, value: Value | undefined): void {
    if (!value) return;
    let parent = this.#data;
    for (const [index, key] of path.entries()) {
      const existing = valueAt(parent, [key]);
      const child = index === path.length - 1 ? value.data : isMapping(existing) ? existing : {};
      Object.defineProperty(parent, key, { value: child, enumerable: true, writable: true, configurable: true });
      parent = child as Mapping;
    }
    this.#origins.set(keyOf(path), value);
    this.#opened.delete(keyOf(path));
  }

  /** Puts a mapping at `path`, and keeps what an earlier mapping there holds. */
  open(path: KeyPath, value: Value): void {
    const existing = valueAt(this.#data, path);
    this.set(path, { ...value, data: isMapping(existing) ? { ...existing } : {} });
    this.#opened.add(keyOf(path));
  }

  get(path: KeyPath): unknown {
    return valueAt(this.#data, path);
  }

  has(path: KeyPath): boolean {
    return this.get(path) !== undefined;
  }

  error(value: Value, message: string): void {
    this.errors.push({ at: value.locate([]), message: `${value.name}: ${message}` });
  }

  warn(value: Value, message: string): void {
    this.warnings.push({ at: value.locate([]), message: `${value.name}: ${message}` });
  }

  /** Merges these settings over those of `base`. */
  over(base: Located): Located {
    const origin = (path: KeyPath): { value: Value; rest: KeyPath } | undefined => {
      for (let length = path.length; length > 0; length--) {
        const start = path.slice(0, length);
        // A mapping that -e only adds to is still the file's.
        if (this.#opened.has(keyOf(start)) && valueAt(base.data, start) !== undefined) return undefined;
        const value = this.#origins.get(keyOf(start));
        if (value) return { value, rest: path.slice(length) };
      }
      return undefined;
    };
    return {
      data: merge(base.data, this.#data),
      locate: (path): Position => {
        const found = origin(path);
        return found ? found.value.locate(found.rest) : base.locate(path);
      },
      label: (path) => {
        const found = origin(path);
        return found && [found.value.name, ...found.rest].join('.');
      },
    };
  }
}
