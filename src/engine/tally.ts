import type { Host } from '../inventory/model.js';
import { ConnectionError } from '../ssh/connection.js';
import { Blocked, LeftOut, StepError } from './errors.js';
import { stepResult, type Findings, type HostTally, type Outcome, type StepId, type Summary } from './events.js';
import type { Fleet } from './fleet.js';

/** Reports finished steps, and counts them for the summary. */
export class Tally {
  readonly #fleet: Fleet;
  readonly #counts: Map<Host, HostTally>;
  readonly #started = performance.now();
  #troubled = false;
  #hasFailure = false;

  constructor(fleet: Fleet, hosts: readonly Host[]) {
    this.#fleet = fleet;
    const zero = { changed: 0, unchanged: 0, skipped: 0, failed: 0, unreachable: false, roundTrips: 0 };
    this.#counts = new Map(hosts.map((host) => [host, { ...zero }]));
  }

  record(host: Host, id: StepId, findings: Findings, durationMs?: number): void {
    // After Ctrl-C the links are closed under the steps, and their errors say nothing about the hosts.
    if (this.#fleet.signal.aborted) return;
    const result = stepResult(id, { ...findings, error: this.#toReport(findings.error) }, durationMs);
    this.#hasFailure ||= result.status === 'failed';
    const counts = this.#counts.get(host);
    if (counts) {
      counts[result.status] += 1;
      counts.unreachable ||= findings.error instanceof ConnectionError && findings.error.fault !== 'sudo';
    }
    this.#troubled ||= findings.error !== undefined;
    this.#fleet.emit({ type: 'step', ...result });
  }

  /** A run that fails says what failed, so a step that is held up while nothing else has failed is the failure. */
  #toReport(error: unknown): unknown {
    const isFirstCause = error instanceof Blocked && !(error instanceof LeftOut) && !this.#hasFailure;
    return isFirstCause ? new StepError(error.message) : error;
  }

  finish(outcome: Outcome = this.#troubled ? 'failed' : 'done'): Summary {
    const hosts = [...this.#counts].map(([host, counts]): [string, HostTally] => [
      host.name,
      { ...counts, roundTrips: this.#fleet.machine(host).roundTrips },
    ]);
    const durationMs = Math.round(performance.now() - this.#started);
    const summary = { outcome, durationMs, hosts: Object.fromEntries(hosts) };
    this.#fleet.emit({ type: 'summary', ...summary });
    return summary;
  }
}
