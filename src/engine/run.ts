import { once } from 'node:events';
import { InputError, type InputProblem } from '../inventory/errors.js';
import type { Host } from '../inventory/model.js';
import { checkContext } from './check.js';
import { Consent } from './consent.js';
import type { CheckContext } from './context.js';
import { Converger } from './converge.js';
import { Refusal } from './errors.js';
import {
  concluded,
  stepId,
  stepResult,
  type Outcome,
  type Step,
  type StepId,
  type StepResult,
  type Summary,
} from './events.js';
import type { Fleet } from './fleet.js';
import { plan, withGuardsToldOnce, type DrainCost, type PlannedStep } from './plan.js';
import type { DisruptionHook, Outage } from './turns.js';
import { schedule } from './schedule.js';
import { Tally } from './tally.js';
import type { Play, Risk } from './task.js';

export interface RunRequest {
  /** Already narrowed by `--limit` and tags. `needs` and `after` name only earlier plays. */
  readonly plays: readonly Play[];
  /** Only plan. */
  readonly check?: boolean;
  /** Hosts to lock though no play names them, such as the control planes under `--limit`. */
  readonly alsoLock?: readonly Host[];
  /** Kinds of risk that are granted as a whole. */
  readonly allow?: readonly Risk[];
  /** Asked once, before any write, about the other planned risks. A yes covers only the changes in `steps`. */
  readonly confirm?: (risks: readonly Risk[], steps: readonly StepResult[]) => Promise<boolean>;
  /** Why a host is to be left alone, if it is. The run then goes on as if `--limit` had left it out. */
  readonly reasonToSpare?: (context: CheckContext) => Promise<string | undefined>;
  /** Sees what the checks found, before any question or write. False ends the run as declined. */
  readonly approve?: (steps: readonly StepResult[]) => Promise<boolean>;
  readonly aroundDisruption?: DisruptionHook;
  readonly outage?: Outage;
  readonly drainCost?: DrainCost;
}

/** Connect, check everything, ask, apply. Each stage tells what it found through the fleet's events. */
export async function run(fleet: Fleet, request: RunRequest): Promise<Summary> {
  const named = new Set(request.plays.flatMap((play) => play.hosts).map((host) => host.name));
  const hosts = fleet.reader.inventory.hosts.filter((host) => named.has(host.name));
  const tally = new Tally(fleet, hosts);
  const finished = new AbortController();
  const interrupted = once(fleet.signal, 'abort', { signal: finished.signal }).catch(() => undefined);
  try {
    const outcome = await Promise.race([execute(fleet, request, hosts, tally), interrupted.then(() => undefined)]);
    return tally.finish(fleet.signal.aborted ? 'interrupted' : outcome);
  } finally {
    finished.abort();
  }
}

async function execute(fleet: Fleet, request: RunRequest, hosts: Host[], tally: Tally): Promise<Outcome | undefined> {
  const names = hosts.map((host) => host.name);
  const report = (step: PlannedStep): void => tally.record(step.host, stepId(step), step);

  await prepare(fleet, request.plays);
  fleet.emit({ type: 'phase', phase: 'connect', hosts: names });
  const spared = new Map<Host, string>();
  const askAbout = async (host: Host): Promise<void> => {
    const reason = hosts.includes(host) ? await request.reasonToSpare?.(checkContext(fleet, host)) : undefined;
    if (reason) spared.set(host, reason);
  };
  const faults = await connect(fleet, [...new Set([...(request.alsoLock ?? []), ...hosts])], !request.check, askAbout);
  for (const [host, error] of faults) {
    if ((!hosts.includes(host) || spared.has(host)) && !(error instanceof Refusal)) continue;
    tally.record(host, connectStep(host), { changes: [], error });
  }
  if ([...faults.values()].some((error) => error instanceof Refusal)) return 'failed';

  for (const [host, skip] of spared) {
    fleet.warn(skip, host.name);
    tally.record(host, connectStep(host), { changes: [], skip });
  }
  fleet.leaveOut([...spared.keys()]);
  const plays = request.plays.map((play): Play => ({ ...play, hosts: play.hosts.filter((host) => !spared.has(host)) }));

  fleet.emit({ type: 'phase', phase: 'check', hosts: names });
  const found = await plan(fleet, plays, (host) => !faults.has(host), request.drainCost);
  const planned = withGuardsToldOnce(found);
  const results = planned.map((step) => stepResult(stepId(step), concluded(step)));
  fleet.emit({ type: 'plan', steps: results });
  const unreached = [...faults].filter(([host]) => hosts.includes(host) && !spared.has(host));
  const unread = unreached.map(([host, error]) => stepResult(connectStep(host), { changes: [], error }));
  if ((await request.approve?.(fleet.redactor.data([...unread, ...results]))) === false) return 'declined';
  if (request.check) return void planned.map(concluded).forEach(report);

  const refused = planned.filter((step) => step.error instanceof Refusal);
  if (refused.length > 0) return void refused.forEach(report);

  const consent = new Consent(request.allow);
  const risks = new Set(
    planned.flatMap((step) => consent.lacking(step, step.changes).flatMap(({ risk }) => risk ?? [])),
  );
  if (risks.size > 0 && !(await request.confirm?.([...risks], fleet.redactor.data(results)))) return 'declined';
  for (const step of found) consent.grant(step, [...(step.guardChanges ?? []), ...step.changes]);

  fleet.emit({ type: 'phase', phase: 'apply', hosts: names });
  const converger = new Converger(fleet, consent, request.aroundDisruption, request.outage);
  const keyOf = ({ host, play, task }: Step): string =>
    [host.name, plays.indexOf(play), play.tasks.indexOf(task)].join();
  const plannedFor = new Map(planned.map((step) => [keyOf(step), step]));
  await schedule({
    plays,
    outage: request.outage,
    unreachable: new Set(faults.keys()),
    converge: (step) => converger.converge(step, plannedFor.get(keyOf(step))).then(concluded),
    report: (step, findings, durationMs) => tally.record(step.host, stepId(step), findings, durationMs),
  });
  return undefined;
}

function connectStep({ name }: Host): StepId {
  return { host: name, play: 'connect', task: 'connect', title: 'Connect' };
}

/** Returns the error of each host that could not be reached or locked. `ask` shares a round trip with a host's lock. */
async function connect(
  fleet: Fleet,
  hosts: readonly Host[],
  lock: boolean,
  ask: (host: Host) => Promise<void>,
): Promise<Map<Host, unknown>> {
  const faults = new Map<Host, unknown>();
  const each = (group: readonly Host[], action: (host: Host) => Promise<unknown>): Promise<unknown> =>
    Promise.all(group.map((host) => action(host).catch((error: unknown) => faults.set(host, error))));

  await each(hosts, (host) => fleet.machine(host).shell());
  const reachable = hosts.filter((host) => !faults.has(host));
  const unreachable = [...faults.keys()];
  // One host is locked ahead of the rest, so that of two runs that start together one wins them all.
  for (const group of lock ? [reachable.slice(0, 1), reachable.slice(1)] : [reachable]) {
    await each(group, (host) => Promise.all([lock && fleet.machine(host).lock(), ask(host)]));
    if (group.some((host) => faults.get(host) instanceof Refusal)) return faults;
  }
  // Such a host keeps its own error, if it cannot be told whether to spare it.
  await Promise.allSettled(unreachable.map(ask));
  return faults;
}

/** Lets tasks resolve what they can before any connection. Throws the problems of each one's first bad host together. */
export async function prepare(fleet: Fleet, plays: readonly Play[]): Promise<void> {
  const problems: InputProblem[] = [];
  for (const { hosts, tasks } of plays) {
    for (const task of tasks.filter((one) => one.prepare)) {
      for (const host of hosts) {
        try {
          await task.prepare?.(fleet.reader, host);
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
          problems.push(...error.problems.map(({ at, message }) => ({ at, message: `${message} (for ${host.name})` })));
          break;
        }
      }
    }
  }
  if (problems.length > 0) throw new InputError(fleet.redactor.data(problems));
}
