import { describe, expect, it } from 'vitest';
import type { Outcome, RunEvent } from '../../../src/engine/events.js';
import { jsonLinesReporter } from '../../../src/report/json-lines.js';
import type { ReportOptions } from '../../../src/report/reporter.js';
import { textReporter } from '../../../src/report/text.js';
import { numbered, outputs, step, tally } from './support.js';

const swap = { summary: 'edit /etc/fstab', diff: '-/swap none swap\n+# /swap none swap\n' };
const failure = {
  message: 'dnf failed with exit code 1',
  output: 'No match\nError: nothing to do',
  hint: 'Check the repo.',
};
const nextSteps = [{ label: 'Dashboard', text: 'https://192.0.2.10:31000' }];

function summary(outcome: Outcome, hosts = { node1: tally({ changed: 1 }) } as object) {
  return { type: 'summary', outcome, durationMs: 912, hosts } as RunEvent;
}

async function report(events: RunEvent[], options: Partial<ReportOptions> = {}, json = false) {
  const io = outputs();
  const all = { plays: [], ...options };
  const reporter = json ? jsonLinesReporter(io.out, all) : textReporter(io, all);
  events.forEach(reporter.event);
  await reporter.close?.();
  await Promise.all([io.out.flush(), io.err.flush()]);
  return { stdout: io.stdout(), stderr: io.stderr() };
}

describe('JSON Lines', () => {
  const lines = async (events: RunEvent[], options = {}) =>
    (await report(events, options, true)).stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));

  it('gives a line a step, and the summary last', async () => {
    const events = [
      { type: 'phase', phase: 'apply', hosts: ['node1'] } as const,
      step('node1', 'swap', { changes: [swap] }),
      step('node1', 'db2', { status: 'skipped', reason: 'not wanted' }),
      step('node1', 'docker', { error: failure }),
      summary('failed'),
    ];
    const { message, ...beside } = failure;
    expect(await lines(events, { nextSteps, timings: true })).toMatchObject([
      { type: 'step', host: 'node1', task: 'swap', status: 'changed', changes: [swap] },
      { status: 'skipped', reason: 'not wanted', changes: [] },
      { status: 'failed', error: message, ...beside },
      { type: 'timings' },
      { type: 'summary', version: 1, ok: false, durationMs: 912, hosts: { node1: tally({ changed: 1 }) } },
    ]);
  });

  it.each(['done', 'failed', 'declined', 'interrupted'] as const)('is ok only when done: %s', async (outcome) => {
    const [line] = await lines([summary(outcome)], { nextSteps });
    expect([line.ok, line.nextSteps]).toEqual(outcome === 'done' ? [true, nextSteps] : [false, undefined]);
  });
});

describe('a plan', () => {
  const plan = { check: true, diff: true };

  it('shows a change that 250 hosts share once, and one host’s own apart', async () => {
    const own = { summary: 'stop zram', risk: 'reboot', deferred: true } as const;
    const steps = numbered(250).map((host) => step(host, 'swap', { changes: host === 'node7' ? [swap, own] : [swap] }));
    const hosts = Object.fromEntries(numbered(250).map((host) => [host, tally({ changed: 1 })]));
    expect((await report([...steps, summary('done', hosts)], plan)).stdout).toBe(`
Title of swap (swap)
  node1..node250
    ~ edit /etc/fstab
        -/swap none swap
        +# /swap none swap
  node7
    ~ stop zram [risk: reboot] [deferred]

TO CHANGE  UNCHANGED  SKIPPED  FAILED  HOSTS
1          0          0        0       node1..node250

Plan: 251 changes on 250 hosts. Nothing was changed.
Some need consent: the run will ask, or pass --allow reboot.
Deferred changes are settled once earlier steps have run.
`);
  });

  it('ends with what becomes reachable', async () => {
    const changes = [{ summary: 'open the API', exposes: ['6443/tcp'] }];
    const { stdout } = await report(
      [step('a', 'firewall', { changes }), step('b', 'firewall', { changes }), summary('done')],
      plan,
    );
    expect(stdout).toMatch(/Becomes reachable from outside\n {2}6443\/tcp, set up on a, b\n$/);
  });

  it('does not count a wait as a change', async () => {
    const { stdout } = await report([step('node1', 'ready', { checks: ['wait for the node'] }), summary('done')], plan);
    expect(stdout).toContain('No changes');
    expect(stdout).not.toContain('wait for the node');
  });

  it('does not claim that nothing differs when a host could not be read', async () => {
    const { stdout } = await report([step('node1', 'connect', { error: failure }), summary('failed')], plan);
    expect(stdout).toContain('The plan is incomplete for node1');
    expect(stdout).not.toContain('No changes');
  });
});

describe('a run in a pipe', () => {
  const events = [
    step('node1', 'hostname'),
    { type: 'output', host: 'node1', task: 'swap', line: 'swapoff: done' } as const,
    step('node1', 'swap', { changes: [swap] }),
    summary('done'),
  ];

  it.each([
    [{}, []],
    [{ diff: true }, ['+# /swap']],
    [{ verbose: 1 }, ['hostname: unchanged']],
    [{ verbose: 2 }, ['hostname: unchanged', 'swapoff: done']],
  ])('with %j adds %j to the changes', async (options, added) => {
    const { stdout } = await report(events, options);
    expect(stdout).toContain('[node1] swap: changed\n    ~ edit /etc/fstab');
    expect(['+# /swap', 'hostname: unchanged', 'swapoff: done'].filter((part) => stdout.includes(part))).toEqual(added);
  });

  it('ends with the recap and the next steps', async () => {
    expect((await report(events, { nextSteps, run: 4 })).stdout).toContain(`
HOST   CHANGED  UNCHANGED  SKIPPED  FAILED
node1  1        0          0        0

Done in 0.9 s: 1 change on 1 host. Recorded as run 4.

Next
  Dashboard  https://192.0.2.10:31000
`);
  });

  it('names host, task, cause, last lines and next step of a failure, once for hosts that failed alike', async () => {
    const blocked = step('node3', 'join', { status: 'skipped', blocked: true, reason: 'it needs "runtime"' });
    const failed = ['node1', 'node2'].map((host) => step(host, 'docker', { error: failure }));
    const { stdout, stderr } = await report([...failed, blocked, summary('failed')], { nextSteps });
    expect(stdout).toMatch(/Failed on node1, node2 after .* That held up node3\./);
    expect(stderr).toBe(`
docker failed on node1, node2: dnf failed with exit code 1
  | No match
  | Error: nothing to do
  Next: Check the repo.

Skipped 1 step on node3: it needs "runtime"
`);
    expect(stdout).not.toContain('Dashboard');
  });

  it('shows what a test proved', async () => {
    const proved = step('node1', 'verify-dns', { checks: ['a pod resolves a Service'] });
    const { stdout } = await report([proved, summary('done')], { proofs: true });
    expect(stdout).toContain('[node1] verify-dns: passed\n    ok a pod resolves a Service');
    expect(stdout).toContain('Passed in 0.9 s: 1 check.');
  });
});
