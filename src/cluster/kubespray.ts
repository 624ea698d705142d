import type { FleetReader } from '../engine/context.js';
import { WrongInventory } from '../engine/errors.js';
import { describeProblem } from '../inventory/errors.js';
import { wantedEndpoint } from './endpoint.js';
import { listed, problems } from './guards.js';
import { liveCluster } from './live.js';
import { storedPart } from './overlays/difference.js';
import { flatten, isSame, keyOf } from './overlays/leaves.js';
import { fixedIn, overlayOf, PARTS } from './overlays/parts.js';
import { clusterSpec, restoredShape } from './spec.js';

/** The variables that ask a live cluster for what it keeps as it is. */
async function keptVariables(fleet: FleetReader): Promise<string[]> {
  const { inventory } = fleet;
  const [cluster, endpoint] = await Promise.all([liveCluster(fleet), wantedEndpoint(fleet)]);
  const inParts = PARTS.flatMap((part) => {
    const stored = cluster && storedPart(cluster, part);
    const [asked, live] = [flatten(overlayOf(inventory, part)), flatten(stored)];
    const differing = fixedIn(inventory, part).filter(
      ([path]) => !isSame(asked.get(keyOf(path)), live.get(keyOf(path))),
    );
    return stored ? differing.map(([, variable]) => variable) : [];
  });
  const ofEndpoint = endpoint ? undefined : inventory.kubespray?.fixed.get('kubernetes.endpoint');
  return problems(...inParts, ofEndpoint);
}

/** Stops the build of another cluster than the variables ask for. One that lives, or is restored, has its shape already. */
export async function requireVariablesMet(fleet: FleetReader): Promise<void> {
  const { kubespray } = fleet.inventory;
  if (!kubespray || fleet.parameter(restoredShape)) return;
  if ((await clusterSpec(fleet)).origin !== 'new') {
    for (const name of await keptVariables(fleet))
      fleet.warn(`${name} counts only for a new cluster; this one keeps what it has`);
  } else if (kubespray.unmet.length > 0) {
    throw new WrongInventory(listed(kubespray.unmet.map(describeProblem)), {
      hint: 'The cluster would not be what the inventory asks for. Put your choices under the variable `provision`, in group_vars/all.',
    });
  }
}
