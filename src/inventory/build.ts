import { isIP } from 'node:net';
import { basename, extname } from 'node:path';
import * as z from 'zod';
import { core, hostSchema, isPlainVariable, nestedSchema, type HostEntry } from './core-schema.js';
import { isMapping, valueAt, withoutUndefined, type Mapping } from './data.js';
import { InputError } from './errors.js';
import { checkHosts, checkRoles } from './host-checks.js';
import { limitVariables, measure } from './limits.js';
import { isNode, type Host, type Inventory, type KeyPath, type SshSettings } from './model.js';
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

export interface LoadOptions {
  readonly sections: readonly Section<unknown>[];
  readonly overrides?: Overrides;
  /** Called at most once, and only if the inventory uses Ansible Vault. */
  readonly vaultPassword?: () => Promise<string | undefined>;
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

interface HostDefaults {
  readonly ssh?: Partial<SshSettings>;
  readonly vars?: Mapping;
  readonly extraVars?: Mapping;
}

/** Completes a host's entry. `machine` is what Vagrant says about reaching it. */
export function buildHost(written: string, entry: HostEntry, defaults: HostDefaults, machine?: SshSettings): Host {
  const roles = entry.roles ?? [];
  const ssh = { host: entry.address ?? written, ...machine, ...defaults.ssh, ...withoutUndefined(entry.ssh ?? {}) };
  if (ssh.options) ssh.options = { ...machine?.options, ...defaults.ssh?.options, ...ssh.options };
  return {
    // kubeadm lower-cases node names.
    name: isNode({ roles }) ? written.toLowerCase() : written,
    address: entry.address ?? ssh.host,
    discoverAddress: !isIP(entry.address ?? ''),
    roles,
    groups: [...new Set(entry.groups)],
    labels: entry.labels ?? {},
    taints: entry.taints ?? [],
    vars: { ...defaults.vars, ...entry.vars, ...defaults.extraVars },
    ssh,
  };
}

/** Returns the valid hosts, and the key under which each was written, by its lower-case name. */
function readHosts(reader: Reader, source: Source, defaults: HostDefaults): [Host[], Map<string, string>] {
  const entries = valueAt(source.data, ['hosts']);
  const written = isMapping(entries) ? Object.keys(entries) : [];
  const findings = reader.findings((path) => ['hosts', ...path]);
  limitHosts(written.length, source.locate(['hosts']));
  if (written.length === 0) {
    findings.error([], 'at least one host is required, by name, such as "node1: { address: 192.0.2.10 }"');
  }
  const keys = new Map<string, string>();
  limitVariables(written.length * measure(defaults.vars).values, source.locate(['vars']));
  const hosts = written.flatMap((key) => {
    const twin = keys.get(key.toLowerCase());
    if (twin === undefined) keys.set(key.toLowerCase(), key);
    else findings.error([key], `duplicate name: "${twin}" differs from it only in case`);
    const entry = reader.read(hostSchema, ['hosts', key]);
    return entry && twin === undefined ? [buildHost(key, entry.value ?? {}, defaults, source.machines?.get(key))] : [];
  });
  return [hosts, keys];
}

/** Validates a source. All its problems are thrown together. */
export function buildInventory(source: Source, file: string, folder: string, options: LoadOptions): Inventory {
  const { sections, overrides = {} } = options;
  const reader = new Reader(source, folder);
  const everySection = [...Object.values(core), ...sections];
  const anything = z.unknown().optional();
  // A file's own `extends` has been followed, so this one came from a variable.
  const noBase = z.never({ error: "only a file in provision's own format can extend another" }).optional();
  const topLevel = ['hosts', ...everySection.map(({ key }) => key)].map((key) => [key, anything] as const);
  reader.read(() => nestedSchema([...topLevel, ['extends', noBase]]), []);

  const settings = new Map(everySection.map((part) => [part.key, reader.readSection(part)]));
  const valueOf = <T>({ key }: Pick<Section<T>, 'key' | 'schema'>): T => settings.get(key)?.value as T;
  // An Ansible source has already evaluated -e among its own variables.
  const extraVars = source.format === 'native' ? Object.entries(overrides.extraVars ?? {}) : [];
  const [hosts, keys] = readHosts(reader, source, {
    ssh: { ...withoutUndefined(valueOf(core.ssh) ?? {}), ...sshFromFlags(overrides, reader.secrets) },
    vars: valueOf(core.vars),
    extraVars: Object.fromEntries(extraVars.filter(([name]) => isPlainVariable(name))),
  });

  /** Where a host's key is in the file: its name may be in another case, and its SSH settings may be at the top. */
  const asWritten = (path: KeyPath): KeyPath => {
    const [top, name, ...rest] = path;
    if (top !== 'hosts' || name === undefined) return path;
    const own = [top, keys.get(String(name).toLowerCase()) ?? name, ...rest];
    return rest[0] === 'ssh' && !reader.has(own) && reader.has(rest) ? rest : own;
  };
  const decrypted = [...(source.decrypted ?? []), ...(overrides.decrypted ?? [])];
  const inventory: Inventory = {
    name: valueOf(core.name) ?? basename(file, extname(file)),
    file,
    localPaths: reader.localPaths,
    folder,
    folderOf: (reference) => reader.referenceFolders.get(reference),
    hosts,
    groups: source.groups,
    extraVars: overrides.extraVars,
    kubespray: source.kubespray,
    ansibleRun: source.ansibleRun,
    warnings: [],
    secrets: [...reader.secrets, ...decrypted.map((value) => new Secret(value))],
    get: (part) => {
      if (!settings.get(part.key)) throw new UnreadSection(`the section ${part.key} was not loaded`);
      return valueOf(part);
    },
    names: (key) => reader.has(key.split('.')),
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
  const findings = reader.findings((path) => [...part.key.split('.'), ...path]);
  try {
    part.check?.(inventory.get(part), inventory, findings);
  } catch (error) {
    // A rule cannot be judged while a section that it reads has errors, and those are reported already.
    if (!(error instanceof UnreadSection) || reader.errors.length === 0) throw error;
  }
}
