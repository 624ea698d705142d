import { setImmediate as nextTurn } from 'node:timers/promises';
import { getOrAdd } from '../inventory/data.js';
import type { Command, CommandResult } from '../ssh/connection.js';
import { StepError } from './errors.js';
import type { Fact, FactGroup, FactOutput, Shortcut } from './fact.js';

const DEFAULT_SECONDS = 60;
/** A shortcut that takes this long has met a path that hangs, and each fact is better off by itself. */
const SHORTCUT_SECONDS = 20;

interface Reading {
  readonly output: Promise<FactOutput>;
  readonly parsed: Map<Fact<unknown>['parse'], unknown>;
}

type Answer = CommandResult | undefined;

/** One command for all the subjects that a batch gathers for a group or a shortcut. */
interface Joint {
  readonly subjects: string[];
  readonly answers: Promise<Answer[]>;
}

interface Batch {
  /** Each is made as the batch leaves, when all subjects are known. */
  readonly commands: (() => Command)[];
  readonly readings: Map<string, Reading>;
  readonly joints: Map<FactGroup | Shortcut, Joint>;
  readonly results: Promise<CommandResult[]>;
}

async function add(batch: Batch, command: () => Command): Promise<Answer> {
  const index = batch.commands.push(command) - 1;
  return (await batch.results)[index];
}

function answersOf(way: FactGroup | Shortcut, result: CommandResult, subjects: readonly string[]): Answer[] {
  if (!('split' in way)) return way.answers(result, subjects);
  const parts = way.split(result.stdout.toString());
  return subjects.map((_, place) => ({ ...result, stdout: Buffer.from(parts[place] ?? '') }));
}

async function addJointly(batch: Batch, command: Command, way: FactGroup | Shortcut, subject: string): Promise<Answer> {
  const joint = getOrAdd(batch.joints, way, (): Joint => {
    const subjects: string[] = [];
    const whole = add(batch, () => ({ ...command, script: way.script(subjects) }));
    return { subjects, answers: whole.then((result) => (result ? answersOf(way, result, subjects) : [])) };
  });
  const place = joint.subjects.push(subject) - 1;
  return (await joint.answers)[place];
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
    const { name, script, stdin, slow, buffered, shared, shortcut, timeoutSeconds = DEFAULT_SECONDS } = fact;
    const batch = this.#batch();
    const command = { script, stdin, timeoutSeconds, quick: !slow, buffered };
    const ask = (): Promise<Answer> =>
      shared ? addJointly(this.#batch(), command, shared.group, shared.subject) : add(this.#batch(), () => command);
    const answer = shortcut
      ? addJointly(batch, { ...command, timeoutSeconds: SHORTCUT_SECONDS }, shortcut.way, shortcut.subject).then(
          (result) => result ?? ask(),
        )
      : ask();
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

  #batch(): Batch {
    if (this.#open) return this.#open;
    const commands: Batch['commands'] = [];
    const results = this.#away
      .then(() => nextTurn())
      .then(() => {
        this.#open = undefined;
        return this.#send(commands.map((make) => make()));
      });
    this.#away = results.catch(() => undefined);
    return (this.#open = { commands, readings: new Map(), joints: new Map(), results });
  }
}
