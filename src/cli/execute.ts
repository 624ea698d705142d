import { reportError, reportMisuse } from './errors.js';
import { EXIT, type ExitCode } from './exit-codes.js';
import type { Invocation } from './invocation.js';
import type { Request } from './parse.js';
import { release } from './release.js';
import { Terminal, type Streams } from './terminal.js';

const WIND_DOWN_MS = 2000;

type Work = Exclude<Request, { kind: 'help' }>;

/** Rejects once a command has had its time to report an interruption and close its connections. */
function overdue(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    signal.addEventListener('abort', () => setTimeout(reject, WIND_DOWN_MS, signal.reason));
  });
}

async function carryOut(work: Work, terminal: Terminal): Promise<ExitCode> {
  if (work.kind === 'misuse') return reportMisuse(work.text, terminal, work.format);
  if (work.kind === 'version') {
    terminal.out.line(release());
    return EXIT.done;
  }
  const { name, args, flags, load, format } = work;
  // Only the command's own entry in the program knows the type of its flags.
  const invocation = { name, args, flags, terminal } as Invocation<never>;
  try {
    return await Promise.race([load().then((module) => module.default(invocation)), overdue(terminal.signal)]);
  } catch (error) {
    return reportError(error, terminal, format);
  }
}

/** It never throws: every ending is a message and an exit code. */
export async function execute(work: Work, host: Streams & Pick<NodeJS.EventEmitter, 'on'>): Promise<ExitCode> {
  const terminal = new Terminal(host);
  for (const signal of ['SIGINT', 'SIGTERM']) host.on(signal, () => terminal.interrupt());
  return terminal.finish(await carryOut(work, terminal));
}
