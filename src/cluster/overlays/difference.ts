import type { FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Mapping } from '../../inventory/data.js';
import { sh } from '../../ssh/script.js';
import { withApiServerFlags, type Flag } from '../api-server-files.js';
import { encryptionFlags, type FlagPlan } from '../encryption/goal.js';
import { collect, controlPlanes, nodeOf, type LiveCluster } from '../live.js';
import { keyOf, type Path } from './leaves.js';
import { madeIn, markOf, pendingAt, type Pending } from './notes.js';
import { byPart, effectsOf, overlayOf, PARTS, settingName, type Effect, type Part } from './parts.js';
import { reconcile, type Made, type Reconciled } from './reconcile.js';

export type Difference = Record<Part, Reconciled>;

export function storedPart(cluster: LiveCluster, part: Part): Mapping | undefined {
  return part === 'kubeadm' ? cluster.config : cluster[part];
}

/** The inventory's overlays against the configs in the cluster. A config that is not there has no difference. */
export async function difference(fleet: FleetReader, cluster: LiveCluster): Promise<Difference> {
  const made = madeIn(cluster);
  const flags = await encryptionFlags(fleet, cluster.config);
  return byPart((part) => {
    const stored = storedPart(cluster, part);
    if (!stored) return { ...reconcile({}, {}, []), made: made[part] };
    const overlay = overlayOf(fleet.inventory, part, stored);
    return part === 'kubeadm'
      ? reconcileWith(flags, stored, overlay, made[part])
      : reconcile(stored, overlay, made[part]);
  });
}

export function flagPath({ name }: Flag): Path {
  return ['apiServer', 'extraArgs', name];
}

/** provision's own flags stay out of the notes, or they would be taken back for not being in the inventory. */
function reconcileWith(
  { wanted, retired }: FlagPlan,
  stored: Mapping,
  overlay: Mapping,
  made: readonly Made[],
): Reconciled {
  const earlier = retired.map((flag): Made => ({ path: flagPath(flag), value: [flag] }));
  const found = reconcile(stored, withApiServerFlags(overlay, wanted), [...earlier, ...made]);
  const own = wanted.map((flag) => keyOf(flagPath(flag)));
  return { ...found, made: found.made.filter(({ path }) => !own.includes(keyOf(path))) };
}

export function changedIn(found: Difference): Pending[] {
  return PARTS.flatMap((part) => found[part].changed.map((path) => ({ part, path })));
}

export function having(settings: readonly Pending[], ...effects: Effect[]): Pending[] {
  return settings.filter(({ part, path }) => effectsOf(part, path).some((effect) => effects.includes(effect)));
}

export function isSameSetting(a: Pending, b: Pending): boolean {
  return a.part === b.part && keyOf(a.path) === keyOf(b.path);
}

export function distinct(settings: readonly Pending[]): Pending[] {
  return [...new Map(settings.map((one) => [one.part + keyOf(one.path), one])).values()];
}

/** What a mark holds already, and what this run is about to add to it. */
export function dueAt(cluster: LiveCluster, mark: string, found: Difference, effects: readonly Effect[]): Pending[] {
  return distinct([...pendingAt(cluster, mark), ...having(changedIn(found), ...effects)]);
}

export function namesOf(settings: readonly Pending[]): string {
  return settings.map(({ part, path }) => settingName(part, path)).join(', ');
}

/** The flags that a diff of manifests takes away and does not give back. */
export function lostFlags(diff: string): string[] {
  const flags = (sign: string): string[] =>
    [...diff.matchAll(/^([-+]) +- ["']?(--[^\s"']+)/gm)].flatMap(([, its, flag = '']) => (its === sign ? flag : []));
  return flags('-').filter((flag) => !flags('+').includes(flag));
}

function flagsBeyondConfig(version: string): Fact<string[]> {
  const script = sh`kubeadm upgrade diff ${version}`;
  return namedFact('flags added to the static pods', script, ({ stdout }) => lostFlags(stdout), { slow: true });
}

/** kubeadm writes the manifests anew from its config, so a flag that was added to one by hand would be lost. */
export async function requireNoHandEdits(fleet: FleetReader): Promise<void> {
  const edits = await collect(await controlPlanes(fleet), async ({ host, api }) => {
    const node = api && nodeOf(api, host);
    const version = api?.config?.kubernetesVersion;
    if (!node || !version || pendingAt(api, markOf('control-plane', node)).length > 0) return [];
    const [{ kubeadm }, { retired }] = await Promise.all([difference(fleet, api), encryptionFlags(fleet, api.config)]);
    const wanted = [...kubeadm.wanted, ...kubeadm.changed, ...retired.map(flagPath)].map((path) => `--${path.at(-1)}`);
    // Only the flags' names are shown, as a value may be a secret.
    const names = (await fleet.on(host).read(flagsBeyondConfig(version))).map((flag) => flag.replace(/=.*/, ''));
    const lost = names.filter((name) => !wanted.includes(name));
    return lost.length > 0 ? [`${lost.join(', ')} on ${host.name}`] : [];
  });
  if (edits.length === 0) return;
  throw new Refusal(`kubeadm would undo flags that were put into the static pods by hand: ${edits.join('; ')}`, {
    hint: 'Add them to the extraArgs in kubernetes.kubeadm, with any volume that they need, or take them out.',
  });
}
