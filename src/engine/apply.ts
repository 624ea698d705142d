import type { Host } from '../inventory/model.js';
import { checkContext, present } from './check.js';
import type { ApplyContext, HostWriter } from './context.js';
import type { Fleet } from './fleet.js';
import { waitFor } from './wait.js';
import { hostWriter, type Origin } from './writer.js';

/** Lends `action` the means to write, and afterwards forgets the facts of every host that it touched. */
export async function withWriteAccess<T>(
  fleet: Fleet,
  host: Host,
  origin: Origin,
  action: (context: ApplyContext) => Promise<T>,
): Promise<T> {
  const touched = new Set<Host>();
  const progress = (text: string): void => fleet.emit({ type: 'progress', ...origin, text });
  const on = (target: Host): HostWriter => {
    touched.add(target);
    return hostWriter(fleet, target, origin);
  };

  const contextOn = (target: Host): ApplyContext => ({
    ...checkContext(fleet, target),
    ...on(target),
    on,
    progress,
    waitFor: (what, seconds, probe, watch) => waitFor({ what, seconds, probe, watch, progress, signal: fleet.signal }),
    async converge(resources, other = target) {
      const context = contextOn(other);
      for (const resource of present(resources)) {
        for (const change of await resource(context)) await change.apply(context);
      }
    },
  });

  try {
    return await action(contextOn(host));
  } finally {
    for (const target of touched) fleet.machine(target).facts.forget();
  }
}
