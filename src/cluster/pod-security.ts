import type { Inventory } from '../inventory/model.js';
import type { Manifest } from './objects/object.js';
import { podSecurityOf } from './settings/api-server.js';
import { kubernetesSettings } from './settings/kubernetes.js';

export const ENFORCE_LABEL = 'pod-security.kubernetes.io/enforce';

/** For an add-on whose pods are not `restricted`: its namespace stays at `baseline` when the cluster's level is higher. */
export function atBaseline(inventory: Inventory, objects: readonly Manifest[]): Manifest[] {
  const settings = podSecurityOf(inventory.get(kubernetesSettings));
  const labels = { [ENFORCE_LABEL]: 'baseline', 'pod-security.kubernetes.io/warn': 'baseline' };
  return objects.map((object) =>
    object.kind === 'Namespace' && settings && settings.level === 'restricted'
      ? { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...labels } } }
      : object,
  );
}
