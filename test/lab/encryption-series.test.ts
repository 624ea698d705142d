// Encryption through a cluster's whole life. Each change of keys waits for a reload, so it runs only on request.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  addSecret,
  expectEncrypted,
  expectPrivateFiles,
  expectReadable,
  KEY_FILE,
  rotationSurvivesKill,
  storedAs,
} from './checks/encryption.js';
import { withoutOutage } from './checks/outage.js';
import { inventoryFor, provision, releasedCli, scratchFolder, succeeds, useHosts } from './support/index.js';
import { expectOk } from './support/looks.js';

describe.runIf(process.env.PROVISION_ENCRYPTION)('two control planes that the released version built', () => {
  const planes = useHosts('crypt', 2);
  const folder = scratchFolder();
  const [file, plain, early] = ['inventory.yml', 'plain.tar.gz', 'early.tar.gz'].map((name) => join(folder, name));
  const values: string[] = [];
  let firstKey: string;

  function inventory(kubernetes = {}, hosts = planes) {
    const settings = {
      hosts: Object.fromEntries(hosts.map(({ name }) => [name, { roles: ['control-plane'] }])),
      kubernetes: { version: '1.33', virtualIp: planes[0].spareAddress, ...kubernetes },
      addons: { dashboard: false },
      db2: undefined,
    };
    return inventoryFor(hosts, settings, file);
  }

  test('hold their Secrets in plain text', async () => {
    const program = await releasedCli();
    expectOk(await provision(['up', await inventory()], { program }));
    values.push(await addSecret(planes[0]));
    expect(await storedAs(planes[0], values[0])).toBe('plain');
    expectOk(await provision(['backup', file, '--output', plain], { program }));
  });

  test('encrypt them at the next up, with consent and no outage', async () => {
    // More than one page of etcd's list.
    const items = Array.from({ length: 230 }, (_, at) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: `many-${at}` },
    }));
    await planes[0].kubectl('create -f -', { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    expect((await provision(['up', file])).code).toBe(2);
    await withoutOutage(planes[1], planes[0].spareAddress, () => succeeds('up', file, '--allow', 'restart,restrict'));
    firstKey = await expectEncrypted(planes, values);
    for (const plane of planes)
      expect((await plane.run(`grep -c ${values[0]} /var/lib/etcd/member/snap/db`)).stdout).toBe('0\n');
    await expectPrivateFiles(planes);
    await succeeds('plan', file, '--exit-code');
    expect((await succeeds('verify', file, '--tags', 'verify-encryption')).output).toContain('no Secret in plain text');
  });

  test('lose none in a rotation that is killed', async () => {
    await succeeds('backup', file, '--output', early);
    await rotationSurvivesKill(planes, file, values);
  });

  test('get a key file back that one has lost', async () => {
    await planes[1].sh(`rm ${KEY_FILE}`);
    expect((await provision(['doctor', file])).output).toContain(`${KEY_FILE} is missing`);
    await succeeds('up', file, '--tags', 'settings');
    await expectEncrypted(planes, values);
  });

  test('decrypt them before encryption is switched off', async () => {
    await withoutOutage(planes[1], planes[0].spareAddress, async () =>
      succeeds('up', await inventory({ encryptSecrets: false }), '--allow', 'restart'),
    );
    expect(await storedAs(planes[0], values[0])).toBe('plain');
    await expectReadable(planes, values);
    for (const plane of planes)
      await plane.sh(`! grep -r encryption /etc/kubernetes/manifests && [ ! -e ${KEY_FILE} ]`);
    await succeeds('plan', file, '--exit-code');
  });

  test('read an encrypted archive from before the rotation', async () => {
    await succeeds('restore', await inventory(), early, '--yes');
    expect(await expectEncrypted(planes, values)).toBe(firstKey);
  });

  test("encrypt the Secrets of the released version's archive on a bare host, and keep them so in an upgrade", async () => {
    const [one, other] = planes;
    await Promise.all([one.wipe(), other.stop()]);
    await succeeds('restore', await inventory({}, [one]), plain, '--yes');
    await expectReadable([one], values);
    await one.kubectl(`delete node ${other.name}`);
    await succeeds('up', await inventory({ version: '1.34' }, [one]), '--yes', '--allow', 'restrict');
    await expectEncrypted([one], values);
    await expectPrivateFiles([one]);
  });
});
