import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Host } from '../inventory/model.js';
import { changesOf, checkContext, checkResources, checkTask, present, type Checked } from './check.js';
import type { Consent } from './consent.js';
import type { ApplyContext, CheckContext, FleetReader, HostWriter } from './context.js';
import { Incomplete, StepError, thrown } from './errors.js';
import { stepId, type Findings, type Step } from './events.js';
import type { Fleet } from './fleet.js';
import { checkGuards, guardsOf } from './guards.js';
import { Turns, type DisruptionHook, type Outage } from './turns.js';
import { isDisruptive, type Change, type Guard, type Resource } from './task.js';
import { waitFor } from './wait.js';
import { hostWriter, type Origin } from './writer.js';

/** How long a check may be unable to tell, as it is while an API server that an earlier step restarted comes up. */
const UNREAD_SECONDS = 60;

/** Lends `action` the means to write, and afterwards forgets the facts of every host that it touched. */
export async function withWriteAccess<T>(
  fleet: Fleet,
  host: Host,
  origin: Origin,
  action: (context: ApplyContext) => Promise<T>,
  converge: ApplyContext['converge'],
): Promise<T> {
  const touched = new Set<Host>();
  const progress = (text: string): void => fleet.emit({ type: 'progress', ...origin, text });
  const on = (target: Host): HostWriter => {
    touched.add(target);
    return hostWriter(fleet, target, origin);
  };
  const wait: ApplyContext['waitFor'] = (what, seconds, probe, watch) =>
    waitFor({ what, seconds, probe, watch, progress, signal: fleet.signal });
  const pause = (seconds: number): Promise<void> => sleep(seconds * 1000, undefined, { signal: fleet.signal });
  try {
    return await action({ ...checkContext(fleet, host), ...on(host), on, progress, waitFor: wait, pause, converge });
  } finally {
    for (const target of touched) fleet.machine(target).facts.forget();
  }
}

/** One step while its changes are being made. */
interface Work {
  readonly step: Step;
  /** The host whose step reports this work. A nested change may be made on another. */
  readonly reportedOn: string;
  readonly made: Change[];
  /** The guards that have passed in this step. */
  readonly passed: Set<Guard>;
  /** It is this host's turn for disruptive changes. */
  readonly inTurn: boolean;
  /** The change that asked for these resources through `context.converge`. */
  readonly parent?: Pick<Change, 'risk' | 'passive'>;
}

/** Brings steps about: check, apply the difference, read back. The only place where changes are applied. */
export class Converger {
  readonly #fleet: Fleet;
  readonly #consent: Consent;
  readonly #hook: DisruptionHook | undefined;
  readonly #forks: LimitFunction;
  readonly #turns: Turns;
  /** The risky changes that this run has begun, by summary, so that one which many guards ask for is made once. */
  readonly #begun = new Map<string, Promise<unknown>>();
  #planIsCurrent = true;
  /** A step has failed or could not tell, so the run has failed, and no check is worth waiting for. */
  #failed = false;

  constructor(fleet: Fleet, consent: Consent, hook?: DisruptionHook, outage?: Outage) {
    this.#fleet = fleet;
    this.#consent = consent;
    this.#hook = hook;
    this.#forks = pLimit(fleet.forks);
    const afresh = (): FleetReader => ({ ...fleet.reader, on: (host) => fleet.hostReader(host, true) });
    this.#turns = new Turns(outage, outage && ((hosts) => outage.canSpare(afresh(), hosts)));
  }

  async converge(step: Step, planned?: Findings): Promise<Findings> {
    const findings = this.#planIsCurrent && planned?.changes.length === 0 ? planned : await this.#carryOut(step);
    this.#failed ||= findings.error !== undefined || findings.unread !== undefined;
    if (step.play.rolling && findings.error !== undefined) this.#fleet.reader.rollout.halt(step.host);
    return findings;
  }

  async #carryOut(step: Step): Promise<Findings> {
    const work: Work = { step, reportedOn: step.host.name, made: [], passed: new Set(), inTurn: false };
    try {
      const { skip, resources, changes, unread, access } = await this.#check(work);
      if (changes.length === 0) return { changes, skip, unread, access };
      this.#planIsCurrent = false;
      await this.#forks(async () => {
        this.#fleet.emit({ type: 'step-start', ...stepId(step) });
        await (changes.some(isDisruptive) ? this.#applyInTurn(work, resources) : this.#apply(work, resources));
      });
      return { changes: work.made, access };
    } catch (error) {
      return { changes: work.made, error: thrown(error) };
    }
  }

  /** Checks the step, and again for a while if it could not tell and has no wait of its own to offer. */
  async #check(work: Work): Promise<Checked> {
    const { step, reportedOn } = work;
    let checked = await checkTask(this.#reader(work), step.task);
    const obstacle = (): string | undefined =>
      checked.changes.length > 0 || this.#failed ? undefined : checked.unread;
    if (obstacle() === undefined) return checked;
    const deadline = performance.now() + UNREAD_SECONDS * 1000;
    await waitFor({
      what: 'what the step compares',
      seconds: Infinity,
      signal: this.#fleet.signal,
      progress: (text) => this.#fleet.emit({ type: 'progress', host: reportedOn, task: step.task.id, text }),
      probe: async () => {
        this.#fleet.forgetFacts();
        checked = await checkTask(this.#reader(work), step.task);
        return performance.now() > deadline || (obstacle() ?? true);
      },
    });
    return checked;
  }

  async #applyInTurn(waiting: Work, resources: readonly Resource[]): Promise<void> {
    const work = { ...waiting, inTurn: true };
    const { host, task } = work.step;
    this.#fleet.emit({ type: 'progress', host: work.reportedOn, task: task.id, text: 'waiting for its turn' });
    const end = await this.#turns.take(host, task.id);
    const madeBefore = work.made.length;
    const { rollout } = this.#fleet.reader;
    rollout.out.add(host.name);
    try {
      rollout.requireGoingOn();
      // Another host's turn may have changed what is left to do here.
      const changes = await checkResources(this.#reader(work), resources);
      await this.#admit(work, changes);
      const after = await this.#write(work, async (context) => this.#hook?.(context, changes));
      // Another host may have failed while this one was being drained.
      const goesOn = !rollout.isHalted;
      if (goesOn) await this.#apply(work, resources);
      if (after) await this.#write(work, after);
      if (!goesOn) rollout.requireGoingOn();
      // The read-back is inside the turn, so that a change that does not hold disrupts no further host.
      await this.#readBack(work);
    } catch (error) {
      rollout.halt(host);
      throw error;
    } finally {
      rollout.out.delete(host.name);
      end(work.made.slice(madeBefore).some(isDisruptive));
    }
  }

  async #apply(work: Work, resources: readonly Resource[]): Promise<void> {
    for (const [index, resource] of resources.entries()) {
      const changes = await changesOf(resource, this.#reader(work));
      if (!work.inTurn && changes.some(isDisruptive)) return this.#applyInTurn(work, resources.slice(index));
      await this.#admit(work, changes);
      for (const change of changes) await this.#make(work, change);
    }
    if (!work.inTurn) await this.#readBack(work);
  }

  /** Every change passes here before it is made: its guards must pass, and its risk must have consent. */
  async #admit(work: Work, changes: readonly Change[]): Promise<void> {
    const guards = guardsOf(changes).filter((guard) => !work.passed.has(guard));
    const first = await checkGuards(this.#reader(work), guards);
    const due = [...first.filter(({ summary }) => !this.#begun.has(summary)), ...changes];
    this.#consent.require(
      work.step,
      due.filter(({ risk }) => risk !== work.parent?.risk),
    );
    for (const change of first) await (this.#begun.get(change.summary) ?? this.#make(work, change));
    for (const guard of guards) work.passed.add(guard);
  }

  async #make(work: Work, change: Change): Promise<void> {
    this.#fleet.signal.throwIfAborted();
    const making = this.#write(
      work,
      (context) => {
        if (!work.parent) context.progress(change.summary);
        return change.apply(context);
      },
      change,
    );
    if (change.risk) this.#begun.set(change.summary, making);
    await making;
    // A nested change is reported as a part of its parent, unless the parent is reported as no change at all.
    if (!work.parent || work.parent.passive) work.made.push({ ...change, deferred: false });
  }

  async #readBack(work: Work): Promise<void> {
    const leavesATrace = (change: Change): boolean => !change.passive && !change.repeats;
    if (work.parent || !work.made.some(leavesATrace)) return;
    const { changes, unread } = await this.#check(work);
    if (unread !== undefined && changes.length === 0) throw new Incomplete(unread);
    const left = changes.filter(leavesATrace);
    if (left.length === 0) return;
    throw new StepError(`the change did not take effect; still to do: ${left.map((c) => c.summary).join('; ')}`, {
      hint: 'Something on the host may be undoing it. `provision plan` shows the difference.',
    });
  }

  #reader({ step, parent }: Work): CheckContext {
    return checkContext(this.#fleet, step.host, undefined, parent !== undefined);
  }

  #write<T>(work: Work, action: (context: ApplyContext) => Promise<T>, parent: Work['parent'] = {}): Promise<T> {
    const { step, reportedOn } = work;
    return withWriteAccess(
      this.#fleet,
      step.host,
      { host: reportedOn, task: step.task.id },
      action,
      (resources, host = step.host) =>
        this.#apply({ ...work, step: { ...step, host }, passed: new Set(), parent }, present(resources)),
    );
  }
}
