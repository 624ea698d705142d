// Hardening through a cluster's whole life. Each step restarts control planes, so it runs only on request.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { gatewayApiStandIn } from '../../lab/gateway-api.js';
import { expectHardened } from './checks/hardening.js';
import { withoutOutage } from './checks/outage.js';
import { inventoryFor, provision, scratchFolder, succeeds, useHosts } from './support/index.js';

describe.runIf(process.env.PROVISION_HARDENING)('a live cluster', () => {
  const hosts = useHosts('cis', 3);
  const folder = scratchFolder();
  const [file, archive] = ['inventory.yml', 'backup.tar.gz'].map((name) => join(folder, name));

  function inventory(count: number, kubernetes = {}, addons = {}) {
    const settings = {
      hosts: Object.fromEntries(hosts.slice(0, count).map(({ name }) => [name, { roles: ['control-plane'] }])),
      kubernetes: { version: '1.33', virtualIp: hosts[0].spareAddress, hardening: 'cis', ...kubernetes },
      addons: { dashboard: false, networkPolicy: false, ...addons },
      db2: undefined,
    };
    return inventoryFor(hosts.slice(0, count), settings, file);
  }

  test('of two control planes is hardened with no outage, once the pods that would be refused are agreed to', async () => {
    await succeeds('up', await inventory(2, { hardening: undefined }));
    await hosts[0].kubectl('run old --image docker.io/library/busybox:1.37.0 --privileged -- sleep 3600');
    await inventory(2);
    expect(await provision(['up', file, '--yes'])).toMatchObject({
      code: 2,
      output: expect.stringContaining('run in default'),
    });
    const limited = await provision(['up', file, '--allow', 'restart,restrict', '--limit', 'cis1']);
    expect(limited).toMatchObject({ code: 1, output: expect.stringContaining('no longer reach the kubelet of cis2') });
    await hosts[0].kubectl('delete pod old --grace-period 1');

    await withoutOutage(hosts[1], hosts[0].spareAddress, () => succeeds('up', file, '--allow', 'restart'));
    await expectHardened(hosts.slice(0, 2));
    await succeeds('plan', file, '--exit-code');
  });

  test('stays so when a third joins', async () => {
    await succeeds('up', await inventory(3));
    await expectHardened(hosts);
    await succeeds('backup', file, '--output', archive);
  });

  test('stays so when it is restored onto a bare host', async () => {
    await Promise.all([hosts[0].wipe(), hosts[1].stop(), hosts[2].stop()]);
    await succeeds('restore', await inventory(1), archive, '--yes');
    await expectHardened([hosts[0]]);
    await hosts[0].kubectl('delete node cis2 cis3');
    // While their pods are listed, kubeadm waits for the lost control planes to be upgraded too.
    for (const name of ['cis2', 'cis3'])
      await hosts[0].kubectl(`delete pods -A --force --field-selector spec.nodeName=${name}`);
  });

  test('stays so when it is upgraded', async () => {
    await succeeds('up', await inventory(1, { version: '1.34' }), '--yes');
    await expectHardened([hosts[0]]);
    await succeeds('plan', file, '--exit-code');
  });

  test("serves its ingress at an address of MetalLB's", async () => {
    const manifest = join(import.meta.dirname, 'addons/metallb-stand-in.yml');
    const address = hosts[1].spareAddress;
    const addons = {
      metallb: { addresses: [address], manifest },
      ingress: { address, gatewayApi: gatewayApiStandIn(folder) },
    };
    await succeeds('up', await inventory(1, { version: '1.34' }, addons));
    expect((await succeeds('verify', file, '--tags', 'verify-ingress')).output).toContain(
      'an Ingress and an HTTPRoute',
    );
    expect(await hosts[0].kubectl('-n traefik get service traefik --no-headers')).toContain(address);
  });
});
