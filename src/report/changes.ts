import type { StepResult } from '../engine/events.js';
import type { ChangeNote } from '../engine/task.js';
import { indent, linesOf, paragraphs, styled, type Line, type Span } from './lines.js';
import { groupBy, hostsOf } from './words.js';

function diffLine(line: string): Line {
  if (/^(@@|\+\+\+ |--- )/.test(line)) return styled('dim', line);
  if (line.startsWith('+')) return styled('green', line);
  return line.startsWith('-') ? styled('red', line) : line;
}

function changeSpans({ summary, risk, deferred }: ChangeNote): Span[] {
  return [summary, risk ? styled('red', ` [risk: ${risk}]`) : '', deferred ? styled('dim', ' [deferred]') : ''];
}

/** A change as a log shows it, with its diff if that is asked for. */
export function changeLines(change: ChangeNote, diff = false): Line[] {
  return [['~ ', ...changeSpans(change)], ...indent(diff ? linesOf(change.diff).map(diffLine) : [])];
}

/** One block a task. `itemsOf` gives the lines of each item in a step, and an item that hosts share is shown once. */
function byTask(steps: readonly StepResult[], itemsOf: (step: StepResult) => Line[][]): Line[] {
  const tasks = groupBy(steps, ({ play, task, title }) => [play, task, title]).map(({ first, all }) => {
    const items = all.flatMap((step) => itemsOf(step).map((lines) => ({ host: step.host, lines })));
    if (items.length === 0) return [];
    const shared = groupBy(items, ({ lines }) => lines);
    const blocks = groupBy(shared, hostsOf).flatMap((group) => [
      styled('cyan', hostsOf(group.first)),
      ...indent(group.all.flatMap((same) => same.first.lines)),
    ]);
    return [[styled('bold', first.title), styled('dim', ` (${first.task})`)], ...indent(blocks)];
  });
  return paragraphs(...tasks);
}

export function changesView(steps: readonly StepResult[], diff = false): Line[] {
  const item = (change: ChangeNote): Line[] => [
    [styled('yellow', '~ '), ...changeSpans(change)],
    ...indent(diff ? linesOf(change.diff).map(diffLine) : [], '    '),
  ];
  return byTask(steps, ({ changes }) => changes.map(item));
}

export function proofsView(steps: readonly StepResult[]): Line[] {
  return byTask(steps, ({ checks = [] }) => checks.map((check) => [[styled('green', 'ok '), check]]));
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

export function accessView(steps: readonly StepResult[]): Line[] {
  const told = steps.flatMap(({ access }) => access ?? []);
  return told.length > 0 ? [styled('bold', 'Who can connect'), ...indent(told)] : [];
}

/** What a whole plan without changes has shown. A drained host is skipped as a whole, in the step `connect`. */
export function whatMatches(steps: readonly StepResult[]): string {
  const isPartial = steps.some(({ task, status }) => task === 'connect' && status === 'skipped');
  return `the hosts ${isPartial ? 'that are not drained ' : ''}are as described.`;
}
