export type BusValue = string | readonly BusValue[];

/** busctl writes strings as C does, with each byte beyond ASCII in octal. */
function unescaped(text: string): string {
  const named: Partial<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
  const bytes = Buffer.from(text)
    .toString('latin1')
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (named[code] ?? code),
    );
  return Buffer.from(bytes, 'latin1').toString();
}

/** The complete types of a signature: `sa(ss)` has `s` and `a(ss)`. */
function typesOf(signature: string): string[] {
  const types: string[] = [];
  let [type, depth] = ['', 0];
  for (const letter of signature) {
    type += letter;
    depth += Number('({'.includes(letter)) - Number(')}'.includes(letter));
    if (depth > 0 || letter === 'a') continue;
    types.push(type);
    type = '';
  }
  return types;
}

/** One line of `busctl call`, which has no JSON output before systemd 240. Arrays, structures and pairs become lists. */
export function parseReply(line: string): BusValue {
  const words = [...line.matchAll(/"((?:\\.|[^"\\])*)"|\S+/g)].map(([bare, text]) =>
    text === undefined ? bare : unescaped(text),
  );
  let at = 0;
  const next = (): string => {
    const word = words[at++];
    if (word === undefined) throw new Error(`busctl's reply ends early: ${line.slice(0, 80)}`);
    return word;
  };
  const value = (type: string): BusValue => {
    if (type === 'v') return value(next());
    if (type.startsWith('a')) return Array.from({ length: Number(next()) }, () => value(type.slice(1)));
    return type.length > 1 ? typesOf(type.slice(1, -1)).map(value) : next();
  };
  return value(next());
}
