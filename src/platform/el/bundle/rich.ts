// rpm's boolean dependencies, such as `(a >= 1 or (b if c))`.
import type { Capability, Need, Relation } from '../../offline/entry.js';

const ALWAYS: Need = { all: [] };
const NEVER: Need = { any: [] };

/** A name ends at a space, or at a parenthesis that it did not open, as in `(libc.so.6()(64bit))`. */
const SIMPLE = /^((?:[^\s()]|\([^\s()]*\))+)(?:\s+([<>]=?|==?)\s+([^\s()]+))?/;

export function needOf(capability: Capability): Need {
  return capability.name.startsWith('(') ? parseRich(capability.name) : capability;
}

/** What cannot be read stays one capability, which nothing provides, so that it is reported and not passed over. */
export function parseRich(text: string): Need {
  let rest = text;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    const found = pattern.exec((rest = rest.trimStart()));
    rest = rest.slice(found?.[0].length ?? 0);
    return found;
  };
  const operand = (): Need | undefined => {
    if (!take(/^\(/)) {
      const [, name, relation, version] = take(SIMPLE) ?? [];
      if (!name) return undefined;
      return relation ? { name, relation: relation.replace('==', '=') as Relation, version } : { name };
    }
    const operands = [operand()];
    const operators: string[] = [];
    for (let word; (word = take(/^(and|or|if|unless|else|without|with)(?=[\s(])/)); operands.push(operand())) {
      operators.push(word[0]);
    }
    return take(/^\)/) && operands.every((part) => part !== undefined) ? combine(operators, operands) : undefined;
  };
  const need = operand();
  return need && rest.trim() === '' ? need : { name: text };
}

function combine(operators: readonly string[], operands: readonly Need[]): Need | undefined {
  const [first = NEVER, second = NEVER, third] = operands;
  const only = (word: string): boolean => operators.every((operator) => operator === word);
  if (operators.length === 0) return first;
  if (only('and')) return { all: operands };
  if (only('or')) return { any: operands };
  if (only('with')) return { same: operands };
  const form = operators.join(' ');
  if (form === 'without') return { same: [first], except: second };
  if (/^if( else)?$/.test(form)) return { when: second, then: first, otherwise: third ?? ALWAYS };
  if (/^unless( else)?$/.test(form)) return { when: second, then: third ?? NEVER, otherwise: first };
  return undefined;
}
