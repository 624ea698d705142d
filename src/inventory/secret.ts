import type { KeyPath } from './model.js';

export const MASK = '********';

export type SecretSource = string | { env: string } | { file: string } | { command: string } | { unavailable: string };

/** A value that prints as a mask. Only `reveal()` gives it up, and only once a command has resolved it. */
export class Secret {
  readonly #source: SecretSource;
  #value: string | undefined;

  constructor(
    source: SecretSource,
    public path: KeyPath = [],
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
