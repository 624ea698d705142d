// The library parses templates. Its interpreter is not used, as it has no way to add Ansible's filters, and prints what
// is undefined as empty text. Nothing here or in the evaluator turns a template into JavaScript.
import * as jinja from '@huggingface/jinja';
import { refuse, Stop } from './values.js';

interface Token {
  readonly type: string;
  readonly value: string;
}

/** The library's nodes that are evaluated. */
export type Node =
  | { type: 'StringLiteral' | 'Identifier' | 'Comment'; value: string }
  | { type: 'IntegerLiteral' | 'FloatLiteral'; value: number }
  | { type: 'ArrayLiteral' | 'TupleLiteral'; value: Node[] }
  | { type: 'ObjectLiteral'; value: Map<Node, Node> }
  | { type: 'MemberExpression'; object: Node; property: Node; computed: boolean }
  | { type: 'SliceExpression'; start?: Node; stop?: Node; step?: Node }
  | { type: 'CallExpression'; callee: Node; args: Node[] }
  | { type: 'KeywordArgumentExpression'; key: { value: string }; value: Node }
  | { type: 'FilterExpression'; operand: Node; filter: Node }
  | { type: 'UnaryExpression'; operator: Token; argument: Node }
  | { type: 'BinaryExpression'; operator: Token; left: Node; right: Node }
  | { type: 'Ternary'; condition: Node; trueExpr: Node; falseExpr: Node }
  | { type: 'SelectExpression'; lhs: Node; test: Node }
  | { type: 'If'; test: Node; body: Node[]; alternate: Node[] }
  | { type: 'For'; loopvar: Node; iterable: Node; body: Node[]; defaultBlock: Node[] }
  | { type: 'Set'; assignee: Node; value: Node | null };

// The library's own declarations do not resolve under Node's rules for modules.
const { parse, tokenize } = jinja as {
  tokenize: (source: string) => Token[];
  parse: (tokens: Token[]) => { body: Node[] };
};

const MAX_TOKENS = 2000;
/** Stands for a backslash while the library reads, as Ansible takes those inside {{ }} as they are. */
const BACKSLASH = '\uFDD0';
const KEYWORD = /^(if|else|and|or|not|in|is)$/;

/** Mends the tokens where the library's Jinja is not Ansible's. */
function asInAnsible(tokens: readonly Token[]): Token[] {
  const mended: Token[] = [];
  const isWord = (at: number, word: string): boolean => tokens[at]?.type === 'Identifier' && tokens[at].value === word;
  let inStatement = false;
  for (let at = 0; at < tokens.length; at++) {
    let { type, value } = tokens[at] as Token;
    const [before, next] = [tokens[at - 1]?.type, tokens[at + 1]];
    if (type === 'OpenStatement' || type === 'CloseStatement') inStatement = type === 'OpenStatement';
    if (inStatement && value.includes(BACKSLASH)) refuse('it has a backslash inside {% %}');
    value = value.replaceAll(BACKSLASH, '\\');

    if (type === 'Text' && (before === 'CloseStatement' || before === 'Comment')) {
      value = value.replace(/^\n/, '');
    } else if (type === 'NumericLiteral') {
      if (next?.type === 'Identifier' && !KEYWORD.test(next.value)) refuse('a number in it is not in plain digits');
      // As everywhere in an inventory, 1.30 does not become 1.3.
      if (String(Number(value)) !== value) type = 'StringLiteral';
    } else if (before === 'Pipe' && isWord(at, 'ansible') && isWord(at + 2, 'builtin')) {
      value = tokens[(at += 4)]?.value ?? '';
    } else if (isWord(at, 'is')) {
      // The library's tests take no arguments. A test binds as a filter does, so it is read as one.
      const name = isWord(at + 1, 'not') ? `is not ${tokens[(at += 2)]?.value}` : `is ${tokens[++at]?.value}`;
      mended.push({ type: 'Pipe', value: '|' });
      value = name;
    }
    if (type !== 'Text' || value !== '') mended.push({ type, value });
  }
  return mended;
}

/** The line breaks at the end of a text. Ansible gives a result at least as many as its template has. */
export function endingOf(text: string): string {
  let start = text.length;
  while (text[start - 1] === '\n') start--;
  return text.slice(start);
}

/** The parts of a template, without its last line break. */
export function parseTemplate(template: string): Node[] {
  try {
    const tokens = tokenize(template.replaceAll('\\', BACKSLASH));
    if (tokens.length > MAX_TOKENS) refuse('it has more than the limit of 2,000 words and marks');
    return parse(asInAnsible(tokens)).body;
  } catch (error) {
    if (error instanceof Stop) throw error;
    // The library's messages may quote the text.
    return refuse('its syntax is wrong or not supported (mark text that is no template !unsafe)');
  }
}
