import type { Series } from './timing.js';

export interface Verdict {
  readonly target: string;
  readonly measured: string;
  readonly met: boolean;
}

export interface Findings {
  readonly series: readonly Series[];
  readonly verdicts: readonly Verdict[];
}

export interface Case {
  readonly title: string;
  /** How many times each contender runs, unless `--runs` says otherwise. */
  readonly runs: number;
  readonly measure: (runs: number) => Promise<Findings>;
}

const figure = (value: number): string => value.toPrecision(3);

export function faster(times: number, ours: Series, peer: Series): Verdict {
  const ratio = peer.median / ours.median;
  const target = times === 1 ? `ahead of ${peer.name}` : `${times}x faster than ${peer.name}`;
  return { target, measured: `${figure(ratio)}x faster`, met: ratio >= times };
}

export function within(times: number, ours: Series, floor: Series): Verdict {
  const ratio = ours.median / floor.median;
  return {
    target: `${ours.name} within ${times}x of ${floor.name}`,
    measured: `${figure(ratio)}x`,
    met: ratio <= times,
  };
}

export function markdown(title: string, { series, verdicts }: Findings): string {
  const row = (...cells: (string | number)[]): string => `| ${cells.join(' | ')} |`;
  const range = (seconds: readonly number[]): string =>
    `${figure(Math.min(...seconds))} to ${figure(Math.max(...seconds))}`;
  return [
    `## ${title}\n`,
    row('Contender', 'Median (s)', 'Range', 'Runs'),
    '|---|---|---|---|',
    ...series.map(({ name, median, seconds }) => row(name, figure(median), range(seconds), seconds.length)),
    '',
    ...verdicts.map(({ target, measured, met }) => `- ${met ? 'Met' : '**Missed**'}: ${target} (${measured})`),
    '',
  ].join('\n');
}
