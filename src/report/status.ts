import type { StatusItem } from '../cluster/feature.js';
import { headings, styled, table, type Line } from './lines.js';
import { count, groupBy } from './words.js';

const STATE_STYLE = { ok: 'green', warning: 'yellow', failed: 'red' } as const;

/** `doctor`: the command line that looks further. */
export function statusView(items: readonly StatusItem[], notChecked: readonly string[], doctor: string): Line[] {
  const rows = groupBy(items, ({ kind }) => kind)
    .flatMap(({ all }) => all)
    .map(({ kind, name, state, detail }) => [
      kind,
      name,
      styled(STATE_STYLE[state], state),
      detail.replace(/\n/g, ' '),
    ]);
  const failed = items.filter(({ state }) => state === 'failed').length;
  const warnings = items.filter(({ state }) => state === 'warning').length;
  const caveat = warnings > 0 ? `, with ${count(warnings, 'warning')}.` : '.';
  const verdict: Line[] =
    failed > 0
      ? [[styled('red', `Not healthy: ${failed} failed`), caveat, ` \`${doctor}\` says why.`]]
      : [
          [styled('green', 'Healthy in what was checked'), caveat],
          ...notChecked.map((what) => `Not checked: ${what}.`),
        ];
  return [...table([headings('KIND', 'NAME', 'STATE', 'DETAIL'), ...rows]), '', ...verdict];
}
