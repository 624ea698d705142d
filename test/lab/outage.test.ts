// One cluster whose workers go two at a time. Each test goes on from where the one before it ended.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { bootIds, cordonsDuring } from './checks/maintenance.js';
import { inventoryFor, scratchFolder, succeeds, useHosts } from './support/index.js';
import { readyNodes } from './support/looks.js';
import { offerDebs } from './support/sample-debs.js';
import { offerStandIns } from './support/sample-packages.js';

const LONG = { skip: !process.env.PROVISION_LONG, timeout: 1_800_000 };

const WEB = `
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 3
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{ name: web, image: docker.io/library/busybox:1.37.0, command: [sleep, '3600'] }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: web } } }`;

describe('three workers with kubernetes.maxUnavailable: 2', LONG, () => {
  const hosts = useHosts('out', 4, { os: ['centos:9', 'centos:9', 'centos:9', 'debian:13'] });
  const file = join(scratchFolder(), 'inventory.yml');
  const at = (version: string) =>
    inventoryFor(
      hosts,
      { db2: undefined, addons: { dashboard: false }, kubernetes: { version, maxUnavailable: 2 } },
      file,
    );

  /** The first worker goes alone, and the other two are then out together. */
  async function expectTwoAtATime(...command: string[]) {
    const cordons = await cordonsDuring(hosts[0], () => succeeds(...command, '--yes'));
    const workers = cordons.filter((names) => names !== '' && names !== 'out1');
    expect(workers[0]).toBe('out2');
    expect(workers.slice(1).map((names) => names.split(',').sort().join())).toContain('out3,out4');
    expect(workers.slice(1).join()).not.toMatch(/out[12]/);
    expect(await readyNodes(hosts[0])).toHaveLength(4);
  }

  beforeAll(async () => {
    await succeeds('up', await at('1.33'));
    await hosts[0].kubectl('apply -f -', { input: WEB });
    await hosts[0].kubectl('rollout status deployment/web --timeout=300s');
  });

  test('get the packages of an upgrade before any is drained', async () => {
    await succeeds('up', await at('1.34'), '--yes', '--limit', 'control-plane');
    await succeeds('up', file, '--tags', 'upgrade-downloads');
    for (const host of hosts.slice(1)) {
      const cached = "find /var/cache -name 'kube[cl]*1.34.3*' -printf '%f\\n' | grep -o '^[a-z]*' | sort";
      expect(await host.sh(cached)).toBe('kubectl\nkubelet');
      expect(await host.sh('kubeadm version -o short; kubelet --version')).toBe('v1.34.3\nKubernetes v1.33.4');
    }
  });

  test('are upgraded two at a time, after the first', async () => {
    await expectTwoAtATime('up', file);
    expect(await hosts[0].kubectl('get nodes --no-headers')).not.toContain('v1.33');
    await succeeds('plan', file, '--exit-code');
  });

  test('are patched and rebooted two at a time, after the first', async () => {
    const [, first, second, debian] = hosts;
    const offer = (version: string) =>
      Promise.all([
        offerStandIns([first, second], `firmware-${version}`, [['linux-firmware', version]]),
        offerDebs([debian], `microcode-${version}`, [{ name: 'intel-microcode', version: `${version}-1` }]),
      ]);
    await offer('1.0');
    await Promise.all([
      ...[first, second].map((host) => host.sh('dnf -y install linux-firmware')),
      debian.sh('apt-get update; apt-get -y install intel-microcode'),
    ]);
    await offer('2.0');
    await succeeds('patch', file, '--check');

    const before = await bootIds(hosts);
    await expectTwoAtATime('patch', file, '--limit', 'worker');
    expect((await bootIds(hosts)).map((id, index) => id === before[index])).toEqual([true, false, false, false]);
    await succeeds('patch', file, '--limit', 'worker', '--exit-code');
  });
});
