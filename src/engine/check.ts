import type { Host } from '../inventory/model.js';
import type { CheckContext } from './context.js';
import { StepError } from './errors.js';
import type { Fleet } from './fleet.js';
import { guarded } from './guards.js';
import { RISKS, type Change, type Resource, type Resources, type Skip, type Task, type Write } from './task.js';

type Pending = Promise<readonly Change[]>;

export interface Checked {
  readonly skip?: string;
  /** Why the check could not read all that it compares. */
  readonly unread?: string;
  readonly access?: string;
  readonly resources: readonly Resource[];
  readonly changes: readonly Change[];
}

/** With `fresh`, its reads of the host bypass the cache, as a change's own reads do. */
export function checkContext(fleet: Fleet, host: Host, earlier?: Pending, fresh = false): CheckContext {
  return {
    ...fleet.reader,
    ...fleet.hostReader(host, fresh),
    on: (other) => fleet.hostReader(other, fresh),
    warn: (message) => fleet.warn(message, host.name),
    earlierChanges: () => earlier ?? Promise.resolve([]),
    // Only `checkTask` gives a verdict on a whole step.
    cannotTell: () => undefined,
    tellAccess: () => undefined,
  };
}

/** A JavaScript task has no compiler, and a list entry that is no resource must not pass for "nothing to do". */
export function present(resources: Resources): Resource[] {
  if (resources.some((entry) => entry && typeof entry !== 'function')) {
    throw new StepError('a task must return a list of resources, each a function that returns changes');
  }
  return resources.filter((entry) => typeof entry === 'function');
}

/** Runs one resource's check. A misspelt or hidden risk would otherwise get past the question. */
export async function changesOf(resource: Resource, context: CheckContext): Pending {
  const changes = await resource(context);
  for (const { summary, risk, passive, apply } of changes as readonly Partial<Write>[]) {
    if (!summary || typeof apply !== 'function') throw new StepError('a change needs a summary and an apply function');
    if (risk && (passive || !RISKS.includes(risk))) throw new StepError(`"${summary}" cannot have the risk "${risk}"`);
  }
  return changes;
}

/** Adds one check's changes to those before it. A check that fails plans nothing. */
export async function followedBy(earlier: Pending, next: Pending): Pending {
  const [before, added] = await Promise.all([earlier, next.catch(() => [])]);
  return added.length > 0 ? [...before, ...added] : before;
}

/** Starts every resource's check at once, so that their facts share round trips. */
export async function checkResources(context: CheckContext, resources: Resources): Pending {
  let earlier = context.earlierChanges();
  const checks = present(resources).map((resource) => {
    const before = earlier;
    const check = changesOf(resource, { ...context, earlierChanges: () => before });
    earlier = followedBy(before, check);
    return check;
  });
  return (await Promise.all(checks)).flat();
}

/** A task's resources with its guards attached. Code that wraps a task calls this, and never `task.resources`. */
export async function resourcesOf(task: Task, context: CheckContext): Promise<Resource[] | Skip> {
  const given = await task.resources(context);
  const wanted: unknown = typeof given === 'function' ? [given] : given;
  if (Array.isArray(wanted)) return present(wanted).map((resource) => guarded(task.guards ?? [], resource));
  if ((wanted as Skip | undefined)?.skip) return wanted as Skip;
  throw new StepError('a task must return a list of resources, or skip(reason)');
}

export async function checkTask(reader: CheckContext, task: Task): Promise<Checked> {
  let unread: string | undefined;
  let access: string | undefined;
  const context: CheckContext = {
    ...reader,
    cannotTell: (reason) => void (unread ??= reason),
    tellAccess: (text) => void (access = text),
  };
  const resources = await resourcesOf(task, context);
  if ('skip' in resources) return { skip: resources.skip, unread, resources: [], changes: [] };
  const changes = await checkResources(context, resources);
  return { resources, changes, unread, access };
}
