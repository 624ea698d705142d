import { checkResources } from '../engine/check.js';
import type { CheckContext } from '../engine/context.js';
import type { Change, Resource, Resources, Risk, Write } from '../engine/task.js';
import { isBelow } from '../facts/paths.js';
import type { Script } from '../ssh/script.js';

/** Several resources as one. Their changes are found together and applied in order. */
export function group(resources: Resources): Resource {
  return (context) => checkResources(context, resources);
}

/** Resources that depend on what is read when their turn comes. */
export function lazily(choose: (context: CheckContext) => Promise<Resources>): Resource {
  return async (context) => checkResources(context, await choose(context));
}

/** The same resource, with a risk or other options on each of its writes. */
export function withChangeOptions(options: Partial<Omit<Write, 'apply'>>, resource: Resource): Resource {
  return async (context) =>
    (await resource(context)).map((found) => (found.passive ? found : { ...found, ...options }));
}

/** Whether an earlier step of the plan changes the host, and so may bring what a check finds missing. */
export async function followsAWrite({ earlierChanges }: CheckContext): Promise<boolean> {
  return (await earlierChanges()).some(({ passive }) => !passive);
}

/** Whether an earlier step of the plan writes this path, or a symlink or a mount on the way to it. */
export async function isRewritten({ earlierChanges }: CheckContext, path: string): Promise<boolean> {
  const written = (await earlierChanges()).flatMap(({ writes = {} }) => Object.keys(writes));
  return written.some((other) => other === path || isBelow(path, other));
}

/** Stands in a plan for what `resource` will find once the earlier steps are done. */
export function deferredChange(resource: Resource, note: Omit<Write, 'apply'>): Change {
  return { ...note, deferred: true, apply: ({ converge }) => converge([resource]) };
}

/** A change that does nothing but ask for consent to the effect of a later change. */
export function consentTo(risk: Risk, summary: string, more: Pick<Write, 'keep' | 'affects'> = {}): Change {
  return { ...more, summary, risk, repeats: true, apply: () => Promise.resolve() };
}

/** A resource for a difference that the task has found by itself. */
export function change(found: Change): Resource {
  return () => Promise.resolve([found]);
}

/** A resource whose change is complete only once a command has run after it. */
export function thenRun(resource: Resource, summary: string, script: Script): Resource {
  return async (context) =>
    (await resource(context)).map((found) => ({
      ...found,
      summary: `${found.summary}, and ${summary}`,
      async apply(host) {
        await found.apply(host);
        await host.run(script);
      },
    }));
}

/** As `change`, for a difference that one command removes. */
export function runOnHost(summary: string, script: Script): Resource {
  return change({ summary, apply: ({ run }) => run(script) });
}

/** Only what the changes of a resource would download. That fills a cache, and so is no drift. */
export function downloadsOf(summary: string, resource: Resource): Resource {
  return async (context) =>
    (await resource(context)).flatMap(({ download, guards }) =>
      download ? { summary, passive: true, guards, apply: download } : [],
    );
}

/** A resource that only keeps a note of provision's own up to date. Its changes are made, but are no drift. */
export function quietly(summary: string, resource: Resource): Resource {
  return async (context) =>
    (await resource(context)).map((found) => ({ summary, passive: true, apply: (host) => found.apply(host) }));
}
