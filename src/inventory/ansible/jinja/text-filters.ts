import { taking, type Callable, type Callables, type Caller } from './callable.js';
import { expanded, regexFor } from './regex.js';
import { integerOf, itemsOf, keysOf, Lazy, mappingOf, member, refuse, stringOf, textOf, Undefined } from './values.js';

export function joined(items: readonly string[], separator: string, caller: Caller): string {
  caller.spend(items.length * separator.length);
  return items.join(separator);
}

const split = taking('sep? maxsplit?', (value, [separator = null, most = -1]) => {
  const [text, limit] = [stringOf(value), integerOf(most)];
  if (separator === null && limit < 0) return text.split(/\s+/).filter(Boolean);
  const by = stringOf(separator) || refuse('it splits at empty text');
  const parts = text.split(by);
  return limit < 0 || parts.length <= limit ? parts : [...parts.slice(0, limit), parts.slice(limit).join(by)];
});

const replace = taking('old new', (value, [old, replacement], caller) =>
  joined(textOf(value).split(textOf(old) || refuse('it replaces empty text')), textOf(replacement), caller),
);

const onText = (convert: (text: string) => unknown): Callable => taking('', (value) => convert(textOf(value)));

function fromBase64(text: string): string {
  const decoded = Buffer.from(text, 'base64').toString();
  return Buffer.from(decoded).toString('base64') === text.trim() ? decoded : refuse('b64decode is not given text');
}

export const TEXT_FILTERS: Callables = {
  string: onText((text) => text),
  lower: onText((text) => text.toLowerCase()),
  upper: onText((text) => text.toUpperCase()),
  trim: onText((text) => text.trim()),
  basename: onText((text) => text.slice(text.lastIndexOf('/') + 1)),
  dirname: onText((text) => text.slice(0, text.lastIndexOf('/') + 1).replace(/(?<=[^/])\/+$/, '')),
  b64encode: onText((text) => Buffer.from(text).toString('base64')),
  b64decode: onText(fromBase64),
  split,
  replace,
  regex_replace: taking(
    'pattern replacement? ignorecase?',
    (value, [pattern, replacement = '', ignoreCase], caller) => {
      const text = textOf(value);
      let [result, end] = ['', 0];
      for (const match of text.matchAll(regexFor(text, pattern, ignoreCase, 'g'))) {
        caller.spend(stringOf(replacement).length * (1 + match[0].length));
        result += text.slice(end, match.index) + expanded(stringOf(replacement), match);
        end = match.index + match[0].length;
      }
      return result + text.slice(end);
    },
  ),
  regex_search: taking('regex', (value, [pattern]) => {
    const text = textOf(value);
    return regexFor(text, pattern, false).exec(text)?.[0] ?? null;
  }),
};

const ofText =
  (method: Callable): Callable =>
  (value, given, caller) =>
    method(stringOf(value), given, caller);

/** The methods of Python's text, lists and mappings that change nothing. */
export const METHODS: Callables = {
  split,
  replace: ofText(replace),
  lower: ofText(onText((text) => text.toLowerCase())),
  upper: ofText(onText((text) => text.toUpperCase())),
  strip: ofText(onText((text) => text.trim())),
  startswith: taking('prefix', (value, [prefix]) => stringOf(value).startsWith(stringOf(prefix))),
  endswith: taking('suffix', (value, [suffix]) => stringOf(value).endsWith(stringOf(suffix))),
  join: taking('items', (value, [items], caller) => joined(itemsOf(items).map(stringOf), stringOf(value), caller)),
  index: taking('item', (value, [item]) => {
    const at = Array.isArray(value) ? value.indexOf(stringOf(item)) : -1;
    return at < 0 ? refuse('index() does not find its text in a list') : at;
  }),
  keys: taking('', (value) => keysOf(mappingOf(value))),
  values: taking('', (value) => keysOf(mappingOf(value)).map((key) => member(value, key))),
  items: taking('', (value) => keysOf(mappingOf(value)).map((key) => [key, member(value, key)])),
  get: taking('key default?', (value, [key, fallback = null]) => {
    const found = member(value instanceof Lazy ? value : mappingOf(value), key);
    return found instanceof Undefined ? fallback : found;
  }),
};
