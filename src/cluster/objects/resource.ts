import { guarded } from '../../engine/guards.js';
import type { Change, Resource } from '../../engine/task.js';
import { consentTo } from '../../resources/compose.js';
import { clusterIsOurs } from '../adoption.js';
import { clusterToCompare } from '../api-needed.js';
import { bundleIfReadable, usesBundle } from '../bundled/version.js';
import { controlPlanes, requireCluster } from '../live.js';
import { rolloutChange } from '../rollout/wait.js';
import { isRolledOut, isWorkload } from '../rollout/workload.js';
import { applyChange } from './apply.js';
import { isSubset } from './compare.js';
import { differenceOf, type ObjectSet, type Update } from './difference.js';
import { clusterView } from './live.js';
import { nameOf, typeOf, withOwnerLabelAndDigest } from './object.js';
import { withoutPulls } from './pods.js';
import { removalChanges } from './remove.js';

export interface ObjectsSpec extends ObjectSet {
  /** Wait until its Deployments, DaemonSets and StatefulSets are rolled out. True unless given. */
  readonly wait?: boolean;
}

/** Objects in the cluster, by server-side apply. It works from any host, through a control plane that answers. */
export function kubernetesObjects(spec: ObjectsSpec): Resource {
  return async (context) => {
    // Without a bundle nothing is awaited, so that the reads join the run's first batch.
    const bundle = usesBundle(context.inventory) && (await bundleIfReadable(context));
    const objects = bundle ? withoutPulls(spec.objects, (image) => bundle.image(image) !== undefined) : spec.objects;
    return applied({ ...spec, objects })(context);
  };
}

function applied(spec: ObjectsSpec): Resource {
  const resource: Resource = async (context) => {
    const [view] = await Promise.all([clusterView(context), clusterToCompare(context)]);
    if (!view) {
      if (spec.objects.length === 0) return [];
      // Membership is read now, not at the run's start, as a cluster that this run built may hold the objects already.
      const isNew = !(await controlPlanes(context)).some(({ membership }) => membership?.controlPlane);
      return [await onceTheApiAnswers(isNew)];
    }
    const { updates, present, leftovers } = await differenceOf(context, view, spec);
    const unsettled = [
      ...updates.map(({ wanted }) => wanted),
      ...present.filter(isWorkload).filter((live) => !isRolledOut(live)),
    ];
    const waits = spec.wait !== false && unsettled.some(isWorkload);
    return [
      ...updates.flatMap(cautionsOf),
      ...(updates.length > 0 ? [await applyChange(spec, updates)] : []),
      // Removal comes before the wait: an old pod may hold the port or the volume that a new one needs.
      ...(await removalChanges(spec.name, leftovers)),
      ...(waits ? [rolloutChange(spec.objects.filter(isWorkload))] : []),
    ];
  };

  async function onceTheApiAnswers(isNew: boolean): Promise<Change> {
    const updates = spec.objects.map((object) => ({ wanted: withOwnerLabelAndDigest(object, spec.name, spec.prune) }));
    const apply: Change['apply'] = async (context) => {
      await requireCluster(context);
      await context.converge([resource]);
    };
    if (isNew) return { ...(await applyChange(spec, updates)), deferred: true, apply };
    return { summary: 'check its objects once the API server answers', passive: true, deferred: true, apply };
  }

  return guarded([clusterIsOurs], resource);
}

interface StatefulSpec {
  readonly replicas?: number;
  readonly template?: unknown;
}

/** A StatefulSet is most often a database, so it is not restarted or shrunk unasked. Other pods are replaced freely. */
export function cautionsOf({ wanted, live, result }: Update): Change[] {
  if (!live || typeOf(live) !== 'StatefulSet.apps') return [];
  const [before = {}, after = {}] = [live.spec, (result ?? wanted).spec] as (StatefulSpec | undefined)[];
  const running = before.replicas ?? 1;
  const shrinks = (after.replicas ?? running) < running;
  const replaced = !isSubset(after.template, before.template) || (result && !isSubset(before.template, after.template));
  const shrinking = `shrink ${nameOf(live)} from ${running} to ${after.replicas} replicas, keeping their volumes`;
  return [
    ...(shrinks ? [consentTo('remove', shrinking)] : []),
    ...(replaced && running > 0 ? [consentTo('restart', `restart the pods of ${nameOf(live)}, one at a time`)] : []),
  ];
}
