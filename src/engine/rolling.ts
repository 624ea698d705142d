import pLimit from 'p-limit';
import type { ApplyContext } from './context.js';
import { Blocked } from './errors.js';
import type { Change } from './task.js';

export type AfterDisruption = (context: ApplyContext) => Promise<void>;

/** Readies a host for disruptive changes, and returns what brings it back into service. */
export type DisruptionHook = (context: ApplyContext, changes: readonly Change[]) => Promise<AfterDisruption>;

/** Lets one host be disrupted at a time, and none after the first that did not come back. */
export class Rolling {
  readonly #turns = pLimit(1);
  #haltedBy: string | undefined;

  async turn<T>(host: string, action: () => Promise<T>): Promise<T> {
    return this.#turns(async () => {
      if (this.#haltedBy) throw new Blocked(`the rolling change halted, as it failed on ${this.#haltedBy}`);
      try {
        return await action();
      } catch (error) {
        this.#haltedBy = host;
        throw error;
      }
    });
  }
}
