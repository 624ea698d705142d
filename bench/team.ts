import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { gatewayApi } from '../lab/gateway-api.js';
import { writeInventory, type Settings } from '../lab/inventory.js';
import { checkout, statePath } from '../lab/paths.js';
import { helmArchive, startIssuer } from '../lab/team.js';
import { benchPath } from './product.js';
import type { Cluster } from './cluster.js';

const ISSUER = 'https://id.example.com';

/** Rewrites the cluster's inventory with hardening, logins and each add-on that a team asks for. */
export async function addTeamSettings({ hosts, inventory }: Cluster): Promise<void> {
  const folder = benchPath('.');
  await cp(join(checkout, 'test/fixtures/charts/web'), benchPath('web'), { recursive: true });
  await startIssuer(ISSUER);
  const settings: Settings = {
    kubernetes: { hardening: 'cis', oidc: { issuer: ISSUER, clientId: 'k8s', ca: statePath('ca.crt') } },
    addons: {
      storage: true,
      metrics: true,
      ingress: { replicas: 1, gatewayApi: gatewayApi(folder) },
      helm: [{ name: 'web', chart: './web', namespace: 'web', values: { password: 'benchmark' } }],
      helmArchive: await helmArchive(folder),
    },
  };
  await writeInventory(inventory, hosts, settings);
}
