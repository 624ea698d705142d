import { basename, extname } from 'node:path';
import * as z from 'zod';
import { core, hostSchema, nestedSchema } from './core-schema.js';
import { isMapping, valueAt, withoutUndefined } from './data.js';
import { InputError } from './errors.js';
import { checkHosts, checkRoles } from './host-checks.js';
import { buildHost, isPlainVariable, type HostDefaults } from './hosts.js';
import type { Host, Inventory, KeyPath, SshSettings } from './model.js';
import { Reader } from './reader.js';
import { Secret } from './secret.js';
import type { Section } from './section.js';
import { limitHosts, type Source } from './source.js';
import { resolvePath } from './text-file.js';
import { inFileOrder } from './validate.js';

/** What the command line says: -u, --private-key, -k, -K and -e. */
export interface Overrides {
  readonly user?: string;
  readonly key?: string;
  readonly password?: string | Secret;
  readonly sudoPassword?: string | Secret;
  readonly extraVars?: Readonly<Record<string, unknown>>;
  /** The text in `extraVars` that came out of a vault. */
  readonly decrypted?: readonly string[];
}

export interface BuildOptions {
  readonly sections: readonly Section<unknown>[];
  readonly overrides?: Overrides;
}

class UnreadSection extends Error {}

function sshFromFlags({ user, key, password, sudoPassword }: Overrides, secrets: Secret[]): Partial<SshSettings> {
  const secret = (value: string | Secret | undefined, name: string): Secret | undefined => {
    if (!value) return undefined;
    secrets.push(new Secret(typeof value === 'string' ? value : value.source, ['ssh', name]));
    return secrets.at(-1);
  };
  return withoutUndefined({
    user,
    key: key && resolvePath('.', key),
    password: secret(password, 'password'),
    sudoPassword: secret(sudoPassword, 'sudoPassword'),
  });
}

/** Returns the valid hosts, and the key under which each was written. */
function readHosts(
  reader: Reader,
  source: Source,
  defaults: HostDefaults,
): { hosts: Host[]; keys: Map<string, string> } {
  const entries = valueAt(source.data, ['hosts']);
  const written = isMapping(entries) ? Object.keys(entries) : [];
  const findings = reader.findings((path) => ['hosts', ...path]);
  limitHosts(written.length, source.locate(['hosts']));
  if (written.length === 0) {
    findings.error([], 'at least one host is required, by name, such as "node1: { address: 192.0.2.10 }"');
  }
  const schema = hostSchema(reader.fields);
  const keys = new Map<string, string>();
  const hosts = written.flatMap((key) => {
    const twin = keys.get(key.toLowerCase());
    if (twin === undefined) keys.set(key.toLowerCase(), key);
    else findings.error([key], `duplicate name: "${twin}" differs from it only in case`);
    const entry = reader.read(schema, ['hosts', key]);
    return entry && twin === undefined ? [buildHost(key, entry.value ?? {}, defaults, source.machines?.get(key))] : [];
  });
  return { hosts, keys };
}

/** Validates a source. All its problems are thrown together. */
export function buildInventory(source: Source, file: string, folder: string, options: BuildOptions): Inventory {
  const { sections, overrides = {} } = options;
  const reader = new Reader(source, folder);
  const everySection = [...Object.values(core), ...sections];
  const anything = z.unknown().optional();
  reader.read(nestedSchema([['hosts', anything], ...everySection.map(({ key }) => [key, anything] as const)]), []);

  const settings = new Map(everySection.map((part) => [part.key, reader.readSection(part)]));
  const valueOf = <T>({ key }: Section<T>): T => settings.get(key)?.value as T;
  const { hosts, keys } = readHosts(reader, source, {
    ssh: { ...withoutUndefined(valueOf(core.ssh) ?? {}), ...sshFromFlags(overrides, reader.secrets) },
    vars: valueOf(core.vars) ?? {},
    // An Ansible source has evaluated these among its own variables.
    extraVars:
      source.format === 'native'
        ? Object.fromEntries(Object.entries(overrides.extraVars ?? {}).filter(([name]) => isPlainVariable(name)))
        : {},
  });

  /** A host may be written in another case, and may take an SSH setting from the top of the file. */
  const asWritten = (path: KeyPath): KeyPath => {
    const [top, name, ...rest] = path;
    if (top !== 'hosts' || name === undefined) return path;
    const own = [top, keys.get(String(name).toLowerCase()) ?? name, ...rest];
    return rest[0] === 'ssh' && !reader.has(own) && reader.has(rest) ? rest : own;
  };
  const inventory: Inventory = {
    name: valueOf(core.name) ?? basename(file, extname(file)),
    file,
    folder,
    hosts,
    groups: source.groups,
    extraVars: overrides.extraVars,
    warnings: [],
    secrets: [
      ...reader.secrets,
      ...[...(source.decrypted ?? []), ...(overrides.decrypted ?? [])].map((value) => new Secret(value)),
    ],
    get: (part) => {
      if (!settings.get(part.key)) throw new UnreadSection(`the section ${part.key} was not loaded`);
      return valueOf(part);
    },
    locate: (path) => source.locate(asWritten(path)),
  };

  const hostFindings = reader.findings((path) => asWritten(['hosts', ...path]));
  checkHosts(hosts, source.format, hostFindings);
  if (hosts.length > 0 && hosts.length === keys.size) {
    checkRoles(hosts, hostFindings);
    for (const part of sections) checkSection(part, inventory, reader);
  }
  const errors = [...source.errors, ...reader.errors];
  if (errors.length > 0) throw new InputError(inFileOrder(errors));
  return { ...inventory, warnings: inFileOrder([...source.warnings, ...reader.warnings]) };
}

function checkSection(part: Section<unknown>, inventory: Inventory, reader: Reader): void {
  try {
    part.check?.(
      inventory.get(part),
      inventory,
      reader.findings((path) => [...part.key.split('.'), ...path]),
    );
  } catch (error) {
    // A rule cannot be judged while a section that it reads has errors, and those are reported already.
    if (!(error instanceof UnreadSection) || reader.errors.length === 0) throw error;
  }
}
