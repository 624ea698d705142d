import { StepError } from './errors.js';
import type { Step } from './events.js';
import type { Change, ChangeNote, Risk } from './task.js';

/** What the user has agreed to: whole kinds of risk by a flag, and single changes at the prompt. */
export class Consent {
  readonly #kinds: ReadonlySet<Risk>;
  readonly #shown = new Set<string>();

  constructor(kinds: readonly Risk[] = []) {
    this.#kinds = new Set(kinds);
  }

  /** Those of the changes that have a risk which nobody has agreed to. */
  lacking(step: Step, changes: readonly Change[]): Change[] {
    const isShown = (change: Change): boolean => keysOf(step, change).every((key) => this.#shown.has(key));
    return changes.filter((change) => change.risk && !this.#kinds.has(change.risk) && !isShown(change));
  }

  grant(step: Step, changes: readonly Change[]): void {
    for (const key of this.lacking(step, changes).flatMap((change) => keysOf(step, change))) this.#shown.add(key);
  }

  require(step: Step, changes: readonly Change[]): void {
    const [change] = this.lacking(step, changes);
    if (!change) return;
    throw new StepError(`a change that the plan did not foresee needs consent: ${change.summary}`, {
      hint: [`Run again with --allow ${change.risk}.`, ...waysToKeep([change])].join(' '),
    });
  }
}

/** The other answer to a question about `restrict`, as a sentence. There is none if no change names a setting. */
export function waysToKeep(changes: readonly ChangeNote[]): string[] {
  const lines = [...new Set(changes.flatMap(({ keep }) => (keep ? `\`${keep}\`` : [])))];
  return lines.length > 0 ? [`To keep things as they are, set ${lines.join(' and ')} in the inventory.`] : [];
}

/** A play that runs once may move to another host, so its consent is not tied to one. */
function keysOf({ host, play, task }: Step, { risk, summary, affects }: Change): string[] {
  const subjects = affects?.length ? affects : [summary];
  return subjects.map((subject) => JSON.stringify([play.name, task.id, play.once || host.name, risk, subject]));
}
