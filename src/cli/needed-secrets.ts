import type { Play } from '../engine/task.js';
import { builtInTasks, features } from '../tasks/features.js';

/** Sections that only their own feature's tasks read. The others, such as `mirrors`, serve any built-in task. */
const PRIVATE_SECTION = /^(db2|addons)(\.|$)/;

/** The inventory keys whose secrets these plays may use, so that adding a worker does not need Db2's password. */
export function secretsFor(plays: readonly Play[]): string[] {
  const ids = new Set(plays.flatMap((play) => (play.hosts.length > 0 ? play.tasks.map((task) => task.id) : [])));
  const anyBuiltIn = [...ids].some((id) => builtInTasks.has(id));
  return features.flatMap(({ sections = [], tasks }) => {
    const runs = tasks.some((task) => ids.has(task.id));
    return sections.map(({ key }) => key).filter((key) => runs || (anyBuiltIn && !PRIVATE_SECTION.test(key)));
  });
}
