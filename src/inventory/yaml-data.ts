import { isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap, type YAMLSeq } from 'yaml';
import { isMapping, valueAt } from './data.js';
import { inputError, type InputProblem, type Position } from './errors.js';
import { limitDepth } from './limits.js';
import type { KeyPath } from './model.js';

const MAX_ALIASED_SIZE = 20_000_000;
const SIZE_OF_A_VALUE = 20;

/**
 * Turns YAML nodes into plain data and remembers where each key was.
 * The library's own conversion is quadratic in keys and aliases, and refuses an anchor that a hundred hosts share.
 */
export class YamlData {
  /** Keys written twice in one mapping. The last one counts. */
  readonly duplicates: InputProblem[] = [];
  readonly #offsets = new WeakMap<object, Map<string, number>>();
  readonly #anchors = new Map<string, { value: unknown; size: number; height: number }>();
  #size = 0;
  #aliasedSize = 0;
  #depth = 0;
  /** The greatest depth reached inside the node that is being converted. */
  #deepest = 0;

  constructor(
    private readonly position: (offset: number) => Position,
    private readonly scalar: (node: Scalar.Parsed) => unknown,
    private readonly keyOf = (node: Scalar.Parsed): string => node.source,
  ) {}

  convert(node: ParsedNode | null): unknown {
    if (!node) return null;
    if (isAlias(node)) return this.#alias(node.source, this.position(node.range[0]));
    if (node.tag && !isScalar(node) && !/:(map|seq)$/.test(node.tag)) {
      throw inputError(this.position(node.range[0]), 'a list or a mapping cannot have a tag');
    }
    const [sizeBefore, deepestBefore] = [this.#size, this.#deepest];
    this.#deepest = ++this.#depth;
    const value = isScalar(node) ? this.scalar(node) : isMap(node) ? this.#mapping(node) : this.#list(node);
    this.#size += SIZE_OF_A_VALUE + (typeof value === 'string' ? value.length : 0);
    const height = this.#deepest - --this.#depth;
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    if (node.anchor) this.#anchors.set(node.anchor, { value, size: this.#size - sizeBefore, height });
    return value;
  }

  /** The offset of the deepest key of `path` that `data` has. */
  offsetOf(data: unknown, path: KeyPath): number | undefined {
    const [key, ...rest] = path;
    if (key === undefined || typeof data !== 'object' || data === null) return undefined;
    return this.offsetOf(valueAt(data, [key]), rest) ?? this.#offsets.get(data)?.get(String(key));
  }

  #alias(name: string, at: Position): unknown {
    const anchor = this.#anchors.get(name);
    if (!anchor) throw inputError(at, 'no anchor is complete before this alias; quote text that starts with *');
    this.#size += anchor.size;
    this.#aliasedSize += anchor.size;
    if (this.#aliasedSize > MAX_ALIASED_SIZE) throw inputError(at, 'aliases expand past the limit of 20 MB');
    this.#deepest = Math.max(this.#deepest, this.#depth + anchor.height);
    limitDepth(this.#deepest, at);
    return anchor.value;
  }

  #list(node: YAMLSeq.Parsed): unknown[] {
    const list = node.items.map((item) => this.convert(item));
    this.#offsets.set(list, new Map(node.items.map((item, index) => [String(index), item.range[0]])));
    return list;
  }

  #mapping(node: YAMLMap.Parsed): object {
    const offsets = new Map<string, number>();
    const entries: [string, unknown][] = [];
    const bases: unknown[] = [];
    for (const { key, value } of node.items) {
      const at = this.position(key.range[0]);
      if (!isScalar(key)) throw inputError(at, 'a key must be text; quote a value that starts with { or [');
      if (key.source === '<<' && key.type === 'PLAIN') {
        const merged = [this.convert(value)].flat();
        if (!merged.every(isMapping)) throw inputError(at, '<< merges only mappings');
        for (const base of merged) bases.push(base);
        continue;
      }
      const name = this.keyOf(key);
      const first = offsets.get(name);
      if (first !== undefined) {
        // A key without a colon may be the rest of a password that has commas.
        const shown = value ? ` "${name}"` : '';
        this.duplicates.push({ at, message: `duplicate key${shown}, first on line ${this.position(first).line}` });
      }
      offsets.set(name, key.range[0]);
      entries.push([name, this.convert(value)]);
    }
    for (const base of bases.filter(isMapping)) {
      for (const entry of Object.entries(base).filter(([key]) => !offsets.has(key))) {
        offsets.set(entry[0], this.offsetOf(base, [entry[0]]) ?? node.range[0]);
        entries.push(entry);
      }
    }
    const mapping = Object.fromEntries(entries);
    this.#offsets.set(mapping, offsets);
    return mapping;
  }
}
