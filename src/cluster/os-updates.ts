import { lastLines, StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { hostPlatform } from '../platform/index.js';
import type { UpdateScope } from '../platform/platform.js';

const NAMES_SHOWN = 10;

export function someOf(names: readonly string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** The OS's packages are up to date, apart from those of Kubernetes and the runtime. */
export function osUpdates(scope: UpdateScope): Resource {
  return async (context) => {
    const platform = await hostPlatform(context);
    const [found, earlier] = await Promise.all([context.read(platform.updates(scope)), context.earlierChanges()]);
    if ('problem' in found && earlier.length === 0) {
      throw new StepError('cannot list the updates', { output: lastLines(found.problem) });
    }
    if ('names' in found && found.keptBack?.length) {
      context.warn(
        `the updates of ${someOf(found.keptBack)} are kept back, by a hold, a phased release or what they depend on`,
      );
    }
    if ('names' in found && found.names.length === 0) return [];
    return [
      {
        summary: 'names' in found ? `update ${someOf(found.names)}` : 'update the OS',
        deferred: 'problem' in found,
        affects: ['OS'],
        packages: 'names' in found ? found.names : [],
        apply: (host) => platform.update(host, scope),
      },
    ];
  };
}
