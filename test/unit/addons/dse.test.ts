import { expect, test } from 'vitest';
import { memoryOf } from '../../../src/tasks/addons/dse/memory.js';
import { placeVolumes } from '../../../src/tasks/addons/dse/placement.js';
import { dseSettings } from '../../../src/tasks/addons/dse/section.js';
import { hosts, loadAddons, plane } from './support.js';

async function places(settings: object, nodes: object = hosts, owned: object[] = []) {
  const inventory = await loadAddons({ dse: { acceptLicense: true, ...settings } }, { hosts: nodes });
  const volumes = placeVolumes(inventory.get(dseSettings) as never, inventory, { owned, nodes: [] } as never);
  return volumes.map(({ node, path }) => `${node}:${path}`);
}

test("a ring's replicas go to different workers, and rings spread out", async () => {
  const three = { ...hosts, three: { address: '192.0.2.13', roles: ['worker'] } };
  expect(await places({ database: true, search: true }, three)).toEqual([
    'one:/var/lib/dse/dse-database-0',
    'two:/var/lib/dse/dse-database-1',
    'three:/var/lib/dse/dse-search-0',
    'one:/var/lib/dse/dse-search-1',
  ]);
});

test('a lone control plane holds them, and a tainted worker does not', async () => {
  const one = { database: { replicas: 1 } };
  expect(await places(one, { plane })).toEqual(['plane:/var/lib/dse/dse-database-0']);
  const tainted = { ...hosts, one: { ...hosts.one, taints: ['gpu:NoSchedule'] } };
  expect(await places(one, tainted)).toEqual(['two:/var/lib/dse/dse-database-0']);
});

test('a volume stays with its data, whatever the inventory says later', async () => {
  const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions: [{ values: ['two'] }] }] } };
  const live = {
    kind: 'PersistentVolume',
    metadata: { name: 'dse-database-0' },
    spec: { local: { path: '/old' }, nodeAffinity },
  };
  expect(await places({ dataDir: '/srv/dse' }, hosts, [live])).toEqual(['two:/old', 'one:/srv/dse/dse-database-1']);
});

test.each([
  ['a new ring', undefined, 3072, '1024M'],
  ['a ring that has the cap', [{ name: 'MAX_DIRECT_MEMORY', value: '1024M' }], 3072, '1024M'],
  ['a ring without it, which nothing else restarts', [], 3072, undefined],
  ['a ring without it, whose memory changes', [], 8192, '3584M'],
])("direct memory follows the pod's limit: %s", (_, more, memoryMb, expected) => {
  const env = [{ name: 'JVM_EXTRA_OPTS', value: '-Xms1024m -Xmx1024m' }, ...(more ?? [])];
  const containers = [{ image: 'dse:1', env, resources: { limits: { memory: '3Gi' } } }];
  const metadata = { name: 'dse-database', namespace: 'dse' };
  const live = { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata, spec: { template: { spec: { containers } } } };
  const ring = { name: 'dse-database', image: 'dse:1', heapMb: 1024, memoryMb };
  expect(memoryOf(ring as never, { owned: more ? [live] : [] } as never).directMemory).toBe(expected);
});
