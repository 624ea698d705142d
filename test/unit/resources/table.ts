// Tables of what a playbook's tasks plan on a fake host. To add a case, copy a row.
import { describe, expect, test } from 'vitest';
import { bare, fakeHosts, type Options } from '../../support/fake-host.js';
import type { HostState } from '../../support/host-states.js';

type Text = string | RegExp;

/** An outcome that a row leaves out must not happen. All outcomes are those of the last task. */
export interface Row {
  tasks: object | object[];
  /** Changes to a bare host, or a whole host. */
  host?: Partial<HostState>;
  /** Files beside the playbook. */
  files?: Options['files'];
  plans?: Text[];
  risks?: string[];
  deferred?: boolean;
  /** Parts of the diffs, and what they must not show. */
  diff?: Text[];
  hides?: string;
  fails?: Text;
  /** The playbook is refused before any host is read. */
  rejects?: Text;
  warns?: Text[];
}

const whole = (text: Text) => (typeof text === 'string' ? text : expect.stringMatching(text));
const part = (text?: Text) => (typeof text === 'string' ? expect.stringContaining(text) : text && whole(text));

export function plansOf(title: string, rows: Record<string, Row>) {
  describe(title, () => {
    test.each(Object.entries(rows))('%s', async (_, row) => {
      const hosts = fakeHosts({ one: bare(row.host) });
      const planning = hosts.planPlaybook([{ hosts: 'one', tasks: [row.tasks].flat() }], { files: row.files });
      if (row.rejects) {
        await expect(planning).rejects.toThrow(row.rejects);
        return expect(hosts.reads).toEqual([]);
      }
      const { steps, warnings, writes } = await planning;
      const { changes, error } = steps.at(-1);
      expect({
        fails: error?.message,
        plans: changes.map(({ summary }) => summary),
        risks: [...new Set(changes.flatMap(({ risk }) => risk ?? []))],
        deferred: changes.some(({ deferred }) => deferred),
        warnings,
        writes,
      }).toEqual({
        fails: part(row.fails),
        plans: (row.plans ?? []).map(whole),
        risks: row.risks ?? [],
        deferred: row.deferred ?? false,
        warnings: (row.warns ?? []).map(part),
        writes: [],
      });
      const diffs = changes.map(({ diff }) => diff).join('');
      for (const text of row.diff ?? []) expect(diffs).toMatch(text);
      if (row.hides) expect(JSON.stringify(steps)).not.toContain(row.hides);
    });
  });
}
