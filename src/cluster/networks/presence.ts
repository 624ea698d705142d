import type { FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { foreignWorkloads, type ClusterView } from '../objects/live.js';
import { POD_NETWORKS } from './index.js';

/** Whether any pod network is installed. Nodes do not tell, as they stay Ready when theirs is taken away. */
export async function hasAnyNetwork(fleet: FleetReader, view: ClusterView): Promise<boolean> {
  const daemons = (await foreignWorkloads(fleet, view)).filter(({ kind }) => kind === 'DaemonSet');
  for (const { name, skipReason } of POD_NETWORKS) {
    if (daemons.some(({ metadata }) => metadata.name.includes(name))) return true;
    // A network of provision's skips itself for another's copy of it, and refuses to go over any other network.
    try {
      if (await skipReason?.(fleet, view)) return true;
    } catch (error) {
      if (error instanceof Refusal) return true;
      throw error;
    }
  }
  return false;
}
