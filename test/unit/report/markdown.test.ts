import { expect, test } from 'vitest';
import { planMarkdown } from '../../../src/report/markdown.js';
import { numbered, step } from './support.js';

const markdown = (steps, outcome = 'done', warnings = []) =>
  planMarkdown({ name: 'prod', summary: { outcome, durationMs: 1, hosts: {} }, steps, warnings });

test('a change that hosts share is shown once, and its risk stands above the details', () => {
  const changes = [{ summary: 'edit /etc/motd', diff: '-old\n+new\n', risk: 'restart', exposes: ['80/tcp'] }];
  const text = markdown(numbered(5).map((host) => step(host, 'motd', { changes })));
  expect(text).toContain('**5 changes on 5 hosts.**');
  expect(text.match(/```diff\n-old\n\+new\n```/g)).toHaveLength(1);
  expect(text.split('<details>')[0]).toMatch(/`node1..node5`: \*\*restart\*\* `edit \/etc\/motd`[^]*`80\/tcp`/);
});

test('only a whole plan says that there are no changes', () => {
  expect(markdown([step('node1', 'swap')])).toContain('**No changes:**');
  expect(markdown([step('node1', 'connect', { status: 'skipped' })])).toContain('that are not drained');
  const text = markdown([step('node1', 'connect', { error: { message: 'no route' } })], 'failed');
  expect(text).toMatch(/The plan is incomplete[^]*`node1`: `connect` `no route`/);
  expect(text).not.toContain('No changes');
});

test("a host's text cannot leave its code span or block", () => {
  const changes = [{ summary: 'edit `x`\n# @everyone', diff: ' ````\n+</details>\x1b[2J\n' }];
  const text = markdown([step('node1', 'motd', { changes })]);
  expect(text).toContain('`` edit `x` # @everyone ``');
  expect(text).toContain('`````diff\n ````\n+</details>\\u001b[2J\n`````');
});

test.each([
  [20, 'The diffs are left out'],
  [3000, 'The rest is left out'],
])('the plan of %i files fits into a comment, and says what it leaves out', (files, note) => {
  const changes = numbered(files).map((name) => ({ summary: `edit /etc/${name}.conf`, diff: '+line\n'.repeat(1000) }));
  const text = markdown([step('node1', 'files', { changes })]);
  expect(text).toContain(note);
  expect(text.length).toBeLessThan(65_536);
});
