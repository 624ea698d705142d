import { describe, expect, test } from 'vitest';
import { task } from '../../../src/engine/task.js';
import { file } from '../../../src/resources/file.js';
import { service } from '../../../src/resources/service.js';
import { bare, fakeHosts } from '../../support/fake-host.js';

const TIMER = '/etc/systemd/system/report.timer';
const running = { exists: true, masked: false, active: true, atBoot: 'enabled' } as const;
const taskOf = (...resources) => task('unit', 'Unit', () => resources);

test.each([
  [219, 'ExecStartPre=-/bin/sh'],
  [231, 'ExecStartPre=-+/bin/sh'],
])('a watching service gets a drop-in that systemd %i can read', async (version, line) => {
  const hosts = fakeHosts({ a: bare({ units: { 'web.service': 'running' }, facts: { 'systemd version': version } }) });
  const watching = taskOf(service({ name: 'web', watch: ['/etc/web.conf'] }));
  const { writes } = await hosts.runTask(watching, 'a', { onWrite: () => undefined });
  expect(writes.map(({ stdin }) => stdin).join('')).toContain(line);
});

describe('a running timer', () => {
  const plans = async (unit, ...resources) =>
    (await fakeHosts({ a: bare({ units: { 'report.timer': unit } }) }).plan(taskOf(...resources), 'a')).plans;
  const edit = file({ path: TIMER, content: '[Timer]\nOnCalendar=daily\n' });
  const timer = service({ name: 'report.timer', state: 'running' });
  const RELOAD = 'have systemd read the changed report.timer';

  test('is left alone while its file is', async () => {
    expect(await plans(running, timer)).toEqual([]);
  });

  test('is reloaded by the plan that edits it', async () => {
    expect(await plans(running, edit, timer)).toEqual([`create ${TIMER}`, RELOAD]);
  });

  test('is reloaded after a run that ended before it could', async () => {
    expect(await plans({ ...running, needsReload: true }, timer)).toEqual([RELOAD]);
  });

  test('is restarted for a file that it watches', async () => {
    const watching = service({ name: 'report.timer', watch: [TIMER] });
    expect(await plans(running, edit, watching)).toEqual([`create ${TIMER}`, `restart report.timer: ${TIMER} changed`]);
  });
});
