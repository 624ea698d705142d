import type { Host } from '../inventory/model.js';
import { checkContext, checkTask, followedBy } from './check.js';
import type { Fleet } from './fleet.js';
import type { Findings, Step } from './step.js';
import type { Change, Play } from './task.js';

export type PlannedStep = Step & Findings;

/** Checks every task on every host at once. Nothing here can write. */
export function plan(fleet: Fleet, plays: readonly Play[], inRun: (host: Host) => boolean): Promise<PlannedStep[]> {
  const earlierOn = new Map<Host, Promise<readonly Change[]>>();
  const steps = plays.flatMap((play) => {
    const hosts = play.hosts.filter(inRun).slice(0, play.once ? 1 : undefined);
    return play.tasks.flatMap((task) => hosts.map((host): Step => ({ host, play, task })));
  });
  return Promise.all(
    steps.map((step) => {
      const earlier = earlierOn.get(step.host) ?? Promise.resolve([]);
      const planned = checkTask(checkContext(fleet, step.host, earlier), step.task).then(
        ({ changes, skip }): PlannedStep => ({ ...step, changes, skip }),
        (error: unknown): PlannedStep => ({ ...step, changes: [], error }),
      );
      const own = planned.then(({ changes }) => changes);
      earlierOn.set(step.host, followedBy(earlier, own));
      return planned;
    }),
  );
}
