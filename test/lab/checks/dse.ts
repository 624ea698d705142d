import { expect } from 'vitest';
import { provision, succeeds, type LabHost } from '../support/index.js';

/**
 * The ring `search` has two replicas and is open to the outside. It is left with two members, and closed.
 * `configure` rewrites the inventory with that ring alone, and with these keys under `dse`.
 */
export async function dseKeepsItsDataAndCloses(
  plane: LabHost,
  inventory: string,
  configure: (dse: object) => Promise<unknown>,
) {
  const only = (command: string, ...flags: string[]) => [command, inventory, '--tags', 'dse', ...flags];
  const nodetool = (command: string) => plane.kubectl(`-n dse exec dse-search-1 -- nodetool ${command}`);

  await configure({ search: true, datacenter: 'West' });
  expect((await provision(only('up', '--yes'))).output).toContain('holds data of the datacenter DC1');

  await configure({ search: { replicas: 1 } });
  expect((await provision(only('up', '--yes'))).output).toContain('would strand the data of dse-search-1');
  await nodetool('decommission');
  expect((await succeeds(...only('plan'))).stdout).toContain('from 2 to 1 replicas');
  // The stand-in rejoins as soon as it calls a peer.
  await nodetool('status');

  await configure({ search: true });
  const refused = await provision(only('up', '--yes'));
  expect(refused.code, refused.output).toBe(2);
  expect(refused.output).toMatch(/addons.dse.serviceType: .*--allow restrict/s);
  await succeeds(...only('up', '--yes', '--allow', 'restrict'));
  const service = `-n dse get service dse-search -o jsonpath='{.spec.type}{.spec.ports[*].nodePort}'`;
  expect(await plane.kubectl(service)).toBe('ClusterIP');
}
