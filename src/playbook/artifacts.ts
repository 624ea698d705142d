// What the inventory's own playbooks install and download, as far as that is known without the hosts.
import type { Artifact } from '../cluster/feature.js';
import type { SystemFacts } from '../facts/system.js';
import { getOrAdd } from '../inventory/data.js';
import type { Host } from '../inventory/model.js';
import { loadPlaybook } from './load.js';
import { withGetters, type Surroundings } from './scope.js';
import { ownPlaybooks } from './section.js';
import { KNOWN_ON_HOST, type TemplatedTask } from './templated-task.js';

interface System {
  readonly os: SystemFacts['os'];
  readonly architecture: string;
}

function factsOf({ os, architecture }: System, host: Host): SystemFacts {
  const unknown = (): never => {
    throw new Error(KNOWN_ON_HOST);
  };
  return withGetters({ os, arch: architecture, hostname: host.name } as SystemFacts, {
    kernel: unknown,
    cpus: unknown,
    memoryMb: unknown,
  });
}

/** Each task is rendered for each of its hosts as if that ran each of the systems. */
export async function playbookArtifacts<T extends System>(
  { inventory, conceal, warn }: Omit<Surroundings, 'once'> & { readonly warn: (message: string) => void },
  systems: readonly T[],
): Promise<Map<T, Artifact[]>> {
  const answers = new Map<unknown, unknown>();
  const fleet: Surroundings = {
    inventory,
    conceal,
    once: <V>(compute: () => V): V => getOrAdd(answers, compute, compute) as V,
  };
  const { before, after } = ownPlaybooks(inventory);
  const plays = (await Promise.all([...before, ...after].map((file) => loadPlaybook(file, inventory)))).flat();
  const found = new Map<T, Artifact[]>();
  for (const system of systems) {
    const distinct = new Map<string, Artifact>();
    for (const { hosts, tasks } of plays) {
      for (const task of tasks.map((one): TemplatedTask => one.task)) {
        for (const host of task.artifacts ? hosts : []) {
          const artifacts = await task.artifacts?.(fleet, host, factsOf(system, host));
          if (!artifacts) warn(`only the hosts can tell what the task "${task.title}" needs, so that is left out`);
          for (const one of artifacts ?? []) distinct.set(JSON.stringify(one), one);
        }
      }
    }
    found.set(system, [...distinct.values()]);
  }
  return found;
}
