import { randomUUID } from 'node:crypto';
import type { ApplyContext, CheckContext } from '../engine/context.js';
import { lastLines, StepError } from '../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import type { Resource, Risk } from '../engine/task.js';
import { checkedScript, lines, sh, trusted, type Script } from '../ssh/script.js';
import {
  keepingOutput,
  keptOutput,
  outputPath,
  removeOutput,
  withLimitedOutput,
  type Stream,
} from './command-output.js';
import { sha256 } from './replace-file.js';

export interface CommandOptions {
  /** Run by bash under `set -euo pipefail`. */
  readonly run: Script;
  /** Succeeds when there is nothing to do. It runs in plans too, so it must change nothing. */
  readonly unless?: Script;
  /** A path that exists when there is nothing to do. */
  readonly creates?: string;
  /** It changes nothing, so it runs in plans too and is never drift. It takes no guard, `job` or `risk`. */
  readonly readOnly?: boolean;
  /** How plans and logs name it. The first line of `run` by default. */
  readonly summary?: string;
  /** For `run` and `unless`. The values reach no process list. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** The account for `run` and `unless`. root by default. */
  readonly user?: string;
  /** For each try. */
  readonly timeoutSeconds?: number;
  /** How many more times to try after a failure. */
  readonly retries?: number;
  readonly delaySeconds?: number;
  /** Its output is never shown. */
  readonly secret?: boolean;
  /** Run it as a systemd unit, which survives a lost connection. The next run waits for it. */
  readonly job?: boolean;
  readonly risk?: Risk;
}

/** Takes a command's output. */
export interface Capture {
  /** Names the output on the host. A command with a guard must have the same id in every run. */
  readonly id: string;
  /** What it prints on stdout may be a secret, so a failure shows only stderr. */
  readonly mayBeSecret: boolean;
  /** Called once the output is known. It gets `undefined` if the guard is met and no run has left any output. */
  readonly take: (output: FactOutput | undefined) => void;
}

export const NOT_WITH_READ_ONLY = ['unless', 'creates', 'job', 'risk'] as const;

const READ_SECONDS = 300;
const DELAY_SECONDS = 5;
const SECRET_HINT = 'Its output is secret, so it is not shown.';

/** A command that runs until its guard is met. Without a guard it runs every time. */
export function command(options: CommandOptions): Resource {
  return capturedCommand(options, undefined);
}

export function capturedCommand(options: CommandOptions, capture: Capture | undefined): Resource {
  const { run, unless, readOnly } = options;
  checkedScript("command's run", run);
  if (unless !== undefined) checkedScript("command's unless", unless);
  const clash = readOnly && NOT_WITH_READ_ONLY.find((key) => options[key]);
  if (clash) throw new TypeError(`a command that only reads cannot have ${clash}`);
  const { summary = `run ${run.source.trim().split('\n')[0]}` } = options;
  return (readOnly ? reading : changing)({ ...options, summary }, capture);
}

type Command = CommandOptions & { readonly summary: string };

function changing(options: Command, capture: Capture | undefined): Resource {
  const { summary, unless, creates, timeoutSeconds, secret, risk } = options;
  const succeeds = (name: string, test: Script, slow: boolean): Fact<boolean> =>
    namedFact(name, titled(summary, test), ({ code }) => code === 0, { codes: 'any', slow });
  const guards = [
    ...(unless ? [succeeds(`the condition of "${summary}"`, asUser(options, unless, false), true)] : []),
    // root looks, as a path that the user cannot see may still be there.
    ...(creates === undefined ? [] : [succeeds(`path ${creates}`, inContext(options, sh`test -e ${creates}`), false)]),
  ];
  const isGuarded = guards.length > 0;
  // A command that is cut off after it has met its guard never runs again, and its output would be lost.
  const { job = isGuarded && capture !== undefined } = options;
  const jobName = `command-${sha256(summary).slice(0, 12)}`;
  const path = capture && outputPath(capture.id, isGuarded);
  const bare = asUser(options, options.run, true);
  const shown = secret ? sh`(eval ${bare.source}) >/dev/null 2>&1` : bare;
  const script = titled(summary, path ? keepingOutput(bare, path, shownOnFailure(options, capture)) : shown);

  async function apply(host: ApplyContext): Promise<void> {
    const limits = { timeoutSeconds, hint: secret ? SECRET_HINT : undefined };
    await withRetries(host, options, () => (job ? host.job(jobName, script, limits) : host.run(script, limits)));
    if (!path || isGuarded) return;
    const output = await host.read(keptOutput(summary, path));
    if (!output) throw new StepError(`its output is missing from ${path}`);
    capture.take(output);
    await host.run(removeOutput(path));
  }

  return async (context) => {
    const [met, kept] = await Promise.all([
      Promise.all(guards.map((guard) => context.read(guard))),
      path && isGuarded ? context.read(keptOutput(summary, path)) : undefined,
    ]);
    if (met.includes(true)) {
      capture?.take(kept);
      return [];
    }
    const deferred = isGuarded && (await context.earlierChanges()).some((change) => !change.passive);
    return [{ summary, risk, repeats: !isGuarded, deferred, apply }];
  };
}

function shownOnFailure({ secret }: Command, capture: Capture | undefined): Stream[] {
  if (secret) return [];
  return capture?.mayBeSecret ? ['stderr'] : ['stdout', 'stderr'];
}

function reading(options: Command, capture: Capture | undefined): Resource {
  const { summary, secret, retries = 0, timeoutSeconds = READ_SECONDS } = options;
  const script = titled(summary, withLimitedOutput(asUser(options, options.run, true)));
  const parse = (output: FactOutput): FactOutput => {
    if (output.code === 0) return output;
    const shown = shownOnFailure(options, capture).map((stream) => output[stream]);
    const details = secret ? { hint: SECRET_HINT } : { output: lastLines(shown.join('')) };
    throw new StepError(`a command failed with exit code ${output.code}`, details);
  };
  async function read(context: CheckContext): Promise<void> {
    // No two readings share an answer, as the command may ask another host, whose changes leave this one's facts cached.
    const unique = lines([script, trusted(`# ${randomUUID()}`)]);
    const output = await context.read(
      namedFact(`the result of "${summary}"`, unique, parse, { codes: 'any', slow: true, timeoutSeconds }),
    );
    capture?.take(output);
  }
  const apply = (host: ApplyContext): Promise<void> => withRetries(host, options, () => read(host));
  const later = [{ summary, passive: true, deferred: true, apply }] as const;

  return async (context) => {
    // Before the earlier changes are made, its answer would be out of date by its turn.
    if ((await context.earlierChanges()).some(({ passive, deferred }) => !passive || deferred)) return later;
    try {
      await read(context);
      return [];
    } catch (error) {
      if (retries > 0 && error instanceof StepError) return later;
      throw error;
    }
  };
}

/** Only the command's own failures are tried again. After a lost connection, it may still be running. */
async function withRetries(host: ApplyContext, options: Command, attempt: () => Promise<unknown>): Promise<void> {
  const { retries = 0, delaySeconds = DELAY_SECONDS } = options;
  for (let tries = 1; ; tries += 1) {
    try {
      await attempt();
      return;
    } catch (error) {
      if (!(error instanceof StepError) || retries === 0) throw error;
      if (!(tries <= retries)) throw new StepError(`${error.message}, on the last of ${tries} tries`, error);
      host.progress(`try ${tries} of ${retries + 1}: ${error.message}; trying again in ${delaySeconds} s`);
      await host.pause(delaySeconds);
    }
  }
}

/** Logs and errors quote a script's first line, which must not be a value of `env`. */
function titled(summary: string, script: Script): Script {
  return lines([trusted(`# ${summary.replaceAll('\n', ' ')}`), script]);
}

function inContext({ env = {}, cwd }: Command, script: Script): Script {
  return lines([
    ...Object.entries(env).map(([name, value]) => sh`export ${`${name}=${value}`}`),
    ...(cwd === undefined ? [] : [sh`cd -- ${cwd} || exit`]),
    script,
  ]);
}

/**
 * The script travels on stdin, so that `env` is in no process list. `runuser -c` starts a new session, which keeps the
 * user away from the root shell's terminal, and `timeout` passes the signal of a time limit on to all of that session.
 */
function asUser(options: Command, code: Script, strict: boolean): Script {
  const script = inContext(options, code);
  if (options.user === undefined) return script;
  const source = strict ? sh`set -euo pipefail; ${script}`.source : script.source;
  const fromStdin = sh`eval "$(cat)"`;
  const start = sh`exec timeout -k 1 0 bash -c ${fromStdin.source}`;
  return sh`printf %s ${source} |
    env -u TMPDIR -u XDG_RUNTIME_DIR -u DBUS_SESSION_BUS_ADDRESS runuser -s /bin/bash -c ${start.source} -- ${options.user}`;
}
