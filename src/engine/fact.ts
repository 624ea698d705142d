import type { Script } from '../ssh/script.js';

export interface FactOutput {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
  readonly bytes: Buffer;
}

/** One read-only command and one pure parser. Absence is a value, not an error. */
export interface Fact<T> {
  readonly script: Script;
  readonly parse: (output: FactOutput) => T;
  readonly stdin?: string;
  /** It starts a large program or waits on a network, so it runs beside the other facts of its batch. */
  readonly slow?: boolean;
  readonly timeoutSeconds?: number;
}

export type FactOptions = Pick<Fact<unknown>, 'stdin' | 'slow' | 'timeoutSeconds'>;

export function fact<T>(script: Script, parse: (output: FactOutput) => T, options: FactOptions = {}): Fact<T> {
  return { script, parse, ...options };
}
