import type * as z from 'zod';
import { mapLeaves, valueAt, type Located } from './data.js';
import type { InputProblem } from './errors.js';
import { createFields } from './fields.js';
import type { KeyPath } from './model.js';
import { Secret } from './secret.js';
import type { Fields, Findings, Section } from './section.js';
import { Unavailable } from './unavailable.js';
import { problemAt, validate } from './validate.js';

/** Validates the parts of one inventory, and gathers their problems and secrets. */
export class Reader {
  readonly errors: InputProblem[] = [];
  readonly warnings: InputProblem[] = [];
  readonly secrets: Secret[] = [];
  readonly fields: Fields;

  constructor(
    readonly source: Located,
    folder: string,
  ) {
    this.fields = createFields(folder, (secret) => this.secrets.push(secret));
  }

  read<T>(schema: z.ZodType<T>, path: KeyPath): { value: T } | undefined {
    const known = this.secrets.length;
    const result = validate(schema, this.source, path);
    if (!result.ok) {
      for (const problem of result.problems) this.errors.push(problem);
      return undefined;
    }
    if (this.secrets.length > known) {
      // A schema does not know where it is applied, so secrets learn their place afterwards.
      for (const secret of this.secrets.slice(known)) secret.path = path;
      mapLeaves(result.value, (leaf, at) => leaf instanceof Secret && (leaf.path = at), path);
    }
    return result;
  }

  /** As `read`. Free-form settings take any value, but must not take one that is Unavailable. */
  readSection(part: Section<unknown>): { value: unknown } | undefined {
    const path = part.key.split('.');
    const result = this.read(part.schema(this.fields), path);
    const refuse = (leaf: unknown, at: KeyPath): unknown =>
      leaf instanceof Unavailable && this.errors.push(problemAt(this.source, at, leaf.reason));
    mapLeaves(result?.value, refuse, path);
    return result;
  }

  has(path: KeyPath): boolean {
    return valueAt(this.source.data, path) !== undefined;
  }

  /** Findings whose paths `place` makes whole. */
  findings(place: (path: KeyPath) => KeyPath): Findings {
    return {
      error: (path, message) => this.errors.push(problemAt(this.source, place(path), message)),
      warn: (path, message) => this.warnings.push(problemAt(this.source, place(path), message)),
    };
  }
}
