import type { ApplyContext, FleetReader } from '../../engine/context.js';
import type { Change } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { requireCluster } from '../live.js';
import { objectDiff } from './compare.js';
import { recordOf } from './difference.js';
import { isListed, namedObjects, objectQuery, queryApi } from './live.js';
import { asStream, nameOf, namesOf, OWNER_LABEL, refOf, type Manifest } from './object.js';

export const DATA_KINDS = ['PersistentVolume', 'PersistentVolumeClaim'];
/** Removing one of these removes all that is in it. */
export const CONTAINER_KINDS = ['CustomResourceDefinition', 'Namespace'];
/** What the cluster or the Dashboard makes by itself, and nobody would miss. */
const INCIDENTAL =
  /^(Event |Endpoints |Lease |PodMetrics |ServiceAccount .*\/default$|ConfigMap .*\/kube-root-ca\.crt$|Secret .*\/kubernetes-dashboard-key-holder$)/;

export async function removalChanges(set: string, leftovers: readonly Manifest[]): Promise<Change[]> {
  const due = leftovers.filter(({ kind, metadata }) => !DATA_KINDS.includes(kind) && !metadata.deletionTimestamp);
  if (due.length === 0) return [];
  const diffs = await Promise.all(due.map((object) => objectDiff(object, undefined)));
  const keepsData = leftovers.some(({ kind }) => DATA_KINDS.includes(kind));
  const summary = `remove ${namesOf(due)}${keepsData ? ', keeping the data volumes' : ''}`;
  const apply: Change['apply'] = async (context) => removeAll(context, (await requireCluster(context)).via, set, due);
  return [{ summary, diff: diffs.join(''), risk: 'remove', affects: due.map(nameOf), apply }];
}

export async function deleteObjects(context: ApplyContext, via: Host, objects: readonly Manifest[]): Promise<void> {
  if (objects.length === 0) return;
  await context.on(via).run(sh`${kubectl} delete --ignore-not-found --timeout=180s -f -`, {
    stdin: asStream(objects.map(refOf)),
    hint: 'A finalizer may be holding it. `kubectl describe` shows which.',
  });
}

/** Webhooks go before the pods that serve them, and custom objects before their controller. */
export function stageOf(object: Manifest): 0 | 1 | 2 {
  if (object.kind.endsWith('WebhookConfiguration')) return 0;
  return isListed(object) ? 2 : 1;
}

async function removeAll(context: ApplyContext, via: Host, set: string, objects: readonly Manifest[]): Promise<void> {
  const remove = (group: readonly Manifest[]): Promise<void> => deleteObjects(context, via, group);
  // The record goes last, as it tells the next run what is left.
  const stage = (object: Manifest): number => (nameOf(object) === nameOf(recordOf(set)) ? 3 : stageOf(object));
  const members = objects.filter(({ kind }) => !CONTAINER_KINDS.includes(kind));
  for (const turn of [0, 1, 2, 3]) await remove(members.filter((object) => stage(object) === turn));

  for (const kind of CONTAINER_KINDS) {
    const containers = objects.filter((object) => object.kind === kind);
    const contents = await Promise.all(containers.map((container) => contentsOf(context, via, container)));
    await remove(containers.filter((_, index) => contents[index]?.length === 0));
    for (const [index, container] of containers.entries()) {
      const held = contents[index] ?? [];
      if (held.length === 0) continue;
      await context.on(via).run(sh`${kubectl} label ${kind} ${container.metadata.name} ${`${OWNER_LABEL}-`}`);
      context.warn(`${nameOf(container)} stays, as it holds ${namesOf(held)}`);
    }
  }
}

/** What deleting a namespace or CRD would destroy. Objects whose owners are being deleted too do not count. */
export async function contentsOf(context: FleetReader, via: Host, { kind, metadata }: Manifest): Promise<Manifest[]> {
  // An extension API that is down makes this list incomplete, but it also blocks the deletion of the namespace.
  const everyType = sh`"$(${kubectl} api-resources --namespaced --verbs=list -o name | grep -v '^events' | paste -sd,)"`;
  const words =
    kind === 'Namespace' ? sh`get ${everyType} -n ${metadata.name}` : sh`get ${metadata.name} --all-namespaces`;
  const objects = await queryApi(context, via, objectQuery(`contents of ${kind} ${metadata.name}`, words));
  const staying = objects.filter((object) => !object.metadata.deletionTimestamp && !INCIDENTAL.test(nameOf(object)));
  const inside = new Set([metadata.uid, ...objects.map((object) => object.metadata.uid)]);
  const outside = staying.flatMap(({ metadata: { namespace, ownerReferences = [] } }) =>
    ownerReferences.flatMap((owner) =>
      inside.has(owner.uid) ? [] : { ...owner, metadata: { name: owner.name, namespace } },
    ),
  );
  const owners = outside.length > 0 ? await queryApi(context, via, namedObjects(outside)) : [];
  const living = owners.filter((owner) => !owner.metadata.deletionTimestamp).map((owner) => owner.metadata.uid);
  const isWanted = (object: Manifest): boolean =>
    object.metadata.ownerReferences?.some(({ uid }) => living.includes(uid)) ?? true;
  return objects.filter((object) => DATA_KINDS.includes(object.kind) || (staying.includes(object) && isWanted(object)));
}
