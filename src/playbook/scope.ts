import type { FleetReader } from '../engine/context.js';
import type { SystemFacts } from '../facts/system.js';
import { getOrAdd, isMapping, mapValues, type Located } from '../inventory/data.js';
import type { Host } from '../inventory/model.js';
import { selectHosts } from '../inventory/patterns.js';
import { isReference, Secret, Unavailable, type SecretSource } from '../inventory/secret.js';
import { readSecret } from '../inventory/secrets.js';
import { readTextFile, resolvePath } from '../inventory/text-file.js';

/** Loads the public API for `custom` modules. The caller passes it in, as the API lies in a layer above. */
export type LoadApi = () => Promise<object>;

/** What a play hands down to its tasks. */
export interface PlayScope {
  readonly source: Located;
  /** The playbook's folder, where its relative paths start. */
  readonly folder: string;
  readonly loadApi?: LoadApi;
  readonly vars?: Readonly<Record<string, unknown>>;
  readonly when?: string;
  /** Collects the local files that the playbook reads. */
  readonly files: Set<string>;
}

/** As much of a fleet as variables need. */
export type Surroundings = Pick<FleetReader, 'inventory' | 'conceal'> & { readonly once: <T>(compute: () => T) => T };

/** Shorter text turns up in other text by chance. */
export const SHORTEST_TELLING_SECRET = 8;

/** The secrets that one run's playbooks use. Each is read once, and masked from then on. */
class SecretStore {
  readonly #answers = new Map<string, string | Error>();
  readonly #decrypted: ReadonlySet<unknown>;
  readonly #known: Set<string>;
  #queue: Promise<void> = Promise.resolve();

  constructor(private readonly fleet: Surroundings) {
    const resolved = fleet.inventory.secrets.filter((secret) => secret.resolved);
    this.#decrypted = new Set(resolved.filter(({ path }) => path.length === 0).map((secret) => secret.reveal()));
    this.#known = new Set(resolved.map((secret) => secret.reveal()));
  }

  cameFromVault(value: unknown): boolean {
    return this.#decrypted.has(value);
  }

  add(secret: string): void {
    this.#known.add(secret);
    this.fleet.conceal(secret);
  }

  areIn(text: string): boolean {
    const isInside = (secret: string): boolean => secret.length >= SHORTEST_TELLING_SECRET && text.includes(secret);
    return this.#known.has(text) || [...this.#known].some(isInside);
  }

  /** The value, why it could not be read, or undefined before `resolve`. */
  answer(reference: SecretSource, folder: string): string | Error | undefined {
    return this.#answers.get(JSON.stringify([reference, folder]));
  }

  /** Reads a secret. Secrets are read one at a time, as a command may prompt for input. */
  resolve(reference: SecretSource, folder: string): Promise<void> {
    return (this.#queue = this.#queue.then(async () => {
      if (this.answer(reference, folder) !== undefined) return;
      const source =
        typeof reference === 'object' && 'file' in reference
          ? { file: resolvePath(folder, reference.file) }
          : reference;
      const answer = await readSecret(source, folder).catch((error: Error) => error);
      if (typeof answer === 'string') this.add(answer);
      this.#answers.set(JSON.stringify([reference, folder]), answer);
    }));
  }
}

/** What all the tasks of one run have read on this machine. */
const readInRun = (): { secrets?: SecretStore; templates: Map<string, string | Error> } => ({ templates: new Map() });

/** The names that templates see besides the user's variables. */
export const RESERVED_NAMES = ['host', 'hosts', 'facts', 'vars', 'item'];

/** The key under which variables carry the function that reads an included template. */
export const READ_TEMPLATE = Symbol('read a template');

/** Templates are synchronous. One that uses a secret or a fact that is not read yet throws this, and is run again. */
export class NotYetKnown extends Error {
  constructor(readonly read: () => Promise<unknown>) {
    super('not yet known');
  }
}

export type Getters = Record<string, () => unknown>;

/** Gives `target` properties that are computed only when they are read. */
export function withGetters<T extends object>(target: T, getters: Getters, enumerable = true): T {
  const properties = mapValues(getters, (get) => ({ get, enumerable, configurable: true }));
  return Object.defineProperties(target, properties);
}

/** What one task has read on one host. All of the task's scopes share it. */
export class Readings {
  /** How often a secret has been read. A template during which this count rises gives secret text. */
  secretsRead = 0;
  /** The same for registered output and for facts, both of which the host chooses. */
  outputsRead = 0;
  factsRead = 0;
  /** What looks like a mistake in the task's templates. */
  readonly warnings = new Set<string>();
  readonly secrets: SecretStore;
  readonly #answers = new Map<unknown, unknown>();

  constructor(
    readonly fleet: Surroundings,
    readonly host: Host,
    readonly readFacts: () => Promise<SystemFacts>,
  ) {
    this.secrets = fleet.once(readInRun).secrets ??= new SecretStore(fleet);
  }

  /** What `read` gives, for a template, which cannot wait for it. */
  known<T>(key: unknown, read: () => Promise<T>): T {
    if (this.#answers.has(key)) return this.#answers.get(key) as T;
    throw new NotYetKnown(async () => this.#answers.set(key, await read()));
  }
}

interface Layer {
  /** The folder of the file whose text is being rendered. */
  readonly folder: string;
  /** The user's variables, apart from those of `-e`. */
  readonly own: Getters;
  /** Names that have no value here, each with the reason. */
  readonly lacking?: Readonly<Record<string, string>>;
  readonly item?: () => unknown;
}

/** The variables at one place of a playbook, on one host. Secrets and facts are read only when a template touches them. */
export class Scope {
  #variables: object | undefined;

  private constructor(
    readonly readings: Readings,
    private readonly play: PlayScope,
    private readonly layer: Layer,
  ) {}

  static of(readings: Readings, play: PlayScope): Scope {
    const empty = new Scope(readings, play, { folder: play.folder, own: {} });
    const own = {
      ...empty.#getters(readings.host.vars, readings.fleet.inventory.folder),
      ...empty.#getters(play.vars ?? {}, play.folder),
    };
    return empty.with({ own });
  }

  /** A scope inside this one. Its variables hide those of the same name. */
  with({ own, ...rest }: Partial<Layer>): Scope {
    const layer = { ...this.layer, ...rest, own: own ? { ...this.layer.own, ...own } : this.layer.own };
    return new Scope(this.readings, this.play, layer);
  }

  get secretsRead(): number {
    return this.readings.secretsRead;
  }

  get item(): Layer['item'] {
    return this.layer.item;
  }

  get variables(): object {
    return (this.#variables ??= this.#makeVariables());
  }

  /** Runs `evaluate` again after each secret or fact that it turns out to need has been read. */
  async settle<T>(evaluate: () => T): Promise<T> {
    for (;;) {
      try {
        return evaluate();
      } catch (error) {
        if (!(error instanceof NotYetKnown)) throw error;
        await error.read();
      }
    }
  }

  /** A view of plain data in which a reference reads as its secret. Never give it data that came from a host. */
  view(value: unknown, folder = this.layer.folder): unknown {
    if (isReference(value)) return this.#reveal(value, this.readings.fleet.inventory.folderOf(value) ?? folder);
    if (value instanceof Secret) return this.#reveal(value.reveal(), folder);
    if (value instanceof Unavailable) throw new Error(`a variable cannot be used: ${value.reason}`);
    if (Array.isArray(value)) return withGetters([], this.#getters({ ...value }, folder));
    if (isMapping(value)) return withGetters({}, this.#getters(value, folder));
    if (this.readings.secrets.cameFromVault(value)) this.readings.secretsRead += 1;
    return value;
  }

  #makeVariables(): object {
    const { readings, layer } = this;
    const { inventory } = readings.fleet;
    const { lacking = {} } = layer;
    const defined = Object.entries(layer.own).filter(([name]) => !Object.hasOwn(lacking, name));
    const own = { ...Object.fromEntries(defined), ...this.#getters(inventory.extraVars ?? {}, process.cwd()) };
    // A variable must not shadow the names that EJS's generated code uses.
    const usable = Object.entries(own).filter(([name]) => !/^(__|escapeFn$)/.test(name));
    const hostsMatching = (pattern = 'all'): object[] =>
      selectHosts(inventory, pattern).map((one) => this.#describe(one));
    const base = Object.assign(Object.create(null) as object, {
      [READ_TEMPLATE]: (file: string) => this.#readTemplate(file),
    });
    return withGetters(base, {
      ...mapValues(lacking, failing),
      ...Object.fromEntries(usable),
      vars: () => withGetters({}, own),
      host: () => this.#describe(readings.host),
      hosts: () => hostsMatching,
      facts: () => {
        readings.factsRead += 1;
        return readings.known('facts', readings.readFacts);
      },
      item: layer.item ?? failing('"item" is defined only in a task with a loop'),
    });
  }

  #reveal(reference: SecretSource, folder: string): string {
    const { secrets } = this.readings;
    const answer = secrets.answer(reference, folder);
    if (answer === undefined) throw new NotYetKnown(() => secrets.resolve(reference, folder));
    if (answer instanceof Error) throw new Error(`cannot read a secret: ${answer.message}`);
    this.readings.secretsRead += 1;
    return answer;
  }

  #readTemplate(file: string): string {
    const { templates } = this.readings.fleet.once(readInRun);
    this.play.files.add(file);
    const text = getOrAdd(templates, file, () => {
      throw new NotYetKnown(async () => templates.set(file, await readTextFile(file).catch((error: Error) => error)));
    });
    if (text instanceof Error) throw new Error(`cannot include ${text.message}`);
    return text;
  }

  #getters(values: object, folder: string): Getters {
    return mapValues(values as Record<string, unknown>, (value) => () => this.view(value, folder));
  }

  #describe({ name, address, roles, groups, labels, vars }: Host): object {
    const data = { name, address, roles: [...roles], groups: [...groups], labels: { ...labels } };
    return { ...data, vars: withGetters({}, this.#getters(vars, this.readings.fleet.inventory.folder)) };
  }
}

/** A getter for a name that has no value. */
export function failing(reason: string): () => never {
  return () => {
    throw new Error(reason);
  };
}
