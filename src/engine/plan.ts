import pLimit from 'p-limit';
import { getOrAdd } from '../inventory/data.js';
import type { Host } from '../inventory/model.js';
import { checkContext, checkTask, followedBy, type Checked } from './check.js';
import type { CheckContext } from './context.js';
import { LeftOut, Refusal, thrown, WrongInventory } from './errors.js';
import type { Findings, Step } from './events.js';
import type { Fleet } from './fleet.js';
import { checkGuards, guardsOf } from './guards.js';
import type { Change, Play } from './task.js';

export interface PlannedStep extends Step, Findings {
  /** The changes that its guards ask for, or their refusal. */
  readonly guardChanges?: readonly Change[];
  readonly refusedByGuard?: boolean;
}

/** Says what a drain of the host would cost, if anything. It refuses one that the cluster cannot afford. */
export type DrainCost = (context: CheckContext) => Promise<string | undefined>;

/** The cost may have changed by the host's turn, as pods move, so consent stays tied to what the change was about. */
async function withDrainCost(
  context: CheckContext,
  changes: readonly Change[],
  costOf?: DrainCost,
): Promise<readonly Change[]> {
  const first = changes.find(({ drains }) => drains);
  const cost = first && (await costOf?.(context));
  if (!cost) return changes;
  return changes.map((change) =>
    change === first && !change.passive
      ? {
          ...change,
          summary: `${change.summary}; ${cost}`,
          affects: change.affects?.length ? change.affects : [change.summary],
        }
      : change,
  );
}

/** Checks that are under way take much more memory than their results, so a large fleet is checked some hosts at a time. */
const STEPS_AT_ONCE = 1000;
const FEWEST_HOSTS_AT_ONCE = 16;

/** Checks all tasks of a host at once, and many hosts at a time. Nothing here can write. */
export async function plan(
  fleet: Fleet,
  plays: readonly Play[],
  inRun: (host: Host) => boolean,
  drainCost?: DrainCost,
): Promise<PlannedStep[]> {
  const steps = plays.flatMap((play) => {
    const hosts = play.hosts.filter(inRun).slice(0, play.once ? 1 : undefined);
    return play.tasks.flatMap((task) => hosts.map((host): Step => ({ host, play, task })));
  });
  const stepsOn = new Map<Host, Step[]>();
  for (const step of steps) getOrAdd(stepsOn, step.host, () => []).push(step);

  const planned = new Map<Step, PlannedStep>();
  const checkHost = (own: readonly Step[]): Promise<unknown> => {
    let earlier: Promise<readonly Change[]> = Promise.resolve([]);
    const checks = own.map(async (step) => {
      const context = checkContext(fleet, step.host, earlier);
      const checked = checkTask(context, step.task);
      earlier = followedBy(
        earlier,
        checked.then(({ changes }) => changes),
      );
      planned.set(step, await planStep(context, step, checked, drainCost));
    });
    return Promise.all(checks);
  };
  const stepsPerHost = steps.length / stepsOn.size || 1;
  const limit = pLimit(Math.max(FEWEST_HOSTS_AT_ONCE, Math.floor(STEPS_AT_ONCE / stepsPerHost)));
  await Promise.all([...stepsOn.values()].map((own) => limit(checkHost, own)));
  return steps.flatMap((step) => planned.get(step) ?? []);
}

async function planStep(
  context: CheckContext,
  step: Step,
  checked: Promise<Checked>,
  drainCost?: DrainCost,
): Promise<PlannedStep> {
  let found: Checked | undefined;
  try {
    found = await checked;
    const { skip, unread, access } = found;
    const changes = await withDrainCost(context, found.changes, drainCost);
    return { ...step, changes, skip, unread, access, guardChanges: await checkGuards(context, guardsOf(changes)) };
  } catch (error) {
    return { ...step, changes: [], error: thrown(error), refusedByGuard: found && error instanceof Refusal };
  }
}

/** The plan as it is shown. Many steps share a guard, and only the first of them tells what the guard found. */
export function withGuardsToldOnce(steps: readonly PlannedStep[]): PlannedStep[] {
  const cause = steps.find(({ error }) => error instanceof WrongInventory);
  if (cause) return [cause];
  const told = new Set<unknown>();
  return steps.map((step) => {
    const { host, error, guardChanges = [] } = step;
    if (error instanceof Refusal) {
      const words = `${host.name}: ${error.message}`;
      const isTold = step.refusedByGuard ? told.has(host) || told.has(error) : told.has(words);
      if (isTold) return { ...step, error: new LeftOut('an earlier step was refused') };
      told.add(host).add(error).add(words);
    }
    const changes = [...guardChanges.filter(({ summary }) => !told.has(summary)), ...step.changes];
    for (const { summary, risk } of changes) if (risk) told.add(summary);
    return { ...step, changes };
  });
}
