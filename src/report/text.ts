import type { StepResult, Summary } from '../engine/events.js';
import { accessView, changesView, exposureView, proofsView } from './changes.js';
import { paragraphs, styled } from './lines.js';
import { LiveView } from './live.js';
import type { Outputs } from './output.js';
import { plainLines } from './plain.js';
import { failuresView, warningLine } from './problems.js';
import { nextStepsView, recapView, verdictView } from './recap.js';
import { dueSteps, type Reporter, type ReportOptions } from './reporter.js';
import { Stopwatch, timingsView } from './timings.js';
import { count } from './words.js';

/** The report for people: progress as it happens, live or in plain lines, and then what came of the run. */
export function textReporter({ out, err }: Outputs, options: ReportOptions): Reporter {
  const { check, diff, proofs, plays, verbose = 0, nextSteps = [] } = options;
  const canRedraw = out.stream.isTTY === true && process.env.TERM !== 'dumb';
  const live = canRedraw && verbose === 0 && !check ? new LiveView(out) : undefined;
  const stopwatch = new Stopwatch();
  const steps: StepResult[] = [];
  let summary: Summary | undefined;

  /** Changes that were not shown as they came are shown together, in the order of the playbook. */
  function showWork(): void {
    const place = ({ play, task }: StepResult): [number, number] => {
      const index = plays.findIndex(({ name }) => name === play);
      return [index, plays[index]?.tasks.findIndex(({ id }) => id === task) ?? 0];
    };
    const placed = steps.map((step) => ({ step, at: place(step) }));
    const ordered = placed.sort((a, b) => a.at[0] - b.at[0] || a.at[1] - b.at[1]).map(({ step }) => step);
    out.print(proofs ? proofsView(ordered) : changesView(ordered, diff));
  }

  return {
    event(event) {
      stopwatch.event(event);
      live?.event(event);
      if (event.type === 'summary') summary = event;
      if (event.type === 'warning') err.line(warningLine(event.message, event.host));
      if (event.type === 'phase' && event.phase === 'connect') {
        out.line(styled('dim', `Checking ${count(event.hosts.length, 'host')}...`));
      }
      if (event.type === 'step') steps.push(event);
      const shownLater = check && event.type === 'step' && (event.status === 'changed' || event.status === 'failed');
      if (!shownLater && !live?.showing) out.print(plainLines(event, options));
    },

    async close() {
      await live?.close();
      if (!summary) return;
      if (check || live) showWork();
      err.print(failuresView(steps));
      const { outcome } = summary;
      out.print([
        ...(options.timings ? timingsView(stopwatch.timings(plays)) : []),
        ...paragraphs(
          outcome === 'declined' ? [] : recapView(summary, check),
          verdictView(summary, steps, options),
          check ? exposureView(steps) : [],
          accessView(steps),
          outcome === 'done' ? nextStepsView(dueSteps(nextSteps, steps)) : [],
        ),
      ]);
    },
  };
}
