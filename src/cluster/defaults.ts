import type { CheckContext, FleetReader } from '../engine/context.js';
import { keepsExistingSettings } from './adoption.js';
import { clusterSpec, isInherited } from './spec.js';

/**
 * Whether a setting, such as `addons.dashboard`, counts for this cluster. An adopted cluster gets no default, so there
 * it counts only if the inventory names it. False is not "off": what the cluster has is then neither added nor removed.
 */
export async function settingApplies(fleet: FleetReader, key: string): Promise<boolean> {
  return fleet.inventory.names(key) || !isInherited(await clusterSpec(fleet));
}

/** The same for a setting of one host, such as `os.selinux`. A host that has yet to join gets the default. */
export async function hostSettingApplies(context: CheckContext, key: string): Promise<boolean> {
  return context.inventory.names(key) || !(await keepsExistingSettings(context));
}

/** Why a setting does not apply, for a skipped step or a line of `status`. */
export function notNamed(key: string): string {
  return `the cluster was built by other means, and the inventory does not name ${key}`;
}
