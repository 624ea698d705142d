/** Bash source. Only `sh` and `trusted` make one, so a plain string can never be mistaken for code. */
export interface Script {
  readonly source: string;
}

export type ScriptPart = string | number | Script | readonly ScriptPart[];

function quote(text: string): string {
  if (text.includes('\0')) throw new Error('a NUL character cannot be passed to a command');
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

function render(part: ScriptPart): string {
  if (typeof part === 'string' || typeof part === 'number') return quote(String(part));
  return 'source' in part ? part.source : part.map(render).join(' ');
}

/**
 * The one home of quoting. A string becomes exactly one word, a list becomes several, and a Script is spliced in.
 * Backslashes reach bash as written, but for those that JavaScript needs before a backtick or `${`.
 */
export function sh(literals: TemplateStringsArray, ...parts: ScriptPart[]): Script {
  const pieces = literals.raw.map((literal, index) => {
    const part = parts[index];
    return literal.replace(/\\(`|\$\{)/g, '$1') + (part === undefined ? '' : render(part));
  });
  return { source: pieces.join('') };
}

/** Text that is meant to be code: a playbook's `run`, or the command given to `exec`. */
export function trusted(source: string): Script {
  return { source };
}

export function lines(scripts: readonly Script[]): Script {
  return { source: scripts.map((script) => script.source).join('\n') };
}
