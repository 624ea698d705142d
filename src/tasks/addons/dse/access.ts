import type { Service } from '../../../cluster/objects/exposure.js';
import type { ClusterView } from '../../../cluster/objects/live.js';
import { finder } from '../../../cluster/objects/object.js';
import type { Change } from '../../../engine/task.js';
import { consentTo } from '../../../resources/compose.js';
import { NAMESPACE, type Part } from './settings.js';

/** Asks before a Service that is open to the outside goes back inside the cluster. */
export function consentToClose(parts: readonly Part[], view: ClusterView): Change[] {
  const find = finder(view.owned);
  return parts.flatMap(({ name, serviceType }) => {
    const live = find({ apiVersion: 'v1', kind: 'Service', metadata: { name, namespace: NAMESPACE } }) as
      Service | undefined;
    const type = live?.spec?.type ?? 'ClusterIP';
    if (serviceType !== 'ClusterIP' || type === 'ClusterIP') return [];
    const summary = `close ${name} to clients outside the cluster, who reach it through its ${type} Service today`;
    return consentTo('restrict', summary, { keep: `addons.dse.serviceType: ${type}` });
  });
}
