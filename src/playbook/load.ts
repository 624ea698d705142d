import { basename, dirname, extname, resolve } from 'node:path';
import * as z from 'zod';
import type { Play } from '../engine/task.js';
import { valueAt, within, type Located } from '../inventory/data.js';
import { inputError, InputError, type Position } from '../inventory/errors.js';
import type { Host, Inventory } from '../inventory/model.js';
import { selectHosts } from '../inventory/patterns.js';
import { validateOrThrow } from '../inventory/validate.js';
import { flag, integer, nonEmptyText, oneOrList } from '../inventory/values.js';
import { readYamlFile } from '../inventory/yaml-file.js';
import { packagePath } from '../package-root.js';
import { builtInTasks, cleanUps } from '../tasks/features.js';
import { checkPlayHabits } from './ansible-habits.js';
import { builtInNames, following, stoppingIfUnsure } from './before.js';
import { allOrProblems, isInclude, loadTasks, TooLarge, type Place } from './place.js';
import type { LoadApi, PlayScope } from './scope.js';
import { ownPlaybooks } from './section.js';
import { selectPlays, type LoadedPlay, type LoadedTask, type Playbook } from './select.js';

/** Includes and their loops multiply, so a few small files could otherwise take hours to load. */
const MOST_TASKS = 10_000;

const names = oneOrList(nonEmptyText);

const playSchema = z
  .strictObject({
    name: nonEmptyText.optional(),
    hosts: names,
    tasks: z.array(z.unknown()),
    needs: names.optional(),
    after: names.optional(),
    serial: integer(1, 10_000).optional(),
    rolling: flag.optional(),
    once: flag.optional(),
    tags: names.default([]),
    vars: z.record(z.string(), z.unknown()).optional(),
    when: nonEmptyText.optional(),
  })
  .refine((play) => !(play.once && play.serial), { path: ['serial'], error: 'a play that runs once cannot be serial' })
  .refine((play) => !(play.rolling && (play.once || play.serial)), {
    path: ['rolling'],
    error: 'a rolling play can neither be serial nor run once',
  });

/** Reads a playbook without connecting or resolving a secret. All its problems are thrown as one InputError. */
export async function loadPlaybook(file: string, inventory: Inventory, loadApi?: LoadApi): Promise<Playbook> {
  const document = await readYamlFile(file);
  if (!Array.isArray(document.data)) {
    throw inputError(document.locate([]), 'a playbook is a list of plays, each starting with "- name:" or "- hosts:"');
  }
  const stem = basename(file, extname(file));
  const folder = dirname(resolve(file));
  const named = new Set(document.data.flatMap((play) => valueAt(play, ['tasks'])));
  let entries = 0;
  const context: FileContext = {
    folder,
    loadApi,
    inventory,
    files: new Set([resolve(file)]),
    registers: [],
    cleanUps: cleanUps.filter(({ id }) => !named.has(id)),
    count(entry) {
      if (++entries <= MOST_TASKS) return;
      const message = `the playbook has more than ${MOST_TASKS} tasks and includes, counting each item of an include`;
      throw new TooLarge([{ at: entry.locate([]), message }]);
    },
  };
  return allOrProblems(document.data, (_, index) =>
    loadPlay(within(document, [index]), `${stem}-${index + 1}`, context),
  );
}

/**
 * The local files and folders that a playbook reads, apart from secrets. Its task files are listed once it is loaded,
 * and its templates, sources and modules once a run has checked its tasks, as their paths can depend on the host.
 */
export function filesOf(playbook: Playbook): string[] {
  return [...new Set(playbook.flatMap(({ files = [] }) => [...files]))].sort();
}

export function builtInPlaybook(name: string, inventory: Inventory): Promise<Playbook> {
  return loadPlaybook(packagePath(`playbooks/${name}.yml`), inventory);
}

/** The plays of a built-in playbook, on the `selected` hosts or else on all. */
export async function builtInPlays(name: string, inventory: Inventory, selected?: readonly Host[]): Promise<Play[]> {
  return selectPlays(await builtInPlaybook(name, inventory), inventory, { selected });
}

/** What `up` runs: the cluster's playbook, between those that the inventory adds. */
export async function upPlaybook(inventory: Inventory, loadApi?: LoadApi): Promise<Playbook> {
  const parts = [
    () => playbookBefore(inventory, loadApi),
    () => builtInPlaybook('cluster', inventory),
    () => loadPlaybooks(ownPlaybooks(inventory).after, inventory, loadApi),
  ];
  const [before = [], builtIn = [], after = []] = await allOrProblems(parts, (load) => load());
  const renamed = builtInNames(builtIn, [...before, ...after]);
  const ours = builtIn.map((play): LoadedPlay => {
    const tasks = play.tasks.map(({ task, tags }) => ({ task, tags: tags.map(renamed) }));
    return { ...following(play, before, renamed), tasks, stage: 'built-in' };
  });
  return [...before, ...ours, ...after];
}

/** Puts the inventory's `before` playbooks, on the hosts that `plays` will set up, ahead of those built-in plays. */
export async function withPlaysBefore(
  inventory: Inventory,
  selected: readonly Host[],
  plays: readonly Play[],
  loadApi?: LoadApi,
): Promise<Play[]> {
  const playbook = selected.length > 0 ? await playbookBefore(inventory, loadApi) : [];
  const before = selectPlays(playbook, inventory, { selected });
  const renamed = builtInNames(plays, before);
  return [...before, ...plays.map((play) => following(play, before, renamed))];
}

async function playbookBefore(inventory: Inventory, loadApi?: LoadApi): Promise<Playbook> {
  const plays = await loadPlaybooks(ownPlaybooks(inventory).before, inventory, loadApi);
  return plays.map((play) => ({
    ...play,
    stage: 'before',
    tasks: play.tasks.map(({ task, tags }) => ({ task: stoppingIfUnsure(task), tags })),
  }));
}

async function loadPlaybooks(files: readonly string[], inventory: Inventory, loadApi?: LoadApi): Promise<Playbook> {
  return (await allOrProblems(files, (file) => loadPlaybook(file, inventory, loadApi))).flat();
}

type FileContext = Pick<PlayScope, 'folder' | 'loadApi' | 'files'> &
  Pick<Place, 'inventory' | 'registers' | 'count' | 'cleanUps'>;

async function loadPlay(source: Located, defaultName: string, context: FileContext): Promise<LoadedPlay> {
  const { loadApi, files, ...shared } = context;
  checkPlayHabits(source);
  const written = validateOrThrow(playSchema, source);
  const { name = defaultName, hosts: patterns, tags, vars, when, needs, after, serial, rolling, once } = written;
  const hosts = withPosition(source.locate(['hosts']), () => selectHosts(context.inventory, patterns.join(',')));
  const play = { source, folder: context.folder, loadApi, files, vars, when };
  const outermost = { inclusions: [], chain: [], hidden: [], idPrefix: '', titleSuffix: '' };
  const loaded = await loadTasks(within(source, ['tasks']), { ...shared, ...outermost, play, hosts, load: loadEntry });
  const tasks = withDistinctIds(loaded).map((own) => ({ ...own, tags: [own.task.id, name, ...own.tags, ...tags] }));
  return { name, hosts, tasks, needs, after, serial, rolling, once, files, locate: (path) => source.locate(path) };
}

async function loadEntry(source: Located, place: Place): Promise<LoadedTask[]> {
  const isPlain = place.play.when === undefined && place.inclusions.length === 0;
  const task = typeof source.data === 'string' && isPlain && builtInTasks.get(source.data);
  if (task) return [{ task, tags: [] }];
  place.count(source);
  // The template engine and the resources' schemas cost start-up time that `up` alone does not need.
  if (isInclude(source)) return (await import('./include.js')).loadInclude(source, place);
  return [(await import('./own-task.js')).loadOwnTask(source, place)];
}

/** Numbers the ids that a play repeats: the second `id` becomes `id-2`. */
function withDistinctIds(tasks: readonly LoadedTask[]): LoadedTask[] {
  const taken = new Set<string>();
  const counts = new Map<string, number>();
  return tasks.map(({ task, tags }) => {
    let id = task.id;
    let count = counts.get(id) ?? 1;
    while (taken.has(id)) id = `${task.id}-${++count}`;
    taken.add(id);
    counts.set(task.id, count);
    return { task: id === task.id ? task : { ...task, id }, tags };
  });
}

/** Runs `action`, and gives the position `at` to each of its problems that has none. */
function withPosition<T>(at: Position, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map((problem) => ({ at, ...problem })));
  }
}
