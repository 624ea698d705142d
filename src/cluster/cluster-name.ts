import type { FleetReader } from '../engine/context.js';
import { WrongInventory } from '../engine/errors.js';
import { core } from '../inventory/core-schema.js';
import type { Inventory } from '../inventory/model.js';
import { clusterName } from './endpoint.js';
import { controlPlanes } from './live.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import { clusterSpec } from './spec.js';

/** The name that the inventory states. One that it has only from its file is not binding, as files get renamed. */
export function statedName(inventory: Inventory): string | undefined {
  return inventory.get(core.name) === undefined ? undefined : clusterName(inventory);
}

/** The name under which provision built or adopted the cluster on the control planes, if it is known. */
export async function nameOnHosts(fleet: FleetReader): Promise<string | undefined> {
  const [{ origin, caHash }, planes] = await Promise.all([clusterSpec(fleet), controlPlanes(fleet)]);
  const names = planes
    .filter(({ membership }) => membership?.controlPlane && membership.caHash === caHash)
    .map(({ api, membership }) =>
      origin === 'built' ? (api?.config?.clusterName ?? membership?.clusterName) : membership?.adoptedAs,
    );
  return origin === 'new' ? undefined : names.find(Boolean);
}

/** The refusal for an inventory that was copied and given another name, but still has the original's addresses. */
export async function otherNameFault(fleet: FleetReader): Promise<WrongInventory | undefined> {
  const { inventory } = fleet;
  const stated = statedName(inventory);
  const found = stated && (await nameOnHosts(fleet));
  if (!found || [stated, inventory.get(kubernetesSettings).kubeadm['clusterName']].includes(found)) return undefined;
  return new WrongInventory(`these hosts belong to the cluster "${found}", but the inventory is named "${stated}"`, {
    hint:
      'If the inventory is a copy, give it the addresses of its own hosts. ' +
      `If it is meant for these, set its name to "${found}": a cluster keeps its name.`,
  });
}

export async function requireOwnName(fleet: FleetReader): Promise<void> {
  const fault = await fleet.once(otherNameFault);
  if (fault) throw fault;
}

/** What a user must type to confirm: the inventory's name, unless the cluster has another. */
export async function nameToConfirm(fleet: FleetReader): Promise<string> {
  const found = await nameOnHosts(fleet);
  return found === undefined || found === clusterName(fleet.inventory) ? fleet.inventory.name : found;
}
