import pLimit from 'p-limit';
import type { Host } from '../inventory/model.js';
import type { ApplyContext, FleetReader } from './context.js';
import type { Change } from './task.js';

export type AfterDisruption = (context: ApplyContext) => Promise<void>;

/** Readies a host for disruptive changes, and returns what brings it back into service. */
export type DisruptionHook = (context: ApplyContext, changes: readonly Change[]) => Promise<AfterDisruption>;

/** Which hosts may be disrupted at the same time. Without this, each goes alone. */
export interface Outage {
  readonly most: number;
  /** False for a host that always goes alone. */
  readonly mayShare: (host: Host) => boolean;
  /** Whether all these hosts can be spared now, given the state of the others. */
  readonly canSpare: (fleet: FleetReader, hosts: readonly Host[]) => Promise<boolean>;
}

/** Ends a turn. `hasWorked` says that the host went through the change and came back. */
type EndTurn = (hasWorked: boolean) => void;

interface Turn {
  readonly host: Host;
  readonly isAlone: boolean;
  readonly ended: Promise<void>;
}

/** Gives hosts their turns in the order in which they ask. A change is tried on one host before several take it. */
export class Turns {
  readonly #queue = pLimit(1);
  readonly #open = new Set<Turn>();
  readonly #proven = new Set<string>();

  constructor(
    private readonly outage?: Pick<Outage, 'most' | 'mayShare'>,
    private readonly canSpare?: (hosts: readonly Host[]) => Promise<boolean>,
  ) {}

  /** `change` names what is done in the turn. The hosts behind this one wait too while `ready` is pending. */
  take(host: Host, change: string, ready?: Promise<unknown>): Promise<EndTurn> {
    return this.#queue(async () => {
      await ready;
      const mayShare = this.outage?.mayShare(host) === true;
      const isAlone = (): boolean => !mayShare || !this.#proven.has(change);
      while (this.#open.size > 0) {
        const oneEnds = Promise.race([...this.#open].map(({ ended }) => ended));
        if (!isAlone() && (await this.#hasRoomFor(host))) break;
        await oneEnds;
      }
      let end: () => void;
      const turn = { host, isAlone: isAlone(), ended: new Promise<void>((resolve) => (end = resolve)) };
      this.#open.add(turn);
      return (hasWorked) => {
        if (hasWorked && mayShare) this.#proven.add(change);
        this.#open.delete(turn);
        end();
      };
    });
  }

  async #hasRoomFor(host: Host): Promise<boolean> {
    const open = [...this.#open];
    if (open.length >= (this.outage?.most ?? 1) || open.some((turn) => turn.isAlone || turn.host === host))
      return false;
    // If the others' state cannot be read, the host waits and goes alone.
    return this.canSpare?.([...open.map((turn) => turn.host), host]).catch(() => false) ?? true;
  }
}
