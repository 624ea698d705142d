import type * as z from 'zod';
import type { Host, Inventory, KeyPath } from './model.js';
import type { Secret } from './secret.js';

/** The value types that depend on the inventory being read. */
export interface Fields {
  /** Text, `{ env }`, `{ file }` or `{ command }`. */
  readonly secret: z.ZodType<Secret>;
  /** A path on this machine. `~` is expanded, and a relative path starts at the folder of its file. */
  readonly localPath: z.ZodType<string>;
}

/** Paths start at the section's own key. */
export interface Findings {
  error(path: KeyPath, message: string): void;
  warn(path: KeyPath, message: string): void;
}

export interface SectionFindings extends Findings {
  /** For a warning that is about who has a role, and not about a key of the section. */
  warnOfRoles(host: Host, message: string): void;
}

/** The part of the inventory that one feature owns, such as `db2` or `addons.metallb`. */
export interface Section<T> {
  readonly key: string;
  /** It is given `undefined` when the key is absent, so it must be optional or have a default. */
  schema(fields: Fields): z.ZodType<T>;
  /** Offline rules that involve the hosts or other sections. */
  check?(settings: T, inventory: Inventory, findings: SectionFindings): void;
}

/** The same inventory, with other settings for one section. */
export function withSettings<T>(inventory: Inventory, { key }: Section<T>, settings: T): Inventory {
  return { ...inventory, get: (wanted) => (wanted.key === key ? (settings as never) : inventory.get(wanted)) };
}

export function section<T>(key: string, schema: Section<T>['schema'], check?: Section<T>['check']): Section<T> {
  return { key, schema, check };
}
