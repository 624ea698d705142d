// `include`: the tasks of another file, as if they were written in its place.
import { realpath } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import * as z from 'zod';
import { within, type Located } from '../inventory/data.js';
import { inputError, InputError } from '../inventory/errors.js';
import type { Host, Inventory } from '../inventory/model.js';
import { describeFileError, resolvePath } from '../inventory/text-file.js';
import { validateOrThrow } from '../inventory/validate.js';
import { checkedText } from '../inventory/values.js';
import { readYamlFile } from '../inventory/yaml-file.js';
import { checkTemplatesIn, inside, itemsOf, scopeAt, type Level } from './levels.js';
import { checkVariableNames, commonKeys, levelOf, slug } from './own-task.js';
import { loadTasks, type Place } from './place.js';
import type { Outputs } from './register.js';
import { NotYetKnown, Readings, Scope, type Surroundings } from './scope.js';
import type { LoadedTask } from './select.js';
import { hasTags } from './template.js';

const includeSchema = z.strictObject({
  include: checkedText((path) => {
    if (path === '') return 'this must not be empty';
    return hasTags(path) && 'the path cannot be a template; write an include with `when` for each file';
  }),
  vars: z.record(z.string(), z.unknown()).default({}),
  ...commonKeys,
});

export async function loadInclude(source: Located, place: Place): Promise<LoadedTask[]> {
  const { include, vars, name = '', id, tags, when, loop } = validateOrThrow(includeSchema, source);
  checkVariableNames(source, vars);
  checkTemplatesIn(within(source, ['vars']));
  const level = levelOf(source, place, when, loop !== undefined);
  const file = resolvePath(place.folder, include);
  const { document, chain } = await readTaskFile(file, source, place);
  const lengths = new Map(place.hosts.map((host) => [host, lengthOn(host, level, place)]));
  // Even a loop that is empty everywhere has its tasks once, so that they are checked and their tags are known.
  const count = Math.max(1, ...lengths.values());

  const hidden = place.registers.filter((register) => Object.hasOwn(vars, register.name));
  const loaded: LoadedTask[] = [];
  for (let index = 0; index < count; index += 1) {
    if (index > 0) place.count(source);
    const tasks = await loadTasks(document, {
      ...place,
      folder: dirname(file),
      hosts: place.hosts.filter((host) => index < Math.max(1, lengths.get(host) ?? 1)),
      inclusions: [...place.inclusions, { ...level, index, count, vars: within(source, ['vars']) }],
      hidden: [...place.hidden, ...hidden],
      idPrefix: id === undefined ? place.idPrefix : `${place.idPrefix}${id}/`,
      titleSuffix: count > 1 ? `${place.titleSuffix} (item ${index + 1})` : place.titleSuffix,
      chain,
    });
    loaded.push(...tasks);
  }
  const own = id ?? slug(name).toLowerCase();
  return loaded.map((one) => ({ ...one, tags: [...one.tags, ...(own ? [own] : []), ...tags] }));
}

async function readTaskFile(
  file: string,
  source: Located,
  place: Place,
): Promise<{ document: Located; chain: string[] }> {
  const problem = (message: string): InputError => inputError(source.locate(['include']), `include: ${message}`);
  const real = await realpath(file).catch((error: unknown) => {
    throw problem(`${file}: ${describeFileError(error)}`);
  });
  const chain = [...place.chain, real];
  if (place.chain.includes(real)) {
    const cycle = chain.slice(chain.indexOf(real)).map((path) => basename(path));
    throw problem(`a file cannot include itself: ${cycle.join(' > ')}`);
  }
  place.play.files.add(file);
  const document = await readYamlFile(file).catch((error: unknown) => {
    throw error instanceof InputError && !error.problems[0]?.at?.line ? problem(error.message) : error;
  });
  if (document.data !== null && !Array.isArray(document.data)) {
    throw inputError(document.locate([]), 'an included file is a list of tasks, each starting with "- "');
  }
  return { document, chain };
}

const never = (): Promise<never> => new Promise(() => undefined);
const UNREAD: Outputs = { lack: () => undefined, read: never };

/** The length of an include's loop on a host. Each item has steps of its own, so it must be known before the run. */
function lengthOn(host: Host, level: Level, { inclusions, play, inventory }: Place): number {
  const { loop } = level;
  if (!loop) return 1;
  if (Array.isArray(loop.data)) return loop.data.length;
  let outer = Scope.of(new Readings(offline(inventory), host, never), play);
  try {
    for (const inclusion of inclusions) {
      const own = scopeAt(inclusion, outer, UNREAD);
      const item = inclusion.loop ? itemsOf(inclusion.loop, own)[inclusion.index] : own.item;
      outer = inside(inclusion, outer, own.with({ item }));
    }
    return itemsOf(loop, scopeAt(level, outer, UNREAD)).length;
  } catch (error) {
    // The run reports any other mistake, unless `when` or `--limit` keeps this host from it.
    if (!(error instanceof NotYetKnown)) return 1;
    const message = "loop: an include's list cannot depend on facts, secrets or registered output";
    throw inputError(loop.locate([]), `${message}; put the loop on the tasks in the file`);
  }
}

function offline(inventory: Inventory): Surroundings {
  return { inventory, conceal: () => undefined, once: (compute) => compute() };
}
