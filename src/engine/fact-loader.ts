import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Command, CommandResult } from '../ssh/connection.js';
import { StepError } from './errors.js';
import type { Fact, FactGroup, FactOutput } from './fact.js';

const DEFAULT_SECONDS = 60;

interface Reading {
  readonly output: Promise<FactOutput>;
  readonly parsed: Map<Fact<unknown>['parse'], unknown>;
}

interface Batch {
  readonly commands: Command[];
  readonly readings: Map<string, Reading>;
  readonly groups: Map<FactGroup, { readonly index: number; readonly subjects: string[] }>;
  readonly results: Promise<CommandResult[]>;
}

async function add(batch: Batch, command: Command): Promise<CommandResult | undefined> {
  const index = batch.commands.push(command) - 1;
  return (await batch.results)[index];
}

async function addShared(
  batch: Batch,
  command: Command,
  { group, subject }: NonNullable<Fact<unknown>['shared']>,
): Promise<CommandResult | undefined> {
  const { index, subjects } = batch.groups.get(group) ?? { index: batch.commands.length, subjects: [] };
  const place = subjects.push(subject) - 1;
  batch.groups.set(group, { index, subjects });
  batch.commands[index] = { ...command, script: group.script(subjects) };
  const result = (await batch.results)[index];
  return result && { ...result, stdout: Buffer.from(group.split(result.stdout.toString())[place] ?? '') };
}

/**
 * Reads one host's facts, each once. Facts asked for while a batch is away wait for the next one, and a batch is
 * answered as a whole, so round trips grow with how deeply facts depend on each other and not with their number.
 */
export class FactLoader {
  readonly #send: (commands: Command[]) => Promise<CommandResult[]>;
  readonly #cache = new Map<string, Reading>();
  #open: Batch | undefined;
  #away: Promise<unknown> = Promise.resolve();

  constructor(send: (commands: Command[]) => Promise<CommandResult[]>) {
    this.#send = send;
  }

  async read<T>(fact: Fact<T>, fresh: boolean): Promise<T> {
    const key = fact.stdin === undefined ? fact.script.source : `${fact.script.source}\0${fact.stdin}`;
    const reading = (fresh ? undefined : this.#cache.get(key)) ?? this.#open?.readings.get(key) ?? this.#ask(key, fact);
    this.#cache.set(key, reading);
    const output = await reading.output;
    if (!reading.parsed.has(fact.parse)) reading.parsed.set(fact.parse, fact.parse(output));
    return reading.parsed.get(fact.parse) as T;
  }

  forget(): void {
    this.#cache.clear();
  }

  #ask(key: string, fact: Fact<unknown>): Reading {
    const { name, script, stdin, slow, buffered, shared, timeoutSeconds = DEFAULT_SECONDS } = fact;
    const batch = (this.#open ??= this.#startBatch());
    const command = { script, stdin, timeoutSeconds, quick: !slow, buffered };
    const answer = shared ? addShared(batch, command, shared) : add(batch, command);
    const output = answer.then((result) => {
      if (!result || result.timedOut) {
        const subject = name ? `about ${name}` : `to: ${script.source.trim().split('\n')[0]}`;
        throw new StepError(`no answer within ${timeoutSeconds} s ${subject}`);
      }
      return { code: result.code, stdout: result.stdout.toString(), stderr: result.stderr, bytes: result.stdout };
    });
    const reading = { output, parsed: new Map() };
    batch.readings.set(key, reading);
    return reading;
  }

  #startBatch(): Batch {
    const commands: Command[] = [];
    const results = this.#away
      .then(() => nextTurn())
      .then(() => {
        this.#open = undefined;
        return this.#send(commands);
      });
    this.#away = results.catch(() => undefined);
    return { commands, readings: new Map(), groups: new Map(), results };
  }
}
