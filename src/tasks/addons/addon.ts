import type { CheckContext, Survey } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { skip, task, type Resources, type Task } from '../../engine/task.js';
import type { Inventory } from '../../inventory/model.js';
import type { Section } from '../../inventory/section.js';
import type { Artifact, Feature, NextStep, StatusItem } from '../feature.js';
import { hasCluster } from '../kubernetes/settings.js';
import { lacksNetwork } from './flannel/absent.js';
import { clusterView, type ClusterView } from './objects/live.js';
import { ownerOf, type Manifest } from './objects/object.js';
import { kubernetesObjects } from './objects/resource.js';
import { proof } from './proof.js';
import { rolloutStatus } from './rollout/status.js';
import { isWorkload } from './rollout/workload.js';

/** What is particular to one add-on. Applying, drift, waiting, removal and status are the same for all. */
export interface Addon<T> {
  /** Its task's id, its key under `addons`, and the value of its objects' label. */
  readonly name: string;
  /** As a sentence names it. */
  readonly label: string;
  /** `false` when it is off. */
  readonly section: Section<T | false>;
  readonly objects: (settings: T, survey: Survey) => Promise<Manifest[]>;
  /** Why the cluster is left as it is, such as someone else's copy. Asked only while none of ours is running. */
  readonly standsAside?: (survey: Survey, view: ClusterView | undefined) => Promise<string | undefined>;
  /** What its objects need first. It may also refuse the run. */
  readonly before?: (settings: T, context: CheckContext) => Resources | Promise<Resources>;
  /** Reads this machine's files, so that a bad one is found before the run connects. */
  readonly prepare?: (settings: T, survey: Survey) => Promise<unknown>;
  /** What `verify` tests once its pods are ready. */
  readonly proofs?: (settings: T, inventory: Inventory) => Resources;
  readonly artifacts: (settings: T, inventory: Inventory) => Artifact[];
  readonly nextSteps?: (settings: T, inventory: Inventory) => NextStep[];
  /** Its other tasks, such as those for every node. */
  readonly tasks?: readonly Task[];
}

export function images(...names: string[]): Artifact[] {
  return names.map((name) => ({ kind: 'image', name }));
}

export function addonFeature<T>(addon: Addon<T>): Feature {
  const whenOn = <R>(inventory: Inventory, use: (settings: T) => R[]): R[] => {
    const settings = hasCluster(inventory) && inventory.get(addon.section);
    return settings === false ? [] : use(settings);
  };
  return {
    sections: [addon.section],
    tasks: [addonTask(addon), verifyTask(addon), ...(addon.tasks ?? [])],
    status: (survey) => addonStatus(addon, survey),
    artifacts: (inventory) => whenOn(inventory, (settings) => addon.artifacts(settings, inventory)),
    nextSteps: (inventory) => whenOn(inventory, (settings) => addon.nextSteps?.(settings, inventory) ?? []),
  };
}

export function ownedBy(name: string, view: ClusterView | undefined): Manifest[] {
  return view?.owned.filter((object) => ownerOf(object) === name) ?? [];
}

async function reasonToStandAside<T>(
  addon: Addon<T>,
  survey: Survey,
  view: ClusterView | undefined,
): Promise<string | undefined> {
  return ownedBy(addon.name, view).some(isWorkload) ? undefined : addon.standsAside?.(survey, view);
}

function addonTask<T>(addon: Addon<T>): Task {
  const { name, label, section } = addon;
  const resources: Task['resources'] = async (context) => {
    const settings = context.inventory.get(section);
    if (settings === false) {
      const left = ownedBy(name, await clusterView(context));
      return left.length > 0 ? [kubernetesObjects({ name, objects: [], prune: true })] : skip(`${section.key} is off`);
    }
    const [view, objects, before = []] = await Promise.all([
      clusterView(context),
      addon.objects(settings, context),
      addon.before?.(settings, context),
    ]);
    const reason = await reasonToStandAside(addon, context, view);
    if (reason) return skip(reason);
    return [...before, kubernetesObjects({ name, objects, prune: true, wait: !lacksNetwork(context.inventory, view) })];
  };
  return {
    ...task(name, `Deploy ${label}`, resources),
    async prepare(survey) {
      const settings = survey.inventory.get(section);
      if (settings !== false) await addon.prepare?.(settings, survey);
    },
  };
}

function verifyTask<T>(addon: Addon<T>): Task {
  return task(`verify-${addon.name}`, `Test ${addon.label}`, async (context) => {
    const settings = context.inventory.get(addon.section);
    if (settings === false) return skip(`${addon.section.key} is off`);
    const reason = await reasonToStandAside(addon, context, await clusterView(context));
    if (reason) return skip(reason);
    const rolledOut = proof('its objects are there and its pods are ready', async (now) => {
      const fault = (await addonStatus(addon, now)).find(({ state }) => state === 'failed');
      if (fault) throw new StepError(fault.detail, { hint: '`provision up` repairs it, or tells why it cannot.' });
    });
    return [rolledOut, ...(addon.proofs?.(settings, context.inventory) ?? [])];
  });
}

async function addonStatus<T>(addon: Addon<T>, survey: Survey): Promise<StatusItem[]> {
  const view = await clusterView(survey);
  if (!view) return [];
  const item = (state: StatusItem['state'], detail: string): StatusItem[] => [
    { kind: 'addon', name: addon.name, state, detail },
  ];
  const settings = survey.inventory.get(addon.section);
  const running = ownedBy(addon.name, view).filter(isWorkload);
  if (settings === false)
    return running.length > 0 ? item('warning', 'switched off but still there; `provision up` removes it') : [];
  try {
    const reason = await reasonToStandAside(addon, survey, view);
    if (reason) return item('ok', reason);
    const { state, detail } = await rolloutStatus(survey, view, await addon.objects(settings, survey));
    return item(state, detail);
  } catch (error) {
    return item('failed', (error as Error).message);
  }
}
