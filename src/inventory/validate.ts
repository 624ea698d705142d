import * as z from 'zod';
import { withoutGluedPasswords } from './credentials.js';
import { isMapping, mapValues, valueAt, type Located } from './data.js';
import { describeProblem, InputError, type InputProblem } from './errors.js';
import type { KeyPath } from './model.js';
import { suggest } from './nearest.js';
import { Unavailable } from './secret.js';
import { keyChoice, unknownKey, type KeyChoice } from './unknown-key.js';

type Issue = z.core.$ZodIssue;

interface Fault {
  readonly path: KeyPath;
  readonly message: string;
  /** Set for an unknown key. */
  readonly choice?: KeyChoice;
}

type Validated<T> = { ok: true; value: T } | { ok: false; problems: InputProblem[] };

const MOST_FAULTS = 1000;

const KINDS: Record<string, string> = {
  object: 'a mapping',
  record: 'a mapping',
  array: 'a list',
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  null: 'nothing',
};

function kindOf(value: unknown): string {
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  return KINDS[type] ?? type;
}

/** The kinds of value that a branch of a union takes, if it failed because the value is of another kind. */
function expectedKinds(issues: readonly Issue[]): string[] | undefined {
  const [issue] = issues;
  if (!issue || issue.path.length > 0) return undefined;
  if (issue.code === 'invalid_type') return [KINDS[issue.expected] ?? issue.expected];
  if (issue.code === 'invalid_value') return issue.values.map(String);
  if (issue.code === 'custom' && issue.params?.internal) return [];
  if (issue.code !== 'invalid_union' || issue.errors.length === 0) return undefined;
  const branches = issue.errors.map(expectedKinds);
  return branches.every((branch) => branch !== undefined) ? branches.flat() : undefined;
}

// A value is quoted only where it must be one of a few words: elsewhere it may be a secret.
const wording: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'unrecognized_keys':
      // Only here is the schema at hand, so the valid keys travel in the message.
      return JSON.stringify(issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : []);
    case 'invalid_type':
      return `expected ${KINDS[issue.expected] ?? issue.expected}, not ${kindOf(issue.input)}`;
    case 'invalid_value': {
      const values = issue.values.map(String);
      if (typeof issue.input !== 'string' || values.length === 1) return `expected ${values.join(' or ')}`;
      return `"${issue.input}" is not valid${suggest(issue.input, values)}`;
    }
    case 'invalid_union': {
      const kinds = new Set(issue.errors.flatMap((branch) => expectedKinds(branch) ?? []));
      // Numbers and booleans are accepted as text, so the message need not list them.
      if (kinds.has('text')) for (const kind of [KINDS['number'], KINDS['boolean']]) kinds.delete(kind ?? '');
      return kinds.size > 0 ? `expected ${[...kinds].join(' or ')}` : undefined;
    }
    default:
      return undefined;
  }
};

function validKeys(message: string): string[] {
  return message.startsWith('["') ? (JSON.parse(message) as string[]) : [];
}

function faultsOf(issues: readonly Issue[], parent: KeyPath): Fault[] {
  return issues.flatMap((issue): Fault[] => {
    const path = [...parent, ...(issue.path as KeyPath)];
    if (issue.code === 'unrecognized_keys') {
      const choice = keyChoice(validKeys(issue.message), issue.keys);
      return issue.keys.map((key) => ({ path: [...path, key], message: 'unknown key', choice }));
    }
    if (issue.code === 'invalid_key') return faultsOf(issue.issues, path);
    if (issue.code !== 'invalid_union') return [{ path, message: issue.message }];
    // Report the branch that the user most likely meant: of those that take the value's kind, the one with fewest faults.
    const [meant] = issue.errors
      .filter((branch) => !expectedKinds(branch))
      .map((branch) => faultsOf(branch, path))
      .sort((a, b) => a.length - b.length);
    return meant ?? [{ path, message: issue.message }];
  });
}

/** A copy of `data` without the key at a path. */
function without(data: unknown, [key, ...rest]: KeyPath): unknown {
  if (key === undefined) return undefined;
  if (Array.isArray(data))
    return data.map((item: unknown, at) => (at === key && rest.length ? without(item, rest) : item));
  if (!isMapping(data)) return data;
  if (rest.length === 0) return Object.fromEntries(Object.entries(data).filter(([name]) => name !== key));
  return mapValues(data, (value, name) => (name === key ? without(value, rest) : value));
}

/** A problem with the value at `path`, which the message names. */
export function problemAt(source: Omit<Located, 'data'>, path: KeyPath, message: string): InputProblem {
  const label = source.label?.(path) ?? path.join('.');
  const [key, fault] = [withoutGluedPasswords(label), withoutGluedPasswords(message)];
  return { at: source.locate(path), message: key ? `${key}: ${fault}` : fault };
}

/** Checks the value at `path` in `source`. A key with nothing after it counts as absent, unless the schema takes null. */
export function validate<T>(schema: z.ZodType<T>, source: Located, path: KeyPath = []): Validated<T> {
  let data = valueAt(source.data, path);
  let result = schema.safeParse(data, { error: wording });
  const empty = faultsOf(result.error?.issues ?? [], []).filter(
    (fault) => !fault.choice && valueAt(data, fault.path) === null,
  );
  if (empty.length > 0) {
    data = empty.slice(0, 100).reduce((rest, fault) => without(rest, fault.path), data);
    result = schema.safeParse(data, { error: wording });
  }
  if (result.success) return { ok: true, value: result.data };

  const problems = faultsOf(result.error.issues, [])
    .slice(0, MOST_FAULTS)
    .map((fault) => {
      const full = [...path, ...fault.path];
      const [value, parent] = [valueAt(data, fault.path), valueAt(data, fault.path.slice(0, -1))];
      if (value instanceof Unavailable) return problemAt(source, full, value.reason);
      if (parent instanceof Unavailable) return problemAt(source, full.slice(0, -1), parent.reason);
      if (fault.choice) {
        const message = unknownKey(String(full.at(-1)), value, fault.choice);
        return { ...problemAt(source, full.slice(0, -1), message), at: source.locate(full) };
      }
      const missing = value === undefined && fault.message.startsWith('expected ');
      return problemAt(source, full, missing ? 'this is required' : fault.message);
    });
  return { ok: false, problems };
}

/** Each problem once, by file and line. */
export function inFileOrder(problems: readonly InputProblem[]): InputProblem[] {
  return [...new Map(problems.map((problem) => [describeProblem(problem), problem])).values()].sort(
    ({ at: a }, { at: b }) =>
      (a?.file ?? '').localeCompare(b?.file ?? '') ||
      (a?.line ?? 0) - (b?.line ?? 0) ||
      (a?.column ?? 0) - (b?.column ?? 0),
  );
}

/** As `validate`, but throws all the problems as one InputError. */
export function validateOrThrow<T>(schema: z.ZodType<T>, source: Located, path: KeyPath = []): T {
  const result = validate(schema, source, path);
  if (!result.ok) throw new InputError(inFileOrder(result.problems));
  return result.value;
}
