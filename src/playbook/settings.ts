import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { Artifact } from '../cluster/feature.js';
import { RISKS, type Risk } from '../engine/task.js';
import { LARGEST_FILE_MB } from '../facts/files.js';
import { getOrAdd, isMapping, mapLeaves, mapValues, valueAt, type Located } from '../inventory/data.js';
import { InputError, type Position } from '../inventory/errors.js';
import type { KeyPath } from '../inventory/model.js';
import { isReference } from '../inventory/secret.js';
import { describeFileError, readTextFile, resolvePath } from '../inventory/text-file.js';
import { problemAt, validate, validateOrThrow } from '../inventory/validate.js';
import { jinjaWarning } from './ansible-habits.js';
import type { Binding, Bound, Tools } from './bindings/binding.js';
import { NotYetKnown, RESERVED_NAMES, type PlayScope, type Scope } from './scope.js';
import { renderScript } from './shell-template.js';
import { checkSyntax, evaluate, hasTags, render, templateAt, type Template } from './template.js';

/** The rendered values that hold registered output, each with its key. */
type FromOutput = Map<string, KeyPath>;

/** What is written under a task's resource key, templates and all. */
export class Settings {
  readonly written: unknown;
  readonly #loaded = new Map<string, Promise<unknown>>();

  constructor(
    private readonly task: Located,
    readonly kind: string,
    private readonly binding: Binding,
    private readonly play: PlayScope,
  ) {
    const written = valueAt(task.data, [kind]);
    this.written = isMapping(written) ? written : { [binding.subject]: written };
    // A task that waits for registered output may not be bound before its turn.
    for (const path of (binding.reads ?? []).map((key) => valueAt(this.written, [key]))) {
      if (typeof path === 'string' && !hasTags(path)) play.files.add(resolvePath(play.folder, path));
    }
  }

  /** Checks the settings without a host. Values that a template or a secret will give are left for `bind` to check. */
  check(): void {
    mapLeaves(this.written, (leaf, path) => hasTags(leaf) && checkSyntax(this.#template(leaf, path)));
    const unknownYet = new Set<Position | undefined>();
    const locate = (path: KeyPath): Position => {
      const at = this.task.locate(path);
      const value = valueAt(this.written, path.slice(1));
      if (hasTags(value) || this.#isReference(value, path.slice(1))) unknownYet.add(at);
      return at;
    };
    const result = validate(this.binding.schema, { data: { [this.kind]: this.written }, locate }, [this.kind]);
    if (result.ok) return;
    const certain = result.problems.filter((p) => !unknownYet.has(p.at) || /unknown key/.test(p.message));
    if (certain.length > 0) throw new InputError(certain);
  }

  async bind(scope: Scope): Promise<Bound> {
    return this.binding.bind(...(await this.#rendered(scope)));
  }

  get hasArtifacts(): boolean {
    return this.binding.artifacts !== undefined;
  }

  async artifacts(scope: Scope): Promise<Artifact[]> {
    return (await this.binding.artifacts?.(...(await this.#rendered(scope)))) ?? [];
  }

  async #rendered(scope: Scope): Promise<[settings: unknown, tools: Tools]> {
    const secretsBefore = scope.secretsRead;
    const fromOutput: FromOutput = new Map();
    mapLeaves(this.written, (leaf) => typeof leaf === 'string' && noteJinja(leaf, scope));
    const data = { [this.kind]: await scope.settle(() => this.#render(this.written, [], scope, fromOutput)) };
    const settings = validateOrThrow(this.binding.schema, { ...this.task, data }, [this.kind]);
    const localPath = (path: string): string => {
      const key = fromOutput.get(path.trim());
      if (key) throw this.#problem(key, 'registered output cannot choose a path on this machine; choose one with when');
      const file = resolvePath(this.play.folder, path);
      // A binding with `local` keys writes there, and reads nothing.
      if (!this.binding.local) this.play.files.add(file);
      return file;
    };
    const tools: Tools = {
      holdsSecret: () => scope.secretsRead > secretsBefore,
      localPath,
      loadApi: this.play.loadApi,
      readFile: (key, path) => this.#load(key, localPath(path), readLocalFile),
      problem: (key, message) => this.#problem([key], message),
      renderScript: (key, text) => {
        const script = this.#template(text, [key]);
        return scope.settle(() => this.#guarded([key], scope, () => renderScript(script, scope.variables)));
      },
      renderFile: async (key, path) => {
        const file = localPath(path);
        const text = await this.#load(key, file, readTextFile);
        noteJinja(text, scope);
        return scope.settle(() => render({ text, at: (line) => ({ file, line }) }, scope.variables));
      },
    };
    return [settings, tools];
  }

  /** What can be told of a task that waits for registered output. A value that cannot be rendered yet stays as written. */
  async foresee(scope: Scope | undefined): Promise<{ summary: string; risk?: Risk; path?: string }> {
    const peek = async (key: string): Promise<unknown> => {
      const written = valueAt(this.written, [key]);
      const mayBeSecret = this.binding.secrets?.includes(key);
      if (!scope || mayBeSecret) return written;
      return scope.settle(() => this.#render(written, [key], scope)).catch(() => written);
    };
    const [subject, risk] = [await peek(this.binding.subject), await peek('risk')];
    const isPath = this.binding.subject === 'path' && typeof subject === 'string';
    return {
      summary: `${this.kind} ${describe(subject ?? this.written)}`,
      risk: RISKS.find((known) => known === risk),
      path: isPath ? subject : undefined,
    };
  }

  /** Reads a file once for all hosts. */
  async #load<T>(key: string, file: string, read: (file: string) => Promise<T>): Promise<T> {
    try {
      return (await getOrAdd(this.#loaded, `${key} ${file}`, () => read(file))) as T;
    } catch (error) {
      throw this.#problem([key], (error as Error).message);
    }
  }

  #render(value: unknown, path: KeyPath, scope: Scope, fromOutput?: FromOutput): unknown {
    if (this.binding.scripts?.includes(path.join('.'))) return value;
    if (this.#isReference(value, path)) return this.#guarded(path, scope, () => scope.view(value));
    if (Array.isArray(value))
      return value.map((item, index) => this.#render(item, [...path, index], scope, fromOutput));
    if (isMapping(value)) return mapValues(value, (item, key) => this.#render(item, [...path, key], scope, fromOutput));
    if (!hasTags(value)) return value;
    // The result is copied, so that the secrets inside a list or mapping are read now, and checked.
    const copy = (): unknown => mapLeaves(evaluate(this.#template(value, path), scope.variables), (leaf) => leaf);
    return this.#guarded(path, scope, copy, fromOutput);
  }

  /** Runs `action`, points its errors at `path`, and refuses a secret in a key that is not one of the binding's `secrets`. */
  #guarded<T>(path: KeyPath, scope: Scope, action: () => T, fromOutput?: FromOutput): T {
    const { secrets = [] } = this.binding;
    const { secretsRead: secretsBefore, outputsRead, factsRead } = scope.readings;
    try {
      const result = action();
      const hasOutput = scope.readings.outputsRead > outputsRead;
      if ((hasOutput || scope.readings.factsRead > factsRead) && this.binding.local?.includes(String(path[0]))) {
        throw new Error('facts and registered output come from the host, which must not choose where to write here');
      }
      if (hasOutput && typeof result === 'string') fromOutput?.set(result.trim(), path);
      const keys = [...new Set(secrets.map((key) => key.replace('.*', '')))];
      if (scope.secretsRead === secretsBefore || keys.includes(String(path[0]))) return result;
      const instead = keys.length > 0 ? `; it can go into ${keys.join(' or ')}` : '';
      throw new Error(`a secret here could show in the host's process list${instead}`);
    } catch (error) {
      if (error instanceof NotYetKnown || error instanceof InputError) throw error;
      throw this.#problem(path, (error as Error).message);
    }
  }

  #isReference(value: unknown, [key, ...rest]: KeyPath): boolean {
    const pattern = rest.length > 0 ? `${key}.*` : String(key);
    return isReference(value) && (this.binding.secrets?.includes(pattern) ?? false);
  }

  #template(text: string, path: KeyPath): Template {
    return templateAt(text, this.task.locate([this.kind, ...path]));
  }

  #problem(path: KeyPath, message: string): InputError {
    return new InputError([problemAt(this.task, [this.kind, ...path], message)]);
  }
}

function noteJinja(text: string, scope: Scope): void {
  const isVariable = (name: string): boolean =>
    name === 'item' ? scope.item !== undefined : !RESERVED_NAMES.includes(name) && name in scope.variables;
  const warning = jinjaWarning(text, isVariable);
  if (warning) scope.readings.warnings.add(warning);
}

/** A task's subject in one line. */
export function describe(subject: unknown): string {
  if (Array.isArray(subject)) return subject.map(describe).join(' ');
  if (isMapping(subject)) return Object.keys(subject).join(' ');
  return String(subject).trim().split('\n')[0] ?? '';
}

/** Reads a file on this machine. It has the same size limit as a managed file on a host. */
async function readLocalFile(file: string): Promise<Buffer> {
  const limit = LARGEST_FILE_MB * 2 ** 20;
  try {
    const bytes = await buffer(createReadStream(file, { end: limit }));
    if (bytes.length > limit) throw new Error(`larger than the limit of ${LARGEST_FILE_MB} MB`);
    return bytes;
  } catch (error) {
    throw new Error(`${file}: ${describeFileError(error)}`);
  }
}
