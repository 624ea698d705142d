import { failureOf, type Failure } from '../engine/errors.js';
import { describeProblem, InputError, type InputProblem } from '../inventory/errors.js';
import { JSON_VERSION, summaryJson } from '../report/json-lines.js';
import { styled } from '../report/lines.js';
import { failureLines } from '../report/problems.js';
import { EXIT, type ExitCode } from './exit-codes.js';
import type { Format } from './parse.js';
import type { Terminal } from './terminal.js';

function endJson(
  { out, signal }: Terminal,
  format: Format,
  failure: Failure,
  problems?: readonly InputProblem[],
): void {
  if (format === 'text') return;
  const { message, hint, output } = failure;
  const places = problems?.map(({ at, message }) => ({ ...at, message }));
  out.json({ type: 'error', version: JSON_VERSION, ok: false, error: message, hint, output, problems: places });
  if (format !== 'steps') return;
  const outcome = signal.aborted ? 'interrupted' : 'failed';
  out.json(summaryJson({ outcome, durationMs: Math.round(performance.now()), hosts: {} }));
}

/** `text` is commander's complaint about the command line. */
export function reportMisuse(text: string, terminal: Terminal, format: Format): ExitCode {
  terminal.err.line(text);
  endJson(terminal, format, { message: text.replace(/^error: /, '') });
  return EXIT.usage;
}

/** Tells of an error that ended a command before, or outside, any step. */
export function reportError(error: unknown, terminal: Terminal, format: Format): ExitCode {
  const heading = styled('red', 'error: ');
  if (terminal.signal.aborted) {
    terminal.err.line(styled('yellow', 'Interrupted. Run the same command again to finish the job.'));
    endJson(terminal, format, { message: 'interrupted' });
    return EXIT.interrupted;
  }
  if (error instanceof InputError) {
    terminal.err.print(error.problems.map((problem) => [heading, describeProblem(problem)]));
    endJson(terminal, format, failureOf(error), error.problems);
    return EXIT.usage;
  }
  terminal.err.print(failureLines(heading, failureOf(error)));
  endJson(terminal, format, failureOf(error));
  return EXIT.failed;
}
