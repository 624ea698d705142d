import { typeOf, type Manifest } from '../objects/object.js';

type ReplicaCount = 'replicas' | 'updatedReplicas' | 'availableReplicas';
type DaemonCount = 'desiredNumberScheduled' | 'currentNumberScheduled' | 'updatedNumberScheduled' | 'numberAvailable';

export interface Workload extends Manifest {
  readonly spec: {
    readonly replicas?: number;
    readonly paused?: boolean;
    readonly selector: { readonly matchLabels?: Readonly<Record<string, string>> };
    readonly updateStrategy?: { readonly type?: string; readonly rollingUpdate?: { readonly partition?: number } };
  };
  readonly status?: Readonly<Partial<Record<ReplicaCount | DaemonCount, number>>> & {
    readonly observedGeneration?: number;
    readonly updateRevision?: string;
    readonly conditions?: readonly { readonly type: string; readonly message?: string }[];
  };
}

export function isWorkload(object: Manifest): object is Workload {
  return ['Deployment.apps', 'DaemonSet.apps', 'StatefulSet.apps'].includes(typeOf(object));
}

interface Progress {
  /** Whether its controller has seen the latest change. Until then the counts are of the one before. */
  readonly seen: boolean;
  readonly wanted: number;
  readonly ready: number;
  /** Pods of an earlier version that its controller will replace. */
  readonly outdated: number;
}

export function progressOf({ kind, metadata, spec, status = {} }: Workload): Progress {
  const { desiredNumberScheduled, currentNumberScheduled, updatedNumberScheduled, numberAvailable } = status;
  const [wanted = 0, existing = 0, updated = 0, ready = 0] =
    kind === 'DaemonSet'
      ? [desiredNumberScheduled, currentNumberScheduled, updatedNumberScheduled, numberAvailable]
      : [spec.replicas ?? 1, status.replicas, status.updatedReplicas, status.availableReplicas];
  const heldBack =
    spec.paused || spec.updateStrategy?.type === 'OnDelete' || spec.updateStrategy?.rollingUpdate?.partition;
  const seen = (status.observedGeneration ?? 0) >= (metadata.generation ?? 1);
  return { seen, wanted, ready, outdated: heldBack ? 0 : existing - updated };
}

/** Tells whether a rollout has come further than ever before, so a pod that keeps coming and going does not count. */
export function progressWatch(): (workload: Workload) => boolean {
  let best: Pick<Progress, 'ready' | 'outdated'> | undefined;
  return (workload) => {
    const { seen, ready, outdated } = progressOf(workload);
    if (!seen) return false;
    const before = best ?? { ready, outdated };
    best = { ready: Math.max(ready, before.ready), outdated: Math.min(outdated, before.outdated) };
    return ready > before.ready || outdated < before.outdated;
  };
}

export function isRolledOut(workload: Workload): boolean {
  const { seen, wanted, ready, outdated } = progressOf(workload);
  return seen && ready >= wanted && outdated <= 0;
}

/**
 * A StatefulSet waits for a broken pod of the old version to turn ready before it replaces it, which never happens.
 * https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
 */
export function blocksItsUpdate(workload: Workload, brokenPod: Manifest): boolean {
  const { seen, outdated } = progressOf(workload);
  const revision = brokenPod.metadata.labels?.['controller-revision-hash'];
  return workload.kind === 'StatefulSet' && seen && outdated > 0 && revision !== workload.status?.updateRevision;
}
