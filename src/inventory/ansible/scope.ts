import { isPlainVariable } from '../core-schema.js';
import { mapLeaves, merge, valueAt, type Located, type Mapping } from '../data.js';
import { describeProblem, type Position } from '../errors.js';
import { Secret, Unavailable } from '../secret.js';
import type { Variables } from './graph.js';
import type { Names, Run, Templates } from './templates.js';

/** A variable's value, under the name that messages give it. */
export interface Value extends Located {
  readonly name: string;
}

export interface Surroundings {
  readonly templates: Templates;
  /** What Ansible itself defines, such as inventory_hostname. */
  readonly facts: Mapping;
  /** The connection variables that Ansible fills in for a host's own templates, where the inventory has none. */
  readonly implied?: Mapping;
  /** Ansible's `hash_behaviour = merge`. */
  readonly mergesMappings?: boolean;
}

function mergedOver(lower: Located, higher: Located): Located {
  const isLower = (path: Parameters<Located['locate']>[0]): boolean =>
    valueAt(higher.data, path) === undefined && valueAt(lower.data, path) !== undefined;
  return { data: merge(lower.data, higher.data), locate: (path) => (isLower(path) ? lower : higher).locate(path) };
}

/** One host's variables, with their Jinja evaluated. */
export class Scope implements Names {
  readonly #variables: Variables = new Map();

  constructor(
    private readonly layers: readonly Variables[],
    private readonly around: Surroundings,
  ) {
    for (const layer of layers) {
      for (const [name, value] of layer) {
        // Unless ansible.cfg says otherwise, a higher layer replaces a variable whole.
        const lower = around.mergesMappings && this.#variables.get(name);
        this.#variables.set(name, lower ? mergedOver(lower, value) : value);
      }
    }
  }

  /** A variable that is set and not empty. Parts that cannot be evaluated are Unavailable. */
  get(name: string): Value | undefined {
    const value = this.#value(name, this.#variables.get(name));
    return value?.data === null || value?.data === '' ? undefined : value;
  }

  names(): Iterable<string> {
    return this.#variables.keys();
  }

  /** A variable with its templates unevaluated. */
  written(name: string): unknown {
    return this.#variables.get(name)?.data;
  }

  fact(name: string): unknown {
    return valueAt(this.around.facts, [name]);
  }

  named(name: string, isOwn: boolean): unknown {
    const isImplied = isOwn && !this.#variables.has(name);
    return this.fact(name) ?? (isImplied ? valueAt(this.around.implied, [name]) : this.written(name));
  }

  /** A variable's value in each layer that sets it, lowest first. */
  each(name: string): Value[] {
    return this.layers.flatMap((layer) => this.#value(name, layer.get(name)) ?? []);
  }

  /** The variables for playbooks. One that cannot be evaluated is Unavailable, and says where it was written. */
  plain(): Mapping {
    const { templates } = this.around;
    const plain = [...this.#variables].filter(([name]) => isPlainVariable(name));
    const evaluated = (name: string, variable: Located): unknown =>
      mapLeaves(variable.data, (leaf, path) =>
        templates.isTemplate(leaf) ? this.#forPlaybooks(leaf, name, variable.locate(path)) : leaf,
      );
    return Object.fromEntries(plain.map(([name, variable]) => [name, evaluated(name, variable)]));
  }

  #forPlaybooks(template: string, name: string, at: Position): unknown {
    const run: Run = { purpose: 'playbook', spent: 0 };
    return mapLeaves(this.around.templates.evaluate(template, this, run), (leaf) => {
      // As in a native inventory, text from the environment is taken for a secret.
      if (typeof leaf === 'string' && leaf !== '' && run.usedEnvironment) return new Secret(leaf);
      if (!(leaf instanceof Unavailable)) return leaf;
      return new Unavailable(describeProblem({ at, message: `${name}: ${leaf.reason}` }), leaf.suppliable, template);
    });
  }

  #value(name: string, written: Located | undefined): Value | undefined {
    const evaluate = (leaf: unknown): unknown =>
      this.around.templates.evaluate(leaf, this, { purpose: 'setting', spent: 0 });
    return written && { ...written, name, data: mapLeaves(written.data, evaluate) };
  }
}
