import { expect, test } from 'vitest';
import { cli, inFolderWith } from './support.js';

const INVENTORY = 'hosts: { a: { address: 192.0.2.1, roles: control-plane } }\naddons: { manifests: [app.yml] }';
const workload = (name: string, pod: string) =>
  `{ apiVersion: apps/v1, kind: DaemonSet, metadata: { name: ${name} }, spec: { template: { spec: ${pod} } } }\n`;
const app = workload(
  'app',
  '{ initContainers: [{ image: example.com/init:1 }], containers: [{ image: example.com/app:2 }] }',
);

test.each([
  ['is no object', 'replicas: 3', 'app.yml:1:1: '],
  ['is broken', 'a: [', 'broken YAML'],
  ['has an object twice', `${app}---\n${app}`, 'is already defined'],
  ['brings a second pod network', workload('calico-node', '{}'), 'there is another pod network'],
])('validate refuses a manifest that %s', async (_, text, cause) => {
  inFolderWith({ 'inventory.yml': INVENTORY, 'app.yml': text });
  expect(await cli(['validate'])).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});

test("artifacts lists the manifests' images", async () => {
  inFolderWith({ 'inventory.yml': INVENTORY, 'app.yml': app });
  expect((await cli(['validate'])).code).toBe(0);
  expect(JSON.parse((await cli(['artifacts', '--json'])).stdout).artifacts).toEqual(
    expect.arrayContaining(['example.com/init:1', 'example.com/app:2'].map((name) => ({ kind: 'image', name }))),
  );
});
