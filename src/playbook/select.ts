import type { Play, Task } from '../engine/task.js';
import type { Located } from '../inventory/data.js';
import { describeProblem, InputError, type InputProblem } from '../inventory/errors.js';
import type { Host, Inventory } from '../inventory/model.js';
import { suggest } from '../inventory/nearest.js';

export interface LoadedTask {
  readonly task: Task;
  /** Its id, its play's name, and its own and its play's `tags`. */
  readonly tags: readonly string[];
}

/** A play as its file has it, before `--limit` and tags narrow it. */
export interface LoadedPlay extends Omit<Play, 'tasks'> {
  readonly tasks: readonly LoadedTask[];
  readonly locate: Located['locate'];
  /** The local files that its playbook has read so far. */
  readonly files?: ReadonlySet<string>;
  /** In `up`, whether it is a built-in play or one that they build on. */
  readonly stage?: 'before' | 'built-in';
}

/** Several playbooks concatenate into one. */
export type Playbook = readonly LoadedPlay[];

export interface Selection {
  /** The hosts left by `--limit`. All of them by default. */
  readonly selected?: readonly Host[];
  readonly tags?: readonly string[];
  readonly skipTags?: readonly string[];
}

const SPECIAL_TAGS = ['all', 'always', 'never'];

/** Narrows a playbook to what one run does. A play left with nothing to do stays, without hosts, and counts as done. */
export function selectPlays(playbook: Playbook, inventory: Inventory, selection: Selection = {}): Play[] {
  const { selected = inventory.hosts, tags = [], skipTags = [] } = selection;
  const problems = [...orderProblems(playbook), ...tagProblems(playbook, [...tags, ...skipTags])];
  if (problems.length > 0) throw new InputError(problems);

  // By name, as the inventory's hosts are replaced once their addresses have been discovered.
  const chosen = new Set(selected.map((host) => host.name));
  const current = new Map(inventory.hosts.filter(({ name }) => chosen.has(name)).map((host) => [host.name, host]));
  // `--tags kubeadm-init` must not start etcd without its disk, so a built-in task brings the `before` plays with it.
  const isAskedFor = (entry: LoadedTask): boolean =>
    !entry.tags.includes('always') && isWanted(entry.tags, tags, skipTags);
  const builds = playbook.some((play) => play.stage === 'built-in' && play.tasks.some(isAskedFor));
  return playbook.map(({ name, needs, after, serial, rolling, once, ...play }) => {
    const asked = builds && play.stage === 'before' ? [...tags, 'all'] : tags;
    const tasks = play.tasks.filter((entry) => isWanted(entry.tags, asked, skipTags)).map((entry) => entry.task);
    const hosts = tasks.length > 0 ? play.hosts.flatMap((host) => current.get(host.name) ?? []) : [];
    return { name, hosts, tasks, needs, after, serial, rolling, once };
  });
}

function isWanted(own: readonly string[], tags: readonly string[], skipTags: readonly string[]): boolean {
  if (own.some((tag) => skipTags.includes(tag))) return false;
  if (own.includes('always')) return true;
  if (skipTags.includes('all')) return false;
  if (own.some((tag) => tags.includes(tag))) return true;
  return (tags.length === 0 || tags.includes('all')) && !own.includes('never');
}

function tagProblems(playbook: Playbook, given: readonly string[]): InputProblem[] {
  const known = new Set(playbook.flatMap((play) => [play.name, ...play.tasks.flatMap((entry) => entry.tags)]));
  return given
    .filter((tag) => !known.has(tag) && !SPECIAL_TAGS.includes(tag))
    .map((tag) => ({ message: `no task has the tag "${tag}"${suggest(tag, [...known])}` }));
}

function orderProblems(playbook: Playbook): InputProblem[] {
  const problems: InputProblem[] = [];
  const earlier = new Map<string, LoadedPlay>();
  for (const play of playbook) {
    for (const key of ['needs', 'after'] as const) {
      for (const [index, name] of (play[key] ?? []).entries()) {
        if (earlier.has(name)) continue;
        const message = playbook.some((other) => other.name === name)
          ? `the play "${name}" must come before this one`
          : `no earlier play is named "${name}"${suggest(name, [...earlier.keys()])}`;
        problems.push({ at: play.locate([key, index]), message: `${key}: ${message}` });
      }
    }
    const twin = earlier.get(play.name);
    if (twin) {
      const first = describeProblem({ at: twin.locate(['name']), message: 'give this one another name' });
      problems.push({ at: play.locate(['name']), message: `a play is already named "${play.name}" at ${first}` });
    }
    earlier.set(play.name, play);
  }
  return problems;
}
