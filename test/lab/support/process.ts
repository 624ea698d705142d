import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { eventually } from '../../../lab/eventually.js';

export interface RunOptions {
  /** Added to the environment. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  cwd?: string;
  timeoutMs?: number;
}

export interface Result {
  /** Null when a signal ended the process. */
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** Both streams as they came: a good message for a failing `expect`. */
  output: string;
}

export interface Running<T = Result> {
  child: ChildProcessWithoutNullStreams;
  done: Promise<T>;
  /** What it has printed so far. */
  output(): string;
  /** Waits until it has printed this, and fails if it ends first. */
  waitFor(text: string | RegExp): Promise<void>;
  kill(signal?: NodeJS.Signals): void;
}

/** Starts a program on this machine. Like the test itself, it is inside the lab's network. */
export function start([program, ...args]: string[], options: RunOptions = {}): Running {
  const { env, input, cwd, timeoutMs = 840_000 } = options;
  const child = spawn(program!, args, {
    env: { ...process.env, ...env },
    cwd,
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
  });
  const text = { stdout: '', stderr: '', output: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (chunk: string) => {
      text[stream] += chunk;
      text.output += chunk;
    });
  }
  // A program may end without reading its input.
  child.stdin.on('error', () => undefined).end(input);
  let ended = false;
  const done = new Promise<Result>((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...text }));
  }).finally(() => (ended = true));

  async function waitFor(wanted: string | RegExp) {
    const seen = () => (typeof wanted === 'string' ? text.output.includes(wanted) : wanted.test(text.output));
    await eventually(() => seen() || ended, { timeoutMs, intervalMs: 20 });
    if (!seen()) throw new Error(`It ended without printing ${wanted}:\n${text.output}`);
  }
  return { child, done, waitFor, output: () => text.output, kill: (signal) => child.kill(signal) };
}

/** Runs a program to its end. A failure is a result, not an error. */
export const run = (command: string[], options?: RunOptions) => start(command, options).done;
