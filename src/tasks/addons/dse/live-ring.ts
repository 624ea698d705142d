import type { ClusterView } from '../../../cluster/objects/live.js';
import { finder, type Manifest } from '../../../cluster/objects/object.js';
import { NAMESPACE } from './settings.js';

interface Container {
  readonly image: string;
  readonly env?: readonly { readonly name: string; readonly value?: string }[];
  readonly resources?: { readonly limits?: { readonly memory?: string } };
}

interface StatefulSet extends Manifest {
  readonly spec: {
    readonly replicas?: number;
    readonly template: { readonly spec: { readonly containers: readonly Container[] } };
  };
}

export function liveRing(name: string, view: ClusterView | undefined): StatefulSet | undefined {
  const ref = { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name, namespace: NAMESPACE } };
  return finder(view?.owned ?? [])(ref) as StatefulSet | undefined;
}

export function variableOf(ring: StatefulSet | undefined, wanted: string): string | undefined {
  return ring?.spec.template.spec.containers[0]?.env?.find(({ name }) => name === wanted)?.value;
}
