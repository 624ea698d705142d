import { isDeepStrictEqual } from 'node:util';
import type { FleetReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { fromJson } from '../../facts/documents.js';
import type { Host } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';
import { isSubset, maskedRefusal } from './compare.js';
import { isListed, namedObjects, objectQuery, queryApi, type ClusterView } from './live.js';
import {
  CREATE_ONLY,
  fieldManager,
  finder,
  keyOf,
  nameOf,
  ownerOf,
  refOf,
  withOwnerLabelAndDigest,
  type Manifest,
  type ObjectRef,
} from './object.js';
import { withoutServerFields } from './parse.js';

export interface ObjectSet {
  /** Names its owner label, its field manager and its digests: lower-case letters, digits and dashes. */
  readonly name: string;
  readonly objects: readonly Manifest[];
  /** What it creates is labelled as its own, and removed once it is no longer among `objects`. */
  readonly prune: boolean;
}

export interface Update {
  /** What is sent. */
  readonly wanted: Manifest;
  readonly live?: Manifest;
  /** What the server would make of it, where that is known. */
  readonly result?: Manifest;
}

export interface Difference {
  readonly updates: readonly Update[];
  /** The live objects that are wanted. */
  readonly present: readonly Manifest[];
  /** The live objects that are the set's own and no longer wanted. */
  readonly leftovers: readonly Manifest[];
}

export function applyWords(set: string): Script {
  return sh`apply --server-side --force-conflicts --validate=strict --field-manager ${fieldManager(set)} -f -`;
}

/** Costs no round trip while the set is as wanted and has only listed kinds. */
export async function differenceOf(fleet: FleetReader, view: ClusterView, set: ObjectSet): Promise<Difference> {
  const findOwned = finder(view.owned);
  const liveRecord = set.prune ? findOwned(recordOf(set.name)) : undefined;
  const recorded = recordedRefs(liveRecord);
  const unseen = [...recorded, ...set.objects].filter((ref) => !findOwned(ref));
  const refs = [...new Map(unseen.map((ref) => [keyOf(ref), ref])).values()];
  const live = [...view.owned, ...(refs.length > 0 ? await queryApi(fleet, view.via, namedObjects(refs)) : [])];
  // A terminating namespace counts as missing: it takes no objects, and has to be created again once it is gone.
  const find = finder(live.filter(({ kind, metadata }) => kind !== 'Namespace' || !metadata.deletionTimestamp));

  const present = set.objects.flatMap((object) => find(object) ?? []);
  const unlisted = set.prune ? set.objects.filter((object) => !isListed(object)) : [];
  const kept = new Set([...present, unlisted.length > 0 && liveRecord]);
  const leftovers = live.filter((object) => set.prune && ownerOf(object) === set.name && !kept.has(object));

  const updates = set.objects.map((object): Update => {
    const found = find(object);
    // An object that someone else created is updated, but gets no owner label, so it is never pruned.
    const owned = set.prune && (!found || ownerOf(found) === set.name);
    return { wanted: withOwnerLabelAndDigest(object, set.name, owned), live: found };
  });
  const due = await confirmByDryRun(fleet, view.via, set.name, updates.filter(looksDifferent));

  const known = new Set(recorded.map((ref) => keyOf(ref)));
  if (unlisted.some((object) => !known.has(keyOf(object)))) {
    const record = recordOf(set.name, [...unlisted, ...leftovers.filter((object) => !isListed(object))]);
    due.unshift({ wanted: withOwnerLabelAndDigest(record, set.name, true), live: liveRecord });
  }
  return { updates: due, present, leftovers };
}

function looksDifferent({ wanted, live }: Update): boolean {
  if (!live) return true;
  if (wanted.metadata.annotations?.[CREATE_ONLY] === 'true') return false;
  return !isSubset({ ...wanted, metadata: { ...wanted.metadata, namespace: undefined } }, live);
}

/** Drops the updates that change nothing. Only the server knows that `0.5` is `500m`, or who owns a list item. */
export async function confirmByDryRun(
  fleet: FleetReader,
  via: Host,
  set: string,
  updates: Update[],
): Promise<Update[]> {
  const existing = updates.filter(({ live }) => live).map(({ wanted }) => wanted);
  if (existing.length === 0) return updates;
  const dryRun = objectQuery(`dry run of ${set}`, sh`${applyWords(set)} --dry-run=server`, existing);
  const answer = await fleet.on(via).read(dryRun);
  // A failed dry run is only a warning, as an earlier step may fix its cause, such as a webhook that is down.
  if ('problem' in answer)
    fleet.warn(`the API server would not take the change to ${set} now: ${maskedRefusal(answer.problem, existing)}`);
  const findResult = finder('value' in answer ? answer.value : []);
  return updates.flatMap(({ wanted, live }) => {
    const result = live && findResult(wanted);
    const same = live && result && isDeepStrictEqual(withoutServerFields(live), withoutServerFields(result));
    return same ? [] : { wanted, live, result };
  });
}

const RECORD_VERSION = '1';

/**
 * The ConfigMap that names an add-on's objects of other kinds than the listed ones, so that they can be found once
 * they are no longer wanted. It only says where to look: ownership is read from the live object.
 */
export function recordOf(set: string, objects: readonly ObjectRef[] = []): Manifest {
  const refs = [...new Map(objects.map((object) => [keyOf(object), refOf(object)])).values()];
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `provision-addon-${set}`, namespace: 'kube-system' },
    data: { version: RECORD_VERSION, objects: JSON.stringify(refs) },
  };
}

export function recordedRefs(record: Manifest | undefined): ObjectRef[] {
  if (!record) return [];
  if (record.data?.['version'] !== RECORD_VERSION) {
    const hint = 'Use the version of provision that wrote it.';
    throw new StepError(`${nameOf(record)} has a format that this provision does not know`, { hint });
  }
  return fromJson(nameOf(record), record.data['objects'] ?? '[]') as ObjectRef[];
}
