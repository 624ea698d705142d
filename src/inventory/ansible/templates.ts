// Evaluates the Jinja in one inventory's variables, within limits that docs/inventory.md lists.
import { getOrAdd, isMapping, mapLeaves, valueAt } from '../data.js';
import { InputError } from '../errors.js';
import { Unavailable } from '../secret.js';
import { Evaluation, type World } from './jinja/evaluate.js';
import { endingOf, parseTemplate, type Node } from './jinja/syntax.js';
import { ADVICE, Lazy, refuse, Stop } from './jinja/values.js';

const MAX_DEPTH = 20;
const MAX_FOR_ONE = 10_000_000;
const MAX_FOR_ALL = 500_000_000;
const SHORTEST_SECRET = 4;

/** Ansible defines these only in a play, so that they are not set here does not make them undefined. */
const OF_A_PLAY = /^(ansible_\w+|playbook_dir|play_hosts|role_(name|names|path)|omit|vars|environment)$/;
const OF_THE_CONNECTION =
  /^ansible_(host|port|user|password|connection|timeout|python_interpreter|(private_key|host_key|become|sudo|ssh(?!_host_key_\w+_public))\w*)$/;

/** One host's variables as they were written, with those that Ansible itself defines. */
export interface Names {
  /** `isOwn` is false under `hostvars`. */
  named(name: string, isOwn: boolean): unknown;
}

/** The evaluation of one value, through all the variables that it refers to. */
export interface Run {
  /** Settings and the playbooks' variables have a limit each, so that an unused variable cannot fail a setting. */
  readonly purpose: 'setting' | 'playbook';
  spent: number;
  usedEnvironment?: boolean;
}

interface Texts {
  /** Never a template, whatever braces it holds. */
  readonly verbatim: ReadonlySet<string>;
  /** It came out of a vault. What a template makes from it is added. */
  readonly decrypted: Set<string>;
}

export class Templates {
  readonly hosts = new Map<string, Names>();
  readonly #parsed = new Map<string, Node[] | Unavailable>();
  readonly #shared = new Map<string, { value: unknown; size: number }>();
  readonly #spent = { setting: 0, playbook: 0 };

  constructor(
    /** Undefined for the -e of a native inventory, which has neither `groups` nor `hostvars`. */
    private readonly groups?: ReadonlyMap<string, readonly string[]>,
    private readonly texts: Texts = { verbatim: new Set(), decrypted: new Set() },
  ) {}

  isTemplate(leaf: unknown): leaf is string {
    return typeof leaf === 'string' && /\{[{%]/.test(leaf) && !this.texts.verbatim.has(leaf);
  }

  /** What a leaf of a host's variables comes to. That, or a part of it, is Unavailable if it cannot be evaluated. */
  evaluate(leaf: unknown, host: Names, run: Run, depth = 0, isOwn = true): unknown {
    if (!this.isTemplate(leaf)) return leaf;
    const body = getOrAdd(this.#parsed, leaf, () => attempt(() => parseTemplate(leaf)));
    if (body instanceof Unavailable) return body;
    if (depth > MAX_DEPTH) {
      // Going on would try every other way round the same loop.
      run.spent = Infinity;
      return new Unavailable(
        `this Jinja template refers to itself, or through more than ${MAX_DEPTH} others; ${ADVICE}`,
      );
    }
    const world = this.#world(host, run, depth + 1, isOwn);
    return attempt(() => this.#result(leaf, body, world, run));
  }

  /** A template that reads only `groups` and `hostvars` is evaluated once, or a list of all hosts would be made for each. */
  #result(template: string, body: readonly Node[], world: World, run: Run): unknown {
    const shared = this.#shared.get(template);
    if (shared) {
      world.spend(shared.size);
      return shared.value;
    }
    let isShared = true;
    const variable = (name: string): unknown => {
      isShared &&= name === 'groups' || name === 'hostvars';
      return world.variable(name);
    };
    const value = new Evaluation({ ...world, variable }).result(body, endingOf(template));
    mapLeaves(value, (leaf) => (isShared &&= !(leaf instanceof Unavailable)));
    if (isShared && !run.usedEnvironment) this.#shared.set(template, { value, size: JSON.stringify(value).length });
    return value;
  }

  #world(host: Names, run: Run, depth: number, isOwn: boolean): World {
    const spend = (characters: number): void => {
      if (run.spent === Infinity) refuse(`it refers to itself, or through more than ${MAX_DEPTH} others`);
      if ((run.spent += characters) > MAX_FOR_ONE) refuse('it expands past the limit of 10 MB');
      if ((this.#spent[run.purpose] += characters) > MAX_FOR_ALL)
        refuse("the inventory's templates together expand past the limit of 500 MB");
    };
    const variable = (owner: Names, name: string, own: boolean): unknown => {
      const evaluated = (leaf: unknown): unknown => this.evaluate(leaf, owner, run, depth, own);
      const lazy = (data: unknown): unknown => {
        if (!isMapping(data) && !Array.isArray(data)) return evaluated(data);
        const entry = (key: string): unknown =>
          Array.isArray(data) ? (/^-?\d+$/.test(key) ? data.at(Number(key)) : undefined) : valueAt(data, [key]);
        return new Lazy(
          (key) => lazy(entry(key)),
          () => mapLeaves(data, evaluated),
        );
      };
      if (name === 'groups' || name === 'hostvars') {
        const groups = this.groups ?? refuse(`only an Ansible inventory has "${name}"`);
        if (name === 'hostvars') return new Lazy(hostvars);
        return new Lazy(
          (group) => lazy(groups.get(group)),
          () => Object.fromEntries(groups),
        );
      }
      const data = owner.named(name, own);
      if (data === undefined && !this.groups) refuse(`-e does not set "${name}"`);
      if (data === undefined && OF_A_PLAY.test(name) && !OF_THE_CONNECTION.test(name))
        refuse(`Ansible knows "${name}" only during a play`);
      return lazy(data);
    };
    const hostvars = (name: string): unknown => {
      const other = this.hosts.get(name);
      if (!other && /^(localhost|127\.0\.0\.1|::1)$/.test(name)) refuse('the inventory does not list localhost');
      return other && new Lazy((key) => variable(other, key, false));
    };
    return {
      spend,
      variable: (name) => variable(host, name, isOwn),
      env: (name) => {
        run.usedEnvironment = true;
        return valueAt(process.env, [name]) as string | undefined;
      },
      derived: (from, result) => this.#noteDerived(from, result),
    };
  }

  #noteDerived(from: string, result: unknown): void {
    const { decrypted } = this.texts;
    const secrets = [...decrypted].filter((secret) => secret.length >= SHORTEST_SECRET && from.includes(secret));
    if (secrets.length === 0) return;
    // Text that lay beside the secret, such as a host's name, must stay readable.
    const beside = secrets.reduce((rest, secret) => rest.replaceAll(secret, '\0'), from);
    const isSecret = (text: string): boolean =>
      text.length >= SHORTEST_SECRET && !beside.includes(text) && !secrets.some((secret) => text.includes(secret));
    mapLeaves(result, (leaf) => typeof leaf === 'string' && isSecret(leaf) && decrypted.add(leaf));
  }
}

function attempt<T>(action: () => T): T | Unavailable {
  try {
    return action();
  } catch (error) {
    if (error instanceof Stop) return error.value;
    // Deep nesting uses up the stack, or passes the limit for a literal.
    if (error instanceof RangeError || error instanceof InputError)
      return new Unavailable(`this Jinja template nests too deeply; ${ADVICE}`);
    throw error;
  }
}
