import { expect, test } from 'vitest';
import { cluster, controlPlaneOf, fakeHosts } from '../../support/fake-host.js';

const object = (kind, name, namespace?) => ({ apiVersion: 'v1', kind, metadata: { name, namespace } });
const [shop, claim] = [object('Namespace', 'shop'), object('PersistentVolumeClaim', 'orders', 'shop')];
const secret = { ...object('Secret', 'login', 'shop'), data: { password: 'aHVudGVyMg==' } };

function hostsWith(objects, changes = {}) {
  const built = cluster();
  const facts = { 'contents of Namespace shop': { value: [secret, claim] } };
  return fakeHosts({
    cp: controlPlaneOf({ ...built, objects: [...built.objects, ...objects] }, { facts, ...changes }),
  });
}
const removal = (...objects) => [{ hosts: 'cp', tasks: [{ manifest: { objects, state: 'absent' } }] }];

test.each([
  ['nothing that is gone', [], [secret], []],
  ['only what is there', [secret], [secret, claim], ['remove Secret shop/login']],
  [
    'a namespace, and says what goes with it',
    [shop, secret, claim],
    [shop, secret],
    [
      'remove Namespace shop, Secret shop/login, and with that PersistentVolumeClaim shop/orders; the data in the volumes may be deleted',
    ],
  ],
])('an absent manifest removes %s', async (_, live, named, plans) => {
  const { steps, errors } = await hostsWith(live).planPlaybook(removal(...named));
  expect(errors).toEqual([]);
  expect(steps[0].changes.map(({ summary }) => summary)).toEqual(plans);
  expect(JSON.stringify(steps)).not.toContain(secret.data.password);
});

test('it removes nothing without consent, and a namespace last', async () => {
  const hosts = hostsWith([shop, secret]);
  expect(await hosts.run(removal(shop, secret))).toMatchObject({ outcome: 'declined', writes: [] });
  const { writes } = await hosts.run(removal(shop, secret), { allow: ['remove'], onWrite: () => undefined });
  expect(writes.map(({ stdin }) => JSON.parse(stdin).kind)).toEqual(['Secret', 'Namespace']);
});

test('it does not take an API that is down for an empty one', async () => {
  const { outcome, steps } = await hostsWith([secret], { apiDown: true }).planPlaybook(removal(secret));
  expect(outcome).toBe('failed');
  expect(JSON.stringify(steps)).toContain('the API does not answer');
});
