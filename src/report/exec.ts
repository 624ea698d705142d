import type { StepResult, Summary } from '../engine/events.js';
import { stepJson, summaryJson } from './json-lines.js';
import { indent, linesOf, styled, type Line } from './lines.js';
import type { Outputs } from './output.js';
import { failureLines, warningLine } from './problems.js';
import type { Reporter } from './reporter.js';
import { count, hostList } from './words.js';

/** What a command left on one host, with secrets masked. */
export interface Printed {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

function hostBlock({ host, error }: StepResult, printed: Printed | undefined): Line[] {
  const heading = error ? failureLines(styled('red', `[${host}] failed: `), error) : [styled('green', `[${host}] ok`)];
  const errors = linesOf(printed?.stderr).map((line) => styled('yellow', line));
  return [...heading, ...indent([...linesOf(printed?.stdout), ...errors])];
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
        else out.print(hostBlock(event, printed.get(event.host)));
      }
      if (event.type === 'summary') {
        if (json) out.json({ ...summaryJson(event), run });
        else err.print(ending(event));
      }
    },
  };
}
