import { expect, test } from 'vitest';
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
