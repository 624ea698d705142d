import * as z from 'zod';
import { isMapping, mapValues, valueAt, within, type Located } from '../inventory/data.js';
import { inputError } from '../inventory/errors.js';
import { validateOrThrow } from '../inventory/validate.js';
import { checkedText, nonEmptyText, oneOrList } from '../inventory/values.js';
import { builtInTasks } from '../tasks/features.js';
import { checkTaskHabits } from './ansible-habits.js';
import type { Binding } from './bindings/binding.js';
import { commandBinding, customBinding, taskBinding } from './bindings/code.js';
import { blockBinding, directoryBinding, fileBinding, lineBinding } from './bindings/files.js';
import { resourceBindings } from './bindings/resources.js';
import * as system from './bindings/system.js';
import { containerBinding, manifestBinding } from './bindings/workloads.js';
import { checkTemplatesIn, conditionOf, type Level } from './levels.js';
import type { Place } from './place.js';
import { Register } from './register.js';
import { RESERVED_NAMES } from './scope.js';
import type { LoadedTask } from './select.js';
import { describe, Settings } from './settings.js';
import { templatedTask } from './templated-task.js';

/** The keys that say what a playbook's task does. */
const bindings: Readonly<Record<string, Binding>> = {
  file: fileBinding,
  directory: directoryBinding,
  block: blockBinding,
  line: lineBinding,
  ...resourceBindings,
  package: system.packageBinding,
  repo: system.repoBinding,
  service: system.serviceBinding,
  sysctl: system.sysctlBinding,
  kernelModule: system.kernelModuleBinding,
  user: system.userBinding,
  container: containerBinding,
  manifest: manifestBinding,
  command: commandBinding,
  task: taskBinding,
  custom: customBinding,
};

/** The keys of both a task and an include. */
export const commonKeys = {
  name: nonEmptyText.optional(),
  id: checkedText((id) => !/^[\w.:/-]+$/.test(id) && 'an id has only letters, digits and _ . : / -').optional(),
  tags: oneOrList(nonEmptyText).default([]),
  when: nonEmptyText.optional(),
  loop: z.union([z.array(z.unknown()), z.string()]).optional(),
};

const entrySchema = z.strictObject({
  ...commonKeys,
  register: checkedText((name) => {
    if (RESERVED_NAMES.includes(name)) return `"${name}" is reserved; choose another name`;
    return !/^[A-Za-z]\w{0,63}$/.test(name) && 'a name starts with a letter, and has at most 64 letters, digits and _';
  }).optional(),
  ...mapValues(bindings, () => z.unknown().optional()),
});

/** Loads any entry of `tasks` but an include, and the bare name of a built-in task that has no condition. */
export function loadOwnTask(written: Located, place: Place): LoadedTask {
  const { play, inclusions } = place;
  const source = typeof written.data === 'string' ? { ...written, data: { task: written.data } } : written;
  const keys = isMapping(source.data) ? Object.keys(source.data) : [];
  checkNames(source, keys, place);
  const { name, id, tags, when, loop, register: variable } = validateOrThrow(entrySchema, source);

  const [kind = '', second] = keys.filter((key) => Object.hasOwn(bindings, key));
  const binding = bindings[kind];
  if (!binding)
    throw inputError(source.locate([]), `a task needs one of: ${Object.keys(bindings).join(', ')}, include`);
  if (second) throw inputError(source.locate([second]), `a task does one thing; start another with "- ${second}:"`);
  const settings = new Settings(source, kind, binding, { ...play, folder: place.folder });
  settings.check();

  const subject = describe(valueAt(settings.written, [binding.subject]) ?? settings.written);
  const builtIn = kind === 'task' ? builtInTasks.get(subject) : undefined;
  if (builtIn && id) throw inputError(source.locate(['id']), 'a built-in task keeps its own id; give it tags instead');
  // Ids are never masked, so no more of a command than its first word goes into one.
  const brief = kind === 'command' ? (subject.split(/[\s=]/)[0] ?? '') : subject;
  if (variable && kind !== 'command') throw inputError(source.locate(['register']), 'only a command has output');
  const own = levelOf(source, place, when, loop !== undefined);
  const hosts = new Set(place.hosts.map((host) => host.name));
  const register = variable === undefined ? undefined : new Register(variable, hosts, loop !== undefined);
  if (register) place.registers.push(register);
  const ownId = id ?? builtIn?.id ?? (slug(name ?? '').toLowerCase() || `${kind}:${slug(brief)}`);
  const task = templatedTask({
    id: builtIn ? ownId : place.idPrefix + ownId,
    title: (name ?? builtIn?.title ?? `${kind} ${subject}`) + place.titleSuffix,
    play,
    settings,
    inclusions,
    own,
    register,
  });
  // The id in its own file selects an included task wherever it is included.
  return { task, tags: inclusions.length > 0 ? [ownId, ...tags] : tags };
}

/** The `when` and `loop` of a task or an include. The outermost of these takes the play's `when` too. */
export function levelOf(source: Located, place: Place, when: string | undefined, hasLoop: boolean): Level {
  const { play, folder, inclusions, registers, hidden } = place;
  const loop = hasLoop ? within(source, ['loop']) : undefined;
  if (loop) checkTemplatesIn(loop);
  const ofPlay = inclusions.length === 0 ? conditionOf(play.when, play.source) : [];
  const conditions = [...ofPlay, ...conditionOf(when, source)];
  return { folder, registers: registers.filter((register) => !hidden.includes(register)), conditions, loop };
}

export function checkVariableNames(owner: Located, vars: object = {}): void {
  const reserved = RESERVED_NAMES.find((name) => Object.hasOwn(vars, name));
  if (reserved) throw inputError(owner.locate(['vars', reserved]), `"${reserved}" is reserved; rename the variable`);
}

function checkNames(source: Located, keys: readonly string[], { play, inclusions }: Place): void {
  checkVariableNames(play.source, play.vars);
  if (inclusions.length > 0 && keys.includes('hosts')) {
    throw inputError(source.locate(['hosts']), 'an included file is a list of tasks, and this is a play');
  }
  const isTaskName = (key: string): boolean => builtInTasks.has(key) && !Object.hasOwn(bindings, key);
  checkTaskHabits(source, Object.keys(bindings));
  const builtIn = keys.find(isTaskName);
  if (builtIn) throw inputError(source.locate([builtIn]), `unknown key "${builtIn}"; did you mean "task: ${builtIn}"?`);
}

export function slug(text: string): string {
  return text
    .replace(/[^\p{L}\p{N}_./]+/gu, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '');
}
