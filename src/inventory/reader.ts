import * as z from 'zod';
import { getOrAdd, isMapping, mapLeaves, mapValues, valueAt } from './data.js';
import type { InputProblem } from './errors.js';
import type { KeyPath } from './model.js';
import { isReference, Secret, Unavailable, type SecretSource } from './secret.js';
import type { Fields, Section, SectionFindings } from './section.js';
import { baseFolderOf, type Source } from './source.js';
import { resolvePath } from './text-file.js';
import { problemAt, validate, validateOrThrow } from './validate.js';
import { nonEmptyText } from './values.js';

type Schema<T> = (fields: Fields) => z.ZodType<T>;

const SECRET_FORMS = 'text in quotes, { env: NAME }, { file: PATH } or { command: COMMAND }';

/** The value types of the inventory in `folder`. `created` is called with each secret and each path that they make. */
export function createFields(folder: string, created: (made: Secret | string) => void = () => undefined): Fields {
  const localPath = nonEmptyText.transform((written) => {
    const path = resolvePath(folder, written);
    created(path);
    return path;
  });
  const reference = z
    .strictObject({ env: nonEmptyText.optional(), file: localPath.optional(), command: nonEmptyText.optional() })
    .refine((source) => Object.keys(source).length === 1, {
      error: 'give exactly one of env, file and command',
      when: ({ issues }) => issues.length === 0,
    });
  const written = [z.string().min(1, 'a secret must not be empty'), z.number().transform(String), reference] as const;
  const pending = z
    .custom<Unavailable>((value) => value instanceof Unavailable && value.suppliable, {
      abort: true,
      params: { internal: true },
    })
    .transform(({ reason }) => ({ unavailable: reason }));
  const secret = z.union([pending, ...written], { error: `expected ${SECRET_FORMS}` }).transform((source) => {
    const made = new Secret(source as SecretSource, [], folder);
    created(made);
    return made;
  });
  return { secret, localPath };
}

/** Validates the parts of one inventory, and gathers their problems and secrets. */
export class Reader {
  readonly errors: InputProblem[] = [];
  readonly warnings: InputProblem[] = [];
  readonly secrets: Secret[] = [];
  readonly localPaths = new Set<string>();
  /** The folder of each reference that a base wrote in free-form data, such as `vars`. */
  readonly referenceFolders = new WeakMap<object, string>();
  readonly #schemas = new Map<Schema<unknown>, Map<string, z.ZodType>>();
  #secretsMade = 0;

  constructor(
    readonly source: Source,
    private readonly folder: string,
  ) {}

  read<T>(schema: Schema<T>, path: KeyPath): { value: T } | undefined {
    const before = this.#secretsMade;
    const result = validate(this.#inFolder(schema, this.folder), this.source, path);
    if (!result.ok) {
      for (const problem of result.problems) this.errors.push(problem);
      return undefined;
    }
    const value = this.source.baseFolders ? this.#rebased(schema, result.value, path) : result.value;
    if (this.#secretsMade === before) return { value };
    // A schema does not know where it is applied, so the paths of its secrets are set afterwards.
    const note = (leaf: unknown, at: KeyPath): void => {
      if (!(leaf instanceof Secret)) return;
      leaf.path = at;
      this.secrets.push(leaf);
    };
    mapLeaves(value, note, path);
    return { value };
  }

  #inFolder<T>(schema: Schema<T>, folder: string): z.ZodType<T> {
    const built = getOrAdd(this.#schemas, schema, () => new Map<string, z.ZodType>());
    const note = (made: Secret | string): unknown =>
      made instanceof Secret ? this.#secretsMade++ : this.localPaths.add(made);
    return getOrAdd(built, folder, () => schema(createFields(folder, note))) as z.ZodType<T>;
  }

  /**
   * Makes the paths and secrets that a base wrote start at that base's folder. Only the schema knows which values those
   * are, so it is applied once for each folder, and each value is taken from the result for the file that wrote it.
   */
  #rebased<T>(schema: Schema<T>, whole: T, start: KeyPath): T {
    const results = new Map<string, unknown>([[this.folder, whole]]);
    const resultIn = (folder: string): unknown =>
      getOrAdd(results, folder, () => validateOrThrow(this.#inFolder(schema, folder), this.source, start));
    const visit = (value: unknown, rest: KeyPath): unknown => {
      if (Array.isArray(value)) return value.map((item, index) => visit(item, [...rest, index]));
      const folder = (): string => baseFolderOf(this.source, [...start, ...rest]) ?? this.folder;
      if (typeof value === 'string' || value instanceof Secret) return valueAt(resultIn(folder()), rest);
      if (!isMapping(value)) return value;
      const mapping = mapValues(value, (item, key) => visit(item, [...rest, key]));
      if (isReference(mapping)) this.referenceFolders.set(mapping, folder());
      return mapping;
    };
    return visit(whole, []) as T;
  }

  /** As `read`, but also refuses an Unavailable value, which the schema of free-form settings would let through. */
  readSection(part: Section<unknown>): { value: unknown } | undefined {
    const path = part.key.split('.');
    const result = this.read((fields) => part.schema(fields), path);
    const refuse = (leaf: unknown, at: KeyPath): unknown =>
      leaf instanceof Unavailable && this.errors.push(problemAt(this.source, at, leaf.reason));
    mapLeaves(result?.value, refuse, path);
    return result;
  }

  has(path: KeyPath): boolean {
    return valueAt(this.source.data, path) !== undefined;
  }

  /** Collects a check's findings. `fullPath` turns the check's own paths into paths from the top of the file. */
  findings(fullPath: (path: KeyPath) => KeyPath): SectionFindings {
    return {
      error: (path, message) => this.errors.push(problemAt(this.source, fullPath(path), message)),
      warn: (path, message) => this.warnings.push(problemAt(this.source, fullPath(path), message)),
      warnOfRoles: ({ name }, message) => {
        const written = Object.keys(valueAt(this.source.data, ['hosts']) ?? {}).find(
          (key) => key.toLowerCase() === name.toLowerCase(),
        );
        this.warnings.push(problemAt(this.source, ['hosts', written ?? name, 'roles'], message));
      },
    };
  }
}
