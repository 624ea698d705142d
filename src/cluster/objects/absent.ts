import type { CheckContext } from '../../engine/context.js';
import { guarded } from '../../engine/guards.js';
import type { Change, Resource } from '../../engine/task.js';
import type { Host } from '../../inventory/model.js';
import { clusterIsOurs } from '../adoption.js';
import { clusterToCompare } from '../api-needed.js';
import { requireCluster } from '../live.js';
import { objectDiff } from './compare.js';
import { namedObjects, queryApi } from './live.js';
import { nameOf, namesOf, type Manifest, type ObjectRef } from './object.js';
import { CONTAINER_KINDS, contentsOf, DATA_KINDS, deleteObjects, stageOf } from './remove.js';

/** What goes with the objects, though the user did not name it. */
async function takenAlong(context: CheckContext, via: Host, objects: readonly Manifest[]): Promise<Manifest[]> {
  const containers = objects.filter(({ kind }) => CONTAINER_KINDS.includes(kind));
  const contents = await Promise.all(containers.map((container) => contentsOf(context, via, container)));
  const named = new Set(objects.map(nameOf));
  const isOwned = ({ kind, metadata }: Manifest): boolean =>
    !DATA_KINDS.includes(kind) && !!metadata.ownerReferences?.length;
  return contents.flat().filter((object) => !named.has(nameOf(object)) && !isOwned(object));
}

/** Objects that must not be in the cluster, whoever made them. */
export function withoutObjects(refs: readonly ObjectRef[]): Resource {
  return guarded([clusterIsOurs], async (context) => {
    const cluster = await clusterToCompare(context);
    const live = cluster && refs.length > 0 ? await queryApi(context, cluster.via, namedObjects(refs)) : [];
    if (!cluster || live.length === 0) return [];
    const others = await takenAlong(context, cluster.via, live);
    const all = [...live, ...others];
    const losesData = all.some(({ kind }) => DATA_KINDS.includes(kind));
    const more = [
      others.length > 0 ? `, and with that ${namesOf(others)}` : '',
      losesData ? '; the data in the volumes may be deleted' : '',
    ];
    const diffs = await Promise.all(live.map((object) => objectDiff(object, undefined)));
    const apply: Change['apply'] = async (host) => {
      const { via } = await requireCluster(host);
      // A claim cannot go while a pod uses it, so volumes go last, with the namespaces.
      const stage = (object: Manifest): number =>
        [...DATA_KINDS, ...CONTAINER_KINDS].includes(object.kind) ? 3 : stageOf(object);
      for (const turn of [0, 1, 2, 3])
        await deleteObjects(
          host,
          via,
          live.filter((object) => stage(object) === turn),
        );
    };
    const diff = [...diffs, ...others.map((object) => `-${nameOf(object)}\n`)].join('');
    return [
      { summary: `remove ${namesOf(live)}${more.join('')}`, diff, risk: 'remove', affects: all.map(nameOf), apply },
    ];
  });
}
