import type { ClusterView } from '../../../cluster/objects/live.js';
import { liveRing, variableOf } from './live-ring.js';
import type { Ring } from './settings.js';

interface Memory {
  readonly jvmOptions: string;
  /** The pod's limit, as Kubernetes writes it. */
  readonly memory: string;
  readonly directMemory?: string;
}

/**
 * Left alone, DSE takes half of the node's memory beyond its heap as direct memory. It gets half of the pod's instead,
 * and the JVM the rest. A ring that runs without this cap is not restarted for it alone.
 */
export function memoryOf({ name, image, heapMb, memoryMb }: Ring, view: ClusterView | undefined): Memory {
  const jvmOptions = `-Xms${heapMb}m -Xmx${heapMb}m`;
  const memory = memoryMb % 1024 ? `${memoryMb}Mi` : `${memoryMb / 1024}Gi`;
  const ring = liveRing(name, view);
  const [live] = ring?.spec.template.spec.containers ?? [];
  const unchanged =
    live?.image === image &&
    live.resources?.limits?.memory === memory &&
    variableOf(ring, 'JVM_EXTRA_OPTS') === jvmOptions;
  if (unchanged && !variableOf(ring, 'MAX_DIRECT_MEMORY')) return { jvmOptions, memory };
  return { jvmOptions, memory, directMemory: `${Math.ceil((memoryMb - heapMb) / 2)}M` };
}
