import { CommanderError } from 'commander';
import { failureOf } from '../engine/errors.js';
import { describeProblem, InputError } from '../inventory/errors.js';
import { JSON_VERSION, summaryJson } from '../report/json-lines.js';
import { styled } from '../report/lines.js';
import { failureLines } from '../report/problems.js';
import { EXIT, type ExitCode } from './exit-codes.js';
import type { Terminal } from './terminal.js';

/** Tells of an error that ended a command before, or outside, any step. */
export function reportError(error: unknown, terminal: Terminal, format: { json: boolean; summary: boolean }): ExitCode {
  const end = (outcome: 'failed' | 'interrupted', code: ExitCode): ExitCode => {
    const durationMs = Math.round(performance.now());
    if (format.json && format.summary) terminal.out.json(summaryJson({ outcome, durationMs, hosts: {} }));
    return code;
  };
  if (terminal.signal.aborted) {
    terminal.err.line(styled('yellow', 'Interrupted. Run the same command again to finish the job.'));
    return end('interrupted', EXIT.interrupted);
  }

  const heading = styled('red', 'error: ');
  const failure = failureOf(error);
  const problems = error instanceof InputError ? error.problems : undefined;
  if (problems) terminal.err.print(problems.map((problem) => [heading, describeProblem(problem)]));
  // Commander has printed its own.
  else if (!(error instanceof CommanderError)) terminal.err.print(failureLines(heading, failure));

  if (format.json) {
    terminal.out.json({
      type: 'error',
      version: JSON_VERSION,
      ok: false,
      error: failure.message.replace(/^error: /, ''),
      hint: failure.hint,
      output: failure.output,
      problems: problems?.map(({ at, message }) => ({ ...at, message })),
    });
  }
  return end('failed', problems || error instanceof CommanderError ? EXIT.usage : EXIT.failed);
}
