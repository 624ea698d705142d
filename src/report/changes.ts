import type { StepResult } from '../engine/events.js';
import type { ChangeNote } from '../engine/task.js';
import { indent, linesOf, paragraphs, styled, type Line, type Span } from './lines.js';
import { groupBy, hostsOf, type Group } from './words.js';

function diffLine(line: string): Line {
  if (/^(@@|\+\+\+ |--- )/.test(line)) return styled('dim', line);
  if (line.startsWith('+')) return styled('green', line);
  return line.startsWith('-') ? styled('red', line) : line;
}

export function diffLines(diff: string | undefined): Line[] {
  return linesOf(diff).map(diffLine);
}

export function changeSpans({ summary, risk, deferred }: ChangeNote): Span[] {
  return [summary, risk ? styled('red', ` [risk: ${risk}]`) : '', deferred ? styled('dim', ' [deferred]') : ''];
}

/** One block a task, in which a change that several hosts share stands once. */
function byTask<T>(
  steps: readonly StepResult[],
  itemsOf: (step: StepResult) => readonly T[],
  linesFor: (item: T) => Line[],
): Line[] {
  const tasks = groupBy(steps, ({ play, task, title }) => [play, task, title]).map(({ first, all }) => {
    const items = all.flatMap((step) => itemsOf(step).map((item) => ({ host: step.host, lines: linesFor(item) })));
    const shared = groupBy(items, ({ lines }) => lines);
    const block = (group: Group<(typeof shared)[number]>): Line[] => [
      styled('cyan', hostsOf(group.first)),
      ...indent(group.all.flatMap((same) => same.first.lines)),
    ];
    if (items.length === 0) return [];
    const heading = [styled('bold', first.title), styled('dim', ` (${first.task})`)];
    return [heading, ...indent(groupBy(shared, hostsOf).flatMap(block))];
  });
  return paragraphs(...tasks);
}

export function changesView(steps: readonly StepResult[], diff = false): Line[] {
  return byTask(
    steps,
    (step) => step.changes,
    (change) => [
      [styled('yellow', '~ '), ...changeSpans(change)],
      ...indent(diff ? diffLines(change.diff) : [], '    '),
    ],
  );
}

export function proofsView(steps: readonly StepResult[]): Line[] {
  return byTask(
    steps,
    (step) => step.checks ?? [],
    (check) => [[styled('green', 'ok '), check]],
  );
}

export function exposureView(steps: readonly StepResult[]): Line[] {
  const openings = steps.flatMap(({ host, changes }) =>
    changes.flatMap(({ exposes = [] }) => exposes.map((what) => ({ host, what }))),
  );
  if (openings.length === 0) return [];
  const lines = groupBy(openings, ({ what }) => what).map((group) => [
    group.first.what,
    styled('dim', `, set up on ${hostsOf(group)}`),
  ]);
  return [styled('bold', 'Becomes reachable from outside'), ...indent(lines)];
}
