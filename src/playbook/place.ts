import type { Task } from '../engine/task.js';
import { isMapping, within, type Located } from '../inventory/data.js';
import { InputError, type InputProblem } from '../inventory/errors.js';
import type { Host, Inventory } from '../inventory/model.js';
import { inFileOrder } from '../inventory/validate.js';
import type { Inclusion } from './levels.js';
import type { Register } from './register.js';
import type { PlayScope } from './scope.js';
import type { LoadedTask } from './select.js';

/** Where in a playbook a task is written. */
export interface Place {
  readonly inventory: Inventory;
  readonly play: PlayScope;
  /** The folder of the task's own file, where its relative paths start. */
  readonly folder: string;
  readonly hosts: readonly Host[];
  /** The includes that lead here, the outermost first, and the real paths of their files. */
  readonly inclusions: readonly Inclusion[];
  readonly chain: readonly string[];
  readonly idPrefix: string;
  readonly titleSuffix: string;
  /** All that the playbook has registered so far. It grows as the tasks are loaded. */
  readonly registers: Register[];
  /** Those of the registers that an include's variables hide. */
  readonly hidden: readonly Register[];
  /** Counts an entry toward the playbook's limit. */
  readonly count: (entry: Located) => void;
  /** What the entry `clean-up` stands for: each feature's clean-up task that the file does not name elsewhere. */
  readonly cleanUps: readonly Task[];
  readonly load: (entry: Located, place: Place) => Promise<LoadedTask[]>;
}

/** The playbook is too large, so loading stops at once. */
export class TooLarge extends InputError {}

/** Loads a list of tasks. */
export async function loadTasks(list: Located, place: Place): Promise<LoadedTask[]> {
  const entries = ((list.data ?? []) as unknown[]).flatMap((entry, index) => {
    const written = within(list, [index]);
    return entry === 'clean-up' ? place.cleanUps.map(({ id }) => ({ ...written, data: id })) : [written];
  });
  return (await allOrProblems(entries, (entry) => place.load(entry, place))).flat();
}

export function isInclude({ data }: Located): boolean {
  return isMapping(data) && Object.hasOwn(data, 'include');
}

/** Loads the parts in order, as each sees the registers of those before it. The problems of all are thrown together. */
export async function allOrProblems<A, B>(
  parts: readonly A[],
  load: (part: A, index: number) => Promise<B>,
): Promise<B[]> {
  const loaded: B[] = [];
  const problems: InputProblem[] = [];
  for (const [index, part] of parts.entries()) {
    try {
      loaded.push(await load(part, index));
    } catch (error) {
      if (!(error instanceof InputError) || error instanceof TooLarge) throw error;
      problems.push(...error.problems);
    }
  }
  if (problems.length > 0) throw new InputError(inFileOrder(problems));
  return loaded;
}
