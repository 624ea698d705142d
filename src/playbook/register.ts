// `register`: a command's output as a variable of later tasks on the same host.
import { isUtf8 } from 'node:buffer';
import type { FactOutput } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import { mapLeaves, mapValues } from '../inventory/data.js';
import type { Host } from '../inventory/model.js';
import { LARGEST_OUTPUT_BYTES, LARGEST_OUTPUT_MB } from '../resources/command-output.js';
import { capturedCommand } from '../resources/command.js';
import { sha256 } from '../resources/replace-file.js';
import type { CommandTask } from './bindings/code.js';
import { failing, SHORTEST_TELLING_SECRET, withGetters } from './scope.js';
import type { Getters, Readings, Scope, Surroundings } from './scope.js';

/** What a command gave for one item of its loop, or for itself if it has none. */
export interface Result {
  readonly scope?: Scope;
  /** Why there is no output. While this and `output` are both unset, the command has yet to run. */
  skipped?: string;
  output?: FactOutput;
  secret?: boolean;
}

/** The output is not known until an earlier task has had its turn. */
export class Deferred extends Error {
  constructor(readonly variable: string) {
    super(`the output in "${variable}" is not known yet`);
  }
}

/** One task's `register`. */
export class Register {
  /** Each host's results in one run. `undefined` until the task's check has found them. */
  readonly #inRun = (): Map<string, readonly Result[] | undefined> => new Map();

  constructor(
    readonly name: string,
    /** The names of the hosts that the task is written for. */
    readonly hosts: ReadonlySet<string>,
    readonly isLoop: boolean,
  ) {}

  set(fleet: Surroundings, host: Host, results: readonly Result[] | undefined): void {
    fleet.once(this.#inRun).set(host.name, results);
  }

  isInRun(fleet: Surroundings, host: Host): boolean {
    return fleet.once(this.#inRun).has(host.name);
  }

  results(fleet: Surroundings, host: Host): readonly Result[] {
    const results = fleet.once(this.#inRun).get(host.name);
    if (results?.every(({ skipped, output }) => skipped ?? output)) return results;
    throw new Deferred(this.name);
  }
}

/** Where a task gets registered output from. */
export interface Outputs {
  /** Why the register has no value on this host, if so. */
  readonly lack: (register: Register) => string | undefined;
  readonly read: (register: Register) => Promise<readonly Result[]>;
}

/** The command as a resource that fills in `result`. */
export function recording({ name }: Register, { command, holdsSecret }: CommandTask, result: Result): Resource {
  const secrets = result.scope?.readings.secrets;
  // The guard says what the output belongs to, so the command can be edited and a secret changed without losing it.
  const env = Object.entries(command.unless ? (command.env ?? {}) : {}).filter(([, value]) => !secrets?.areIn(value));
  const guard = JSON.stringify([command.creates, command.unless?.source, command.cwd, command.user, env.sort()]);
  return capturedCommand(command, {
    id: `${name}-${sha256(guard).slice(0, 16)}`,
    mayBeSecret: command.secret ?? holdsSecret,
    take(output) {
      if (!output) {
        result.skipped = 'its guard is met, and no run of it on this host has left any';
        return;
      }
      const texts = [output.stdout.trim(), output.stderr.trim()].filter(Boolean);
      result.output = output;
      result.secret = command.secret ?? (holdsSecret || texts.some((text) => secrets?.areIn(text)));
      // Masking a word such as "ok" would garble all messages, so short output is masked only on request.
      const masked = texts.filter((text) => command.secret || text.length >= SHORTEST_TELLING_SECRET);
      if (result.secret) for (const text of masked) secrets?.add(text);
    },
  });
}

/** The scope with a variable for each of the registers. Of several with one name, the host's last one counts. */
export function withRegisters(scope: Scope, registers: readonly Register[], outputs: Outputs): Scope {
  if (registers.length === 0) return scope;
  const { readings } = scope;
  const names = new Set(registers.map(({ name }) => name));
  const own: Getters = {};
  const lacking: Record<string, string> = {};
  for (const name of names) {
    const register = registers.findLast((one) => one.name === name && one.hosts.has(readings.host.name));
    const lack = register ? outputs.lack(register) : 'the task that registers it does not run on this host';
    if (!register || lack) lacking[name] = `the variable "${name}" is not defined, as ${lack}`;
    else own[name] = () => variableOf(register, readings, outputs);
  }
  return scope.with({ own, lacking });
}

/** Ansible's other fields. They are errors, as a condition on an undefined field would silently be false. */
const NOT_OFFERED: Getters = {
  rc: failing('there is no rc, as a command that fails stops its host; have it print what you need, as in || echo no'),
  failed: failing('there is no "failed", as a command that fails stops its host'),
  changed: failing('there is no "changed", as a run that is stopped would lose it; use unless or a service\'s watch'),
};

function variableOf(register: Register, readings: Readings, outputs: Outputs): object {
  const { name, isLoop } = register;
  const results = (): readonly Result[] => {
    readings.outputsRead += 1;
    return readings.known(register, () => outputs.read(register));
  };
  const fields = fieldsOf(name, readings, () => results()[0] ?? {});
  if (!isLoop) {
    const others = { ...NOT_OFFERED, results: failing(`"${name}" has no results, as its task has no loop`) };
    return withGetters(withGetters({}, fields), others, false);
  }
  const entry = (result: Result): object => {
    const own = { ...fieldsOf(name, readings, () => result), item: () => itemOf(result, readings) };
    return withGetters(withGetters({}, own), NOT_OFFERED, false);
  };
  const whole = {
    results: () => results().flatMap((result) => (result.scope ? entry(result) : [])),
    skipped: () => results().every(({ skipped }) => skipped),
  };
  const inResults = mapValues(fields, () =>
    failing(`"${name}" comes from a loop, so its output is in ${name}.results`),
  );
  return withGetters(withGetters({}, { ...NOT_OFFERED, ...inResults }, false), whole);
}

function fieldsOf(name: string, readings: Readings, result: () => Result): Getters {
  const text = (stream: 'stdout' | 'stderr'): string => {
    const { output, skipped, secret } = result();
    readings.outputsRead += 1;
    if (!output) throw new Error(`"${name}" has no output, as ${skipped}; test ${name}.skipped first`);
    const bytes = stream === 'stdout' ? output.bytes : Buffer.from(output.stderr);
    if (bytes.length > LARGEST_OUTPUT_BYTES) {
      throw new Error(`${name}.${stream} is larger than the limit of ${LARGEST_OUTPUT_MB} MB`);
    }
    if (!isUtf8(bytes)) throw new Error(`${name}.${stream} is not UTF-8 text; pipe it through base64`);
    if (secret) readings.secretsRead += 1;
    return withoutLastBreaks(output[stream]);
  };
  const linesOf = (whole: string): string[] => (whole === '' ? [] : whole.split(/\r?\n/));
  return {
    stdout: () => text('stdout'),
    stdout_lines: () => linesOf(text('stdout')),
    stderr: () => text('stderr'),
    stderr_lines: () => linesOf(text('stderr')),
    skipped: () => result().skipped !== undefined,
  };
}

function withoutLastBreaks(text: string): string {
  let end = text.length;
  while (text[end - 1] === '\n' || text[end - 1] === '\r') end -= 1;
  return text.slice(0, end);
}

/** The item belongs to another task's scope, so a secret in it has to be counted for the reader too. */
function itemOf({ scope }: Result, readings: Readings): unknown {
  const secretsBefore = scope?.secretsRead;
  const item = mapLeaves(scope?.item?.(), (leaf) => leaf);
  if (scope?.secretsRead !== secretsBefore) readings.secretsRead += 1;
  return item;
}
