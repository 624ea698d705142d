// The conditions, loops and variables that stand between a play and a task's settings.
import { isMapping, mapLeaves, mapValues, within, type Located } from '../inventory/data.js';
import { inputError } from '../inventory/errors.js';
import { isReference } from '../inventory/secret.js';
import { flag } from '../inventory/values.js';
import { withRegisters, type Outputs, type Register } from './register.js';
import { withGetters, type Getters, type Scope } from './scope.js';
import { checkSyntax, evaluate, hasTags, templateAt } from './template.js';

export interface Condition {
  readonly text: string;
  holds(variables: object): boolean;
}

/** An `include`, or the task itself. */
export interface Level {
  /** The folder of the file that it is written in. */
  readonly folder: string;
  /** The registers that it can see. */
  readonly registers: readonly Register[];
  readonly conditions: readonly Condition[];
  readonly loop?: Located;
}

export interface Inclusion extends Level {
  /** Which item of its loop the tasks are for, and how many sets of tasks there are. */
  readonly index: number;
  readonly count: number;
  readonly vars: Located;
}

/** A scope in which to carry on, or why not to. One that is skipped for an item of a loop has a scope too. */
export interface Round {
  readonly scope?: Scope;
  readonly skipped?: string;
}

/** The `when` of a play or task: a JavaScript expression, with or without `<%= %>` around it. */
export function conditionOf(text: string | undefined, owner: Located): Condition[] {
  if (text === undefined) return [];
  const at = owner.locate(['when']);
  const literal = flag.safeParse(text).data;
  if (literal !== undefined) return [{ text, holds: () => literal }];
  const template = templateAt(hasTags(text) ? text : `<%= ${text} %>`, at);
  checkSyntax(template, 'when is JavaScript, as in vars.port !== undefined && !debug');
  function holds(variables: object): boolean {
    // `-e debug=false` gives text, which JavaScript would take for true.
    const answer = flag.safeParse(evaluate(template, variables)).data;
    if (answer === undefined) throw inputError(at, 'when: this is neither true nor false; compare it with something');
    return answer;
  }
  return [{ text, holds }];
}

export function checkTemplatesIn(written: Located): void {
  mapLeaves(written.data, (leaf, path) => hasTags(leaf) && checkSyntax(templateAt(leaf, written.locate(path))));
}

/**
 * Written data with its templates and secrets. Each part is rendered when it is read, so that a secret is noticed only by
 * the key that uses it. What a template gives is never looked at again, so a host's output cannot pose as a reference.
 */
function valueOf(written: Located, scope: Scope): unknown {
  const { data } = written;
  if (hasTags(data)) return evaluate(templateAt(data, written.locate([])), scope.variables);
  if (isReference(data) && Object.values(data).some(hasTags)) {
    const { outputsRead } = scope.readings;
    const reference = mapValues(data, (_, key) => valueOf(within(written, [key]), scope));
    if (scope.readings.outputsRead === outputsRead) return scope.view(reference);
    const message = 'this mapping names a secret on this machine, which registered output must not choose';
    throw inputError(written.locate([]), `${message}; if it is plain data, rename its key`);
  }
  if (Array.isArray(data)) return withGetters([], gettersOf(written, scope));
  return isMapping(data) && !isReference(data) ? withGetters({}, gettersOf(written, scope)) : scope.view(data);
}

function gettersOf(written: Located, scope: Scope): Getters {
  const keyOf = (key: string): string | number => (Array.isArray(written.data) ? Number(key) : key);
  const parts = { ...(written.data as Record<string, unknown> | undefined) };
  return mapValues(parts, (_, key) => () => valueOf(within(written, [keyOf(key)]), scope));
}

/** A getter for each item of a loop. */
export function itemsOf(loop: Located, scope: Scope): (() => unknown)[] {
  const { readings } = scope;
  const { secretsRead, outputsRead, factsRead } = readings;
  const list = valueOf(loop, scope);
  const at = loop.locate([]);
  if (!Array.isArray(list)) {
    throw inputError(at, 'loop: expected a list, or <%= %> around an expression that gives one');
  }
  if (readings.secretsRead > secretsRead) throw inputError(at, 'loop: read a secret where it is used, not in the loop');
  const [outputs, facts] = [readings.outputsRead - outputsRead, readings.factsRead - factsRead];
  return Array.from(list.keys(), (index) => (): unknown => {
    // An item of a list that came from the host comes from the host too.
    readings.outputsRead += outputs;
    readings.factsRead += facts;
    return list[index];
  });
}

export function scopeAt(level: Level, outer: Scope, outputs: Outputs): Scope {
  return withRegisters(outer.with({ folder: level.folder }), level.registers, outputs);
}

/** The scope of an included file. `own` is that of the `include` itself, in which its variables are rendered. */
export function inside({ vars }: Inclusion, outer: Scope, own: Scope): Scope {
  return outer.with({ own: gettersOf(vars, own), item: own.item });
}

/** Says whether a condition holds. */
export type Judge = (condition: Condition, scope: Scope) => Promise<boolean>;

export const strictly: Judge = (condition, scope) => scope.settle(() => condition.holds(scope.variables));

/** Works through the includes around a task, and gives a round for each item of the task's own loop. */
export async function roundsOf(
  { inclusions, own }: { readonly inclusions: readonly Inclusion[]; readonly own: Level },
  start: Scope,
  outputs: Outputs,
  judge: Judge,
): Promise<Round[]> {
  let outer = start;
  for (const inclusion of inclusions) {
    const [{ scope, skipped } = {}] = await roundsAt(inclusion, scopeAt(inclusion, outer, outputs), judge);
    if (!scope || skipped) return [{ skipped }];
    outer = inside(inclusion, outer, scope);
  }
  return roundsAt(own, scopeAt(own, outer, outputs), judge);
}

async function roundsAt(level: Level | Inclusion, scope: Scope, judge: Judge): Promise<Round[]> {
  const { conditions, loop } = level;
  // A condition that does not use `item` is judged first, as it may guard the loop's own variable.
  const usesItem = ({ text }: Condition): boolean => loop !== undefined && /\bitem\b/.test(text);
  const unmet = async (within: Scope, forItem: boolean): Promise<string | undefined> => {
    for (const condition of conditions) {
      if (usesItem(condition) === forItem && !(await judge(condition, within))) return `when: ${condition.text}`;
    }
    return undefined;
  };

  const skipped = await unmet(scope, false);
  if (skipped) return [{ skipped }];
  if (!loop) return [{ scope }];
  const items = await scope.settle(() => itemsOf(loop, scope));
  if (items.length === 0) return [{ skipped: 'its loop is empty' }];
  if ('count' in level && items.length > level.count) {
    throw inputError(loop.locate([]), 'loop: this list has grown since the playbook was read');
  }
  const rounds: Round[] = [];
  for (const item of 'index' in level ? items.slice(level.index, level.index + 1) : items) {
    const inner = scope.with({ item });
    rounds.push({ scope: inner, skipped: await unmet(inner, true) });
  }
  return rounds.length > 0 ? rounds : [{ skipped: 'its loop is shorter on this host' }];
}
