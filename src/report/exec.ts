import type { StepResult, Summary } from '../engine/events.js';
import { stepJson, summaryJson } from './json-lines.js';
import { indent, styled, type Line } from './lines.js';
import type { Output, Outputs } from './output.js';
import { failureLines, warningLine } from './problems.js';
import type { Reporter } from './reporter.js';
import { count, hostList } from './words.js';

/** What a command left on one host, with secrets masked. */
export interface Printed {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Up to 64 KB of whole lines, or one longer line. Millions of lines at once would fill the memory. */
const PIECE = /[^]{1,65536}(?:\n|$)|[^\n]+\n?/g;

function printHost(out: Output, { host, error }: StepResult, printed: Printed | undefined): void {
  out.print(error ? failureLines(styled('red', `[${host}] failed: `), error) : [styled('green', `[${host}] ok`)]);
  for (const lines of inPieces(printed?.stdout)) out.print(indent(lines));
  for (const lines of inPieces(printed?.stderr)) out.print(indent(lines.map((line) => styled('yellow', line))));
}

function* inPieces(text = ''): Generator<string[]> {
  for (const [piece] of text.trimEnd().matchAll(PIECE)) yield piece.replace(/\n$/, '').split('\n');
}

function ending({ outcome, hosts }: Summary): Line[] {
  const all = Object.entries(hosts);
  const failed = all.filter(([, tally]) => tally.failed > 0).map(([name]) => name);
  const unfinished = all.filter(([, tally]) => tally.failed + tally.changed === 0).map(([name]) => name);
  if (outcome === 'interrupted') return [styled('yellow', `Interrupted; no result from ${hostList(unfinished)}.`)];
  if (failed.length === 0) return [];
  return [styled('red', `Failed on ${failed.length} of ${count(all.length, 'host')}: ${hostList(failed)}`)];
}

/** Shows each host's output in one piece, as soon as that host has ended. */
export function execReporter(
  { out, err }: Outputs,
  printed: ReadonlyMap<string, Printed>,
  { json, run }: { json?: boolean; run?: number },
): Reporter {
  return {
    event(event) {
      if (event.type === 'warning') err.line(warningLine(event.message, event.host));
      if (event.type === 'step') {
        if (json) out.json({ ...stepJson(event), ...printed.get(event.host) });
        else printHost(out, event, printed.get(event.host));
      }
      if (event.type === 'summary') {
        if (json) out.json({ ...summaryJson(event), run });
        else err.print(ending(event));
      }
    },
  };
}
