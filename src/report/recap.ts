import type { NextStep } from '../cluster/feature.js';
import { waysToKeep } from '../engine/consent.js';
import type { HostTally, StepResult, Summary } from '../engine/events.js';
import { whatMatches } from './changes.js';
import { headings, indent, styled, table, type Line, type Span, type Style } from './lines.js';
import type { ReportOptions } from './reporter.js';
import { count, duration, groupBy, hostList } from './words.js';

const MOST_ROWS = 20;

function figure(number: number, style: Style): Span {
  return number > 0 ? styled(style, String(number)) : '0';
}

function figures({ changed, unchanged, skipped, failed }: HostTally): Span[] {
  return [figure(changed, 'yellow'), String(unchanged), String(skipped), figure(failed, 'red')];
}

function note({ unreachable }: HostTally): Span {
  return unreachable ? styled('red', 'unreachable') : '';
}

/** One row for each host. With many hosts, those with the same figures share a row. */
export function recapView({ hosts }: Summary, check = false): Line[] {
  const entries = Object.entries(hosts);
  const columns = [check ? 'TO CHANGE' : 'CHANGED', 'UNCHANGED', 'SKIPPED', 'FAILED'];
  if (entries.length === 0) return [];
  if (entries.length <= MOST_ROWS) {
    const rows = entries.map(([name, tally]) => [name, ...figures(tally), note(tally)]);
    return table([headings('HOST', ...columns), ...rows]);
  }
  const rows = groupBy(entries, ([, tally]) => [figures(tally), note(tally)]).map(({ first: [, tally], all }) => {
    const names = hostList(all.map(([name]) => name));
    return [...figures(tally), tally.unreachable ? styled('red', `${names} (unreachable)`) : names];
  });
  return table([headings(...columns, 'HOSTS'), ...rows]);
}

function planVerdict(steps: readonly StepResult[], total: string): Line[] {
  const changes = steps.flatMap((step) => step.changes);
  const risks = [...new Set(changes.flatMap((change) => change.risk ?? []))];
  const lines = [changes.length > 0 ? `Plan: ${total}. Nothing was changed.` : `No changes: ${whatMatches(steps)}`];
  if (risks.length > 0) lines.push(`Some need consent: the run will ask, or pass --allow ${risks.join(',')}.`);
  lines.push(...waysToKeep(changes));
  if (changes.some((change) => change.deferred))
    lines.push('Deferred changes are settled once earlier steps have run.');
  return lines;
}

export function verdictView(summary: Summary, steps: readonly StepResult[], options: ReportOptions): Line[] {
  const time = duration(summary.durationMs);
  const changed = steps.filter((step) => step.changes.length > 0);
  const changes = changed.flatMap((step) => step.changes).length;
  const total = `${count(changes, 'change')} on ${count(new Set(changed.map((step) => step.host)).size, 'host')}`;
  const record = options.run === undefined ? '' : styled('dim', ` Recorded as run ${options.run}.`);

  switch (summary.outcome) {
    case 'declined':
      return ['Nothing was changed.'];
    case 'interrupted': {
      const advice = options.check ? 'Nothing was changed.' : 'Run the same command again to finish the job.';
      return [[styled('yellow', `Interrupted after ${time}. `), advice, record]];
    }
    case 'failed': {
      const failed = new Set(steps.flatMap((step) => (step.error ? step.host : [])));
      const unfinished = new Set(steps.flatMap((step) => (step.error || step.blocked ? step.host : [])));
      if (options.check) {
        return [[styled('red', `The plan is incomplete for ${hostList([...unfinished])}. `), `Found ${total}.`]];
      }
      const heldUp = [...unfinished].filter((host) => !failed.has(host));
      const others = heldUp.length > 0 ? ` That held up ${hostList(heldUp)}.` : '';
      const advice = options.proofs ? '' : ' Mend the cause and run the same command again.';
      return [[styled('red', `Failed on ${hostList([...failed])} after ${time}.`), others, advice, record]];
    }
    case 'done': {
      if (options.check) return planVerdict(steps, total);
      const checks = steps.flatMap((step) => step.checks ?? []).length;
      if (options.proofs) return [[styled('green', `Passed in ${time}: `), `${count(checks, 'check')}.`]];
      return [[styled('green', `Done in ${time}: `), changes > 0 ? `${total}.` : 'nothing to change.', record]];
    }
  }
}

export function nextStepsView(steps: readonly NextStep[]): Line[] {
  if (steps.length === 0) return [];
  return [styled('bold', 'Next'), ...indent(table(steps.map(({ label, text }) => [label, text])))];
}
