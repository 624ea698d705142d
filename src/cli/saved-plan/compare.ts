import { isDeepStrictEqual } from 'node:util';
import type { SavedStep } from './file.js';

type SavedChange = SavedStep['changes'][number];

const keyOf = ({ host, play, task }: SavedStep): string => JSON.stringify([host, play, task]);
const label = ({ host, task }: SavedStep): string => `${host} ${task}`;

function changesByStep(steps: readonly SavedStep[]): (step: SavedStep) => readonly SavedChange[] {
  const byKey = new Map(steps.map((step) => [keyOf(step), step.changes]));
  return (step) => byKey.get(keyOf(step)) ?? [];
}

const isSame = (left: SavedChange, right: SavedChange): boolean =>
  isDeepStrictEqual(
    [left.summary, left.diff, left.risk, left.deferred],
    [right.summary, right.diff, right.risk, right.deferred],
  );

/**
 * Whether a change is what is left of a step that was begun. Its words may differ, as half of its packages may be there
 * by now. But it has no risk that the step lacked, and no other verb or diff unless the step's details were open.
 */
function isRestOf(saved: readonly SavedChange[], now: SavedChange): boolean {
  const diffWasSeen = now.diff === undefined || saved.some(({ diff, deferred }) => deferred || diff === now.diff);
  const verb = ({ summary }: SavedChange): string | undefined => summary.split(' ')[0];
  const isAlike = saved.some((one) => one.deferred || verb(one) === verb(now));
  return diffWasSeen && isAlike && saved.some(({ risk }) => now.risk === undefined || risk === now.risk);
}

/** How the hosts' plan differs from the saved one, a line each. `resumed`: a run of it has begun and did not finish. */
export function differences(saved: readonly SavedStep[], now: readonly SavedStep[], resumed: boolean): string[] {
  const [savedFor, nowFor] = [changesByStep(saved), changesByStep(now)];
  const added = now.flatMap((step) =>
    step.changes.flatMap((change) => {
      const before = savedFor(step);
      if (before.some((one) => isSame(one, change)) || (resumed && isRestOf(before, change))) return [];
      const isKnown = before.some(({ summary }) => summary === change.summary);
      return `${label(step)}: ${isKnown ? 'differs from the plan' : 'is not in the plan'}: ${change.summary}`;
    }),
  );
  const gone = saved.flatMap((step) =>
    step.changes.flatMap((change) => {
      const isTold = nowFor(step).some(({ summary }) => summary === change.summary);
      return isTold ? [] : `${label(step)}: is no longer due: ${change.summary}`;
    }),
  );
  return resumed ? added : [...added, ...gone];
}
