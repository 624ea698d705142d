import * as z from 'zod';
import type { Artifact } from '../../cluster/feature.js';
import type { FleetReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import type { Resource, Task } from '../../engine/task.js';
import type { InputError } from '../../inventory/errors.js';
import { checkedText, choice, text } from '../../inventory/values.js';
import type { Script } from '../../ssh/script.js';
import type { LoadApi } from '../scope.js';

/** The helpers that a binding gets from its task. */
export interface Tools {
  /** A secret has gone into the settings, or into a template rendered so far. */
  holdsSecret(): boolean;
  /** An absolute path on this machine. A relative one starts at the playbook's folder. */
  localPath(path: string): string;
  /** Reads the file on this machine that `key` names. */
  readFile(key: string, path: string): Promise<Buffer>;
  /** Renders the template file that `key` names. */
  renderFile(key: string, path: string): Promise<string>;
  /** Renders one of the binding's `scripts`. */
  renderScript(key: string, text: string): Promise<{ script: Script; shown: string }>;
  /** The package's public API. */
  loadApi: LoadApi | undefined;
  /** An error at the place of `key`. */
  problem(key: string, message: string): InputError;
}

/** How one key of a playbook's task becomes resources. */
export interface Binding<T = unknown> {
  /** Checks the settings after their templates are rendered. */
  readonly schema: z.ZodType<T>;
  /** The key that says what is managed. It goes into the task's id, and `package: chrony` is short for it. */
  readonly subject: string;
  /** The only keys that may hold secrets, as their values reach no process list. `env.*` is each value in `env`. */
  readonly secrets?: readonly string[];
  /** Keys that hold shell code, which is left to `renderScript`. */
  readonly scripts?: readonly string[];
  /** Keys that name a file or folder to read on this machine. */
  readonly reads?: readonly string[];
  /** Keys that name a place to write to on this machine, so nothing that a host has said may go into them. */
  readonly local?: readonly string[];
  bind(settings: T, tools: Tools): Bound | Promise<Bound>;
  /** What a bundle must hold for it. */
  artifacts?(settings: T, tools: Tools): Artifact[] | Promise<Artifact[]>;
}

/** What a binding gives: resources, or a whole task, whose guards and `prepare` then still apply. */
export type Bound = Task['resources'] | Task;

export function binding<T>(definition: Binding<T>): Binding {
  return definition;
}

/** A resource that reads something on this machine first, so that a fault in what `key` names is found before the run connects. */
export function prepared(
  resource: Resource,
  tools: Tools,
  key: string,
  read: (fleet: FleetReader) => Promise<unknown>,
): Task {
  const prepare = async (fleet: FleetReader): Promise<void> => {
    await read(fleet).catch((error: unknown) => {
      if (!(error instanceof StepError)) throw error;
      throw tools.problem(key, error.hint ? `${error.message}. ${error.hint}` : error.message);
    });
  };
  return { id: key, title: key, prepare, resources: () => [resource] };
}

export function matching(pattern: RegExp, what: string): z.ZodType<string> {
  return checkedText((value) => !pattern.test(value) && `${JSON.stringify(value)} is not ${what}`);
}

export const hostPath = checkedText(
  (path) => (!path.startsWith('/') || path.includes('\0')) && 'expected an absolute path on the host',
);

export const NAMES_A_FOLDER = "this names a folder; add the file's name";

export const hostFile = hostPath.refine((path) => !path.endsWith('/'), NAMES_A_FOLDER);

/** A path on this machine. */
export const localPath = checkedText((path) => {
  if (path === '') return 'this must not be empty';
  return /^https?:\/\//i.test(path) && 'this is a path on your machine; use download to bring a URL to the host';
});

export const fileMode = checkedText((mode) => !/^0?[0-7]{3,4}$/.test(mode) && 'expected an octal mode, such as "0644"');

export const accountName = checkedText((name) => !/^\w[\w.@-]*\$?$/.test(name) && 'this is not a user or group name');

/** Any text that can be passed to a program. Its spaces and newlines are kept. */
export const textWithoutNul = text.refine((value) => !value.includes('\0'), 'a NUL character cannot go here');

export const environment = z.record(z.string().regex(/^[A-Za-z_]\w*$/, 'this is not a variable name'), textWithoutNul);

export const singleLine = textWithoutNul.refine((value) => !/[\r\n]/.test(value), 'expected a single line');

export const presence = choice(['present', 'absent']).default('present');

type Settings = Record<string, unknown>;

const hasOne = (settings: Settings, keys: readonly string[]): boolean =>
  keys.filter((key) => settings[key] !== undefined).length === 1;

export function exactlyOne(...keys: string[]): z.core.$ZodCheck<Settings> {
  return z.refine((settings) => hasOne(settings, keys), `give one of ${keys.join(', ')}`);
}

/** Requires exactly one of `keys`, unless the state is `absent`. */
export function oneOf(...keys: string[]): z.core.$ZodCheck<Settings> {
  return z.refine(
    (settings) => settings.state === 'absent' || hasOne(settings, keys),
    `give one of ${keys.join(', ')}`,
  );
}
