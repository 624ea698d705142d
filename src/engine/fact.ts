import type { CommandResult } from '../ssh/connection.js';
import { checkedScript, type Script } from '../ssh/script.js';
import { lastLines, StepError } from './errors.js';

export interface FactOutput {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
  readonly bytes: Buffer;
}

/** One read-only command and one pure parser. Absence is a value, not an error. */
export interface Fact<T> {
  /** What is read, such as `installed packages` or `file /etc/hosts`. Errors quote it, and tests answer by it. */
  readonly name?: string;
  readonly script: Script;
  readonly parse: (output: FactOutput) => T;
  readonly stdin?: string;
  /** It starts a large program or waits on a network, so it runs beside the other facts of its batch. */
  readonly slow?: boolean;
  /** Its output is modest, so a slow one needs no processes to stream it. */
  readonly buffered?: boolean;
  readonly timeoutSeconds?: number;
  /** Its program can answer about many subjects at once, so a batch starts it once for all facts of the group. */
  readonly shared?: { readonly group: FactGroup; readonly subject: string };
  /** Is tried in place of `script`, so a copy of the fact with another script must not keep it. */
  readonly shortcut?: { readonly way: Shortcut; readonly subject: string };
}

/** One command that answers for many facts as each one's own script would, wherever the case is plain. */
export interface Shortcut {
  readonly script: (subjects: readonly string[]) => Script;
  /** In the subjects' order. A fact that gets no answer runs its own script, in the next round trip. */
  readonly answers: (result: CommandResult, subjects: readonly string[]) => (CommandResult | undefined)[];
}

export interface FactGroup {
  readonly script: (subjects: readonly string[]) => Script;
  /** Each subject's part of the output, in their order. */
  readonly split: (stdout: string) => string[];
}

export type FactOptions = Omit<Fact<unknown>, 'script' | 'parse'>;

export function fact<T>(script: Script, parse: (output: FactOutput) => T, options: FactOptions = {}): Fact<T> {
  return { script: checkedScript('fact', script), parse, ...options };
}

export interface NamedFactOptions extends Omit<FactOptions, 'name'> {
  /** The exit codes that are answers: 0 alone by default. With `any`, the parser must tell failure from absence. */
  readonly codes?: readonly number[] | 'any';
  /** How its program says that the thing is not there. A failure with no other complaint is an answer too. */
  readonly absent?: RegExp;
}

/** From this exit code on, the program could not be started or was killed. */
const NOT_RUN = 126;

/** A built-in fact. An exit code that is no answer fails the step, so that "could not tell" is never "not there". */
export function namedFact<T>(
  name: string,
  script: Script,
  parse: (output: FactOutput) => T,
  { codes = [0], absent, ...options }: NamedFactOptions = {},
): Fact<T> {
  const checked = (output: FactOutput): T => {
    if (codes === 'any' || codes.includes(output.code)) return parse(output);
    const complaints = output.stderr.split('\n').filter((line) => line.trim() && !/^(# )?warning/i.test(line));
    if (output.code < NOT_RUN && complaints.length > 0 && complaints.every((line) => absent?.test(line)))
      return parse(output);
    throw unreadable(name, output);
  };
  return fact(script, checked, { ...options, name });
}

export function unreadable(name: string, { code, stderr }: FactOutput, hint?: string): StepError {
  return new StepError(`cannot read ${name} (exit code ${code})`, { output: lastLines(stderr), hint });
}
