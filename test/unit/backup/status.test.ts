import { expect, test } from 'vitest';
import { snapshotStatus } from '../../../src/tasks/backup/schedule.js';
import { cluster, controlPlaneOf, fakeHosts, prints } from '../../support/fake-host.js';

const ON = { 'provision-snapshot.timer': 'running' };
const NEWEST = 'Newest=/s/a.tar.gz\nAge=';

test.each([
  [ON, '', 'ok', 'none is due yet'],
  [ON, `${NEWEST}11000`, 'ok', 'the last good one is 3 hours old: /s/a.tar.gz'],
  [ON, `Unfinished=yes\n${NEWEST}350000`, 'warning', /last run failed.*the last good one is 4 days old/],
  [{}, '', 'warning', /the timer is not running.*there is no good one/],
])('with the units %j and the files %j, snapshots are %s', async (units, files, state, detail) => {
  const hosts = fakeHosts({ cp: controlPlaneOf(cluster(), { units, facts: { snapshots: prints(files) } }) });
  expect(await hosts.read(snapshotStatus)).toMatchObject([{ state, detail: expect.stringMatching(detail) }]);
});

test('an adopted cluster is not blamed for lacking them', async () => {
  expect(await fakeHosts({ cp: controlPlaneOf(cluster({ origin: 'adopted' })) }).read(snapshotStatus)).toEqual([]);
});
