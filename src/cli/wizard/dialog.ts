import { createInterface } from 'node:readline';
import type * as z from 'zod';
import { InputError } from '../../inventory/errors.js';
import { printable, type Line } from '../../report/lines.js';
import { askHidden, askQuestion } from '../prompts.js';
import type { Terminal } from '../terminal.js';

const PASTE_PAUSE_MS = 200;

export interface Choice<T> {
  readonly name: string;
  readonly value: T;
}

function faultIn(schema: z.ZodType, answer: unknown): string | undefined {
  return schema.safeParse(answer).error?.issues[0]?.message;
}

function shown<T>(choices: readonly Choice<T>[]): Choice<T>[] {
  return choices.map(({ name, value }) => ({ name: printable(name), value }));
}

/** The value of a flag, or an error that names the flag. */
export function fromFlag<T>(flag: string, schema: z.ZodType<T>, value: unknown): T {
  const fault = faultIn(schema, value);
  if (fault) throw new InputError(`${flag}: ${fault}`);
  return schema.parse(value);
}

/** The wizard's questions. Without a terminal, each takes its proposal. */
export class Dialog {
  constructor(
    private readonly terminal: Terminal,
    readonly interactive: boolean,
  ) {}

  say(...lines: Line[]): void {
    this.terminal.err.print(lines);
  }

  async text<T>(message: string, schema: z.ZodType<T>, proposal = ''): Promise<T> {
    const validate = (answer: string): string | true => printable(faultIn(schema, answer) ?? '') || true;
    const question = { type: 'input', default: proposal || undefined, validate } as const;
    return schema.parse(this.interactive ? await askQuestion<string>(this.terminal, message, question) : proposal);
  }

  hidden(message: string): Promise<string> {
    return askHidden(this.terminal, message);
  }

  async confirm(message: string, proposal: boolean): Promise<boolean> {
    return this.interactive ? askQuestion(this.terminal, message, { type: 'confirm', default: proposal }) : proposal;
  }

  /** The first choice is the proposal. */
  async pick<T>(message: string, choices: readonly Choice<T>[]): Promise<T> {
    if (choices[0] && (!this.interactive || choices.length === 1)) return choices[0].value;
    return askQuestion(this.terminal, message, { type: 'select', choices: shown(choices), pageSize: 12 });
  }

  /** Offers actions by their labels, and runs the one that is picked. The first is the proposal. */
  async menu<T>(message: string, actions: Readonly<Record<string, () => T | Promise<T>>>): Promise<T> {
    const choices = Object.entries(actions).map(([name, value]) => ({ name, value }));
    return (await this.pick(message, choices))();
  }

  async pickMany<T>(message: string, choices: readonly Choice<T>[], proposal: readonly T[]): Promise<readonly T[]> {
    if (!this.interactive) return proposal;
    const boxes = shown(choices).map((choice) => ({ ...choice, checked: proposal.includes(choice.value) }));
    return askQuestion(this.terminal, message, { type: 'checkbox', choices: boxes, pageSize: 14 });
  }

  /** Lines up to an empty one. An empty line in the middle of a paste does not count, as more follows at once. */
  async lines(): Promise<string[]> {
    const { stdin, err, signal } = this.terminal;
    const reader = createInterface({ input: stdin, output: err.stream, prompt: '> ', signal });
    const lines: string[] = [];
    let ending: NodeJS.Timeout | undefined;
    reader.on('SIGINT', () => this.terminal.interrupt());
    reader.on('line', (line) => {
      clearTimeout(ending);
      lines.push(line);
      if (line.trim() === '') ending = setTimeout(() => reader.close(), PASTE_PAUSE_MS);
      else reader.prompt();
    });
    reader.prompt();
    await new Promise((resolve) => reader.once('close', resolve));
    signal.throwIfAborted();
    return lines;
  }
}
