// A plan as a comment for a pull request. All that comes from a host or a user's file stands in code, where it can be
// no markup, link or mention.

import type { StepResult, Summary } from '../engine/events.js';
import { describeProblem } from '../inventory/errors.js';
import type { Inventory } from '../inventory/model.js';
import { whatMatches } from './changes.js';
import { printable } from './lines.js';
import type { Output } from './output.js';
import type { Reporter } from './reporter.js';
import { count, groupBy, hostsOf } from './words.js';

/** GitHub takes 65,536 characters in a comment. */
const LONGEST = 60_000;

function fenceFor(text: string, least: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return '`'.repeat(Math.max(least, longest + 1));
}

function code(raw: string): string {
  const text = printable(raw).replace(/\s+/g, ' ').trim();
  const fence = fenceFor(text, 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : fence + text + fence;
}

function block(language: string, raw: string): string {
  const text = printable(raw).trimEnd();
  const fence = fenceFor(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

function section(title: string, items: readonly string[]): string[] {
  return items.length > 0 ? [`### ${title}`, items.map((item) => `- ${item}`).join('\n')] : [];
}

/** Each text once, with the hosts that it is about. */
function byHosts(items: readonly { host: string; text: string }[]): string[] {
  return groupBy(items, ({ text }) => text).map((group) => `${code(hostsOf(group))}: ${group.first.text}`);
}

function taskBlocks(steps: readonly StepResult[], withDiffs: boolean): string[] {
  const changed = steps.filter(({ changes }) => changes.length > 0);
  return groupBy(changed, ({ play, task }) => [play, task]).flatMap(({ first, all }) => {
    const items = all.flatMap(({ host, changes }) => changes.map((change) => ({ host, change })));
    const blocks = groupBy(items, ({ change }) => change).map((group) => {
      const { summary, risk, deferred, diff } = group.first.change;
      const marks = `${risk ? ` **risk: ${risk}**` : ''}${deferred ? ' _deferred_' : ''}`;
      const line = `- ${code(hostsOf(group))}: ${code(summary)}${marks}`;
      return withDiffs && diff ? `${line}\n\n${block('diff', diff)}\n` : line;
    });
    return [`#### ${code(first.task)}`, blocks.join('\n')];
  });
}

interface Report {
  readonly name: string;
  readonly summary: Summary;
  readonly steps: readonly StepResult[];
  readonly warnings: readonly { readonly host?: string; readonly message: string }[];
}

export function planMarkdown({ name, summary, steps, warnings }: Report): string {
  const changes = steps.flatMap(({ host, changes }) => changes.map((change) => ({ host, ...change })));
  const total = `${count(changes.length, 'change')} on ${count(new Set(changes.map(({ host }) => host)).size, 'host')}`;
  const whole = changes.length > 0 ? `**${total}.**` : `**No changes:** ${whatMatches(steps)}`;
  const failures = steps.flatMap(({ host, task, error }) =>
    error ? { host, text: `${code(task)} ${code([error.message, error.hint].filter(Boolean).join(' '))}` } : [],
  );
  const risks = changes.flatMap(({ host, risk, summary }) =>
    risk ? { host, text: `**${risk}** ${code(summary)}` } : [],
  );
  const openings = changes.flatMap(({ host, exposes = [] }) => exposes.map((what) => ({ host, text: code(what) })));
  const head = [
    `## Plan for ${code(name)}`,
    summary.outcome === 'done' ? whole : `**The plan is incomplete.** Found ${total}.`,
    ...section('Could not be planned', byHosts(failures)),
    ...section('Needs consent', byHosts(risks)),
    ...section('Becomes reachable from outside', byHosts(openings)),
    ...section(
      'Who can connect',
      steps.flatMap(({ access }) => (access ? code(access) : [])),
    ),
    ...section(
      'Warnings',
      warnings.map(({ host, message }) => code(host ? `${host}: ${message}` : message)),
    ),
  ];
  const withChanges = (withDiffs: boolean, note: string[] = []): string => {
    const details = ['<details><summary>All changes</summary>', ...taskBlocks(steps, withDiffs), '</details>'];
    return [...head, ...note, ...(changes.length > 0 ? details : [])].join('\n\n');
  };
  const full = withChanges(true);
  if (full.length <= LONGEST) return full;
  const short = withChanges(false, [
    '**The diffs are left out,** as they are too long for a comment. `provision plan` shows them.',
  ]);
  if (short.length <= LONGEST) return short;
  const start = head.join('\n\n');
  const fitting = start.length <= LONGEST ? start : start.slice(0, start.lastIndexOf('\n', LONGEST));
  return `${fitting}\n\n**The rest is left out,** as it is too long for a comment. \`provision plan\` shows it all.`;
}

export function markdownReporter(out: Output, { name, warnings: found }: Inventory): Reporter {
  const steps: StepResult[] = [];
  const warnings: Report['warnings'][number][] = found.map((problem) => ({ message: describeProblem(problem) }));
  return {
    event(event) {
      if (event.type === 'step') steps.push(event);
      if (event.type === 'warning') warnings.push(event);
      if (event.type === 'summary') out.print(planMarkdown({ name, summary: event, steps, warnings }).split('\n'));
    },
  };
}
