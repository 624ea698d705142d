import type { Host } from '../inventory/model.js';
import { Blocked, Incomplete, LeftOut } from './errors.js';
import type { Findings, Step } from './events.js';
import { Turns, type Outage } from './turns.js';
import type { Play } from './task.js';

/** How a play ended on a host. `absent`: the host had already dropped out. `spare`: another ran a `once` play. */
type Ending = 'done' | 'failed' | 'absent' | 'spare';

/** Settles when the plays that one waits for have ended, with the reason why it cannot run, if there is one. */
type Gate = Promise<string | undefined>;

export interface Schedule {
  readonly plays: readonly Play[];
  readonly outage?: Outage;
  /** Hosts that are out of the run from the start. */
  readonly unreachable: ReadonlySet<Host>;
  readonly converge: (step: Step) => Promise<Findings>;
  readonly report: (step: Step, findings: Findings, durationMs: number) => void;
}

/** Each host works through its plays in order, and waits for others only where a play says so. */
export async function schedule({ plays, outage, unreachable, converge, report }: Schedule): Promise<void> {
  const previousOn = new Map<Host, Promise<Ending>>();
  const problemOf = new Map<string, Promise<string | undefined>>();
  const stopped = new Map<Host, string>();

  async function runPlay(play: Play, host: Host, obstacle?: string, onChange?: () => void): Promise<Ending> {
    if (obstacle && !stopped.has(host)) stopped.set(host, obstacle);
    const absent = stopped.has(host);
    let incomplete = false;
    for (const task of play.tasks) {
      const step = { host, play, task };
      const reason = stopped.get(host);
      const started = performance.now();
      const findings = reason ? { changes: [], error: new LeftOut(reason) } : await converge(step);
      report(step, findings, Math.round(performance.now() - started));
      if (findings.changes.some(({ passive }) => !passive)) onChange?.();
      if (reason || findings.error === undefined) continue;
      if (findings.error instanceof Incomplete) incomplete = true;
      else
        stopped.set(
          host,
          findings.error instanceof Blocked ? findings.error.message : `${task.id} failed on this host`,
        );
    }
    if (absent) return 'absent';
    return stopped.has(host) || incomplete ? 'failed' : 'done';
  }

  function inBatches(play: Play, gate: Gate): Promise<Ending>[] {
    const batchSize = play.once ? 1 : (play.serial ?? Infinity);
    const endings: Promise<Ending>[] = [];
    let earlierBatches: Promise<Ending[]> = Promise.resolve([]);
    for (const [index, host] of play.hosts.entries()) {
      if (index > 0 && index % batchSize === 0) earlierBatches = Promise.all(endings);
      const ending = Promise.all([gate, earlierBatches, previousOn.get(host)]).then(([problem, before]) => {
        if (unreachable.has(host)) return 'absent';
        if (play.once && before.some((other) => other === 'done' || other === 'failed')) return 'spare';
        const nextHostTakesOver = play.once && stopped.has(host) && index < play.hosts.length - 1;
        if (nextHostTakesOver) return 'absent';
        return runPlay(play, host, problem ?? haltedOn(play, play.hosts[before.indexOf('failed')]));
      });
      endings.push(ending);
    }
    return endings;
  }

  function inTurns(play: Play, gate: Gate): Promise<Ending>[] {
    const turns = new Turns(outage);
    let failedHost: Host | undefined;
    return play.hosts.map(async (host) => {
      const end = await turns.take(host, play.name, Promise.all([gate, previousOn.get(host)]));
      const obstacle = (await gate) ?? haltedOn(play, failedHost);
      let hasChanged = false;
      const ending = unreachable.has(host) ? 'absent' : await runPlay(play, host, obstacle, () => (hasChanged = true));
      if (ending === 'failed') failedHost ??= host;
      end(hasChanged);
      return ending;
    });
  }

  for (const play of plays) {
    const ended = (names: readonly string[] = []): Promise<(string | undefined)[]> =>
      Promise.all(names.map((name) => problemOf.get(name) ?? Promise.resolve(undefined)));
    const gate = Promise.all([ended(play.needs), ended(play.after)]).then(([problems]) => problems.find(Boolean));
    const endings = (play.rolling ? inTurns : inBatches)(play, gate);
    for (const [index, ending] of endings.entries()) previousOn.set(play.hosts[index] as Host, ending);
    // A play that --limit or tags left without hosts ends only after all that is before it, so the order holds.
    const before = play.hosts.length === 0 ? [...previousOn.values()] : [];
    const problem = Promise.all([gate, ...before]).then(async () => describeProblem(play, await Promise.all(endings)));
    problemOf.set(play.name, problem);
  }
  await Promise.all(previousOn.values());
}

function haltedOn(play: Play, host: Host | undefined): string | undefined {
  return host && `"${play.name}" halted on ${host.name}`;
}

function describeProblem(play: Play, endings: readonly Ending[]): string | undefined {
  if (play.once && endings.includes('done')) return undefined;
  const missing = play.hosts.filter((_, index) => endings[index] === 'failed' || endings[index] === 'absent');
  if (missing.length === 0) return undefined;
  return `it needs "${play.name}", which did not finish on ${missing.map((host) => host.name).join(', ')}`;
}
