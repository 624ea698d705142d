import { MASK } from '../inventory/secret.js';

// Ids and names are left alone: a password that happens to be "node1" must not garble the JSON contract.
const FREE_TEXT = new Set([
  'summary',
  'diff',
  'checks',
  'reason',
  'message',
  'hint',
  'output',
  'text',
  'line',
  'title',
]);
const SHORTEST_LINE = 8;

/** Masks secrets, in the spellings that commands and config files give them too. */
export class Redactor {
  #spellings: string[] = [];

  add(secret: string): void {
    const spellings = [
      secret,
      JSON.stringify(secret).slice(1, -1),
      secret.replaceAll("'", `'\\''`),
      encodeURIComponent(secret),
      Buffer.from(secret).toString('base64'),
      ...secret.split(/\r?\n/).filter((line) => line.length >= SHORTEST_LINE),
    ];
    const all = new Set([...this.#spellings, ...spellings.filter(Boolean)]);
    this.#spellings = [...all].sort((left, right) => right.length - left.length);
  }

  text(text: string): string {
    return this.#spellings.reduce((masked, spelling) => masked.replaceAll(spelling, MASK), text);
  }

  /** A copy of plain data with its free text masked. */
  data<T>(value: T): T {
    return this.#spellings.length === 0 ? value : (this.#walk(value, '') as T);
  }

  #walk(value: unknown, key: string): unknown {
    if (typeof value === 'string') return FREE_TEXT.has(key) ? this.text(value) : value;
    if (Array.isArray(value)) return value.map((item) => this.#walk(item, key));
    if (typeof value !== 'object' || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, this.#walk(item, name)]));
  }
}
