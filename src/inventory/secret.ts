import { isMapping } from './data.js';

export const MASK = '********';

export type SecretSource = string | { env: string } | { file: string } | { command: string } | { unavailable: string };

/** Whether data is written as `{ env: NAME }`, `{ file: PATH }` or `{ command: COMMAND }`. */
export function isReference(value: unknown): value is Exclude<SecretSource, string> {
  const [entry, another] = isMapping(value) ? Object.entries(value) : [];
  return !!entry && !another && ['env', 'file', 'command'].includes(entry[0]) && typeof entry[1] === 'string';
}

/** A secret prints as a mask. Only `reveal()` returns its value, after a command has resolved it. */
export class Secret {
  readonly #source: SecretSource;
  #value: string | undefined;

  constructor(
    source: SecretSource,
    /** Its key in the inventory. A value from a vault has none. */
    public path: readonly (string | number)[] = [],
    /** Where its command runs. */
    readonly folder?: string,
  ) {
    this.#source = source;
    if (typeof source === 'string') this.#value = source;
  }

  get source(): SecretSource {
    return this.#source;
  }

  get resolved(): boolean {
    return this.#value !== undefined;
  }

  resolve(value: string): void {
    this.#value = value;
  }

  reveal(): string {
    if (this.#value === undefined) throw new Error(`the secret ${this.path.join('.')} was used before it was resolved`);
    return this.#value;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }
}

/** Stands for a variable whose value cannot be had. It is a problem only where the value is used. */
export class Unavailable {
  constructor(
    readonly reason: string,
    /** A vault password or an environment variable would supply it, so it is accepted as a secret not yet read. */
    readonly suppliable = false,
    /** The template that could not be evaluated. */
    readonly written?: string,
  ) {}

  toString(): never {
    throw new Error(`a variable cannot be used: ${this.reason}`);
  }

  toJSON(): string {
    return MASK;
  }
}
