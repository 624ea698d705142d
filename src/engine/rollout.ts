import type { Host } from '../inventory/model.js';
import { LeftOut } from './errors.js';

/** How a run's restarts, reboots and upgrades stand. */
export class Rollout {
  /** The names of the hosts whose turn it is. */
  readonly out = new Set<string>();
  #haltedBy: string | undefined;

  /** No host begins a disruptive change after this. */
  halt(failed: Host): void {
    this.#haltedBy ??= failed.name;
  }

  get isHalted(): boolean {
    return this.#haltedBy !== undefined;
  }

  requireGoingOn(): void {
    if (this.#haltedBy) throw new LeftOut(`the rolling change halted, as it failed on ${this.#haltedBy}`);
  }
}
