import { isDeepStrictEqual } from 'node:util';
import { isMapping, merge, valueAt, type Mapping } from '../data.js';
import { limitDepth, measure } from '../limits.js';
import type { KeyPath } from '../model.js';
import { Unavailable } from '../secret.js';
import type { Scope, Value } from './scope.js';
import type { Translation } from './translation.js';

/** The keys of `provision` that describe a host. All others describe the whole inventory. */
const HOST_KEYS = ['address', 'roles', 'labels', 'taints', 'ssh'];

interface Setting {
  readonly path: KeyPath;
  readonly value: Value;
}

/** Parses JSON that arrived as text, as it does from an INI file or -e unless it is also a valid Python literal. */
function fromJson(data: unknown): unknown {
  try {
    return typeof data === 'string' ? JSON.parse(data) : data;
  } catch {
    return data;
  }
}

/** The variable `provision` at each level of precedence, lowest first. */
export function provisionLayers(scope: Scope, out: Translation): Value[] {
  return scope.each('provision').flatMap((value) => {
    const data = fromJson(value.data) ?? {};
    limitDepth(measure(data).depth, value.locate([]));
    if (isMapping(data)) return [{ ...value, data }];
    const expected = 'expected a mapping, such as {"kubernetes": {"version": "1.34"}}';
    out.error(value, data instanceof Unavailable ? data.reason : expected);
    return [];
  });
}

/** Merges the layers key by key, and lists each mapping and value in the result with the layer that gave it. */
export function settingsIn(layers: readonly Value[]): Setting[] {
  const list = (mapping: Mapping, parent: KeyPath): Setting[] =>
    Object.entries(mapping).flatMap(([key, data]) => {
      const path = [...parent, key];
      const setting = layers.filter((candidate) => valueAt(candidate.data, path) !== undefined);
      // A mapping is where it was first written as one. A Kubespray variable gives only the value inside it.
      const layer = isMapping(data) ? setting.find(({ name }) => name === 'provision') : setting.at(-1);
      if (!layer) return isMapping(data) ? list(data, path) : [];
      const name = layer.name === 'provision' ? [layer.name, ...path].join('.') : layer.name;
      const value: Value = { name, data, locate: (rest) => layer.locate([...path, ...rest]) };
      return [{ path, value }, ...(isMapping(data) ? list(data, path) : [])];
    });
  return list(layers.reduce<unknown>((merged, { data }) => merge(merged, data), {}) as Mapping, []);
}

export function isHostSetting({ path }: Setting): boolean {
  return HOST_KEYS.includes(String(path[0]));
}

export function applySetting({ path, value }: Setting, parent: KeyPath, out: Translation): void {
  if (isMapping(value.data)) out.open([...parent, ...path], value);
  else out.set([...parent, ...path], value);
}

/** Gathers the settings for the whole inventory from hosts, which must agree on each. */
export class SharedSettings {
  readonly #chosen = new Map<string, { setting: Setting; host: string; concerned: boolean }>();

  constructor(private readonly out: Translation) {}

  /** Takes a host's value for a setting. A host that the setting concerns outranks one that it does not. */
  offer(setting: Setting, host: string, concerned: boolean): void {
    const key = JSON.stringify(setting.path);
    const held = this.#chosen.get(key);
    if (!held || (concerned && !held.concerned)) {
      this.#chosen.set(key, { setting, host, concerned });
      return;
    }
    const [ours, theirs] = [setting.value.data, held.setting.value.data];
    if (concerned === held.concerned && !(isMapping(ours) && isMapping(theirs)) && !isDeepStrictEqual(ours, theirs)) {
      const { file, line } = held.setting.value.locate([]);
      const other = `${held.host} has another value, from ${file}:${line}`;
      this.out.error(setting.value, `this is one setting for all hosts, but ${other}`);
    }
  }

  apply(): void {
    for (const { setting } of this.#chosen.values()) {
      const parents = setting.path.slice(0, -1).map((_, index) => JSON.stringify(setting.path.slice(0, index + 1)));
      if (
        parents.every((parent) => !this.#chosen.has(parent) || isMapping(this.#chosen.get(parent)?.setting.value.data))
      )
        applySetting(setting, [], this.out);
    }
  }
}
