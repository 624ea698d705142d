import type { Bundle } from '../../bundle/reader.js';
import { bundleOf, bundleSettings } from '../../bundle/settings.js';
import type { FleetReader } from '../../engine/context.js';
import { InputError } from '../../inventory/errors.js';
import type { Inventory } from '../../inventory/model.js';
import { meetsVersion } from '../../platform/platform.js';

export const usesBundle = (inventory: Inventory): boolean => inventory.get(bundleSettings).file !== undefined;

/** For what `backup`, `status` and `reset` ask too, which must work when the file is gone. `up` refuses that itself. */
export function bundleIfReadable(fleet: FleetReader): Promise<Bundle | undefined> {
  return bundleOf(fleet).catch((error: unknown) => {
    if (error instanceof InputError) return undefined;
    throw error;
  });
}

/** The bundle's Kubernetes version, if that meets `wanted`. It is the only one that a host can get. */
export async function bundledVersion(fleet: FleetReader, wanted: string | undefined): Promise<string | undefined> {
  const version = (await bundleIfReadable(fleet))?.contents.kubernetes?.version;
  return version !== undefined && meetsVersion(version, wanted) ? version : undefined;
}
