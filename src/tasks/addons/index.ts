import { clusterToCompare } from '../../cluster/api-needed.js';
import { notNamed, settingApplies } from '../../cluster/defaults.js';
import type { Addon, Claim, Feature, StatusItem } from '../../cluster/feature.js';
import { lacksNetwork, POD_NETWORKS } from '../../cluster/networks/index.js';
import { clusterView, ownedBy, type ClusterView } from '../../cluster/objects/live.js';
import { podsIn, type PodSpec } from '../../cluster/objects/pods.js';
import { kubernetesObjects } from '../../cluster/objects/resource.js';
import { clusterTest } from '../../cluster/proof.js';
import { rolloutStatus } from '../../cluster/rollout/verdict.js';
import { isWorkload } from '../../cluster/rollout/workload.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import type { FleetReader } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import { skip, task, type Task } from '../../engine/task.js';
import { InputError } from '../../inventory/errors.js';
import type { Inventory } from '../../inventory/model.js';
import type { Section } from '../../inventory/section.js';
import { clusterDns } from './cluster-dns/index.js';
import { dashboard } from './dashboard/index.js';
import { dse } from './dse/index.js';
import { headlamp } from './headlamp/index.js';
import { helm } from './helm/index.js';
import { ingress } from './ingress/index.js';
import { manifests, usersManifests } from './manifests/index.js';
import { metallb } from './metallb/index.js';
import { metrics } from './metrics/index.js';
import { networkPolicy } from './network-policy/index.js';
import { imagesOnHost } from './node-images.js';
import { checkUnique } from './node-ports.js';
import { storage } from './storage/index.js';

const ADDONS: readonly Addon<unknown>[] = [
  ...POD_NETWORKS,
  networkPolicy(usersManifests),
  metallb,
  storage,
  metrics,
  ingress,
  dashboard,
  headlamp,
  dse,
  manifests,
];

const listed = ADDONS.map((addon, index) => addonFeature(addon, ADDONS.slice(0, index)));

/** CoreDNS comes right after the pod networks, as `status` lists the add-ons in this order. */
export const addons: readonly Feature[] = [...listed.toSpliced(POD_NETWORKS.length, 0, clusterDns), helm];

/** `earlier`: the add-ons whose NodePorts this one must keep clear of. */
function addonFeature<T>(addon: Addon<T>, earlier: readonly Addon<unknown>[]): Feature {
  const whenOn = <R>(inventory: Inventory, use: (settings: T) => R[]): R[] => {
    const settings = hasCluster(inventory) && inventory.get(addon.section);
    return settings === false ? [] : use(settings);
  };
  const check: Section<T | false>['check'] = (settings, inventory, findings) => {
    addon.section.check?.(settings, inventory, findings);
    const taken = earlier.flatMap((other) => nodePortsOf(other, inventory));
    checkUnique(nodePortsOf(addon, inventory), taken, findings);
  };
  return {
    sections: [{ ...addon.section, check }],
    ports: addon.ports,
    preflight: addon.preflight,
    cleanUp: addon.cleanUp,
    readFiles: addon.readFiles,
    tasks: [addonTask(addon), { ...verifyTask(addon), guards: [] }, ...(addon.tasks ?? [])],
    status: (fleet) => addonStatus(addon, fleet),
    nodeImages: addonImages(addon),
    artifacts: (inventory) => whenOn(inventory, (settings) => addon.artifacts(settings, inventory)),
    nextSteps: (inventory) =>
      whenOn(inventory, (settings) => addon.nextSteps?.(settings, inventory) ?? []).map((step) => ({
        ...step,
        task: addon.name,
      })),
  };
}

async function reasonToSkip<T>(addon: Addon<T>, fleet: FleetReader, view?: ClusterView): Promise<string | undefined> {
  const ours = ownedBy(addon.name, view);
  if (ours.some(isWorkload)) return undefined;
  const reason = await addon.skipReason?.(fleet, view);
  // An adopted cluster keeps an add-on that it was given earlier, and only its API can tell whether it was.
  if (reason !== undefined || ours.length > 0 || !view) return reason;
  return (await settingApplies(fleet, addon.section.key)) ? undefined : notNamed(addon.section.key);
}

function addonImages<T>(addon: Addon<T>): Feature['nodeImages'] {
  /** Undefined for an add-on that is not deployed. One that cannot be read fails its own step, and not every node. */
  async function podsOf(fleet: FleetReader): Promise<PodSpec[] | undefined> {
    const settings = fleet.inventory.get(addon.section);
    if (settings === false) return undefined;
    try {
      if (await reasonToSkip(addon, fleet, await clusterView(fleet))) return undefined;
      return podsIn(await addon.objects(settings, fleet));
    } catch (error) {
      if (error instanceof StepError || error instanceof InputError) return undefined;
      throw error;
    }
  }
  return async (context) => {
    const [settings, pods] = [context.inventory.get(addon.section), await context.once(podsOf)];
    if (settings === false || !pods) return [];
    return (await (addon.nodeImages?.(settings, context) ?? imagesOnHost(context, pods))).map((name) => ({ name }));
  };
}

function addonTask<T>(addon: Addon<T>): Task {
  const { name, label, section } = addon;
  const resources: Task['resources'] = async (context) => {
    const settings = context.inventory.get(section);
    if (settings === false) {
      const [view] = await Promise.all([clusterView(context), clusterToCompare(context)]);
      const left = ownedBy(name, view);
      return left.length > 0 ? [kubernetesObjects({ name, objects: [], prune: true })] : skip(`${section.key} is off`);
    }
    const [view, objects, before = []] = await Promise.all([
      clusterView(context),
      addon.objects(settings, context),
      addon.before?.(settings, context),
    ]);
    const reason = await reasonToSkip(addon, context, view);
    if (reason) return skip(reason);
    return [...before, kubernetesObjects({ name, objects, prune: true, wait: !lacksNetwork(context.inventory, view) })];
  };
  return {
    ...task(name, `Deploy ${label}`, resources),
    async prepare(fleet) {
      const settings = fleet.inventory.get(section);
      if (settings === false) return;
      await addon.prepare?.(settings, fleet).catch((error: unknown) => {
        // The check meets it again, and the run then lists it with all else that a bundle lacks.
        if (!(error instanceof Refusal)) throw error;
      });
    },
  };
}

function verifyTask<T>(addon: Addon<T>): Task {
  return task(`verify-${addon.name}`, `Test ${addon.label}`, async (context) => {
    const settings = context.inventory.get(addon.section);
    if (settings === false) return skip(`${addon.section.key} is off`);
    const reason = await reasonToSkip(addon, context, await clusterView(context));
    if (reason) return skip(reason);
    const rolledOut = clusterTest('its objects are there and its pods are ready', async (now) => {
      const fault = (await addonStatus(addon, now)).find(({ state }) => state === 'failed');
      if (fault) throw new StepError(fault.detail, { hint: '`provision up` repairs it, or tells why it cannot.' });
    });
    return [rolledOut, ...(addon.proofs?.(settings, context.inventory) ?? [])];
  });
}

async function addonStatus<T>(addon: Addon<T>, fleet: FleetReader): Promise<StatusItem[]> {
  const view = await clusterView(fleet);
  if (!view) return [];
  const item = { kind: 'addon', name: addon.name };
  const settings = fleet.inventory.get(addon.section);
  if (settings === false) {
    const detail = 'switched off but still there; `provision up` removes it';
    return ownedBy(addon.name, view).some(isWorkload) ? [{ ...item, state: 'warning', detail }] : [];
  }
  try {
    const reason = await reasonToSkip(addon, fleet, view);
    if (reason) return [{ ...item, state: 'ok', detail: reason }];
    if (addon.whileAbsent && ownedBy(addon.name, view).length === 0)
      return [{ ...item, state: 'warning', detail: addon.whileAbsent }];
    return [{ ...item, ...(await rolloutStatus(fleet, view, await addon.objects(settings, fleet))) }];
  } catch (error) {
    return [{ ...item, state: 'failed', detail: (error as Error).message }];
  }
}

function nodePortsOf<T>(addon: Addon<T>, inventory: Inventory): Claim[] {
  const settings = inventory.get(addon.section);
  return settings === false ? [] : (addon.nodePorts?.(settings, inventory) ?? []);
}
