// How an inventory's own plays fit around the built-in ones.
import { resourcesOf } from '../engine/check.js';
import type { CheckContext } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import type { Play, Resource, Task } from '../engine/task.js';

type Ordered = Pick<Play, 'name' | 'needs' | 'after'>;

/** A name that the user has given a play stays theirs, also when a later release has a play of that name. */
export function builtInNames(builtIn: readonly Ordered[], own: readonly Ordered[]): (name: string) => string {
  const taken = builtIn.map(({ name }) => name).filter((name) => own.some((play) => play.name === name));
  return (name) => (taken.includes(name) ? `provision-${name}` : name);
}

/** A built-in play that waits for the plays of `before` on all their hosts, whichever plays the tags leave. */
export function following<T extends Ordered>(
  play: T,
  before: readonly Ordered[],
  renamed: (name: string) => string,
): T {
  const after = [...before.map(({ name }) => name), ...(play.after ?? []).map(renamed)];
  return { ...play, name: renamed(play.name), needs: play.needs?.map(renamed), after };
}

/** A step that cannot tell usually lets its host go on. Here the built-in plays would build on what may not be there. */
export function stoppingIfUnsure(task: Task): Task {
  const strict = (context: CheckContext): CheckContext => ({
    ...context,
    cannotTell(reason) {
      throw new StepError(`cannot tell what is to be done, as ${reason}`);
    },
  });
  return {
    ...task,
    guards: undefined,
    async resources(context) {
      const wanted = await resourcesOf(task, strict(context));
      if ('skip' in wanted) return wanted;
      return wanted.map(
        (resource): Resource =>
          (inner) =>
            resource(strict(inner)),
      );
    },
  };
}
