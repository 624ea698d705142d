import { expect, test } from 'vitest';
import { cluster, controlPlaneOf, fails, fakeHosts, memberOf } from '../../support/fake-host.js';

test('a reset whose snapshot fails removes nothing', async () => {
  const [of, tools] = [cluster(), { packages: { tar: '1', gzip: '1' } }];
  const hosts = fakeHosts({ cp: controlPlaneOf(of, tools), node1: memberOf(of) });
  const { outcome, writes } = await hosts.run('reset', { allow: ['remove'], onWrite: () => fails(28, 'no room') });
  expect([outcome, [...new Set(writes.map(({ task }) => task))]]).toEqual(['failed', ['last-snapshot']]);
});
