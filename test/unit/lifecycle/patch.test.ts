import { describe, expect, test } from 'vitest';
import { ROUND_NOTE } from '../../../src/cluster/rounds.js';
import { roundRequest } from '../../../src/tasks/maintenance/round.js';
import { cluster, controlPlaneOf, down, fails, fakeHosts, memberOf, prints } from '../../support/fake-host.js';
import { Output } from '../../support/host-states.js';

const built = cluster();
const three = (first = {}, second = {}) =>
  fakeHosts({ cp: controlPlaneOf(built), node1: memberOf(built, first), node2: memberOf(built, second) });
const patching = (securityOnly = false) => ({ parameters: [roundRequest.is({ command: 'patch', securityOnly })] });
const REBOOTING = { parameters: [roundRequest.is({ command: 'reboot' })] };
const listing = (...rows: string[][]) =>
  new Output(100, rows.map(([name, from]) => `${name}.x86_64  2.0-1.el9  ${from}\n`).join(''), '');
const offers = (...rows: string[][]) => ({ facts: { 'available updates': listing(...rows) } });
const changes = ({ steps }) =>
  steps.flatMap(({ host, changes }) => changes.map(({ summary, risk }) => `${host}: ${summary} [${risk}]`));

describe('patch', () => {
  test('reboots only the host whose update needs it', async () => {
    const plan = await three(offers(['tzdata', 'baseos']), offers(['kernel', 'baseos'])).planPlaybook(
      'patch',
      patching(),
    );
    expect(changes(plan)).toEqual([
      'node1: update tzdata [upgrade]',
      'node2: update kernel [upgrade]',
      'node2: reboot for the new kernel [reboot]',
    ]);
  });

  test('owes the reboot of a run that was stopped after its update', async () => {
    const plan = await three({ facts: { 'packages updated since boot': ['glibc'] } }).planPlaybook('patch', patching());
    expect(changes(plan)).toEqual(['node1: reboot for the new glibc [reboot]']);
  });

  test('does nothing, and asks nothing, on hosts that are up to date', async () => {
    expect(await three().run('patch', patching())).toMatchObject({ outcome: 'done', writes: [] });
  });

  test('fails where it cannot list the updates', async () => {
    const { errors } = await three({ facts: { 'available updates': fails() } }).planPlaybook('patch', patching());
    expect(errors).toEqual(['node1 patch: cannot list the updates']);
  });

  test("leaves Kubernetes and the runtime out, and halts at the first host's failure", async () => {
    const hosts = three(offers(['tzdata', 'baseos']), offers(['tzdata', 'baseos']));
    const onWrite = ({ stdin }) => stdin?.includes('update') && fails();
    const { outcome, writes } = await hosts.run('patch', { ...patching(), allow: ['upgrade'], onWrite });
    expect(outcome).toBe('failed');
    expect(writes.find(({ stdin }) => stdin?.includes('update')).stdin).toMatch(
      /exclude=containerd.io.*exclude=kubelet/,
    );
    expect(writes.filter(({ host, task }) => host === 'node2' && task !== 'download-updates')).toEqual([]);
  });

  test('downloads on every host before the first installs', async () => {
    const hosts = three(offers(['tzdata', 'baseos']), offers(['tzdata', 'baseos']));
    const { writes } = await hosts.run('patch', { ...patching(), allow: ['upgrade'], onWrite: () => {} });
    const runs = writes.filter(({ stdin }) => stdin?.includes(' update '));
    expect(runs.map(({ host, stdin }) => [host, stdin.includes('--downloadonly')])).toEqual([
      ['node1', true],
      ['node2', true],
      ['node1', false],
    ]);
  });
});

describe('patch --security', () => {
  const RATED = prints('RLSA-2026:1 Important/Sec. openssl-2.0-1.el9.x86_64\n');
  const plan = (rows, rated: string[]) => {
    const advisories = ['baseos', 'vendor', 'all repositories'].map((id) => [
      `advisories of ${id}`,
      rated.includes(id) ? RATED : prints(''),
    ]);
    const security = listing(['openssl', 'baseos']);
    const facts = {
      ...offers(...rows).facts,
      ...Object.fromEntries(advisories),
      'available security updates': security,
    };
    return three({ facts }).plan('patch', 'node1', patching(true));
  };

  test('installs only the security fixes', async () => {
    const rows = [
      ['openssl', 'baseos'],
      ['tzdata', 'baseos'],
    ];
    expect(await plan(rows, ['baseos'])).toMatchObject({ plans: ['update openssl'], warnings: [] });
  });

  test('refuses where no repository has advisories', async () => {
    expect((await plan([['openssl', 'baseos']], [])).error).toMatch(
      /cannot tell which .* openssl .* no advisories in baseos/,
    );
  });

  test("refuses where the OS's own repository has none, though another has", async () => {
    expect((await plan([['sudo', 'baseos']], ['all repositories'])).error).toContain('cannot tell');
    expect((await plan([['kernel', 'vendor']], ['all repositories'])).error).toContain('cannot tell');
  });

  test("names the updates of a vendor's repository that has none", async () => {
    const { plans, warnings } = await plan(
      [
        ['openssl', 'baseos'],
        ['agent', 'vendor'],
      ],
      ['baseos'],
    );
    expect([plans, warnings]).toEqual([
      ['update openssl'],
      [expect.stringMatching(/agent .* no advisories in vendor/)],
    ]);
  });
});

describe('reboot', () => {
  const noteOf = (hoursAgo: number, command = 'reboot') => {
    const started = new Date(Date.now() - hoursAgo * 3_600_000).toISOString();
    const boots = { cp: 'earlier', node1: 'earlier', node2: 'boot-node2' };
    return { [ROUND_NOTE]: JSON.stringify({ command, started, boots }) };
  };
  const ALL = ['cp reboot-host', 'node1 reboot-host', 'node2 reboot-host'];

  test('takes the control planes first, and needs consent', async () => {
    expect((await three().planPlaybook('reboot', REBOOTING)).changed).toEqual(ALL);
    expect(await three().run('reboot', REBOOTING)).toMatchObject({ outcome: 'declined', writes: [] });
  });

  test('goes on after an interruption, once the host that was rebooting is back in service', async () => {
    const node = { ready: false, unschedulable: true, annotations: { 'provision/cordoned': 'true' } };
    const plan = await three({ files: noteOf(1), node }).planPlaybook('reboot', REBOOTING);
    expect(plan.changed.toSorted()).toEqual(['node1 resume-round', 'node2 reboot-host']);
    expect(plan.step('node1', 'back-in-service').checks).toEqual(['wait until node1 is Ready']);
    expect(plan.step('node1', 'node-proof').checks).toHaveLength(1);
    expect(plan.errors).toEqual([]);
  });

  test.each([
    ['a day later', noteOf(25)],
    ['after an unfinished patch', noteOf(1, 'patch')],
  ])('begins anew %s', async (_, files) => {
    expect((await three({ files }).planPlaybook('reboot', REBOOTING)).changed).toEqual(ALL);
  });

  test.each([
    ['NotReady', memberOf(built, { node: { ready: false } })],
    ['out of reach', down(memberOf(built))],
  ])('takes no node out while another is %s, unless --limit leaves that one out', async (_, sick) => {
    const hosts = fakeHosts({ cp: controlPlaneOf(built), node1: memberOf(built), node2: sick });
    const run = await hosts.run('reboot', { ...REBOOTING, allow: ['reboot'] });
    expect(run.errors).toContainEqual(expect.stringContaining('no node is taken out while node2 is not Ready'));
    expect(run.writes).toEqual([]);
    expect((await hosts.planPlaybook('reboot', { ...REBOOTING, limit: '!node2' })).outcome).toBe('done');
  });

  test('may be the cure for a NotReady node that is named alone', async () => {
    const plan = await three({ node: { ready: false } }).planPlaybook('reboot', { ...REBOOTING, limit: 'node1' });
    expect(plan).toMatchObject({ outcome: 'done', changed: ['node1 reboot-host'] });
  });

  test('leaves a drained control plane alone, and refuses the others for its sake', async () => {
    const node = { unschedulable: true, annotations: { 'provision/drained': 'true' } };
    const hosts = fakeHosts({
      cp1: controlPlaneOf(built),
      cp2: controlPlaneOf(built),
      cp3: controlPlaneOf(built, { node }),
    });
    const plan = await hosts.planPlaybook('reboot', { ...REBOOTING, sparesDrained: { except: [] } });
    expect(plan.step('cp3', 'connect').status).toBe('skipped');
    expect(plan.errors[0]).toMatch(/^cp1 .*etcd would have 1 of 3/);
  });

  test('names a damaged note', async () => {
    const { errors } = await three({ files: { [ROUND_NOTE]: '{' } }).planPlaybook('reboot', REBOOTING);
    expect(errors).toContainEqual(expect.stringContaining(`${ROUND_NOTE} is damaged`));
  });
});
