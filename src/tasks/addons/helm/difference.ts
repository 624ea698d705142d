// How a release differs from the inventory, and how its objects differ from the release.
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { isSubset, objectDiff } from '../../../cluster/objects/compare.js';
import { confirmByDryRun, type Update } from '../../../cluster/objects/difference.js';
import { namedObjects, queryApi } from '../../../cluster/objects/live.js';
import { finder, namesOf, type Manifest } from '../../../cluster/objects/object.js';
import type { FleetReader } from '../../../engine/context.js';
import { withoutCredentials } from '../../../inventory/credentials.js';
import { mapLeaves, valueAt, type Mapping } from '../../../inventory/data.js';
import type { Host, KeyPath } from '../../../inventory/model.js';
import { Secret } from '../../../inventory/secret.js';
import { unifiedDiff } from '../../../resources/diff.js';
import { chartOf, objectsOf, type Installed } from './installed.js';
import { labelOf } from './settings.js';
import { revealed, type Wanted } from './wanted.js';

/** Nothing tells which of the installed values were secrets, so text that is replaced is never shown. */
export async function valuesDiff(wanted: Wanted, installed?: Installed): Promise<string> {
  const [old, next] = [installed?.config ?? {}, revealed(wanted)];
  if (isDeepStrictEqual(old, next)) return '';
  const isSame = (path: KeyPath): boolean => valueAt(old, path) === valueAt(next, path);
  const masked = withoutCredentials('values', next);
  const after = mapLeaves(wanted.merged, (leaf, path) => {
    const shown = leaf instanceof Secret ? '(hidden)' : valueAt(masked, path);
    return shown === '(hidden)' && !isSame(path) && valueAt(old, path) !== undefined ? '(hidden, changed)' : shown;
  });
  const maskedOld = withoutCredentials('values', old);
  const before = mapLeaves(old, (leaf, path) => {
    if (isSame(path)) return valueAt(after, path);
    return typeof leaf === 'string' ? '(hidden)' : valueAt(maskedOld, path);
  });
  const render = (values: unknown): string =>
    Object.keys(values as Mapping).length > 0
      ? stringify(values, { sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false })
      : '';
  return unifiedDiff(`values of ${labelOf(wanted)}`, installed && render(before), render(after));
}

/** Why a release whose description is not the wanted one is upgraded. */
export function whatChanged(wanted: Wanted, installed: Installed): string {
  const { files, version } = wanted;
  const { chart, config, info } = installed;
  const old = new Map((chart.templates ?? []).map(({ name, data }) => [name, data ?? '']));
  const names = files && !files.has('') ? new Set([...old.keys(), ...files.keys()]) : [];
  const templates = [...names].filter(
    (name) => name.startsWith('templates/') && old.get(name) !== files?.get(name)?.toString('base64'),
  );
  const bare = (text: string): string => text.replace(/^v/, '');
  const reasons = [
    !info.description?.startsWith('provision ') && `revision ${installed.version} was made by hand`,
    version && bare(version) !== bare(chart.metadata.version) && `${chartOf(installed)} to ${version}`,
    templates.length > 0 && `${templates.join(', ')} changed`,
    !isDeepStrictEqual(config ?? {}, revealed(wanted)) && 'its values changed',
  ];
  return reasons.filter(Boolean).join('; ') || 'its chart changed';
}

export interface Drift {
  readonly text: string;
  readonly diff: string;
}

/** The release's objects as they are now, and what Helm would have to put back. */
export async function inspect(
  fleet: FleetReader,
  via: Host,
  installed: Installed,
): Promise<{ live: Manifest[]; drift?: Drift }> {
  const objects = objectsOf(installed);
  const find = finder(objects.length > 0 ? await queryApi(fleet, via, namedObjects(objects)) : []);
  const all = objects.map((wanted): Update => ({ wanted, live: find(wanted) }));
  const live = all.flatMap((one) => one.live ?? []);
  // A revision that did not end well is applied again in any case.
  if (installed.info.status !== 'deployed') return { live };
  const suspects = all.filter(({ wanted, live }) => {
    // A Job that has ended may be cleared away, and must not run again for that.
    if (!live) return wanted.kind !== 'Job';
    return !isSubset({ ...wanted, metadata: { ...wanted.metadata, namespace: undefined } }, live);
  });
  const updates = await confirmByDryRun(fleet, via, 'helm-check', suspects);
  if (updates.length === 0) return { live };
  const diffs = await Promise.all(updates.map((one) => objectDiff(one.live, one.result ?? one.wanted)));
  const part = (exists: boolean, state: string): string[] => {
    const some = updates.filter((one) => !!one.live === exists).map((one) => one.live ?? one.wanted);
    return some.length > 0 ? [`${namesOf(some)} ${state}`] : [];
  };
  return {
    live,
    drift: { text: [...part(true, 'changed'), ...part(false, 'missing')].join('; '), diff: diffs.join('') },
  };
}
