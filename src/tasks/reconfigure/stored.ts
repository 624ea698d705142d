// Writes the configs that the cluster stores, and takes a change back out of them that a node could not run with.
import { API_RETRY, scratchConfig } from '../../cluster/kubeadm.js';
import { phaseConfig } from '../../cluster/kubeadm-config.js';
import { nodeOf, requireCluster, type LiveCluster } from '../../cluster/live.js';
import { having, isSameSetting, storedPart } from '../../cluster/overlays/difference.js';
import { flatten, isSame, keyOf, setLeaf, unflatten, type Leaves } from '../../cluster/overlays/leaves.js';
import {
  ADDONS,
  madeIn,
  markOf,
  pendingAt,
  writeNotes,
  type MadeByPart,
  type Pending,
} from '../../cluster/overlays/notes.js';
import { byPart, PARTS, type Effect, type Part } from '../../cluster/overlays/parts.js';
import type { ApplyContext } from '../../engine/context.js';
import { failureOf, StepError } from '../../engine/errors.js';
import { CONTROL_PLANE_LABEL } from '../../facts/kubectl.js';
import { lines, sh, type Script } from '../../ssh/script.js';

export const CONTROL_PLANE_EFFECTS: readonly Effect[] = ['pods', 'certificates'];
export const ADDON_EFFECTS: readonly Effect[] = ['dns', 'proxy'];

/** Every mark of the cluster, with the effects that it is kept for. */
export function marksOf({ nodes }: LiveCluster): [mark: string, effects: readonly Effect[]][] {
  const planes = nodes.filter(({ metadata }) => CONTROL_PLANE_LABEL in (metadata.labels ?? {}));
  return [
    [ADDONS, ADDON_EFFECTS],
    ...nodes.map((node): [string, Effect[]] => [markOf('kubelet', node), ['kubelet']]),
    ...planes.map((node): [string, readonly Effect[]] => [markOf('control-plane', node), CONTROL_PLANE_EFFECTS]),
  ];
}

/** The setting with what the cluster stores for it now, which is what a node goes back to if a change fails there. */
export function withStoredValue(cluster: LiveCluster, { part, path }: Pending): Pending {
  const value = flatten(storedPart(cluster, part)).get(keyOf(path));
  return { part, path, old: { value, made: madeIn(cluster)[part].find((one) => keyOf(one.path) === keyOf(path)) } };
}

/** The config for kubeadm's phases on the control plane that answers. A part that the cluster lacks is left out. */
export function configText(cluster: LiveCluster, configs: Record<Part, Leaves>): string {
  const documents = PARTS.map((part) => storedPart(cluster, part) && unflatten(configs[part]));
  return phaseConfig(cluster.via, nodeOf(cluster, cluster.via)?.metadata.name ?? cluster.via.name, documents);
}

/** kube-proxy's config is stored by its add-on's phase. */
export function uploads(settings: readonly Pending[], config: string): Script[] {
  return (['kubeadm', 'kubelet'] as const)
    .filter((part) => settings.some((one) => one.part === part))
    .map((part) => sh`kubeadm init phase upload-config ${part} --config ${config}`);
}

export interface Undoing {
  readonly settings: readonly Pending[];
  readonly configs: Record<Part, Leaves>;
  readonly made: MadeByPart;
  readonly marks: ReadonlyMap<string, readonly Pending[]>;
}

/**
 * The cluster's records without the change that is pending at a mark. Whoever has yet to take the change up has nothing
 * left to do, and whoever has taken it up has to take the old value. With `partly`, that goes for the mark's own node too.
 */
export function undoing(cluster: LiveCluster, mark: string, effect: Effect, partly: boolean): Undoing {
  const settings = having(pendingAt(cluster, mark), effect).filter(({ old }) => old);
  const configs = byPart((part) => flatten(storedPart(cluster, part)));
  for (const { part, path, old } of settings) setLeaf(configs[part], keyOf(path), old?.value);
  const made = byPart((part) => [
    ...madeIn(cluster)[part].filter(({ path }) => !settings.some((one) => isSameSetting(one, { part, path }))),
    ...settings.flatMap((one) => (one.part === part && one.old?.made ? [one.old.made] : [])),
  ]);
  const marks = marksOf(cluster).map(([other, effects]): [string, Pending[]] => {
    const pending = pendingAt(cluster, other);
    const isUndone = (one: Pending): boolean =>
      !(partly && other === mark) &&
      settings.some((undone) => isSameSetting(undone, one) && one.old && isSame(undone.old?.value, one.old.value));
    const takenUp = having(settings, ...effects).filter((one) => !pending.some((due) => isSameSetting(due, one)));
    return [other, [...pending.filter((one) => !isUndone(one)), ...takenUp.map(({ part, path }) => ({ part, path }))]];
  });
  return { settings, configs, made, marks: new Map(marks) };
}

/** The marks are written first, so that an interruption can only leave too much to do. */
export async function takeBack(context: ApplyContext, mark: string, effect: Effect, partly = false): Promise<void> {
  const cluster = await requireCluster(context);
  const { settings, configs, made, marks } = undoing(cluster, mark, effect, partly);
  if (settings.length === 0) return;
  const via = context.on(cluster.via);
  const config = await scratchConfig(via, 'settings', configText(cluster, configs));
  const meanwhile = new Map([...marks].map(([key, due]) => [key, [...due, ...pendingAt(cluster, key)]]));
  const script = lines([writeNotes(madeIn(cluster), meanwhile), ...uploads(settings, config), writeNotes(made, marks)]);
  await via.job('kubeadm-settings', script, { retry: API_RETRY });
}

/** Runs a trial. If it fails, `undo` keeps the setting from reaching a node that joins or is upgraded later. */
export async function orUndone(
  context: ApplyContext,
  trial: Promise<unknown>,
  undo: () => Promise<void>,
): Promise<void> {
  try {
    await trial;
  } catch (error) {
    if (error instanceof StepError) {
      await undo().catch((cause: unknown) =>
        context.warn(`the cluster's config keeps the new settings until the next run: ${failureOf(cause).message}`),
      );
    }
    throw error;
  }
}
