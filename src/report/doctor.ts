import type { Finding } from '../cluster/diagnosis.js';
import type { Diagnosis, Unchecked } from '../tasks/doctor/examine.js';
import type { RootCause } from '../tasks/doctor/root-causes.js';
import { indent, paragraphs, styled, type Line } from './lines.js';
import { count, groupBy, hostList, type Group } from './words.js';

const MOST_COMMANDS = 5;
const MOST_SYMPTOMS = 10;

function placeOf(items: readonly { readonly host?: string }[]): string {
  return hostList(items.flatMap(({ host }) => host ?? []));
}

function headline({ first, all }: Group<Finding>): string {
  return `${placeOf(all) || 'cluster'}: ${first.summary}`;
}

function capped(lines: readonly Line[], most: number): Line[] {
  if (lines.length <= most) return [...lines];
  return [...lines.slice(0, most), styled('dim', `and ${lines.length - most} more, which --json lists`)];
}

function findingLines(group: Group<RootCause>, heading: string): Line[] {
  const { evidence = [], advice, warning } = group.first;
  const commands = [...new Set(group.all.flatMap(({ command }) => command ?? []))];
  const symptoms = groupBy(
    group.all.flatMap((finding) => finding.symptoms),
    ({ summary }) => summary,
  ).map(headline);
  const source = group.all.length > 1 && evidence.length > 0 ? [styled('dim', `On ${placeOf([group.first])}:`)] : [];
  const details = [
    ...source,
    ...indent(evidence, styled('dim', '| ')),
    [styled('bold', 'Next: '), advice],
    ...indent(
      capped(
        commands.map((command) => styled('cyan', command)),
        MOST_COMMANDS,
      ),
    ),
    ...(symptoms.length > 0 ? [styled('bold', 'It may explain:'), ...indent(capped(symptoms, MOST_SYMPTOMS))] : []),
  ];
  return [
    [styled(warning ? 'yellow' : 'red', `${heading} `), styled('bold', headline(group))],
    ...indent(details, '   '),
  ];
}

function uncheckedLines(notChecked: readonly Unchecked[]): Line[] {
  if (notChecked.length === 0) return [];
  const bySubject = groupBy(notChecked, ({ subject, reason }) => [subject, reason]).map(({ first, all }) => ({
    ...first,
    place: placeOf(all),
  }));
  const lines = groupBy(bySubject, ({ place, reason }) => [place, reason]).map(({ first: { place, reason }, all }) => {
    return `${place && `${place}: `}${all.map(({ subject }) => subject).join(', ')}, as ${reason}`;
  });
  return [styled('yellow', 'Not checked:'), ...indent(lines)];
}

function verdict({ ok, hosts, checked }: Diagnosis, faults: number, warnings: number): Line[] {
  const caveat = warnings > 0 ? `, with ${count(warnings, 'warning')}.` : '.';
  if (faults > 0) {
    const order = faults > 1 ? ' Mend the first, and run doctor again.' : '';
    return [[styled('red', `Found ${count(faults, 'fault')}`), caveat, order]];
  }
  if (!ok) return [[styled('red', 'The diagnosis is incomplete'), ': what could be checked has no fault', caveat]];
  return [
    styled('dim', `Checked: ${checked.join(', ')}.`),
    [styled('green', `No fault found on ${hostList(hosts)}`), caveat],
  ];
}

/** Hosts with the same finding share an entry. */
export function diagnosisView(diagnosis: Diagnosis): Line[] {
  const groups = groupBy(diagnosis.findings, ({ summary, advice, warning }) => [summary, advice, warning]);
  const faults = groups.filter(({ first }) => !first.warning).length;
  return paragraphs(
    ...groups.map((group, index) => findingLines(group, group.first.warning ? 'warning:' : `${index + 1}.`)),
    uncheckedLines(diagnosis.notChecked),
    verdict(diagnosis, faults, groups.length - faults),
  ).slice(1);
}
