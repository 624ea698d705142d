import { expect, test } from 'vitest';
import { db2Feature } from '../../../src/tasks/db2/index.js';
import { db2Section } from '../../../src/tasks/db2/settings.js';
import { loadDb2, refusal } from './support.js';

test('the defaults', async () => {
  const inventory = await loadDb2({});
  expect(inventory.get(db2Section)).toMatchObject({ database: 'sample', dataDir: '/var/lib/db2', port: 50000 });
  const needed = db2Feature.artifacts!(inventory).map(({ name }) => name);
  expect(needed).toEqual(['icr.io/db2_community/db2:12.1.5.0', 'nftables', 'tar', 'gzip']);
});

test.each([
  [undefined, '192.0.2.10'],
  ['0.0.0.0', '192.0.2.10'],
  ['127.0.0.1', '127.0.0.1'],
])('bound to %s, clients use %s', async (bindAddress, address) => {
  const [step] = db2Feature.nextSteps!(await loadDb2({ bindAddress }));
  expect(step!.text).toContain(`jdbc:db2://${address}:50000/sample`);
});

test.each([
  ['4g', 4096],
  ['1.5 GiB', 1536],
  ['2048MB', 2048],
])('memory %s is %d MB', async (memory, megabytes) => {
  expect((await loadDb2({ memory })).get(db2Section)!.memory).toBe(megabytes);
});

test.each([
  [undefined, 'has the role db2, so a db2 section'],
  [{ acceptLicense: undefined }, "accept IBM's licence"],
  [{ acceptLicense: 'no' }, "accept IBM's licence"],
  [{ password: undefined }, 'password'],
  [{ password: 'two\nlines' }, 'one line'],
  [{ password: 'blank ' }, 'blank'],
  [{ password: 'é'.repeat(51) }, '100 bytes'],
  [{ database: 'ninechars' }, '1 to 8'],
  [{ database: 'a;b' }, '1 to 8'],
  [{ database: 'sysdb' }, 'reserves'],
  [{ dataDir: 'data' }, 'absolute'],
  [{ dataDir: '/a:b' }, 'absolute'],
  [{ dataDir: '/' }, 'folder of its own'],
  [{ dataDir: '/srv/../etc/' }, 'folder of its own'],
  [{ dataDir: '/tmp/db2' }, 'folder of its own'],
  [{ memory: 4096 }, 'such as 4g'],
  [{ memory: '512m' }, 'at least 1g'],
  [{ image: '--privileged' }, 'not an image name'],
  [{ env: { DBNAME: 'other' } }, 'follows from the other settings'],
  [{ env: { BLU: 'a\nLICENSE=b' } }, 'one line'],
  [{ installer: 'missing.tar.gz' }, 'no such file'],
  [{ baseImage: 'centos:7' }, 'needs installer'],
  [{ scripts: 'missing' }, 'no such file'],
])('%j is refused', async (settings, message) => {
  expect(await refusal(loadDb2(settings))).toEqual([expect.stringContaining(message)]);
});
