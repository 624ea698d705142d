import pLimit, { type LimitFunction } from 'p-limit';
import { withWriteAccess } from './apply.js';
import { checkContext, checkResources, checkTask } from './check.js';
import type { ApplyContext } from './context.js';
import { StepError } from './errors.js';
import type { Fleet } from './fleet.js';
import { Rolling, type DisruptionHook } from './rolling.js';
import { stepId, type Findings, type Step } from './step.js';
import { isDisruptive, type Change, type Resource, type Risk } from './task.js';

/** Brings steps about: check, apply the difference, read back. The only place where changes are applied. */
export class Converger {
  readonly #fleet: Fleet;
  readonly #allowed: ReadonlySet<Risk>;
  readonly #hook: DisruptionHook | undefined;
  readonly #forks: LimitFunction;
  readonly #rolling = new Rolling();
  #planIsCurrent = true;

  constructor(fleet: Fleet, allowed: ReadonlySet<Risk>, hook?: DisruptionHook) {
    this.#fleet = fleet;
    this.#allowed = allowed;
    this.#hook = hook;
    this.#forks = pLimit(fleet.forks);
  }

  async converge(step: Step, planned?: Findings): Promise<Findings> {
    if (this.#planIsCurrent && planned?.changes.length === 0) return planned;
    const made: Change[] = [];
    try {
      const context = checkContext(this.#fleet, step.host);
      const { skip, resources, changes } = await checkTask(context, step.task);
      if (changes.length === 0) return { changes, skip };
      this.#planIsCurrent = false;
      await this.#forks(async () => {
        this.#fleet.emit({ type: 'step-start', ...stepId(step) });
        if (changes.some(isDisruptive)) await this.#applyInTurn(step, resources, made);
        else await this.#apply(step, resources, made, false);
      });
      return { changes: made };
    } catch (error) {
      return { changes: made, error };
    }
  }

  async #applyInTurn(step: Step, resources: readonly Resource[], made: Change[]): Promise<void> {
    const origin = { host: step.host.name, task: step.task.id };
    this.#fleet.emit({ type: 'progress', ...origin, text: 'waiting for its turn' });
    await this.#rolling.turn(step.host.name, async () => {
      // Another host's turn may have changed what is left to do here.
      const changes = await checkResources(checkContext(this.#fleet, step.host), resources);
      this.#requireConsent(changes);
      const after = await this.#write(step, async (context) => this.#hook?.(context, changes));
      await this.#apply(step, resources, made, true);
      if (after) await this.#write(step, after);
      // Within the turn, so that a change that does not hold disrupts no further host.
      await this.#readBack(step, made);
    });
  }

  async #apply(step: Step, resources: readonly Resource[], made: Change[], inTurn: boolean): Promise<void> {
    for (const [index, resource] of resources.entries()) {
      const changes = await resource(checkContext(this.#fleet, step.host));
      if (!inTurn && changes.some(isDisruptive)) return this.#applyInTurn(step, resources.slice(index), made);
      this.#requireConsent(changes);
      for (const change of changes) {
        this.#fleet.signal.throwIfAborted();
        await this.#write(step, (context) => {
          context.progress(change.summary);
          return change.apply(context);
        });
        made.push({ ...change, deferred: false });
      }
    }
    if (!inTurn) await this.#readBack(step, made);
  }

  async #readBack(step: Step, made: readonly Change[]): Promise<void> {
    const leavesATrace = (change: Change): boolean => !change.passive && !change.repeats;
    if (!made.some(leavesATrace)) return;
    const { changes } = await checkTask(checkContext(this.#fleet, step.host), step.task);
    const left = changes.filter(leavesATrace);
    if (left.length === 0) return;
    throw new StepError(`the change did not take effect; still to do: ${left.map((c) => c.summary).join('; ')}`, {
      hint: 'Something on the host may be undoing it. `provision plan` shows the difference.',
    });
  }

  #requireConsent(changes: readonly Change[]): void {
    const change = changes.find(({ risk }) => risk && !this.#allowed.has(risk));
    if (!change) return;
    throw new StepError(`a change that the plan did not foresee needs consent: ${change.summary}`, {
      hint: `Run again with --allow ${change.risk}.`,
    });
  }

  #write<T>(step: Step, action: (context: ApplyContext) => Promise<T>): Promise<T> {
    return withWriteAccess(this.#fleet, step.host, { host: step.host.name, task: step.task.id }, action);
  }
}
