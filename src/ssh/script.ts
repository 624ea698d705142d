import { getOrAdd } from '../inventory/data.js';

/** A registered symbol, as a user's task may import `sh` from another installed copy than the one that runs it. */
const IS_SCRIPT: unique symbol = Symbol.for('provision.script');

/** Bash source. Only `sh` and `trusted` make one, so data can never be mistaken for code. */
export interface Script {
  readonly source: string;
  readonly [IS_SCRIPT]: true;
}

export type ScriptPart = string | number | Script | readonly ScriptPart[];

/** Text that is meant to be code: a playbook's `run`, or the command given to `exec`. */
export function trusted(source: string): Script {
  // The mark is not enumerable, so a copy of the script does not carry it.
  return Object.freeze(Object.defineProperty({ source }, IS_SCRIPT, { value: true })) as Script;
}

function isScript(value: unknown): value is Script {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, IS_SCRIPT);
}

/** Names a wrong value without its content, which may be a secret. */
function kindOf(value: unknown): string {
  if (value === undefined || value === null || typeof value === 'number') return String(value);
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

/** Tasks in JavaScript have no compiler to stop them from passing something else to `taker`. */
export function checkedScript(taker: string, value: unknown): Script {
  if (isScript(value)) return value;
  throw new TypeError(`${taker} needs a script made with sh\`...\`, but got ${kindOf(value)}`);
}

function quote(text: string): string {
  if (text.includes('\0')) throw new Error('a NUL character cannot be passed to a command');
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

function render(part: unknown, before: string): string {
  if (typeof part === 'string' || Number.isFinite(part)) return quote(String(part));
  if (isScript(part)) return part.source;
  if (Array.isArray(part)) return Array.from(part, (item) => render(item, before)).join(' ');
  const place = before.slice(before.lastIndexOf('\n') + 1).trim();
  throw new TypeError(`sh takes strings, numbers, scripts and lists of them, but got ${kindOf(part)} after "${place}"`);
}

const unescaped = new WeakMap<TemplateStringsArray, string[]>();

function literalsOf(template: TemplateStringsArray): string[] {
  return getOrAdd(unescaped, template, () => template.raw.map((literal) => literal.replace(/\\(`|\$\{)/g, '$1')));
}

/**
 * All shell quoting is done here. A string becomes exactly one word, a list becomes several, and a Script is spliced in.
 * Backslashes reach bash as written, but for those that JavaScript needs before a backtick or `${`.
 */
export function sh(literals: TemplateStringsArray, ...parts: ScriptPart[]): Script {
  if (!Array.isArray(literals?.raw)) throw new TypeError('sh is a template tag: write sh`...`, not sh(...)');
  const pieces = literalsOf(literals).map((literal, index) =>
    index < parts.length ? literal + render(parts[index], literal) : literal,
  );
  return trusted(pieces.join(''));
}

export function lines(scripts: readonly Script[]): Script {
  return trusted(scripts.map((script) => checkedScript('lines', script).source).join('\n'));
}
