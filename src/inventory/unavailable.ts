import { MASK } from './secret.js';

/** Stands for a variable whose value cannot be had. It is a problem only where the value is used. */
export class Unavailable {
  constructor(
    readonly reason: string,
    /** Whether a vault password or an environment variable would supply it, so that it will do as an unresolved secret. */
    readonly forNow = false,
  ) {}

  toString(): never {
    throw new Error(`a variable cannot be used: ${this.reason}`);
  }

  toJSON(): string {
    return MASK;
  }
}
