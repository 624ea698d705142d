import { isMapping, mapLeaves, valueAt } from '../../data.js';
import { MAX_DEPTH, measure } from '../../limits.js';
import { Unavailable } from '../../secret.js';
import { iniValue } from '../python-literal.js';
import { taking, type Arguments, type Callable, type Callables, type Caller } from './callable.js';
import { FILTERS } from './filters.js';
import { COMPARISONS, OPERATORS } from './operators.js';
import { endingOf, type Node } from './syntax.js';
import { METHODS, TEXT_FILTERS } from './text-filters.js';
import {
  defined,
  integerOf,
  isTrue,
  itemsOf,
  known,
  Lazy,
  member,
  refuse,
  settled,
  Stop,
  stringOf,
  textOf,
  Undefined,
  undefinedName,
  Unset,
} from './values.js';

/** All that a template can reach. */
export interface World {
  /** Undefined if nothing sets it. */
  variable(name: string): unknown;
  env(name: string): string | undefined;
  /** Counts work and memory against the limits, in characters. */
  spend(characters: number): void;
  /** Is told of text that was made from other text, so that what is made from a secret is one too. */
  derived(from: string, result: unknown): void;
}

const STEP = 20;
/** What `a if b` gives when b is false. It prints as empty text, and is undefined in any other use. */
const NOTHING = new Undefined('this Jinja template computes with an "if" that has no "else"');
const CONSTANTS = { true: true, True: true, false: false, False: false, none: null, None: null };

type Of<T extends Node['type']> = Node & { type: T };

/** `a.b` for a message. A key in brackets is left out, as it may be a secret. */
function nameOf(node: Node): string {
  if (node.type === 'Identifier') return node.value;
  if (node.type !== 'MemberExpression') return '...';
  return (
    nameOf(node.object) + (node.computed || node.property.type !== 'Identifier' ? '[...]' : `.${node.property.value}`)
  );
}

function callableIn(table: Callables, name: string, kind: string): Callable {
  return (valueAt(table, [name]) as Callable | undefined) ?? refuse(`the ${kind} "${name}" is not supported`);
}

/** Ansible reads what statements print as a list, a mapping or a boolean, if it looks like one. */
function literalIn(text: string): unknown {
  if (!/^[[{]|^(True|False)$/.test(text)) return text;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    value = iniValue(text, { file: 'a Jinja template' });
  }
  return measure(value).depth > MAX_DEPTH ? refuse('it nests too deeply') : value;
}

/** The evaluation of one template. It throws a Stop if the template has no value. */
export class Evaluation implements Caller {
  /** What `set` and `for` have named. */
  #locals = new Map<string, unknown>();

  constructor(private readonly world: World) {}

  /** A template that is one expression keeps the type of its value. `ending` is the template's own. */
  result(body: readonly Node[], ending: string): unknown {
    // Counted before any variable is read, or templates that refer to each other would go on past the limit.
    this.spend(STEP);
    const outputs = this.#run(body);
    const hasStatements = body.some(({ type }) => type === 'If' || type === 'For' || type === 'Set');
    const [only] = outputs;
    const isText = typeof only === 'string';
    if (outputs.length === 1 && !(isText && (hasStatements || ending)))
      return mapLeaves(only, (leaf) => (leaf instanceof Lazy ? known(leaf) : leaf));
    // Inside other text, a variable that is not set would pass unnoticed.
    const unset = outputs.find((output) => output instanceof Unset);
    if (unset) throw new Stop(new Unavailable(unset.reason, true));
    const text = outputs.map((output) => (output === null ? '' : textOf(output))).join('');
    const value = hasStatements ? literalIn(text) : text;
    return value === text ? text + ending.slice(endingOf(text).length) : value;
  }

  spend(characters: number): void {
    this.world.spend(characters);
  }

  filter(fullName: string, value: unknown, given: Arguments): unknown {
    const name = fullName.replace(/^ansible\.builtin\./, '');
    const filter = callableIn(FILTERS, name, name.startsWith('is ') ? 'test' : 'filter');
    const result = this.#counted(filter(value, given, this));
    if (typeof value === 'string' && Object.hasOwn(TEXT_FILTERS, name)) this.world.derived(value, result);
    return result;
  }

  #counted(value: unknown): unknown {
    this.spend(STEP + (typeof value === 'string' ? value.length : 0));
    if (Array.isArray(value) || isMapping(value)) for (const item of Object.values(value)) this.#counted(item);
    return value;
  }

  /** The values that some parts of a template print. */
  #run(body: readonly Node[]): unknown[] {
    return body.flatMap((node): unknown[] => {
      switch (node.type) {
        case 'Comment':
          return [];
        case 'If':
          return this.#run(isTrue(this.#value(node.test)) ? node.body : node.alternate);
        case 'For':
          return this.#loop(node);
        case 'Set':
          this.#assign(node.assignee, node.value ? this.#value(node.value) : refuse('"set" needs a value after "="'));
          return [];
        default: {
          const value = this.#value(node);
          return [value === NOTHING ? '' : value];
        }
      }
    });
  }

  #assign(target: Node, value: unknown): void {
    if (target.type === 'Identifier') return void this.#locals.set(target.value, value);
    const items = itemsOf(value);
    if (target.type !== 'TupleLiteral' || target.value.length !== items.length) refuse('an assignment does not fit');
    target.value.forEach((part, at) => this.#assign(part, items[at]));
  }

  #loop({ loopvar, iterable, body, defaultBlock }: Of<'For'>): unknown[] {
    const outer = this.#locals;
    const during = <T>(item: unknown, action: () => T): T => {
      this.spend(STEP + outer.size);
      this.#locals = new Map(outer);
      this.#assign(loopvar, item);
      const result = action();
      this.#locals = outer;
      return result;
    };
    const items =
      iterable.type === 'SelectExpression'
        ? itemsOf(this.#value(iterable.lhs)).filter((item) => during(item, () => isTrue(this.#value(iterable.test))))
        : itemsOf(this.#value(iterable));
    const { length } = items;
    if (length === 0) return this.#run(defaultBlock);
    return items.flatMap((item, at) =>
      during(item, () => {
        const loop = { index: at + 1, index0: at, first: at === 0, last: at === length - 1, length };
        this.#locals.set('loop', new Lazy((key) => valueAt(loop, [key]) ?? refuse(`"loop.${key}" is not supported`)));
        return this.#run(body);
      }),
    );
  }

  #value(node: Node): unknown {
    return this.#counted(settled(this.#evaluate(node)));
  }

  /** May give a Lazy, so that `a.b` does not evaluate the rest of `a`. */
  #evaluate(node: Node): unknown {
    switch (node.type) {
      case 'StringLiteral':
      case 'IntegerLiteral':
      case 'FloatLiteral':
        return node.value;
      case 'ArrayLiteral':
      case 'TupleLiteral':
        return node.value.map((item) => this.#value(item));
      case 'ObjectLiteral':
        return Object.fromEntries([...node.value].map(([key, item]) => [textOf(this.#value(key)), this.#value(item)]));
      case 'Identifier':
        return this.#named(node.value);
      case 'MemberExpression':
        return this.#member(node);
      case 'CallExpression':
        return this.#call(node);
      case 'FilterExpression': {
        const { callee, args } =
          node.filter.type === 'CallExpression' ? node.filter : { callee: node.filter, args: [] };
        return this.filter(nameOf(callee), this.#value(node.operand), this.#arguments(args));
      }
      case 'UnaryExpression': {
        const value = this.#value(node.argument);
        return node.operator.value === 'not' ? !isTrue(value) : OPERATORS[node.operator.value]?.(0, value);
      }
      case 'BinaryExpression':
        return this.#binary(node);
      case 'Ternary':
        return this.#evaluate(isTrue(this.#value(node.condition)) ? node.trueExpr : node.falseExpr);
      case 'SelectExpression':
        return isTrue(this.#value(node.test)) ? this.#evaluate(node.lhs) : NOTHING;
      default:
        return refuse('of the statements, only "if", "for" and "set" are supported');
    }
  }

  #named(name: string): unknown {
    if (Object.hasOwn(CONSTANTS, name)) return valueAt(CONSTANTS, [name]);
    const value = this.#locals.has(name) ? this.#locals.get(name) : this.world.variable(name);
    return value === undefined ? undefinedName(`"${name}"`) : value;
  }

  #member(node: Of<'MemberExpression'>): unknown {
    const { object, property, computed } = node;
    if (property.type !== 'SliceExpression') {
      const key = !computed && property.type === 'Identifier' ? property.value : this.#value(property);
      return member(this.#evaluate(object), key, `"${nameOf(node)}"`);
    }
    if (property.step) refuse('a slice with a step is not supported');
    const whole = defined(this.#value(object));
    const [start, stop] = [property.start, property.stop].map((bound) => bound && integerOf(this.#value(bound)));
    if (Array.isArray(whole)) return whole.slice(start, stop);
    const part = [...stringOf(whole)].slice(start, stop).join('');
    this.world.derived(stringOf(whole), part);
    return part;
  }

  #binary({ operator: { value: sign }, left, right }: Of<'BinaryExpression'>): unknown {
    const first = this.#value(left);
    if (sign === 'and' || sign === 'or') return isTrue(first) === (sign === 'or') ? defined(first) : this.#value(right);
    // The library reads a < b < c as (a < b) < c, which Python does not.
    if (sign in COMPARISONS && left.type === 'BinaryExpression' && left.operator.value in COMPARISONS)
      refuse('a chain of comparisons is not supported');
    return OPERATORS[sign]?.(first, this.#value(right));
  }

  #arguments(nodes: readonly Node[]): Arguments {
    const named = nodes.filter((node) => node.type === 'KeywordArgumentExpression');
    return {
      positional: nodes.slice(0, nodes.length - named.length).map((node) => this.#value(node)),
      named: Object.fromEntries(named.map(({ key, value }) => [key.value, this.#value(value)])),
    };
  }

  #call({ callee, args }: Of<'CallExpression'>): unknown {
    if (callee.type === 'Identifier')
      return callableIn(this.#functions, callee.value, 'function')(null, this.#arguments(args), this);
    if (callee.type !== 'MemberExpression' || callee.computed) refuse('it calls what is not a function');
    const name = nameOf(callee.property);
    const method = callableIn(METHODS, name, 'method');
    const owner = this.#value(callee.object);
    const result = method(owner, this.#arguments(args), this);
    if (typeof owner === 'string') this.world.derived(owner, result);
    return result;
  }

  get #functions(): Callables {
    return {
      lookup: (_, { positional: [plugin, ...positional], named }) => {
        if (plugin !== 'env' && plugin !== 'ansible.builtin.env') refuse("of the lookups, only 'env' is supported");
        return taking('name default?', (_, [given, fallback]) => {
          const name = /^\w+$/.exec(stringOf(given))?.[0] ?? refuse('it does not name one environment variable');
          const value = this.world.env(name) ?? fallback ?? '';
          const isMissing = value === '' && fallback === undefined;
          return isMissing ? new Unset(`the environment variable ${name} is not set`, true) : value;
        })(null, positional.length === 1 ? { positional, named } : refuse('a lookup takes one name'), this);
      },
      range: taking('start stop?', (_, [first, second]) => {
        const [start, stop] = second === undefined ? [0, integerOf(first)] : [integerOf(first), integerOf(second)];
        const length = Math.max(0, stop - start);
        this.spend(length * STEP);
        return Array.from({ length }, (_, at) => start + at);
      }),
    };
  }
}
