import { InputError, type Position } from '../errors.js';
import { limitDepth } from '../limits.js';

const TOKEN = /\s+|#.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+|./gs;
const CONSTANTS = new Map<string, unknown>([
  ['True', true],
  ['False', false],
  ['None', null],
]);
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\', "'": "'", '"': '"' };

function unquote(token: string): string {
  return token
    .slice(1, -1)
    .replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/g, (whole, code: string) =>
      code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? whole),
    );
}

/** Takes one value from `tokens`, which are in reverse order. */
function take(tokens: string[], at: Position, depth = 1): unknown {
  limitDepth(depth, at);
  const inner = (): unknown => take(tokens, at, depth + 1);
  const token = tokens.pop() ?? '';
  const skip = (expected: string): boolean => tokens.at(-1) === expected && tokens.pop() !== undefined;
  const until = <T>(close: string, item: () => T): T[] => {
    const items: T[] = [];
    while (!skip(close)) {
      items.push(item());
      if (!skip(',') && tokens.at(-1) !== close) throw new SyntaxError(`expected ${close}`);
    }
    return items;
  };
  const entry = (): [string, unknown] => {
    const key = String(inner());
    if (!skip(':')) throw new SyntaxError('expected :');
    return [key, inner()];
  };

  if (token === '[') return until(']', inner);
  if (token === '(') return until(')', inner);
  if (token === '{') return Object.fromEntries(until('}', entry));
  if (/^['"]./s.test(token)) return unquote(token);
  if (CONSTANTS.has(token)) return CONSTANTS.get(token);
  if (/^-?(0|[1-9]\d*|\d+\.\d+)$/.test(token)) return String(Number(token)) === token ? Number(token) : token;
  throw new SyntaxError('not a literal');
}

/** An INI value as Ansible reads it: a Python literal if it is one, or else text. A number such as 1.30 stays text. */
export function iniValue(text: string, at: Position): unknown {
  const tokens = (text.match(TOKEN) ?? []).filter((token) => !/^[\s#]/.test(token)).reverse();
  try {
    const value = take(tokens, at);
    return tokens.length === 0 ? value : text;
  } catch (error) {
    if (error instanceof InputError) throw error;
    return text;
  }
}
