import { expect, test } from 'vitest';
import { task } from '../../../src/engine/task.js';
import { reboot } from '../../../src/cluster/reboot.js';
import { bare, fails, fakeHosts, prints } from '../../support/fake-host.js';

test('a reading of the boot id that the shutdown kills is neither a new boot nor a failure', async () => {
  const readings = ['old', fails(143, ''), 'new'];
  const hosts = fakeHosts({ one: bare({ facts: { 'boot id': () => readings.shift() } }) });
  const rebooting = task('rebooting', 'Reboot', () => [
    async () => [{ summary: 'reboot', repeats: true, apply: reboot }],
  ]);
  const { errors } = await hosts.runTask(rebooting, 'one', { onWrite: () => prints('running\n') });
  expect({ errors, readings }).toEqual({ errors: [], readings: [] });
});
