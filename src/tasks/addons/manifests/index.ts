import * as z from 'zod';
import { images, type Addon, type Artifact } from '../../../cluster/feature.js';
import { liveCluster } from '../../../cluster/live.js';
import { lacksNetwork, podNetwork } from '../../../cluster/networks/index.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { imagesOf, podsIn } from '../../../cluster/objects/pods.js';
import { kubernetesObjects } from '../../../cluster/objects/resource.js';
import { checkSource, loadManifests, source, sourceArtifacts, type Source } from '../../../cluster/objects/sources.js';
import { rolloutChange } from '../../../cluster/rollout/wait.js';
import { hasCluster } from '../../../cluster/settings/kubernetes.js';
import type { FleetReader } from '../../../engine/context.js';
import { Refusal } from '../../../engine/errors.js';
import { task } from '../../../engine/task.js';
import { inputError } from '../../../inventory/errors.js';
import type { Inventory } from '../../../inventory/model.js';
import { resolveSecrets } from '../../../inventory/secrets.js';
import { section } from '../../../inventory/section.js';
import { oneOrList } from '../../../inventory/values.js';
import { change } from '../../../resources/compose.js';

const manifestSettings = section<Source[] | false>(
  'addons.manifests',
  (fields) =>
    z
      .preprocess((value) => (value === false || value === null ? [] : value), oneOrList(source(fields)).default([]))
      .transform((sources) => sources.length > 0 && sources)
      .describe('Your own manifests: files, folders, and URLs with their SHA-256.'),
  (sources, _, findings) => (sources || []).forEach((from, index) => checkSource(from, [index], findings)),
);

function load(fleet: FleetReader): Promise<Manifest[]> {
  return loadManifests(fleet.inventory.get(manifestSettings) || [], fleet);
}

export function usersManifests(fleet: FleetReader): Promise<Manifest[]> {
  return fleet.once(load);
}

/** A pod network among the manifests must come before the other add-ons, whose pods need it. */
const ownNetwork = task('own-network', 'Deploy your pod network', async (context) => {
  const { inventory } = context;
  if (!inventory.get(manifestSettings) || !lacksNetwork(inventory, await liveCluster(context))) return [];
  const objects = await context.once(load);
  const agents = objects.filter(({ kind }) => kind === 'DaemonSet');
  return [
    kubernetesObjects({ name: 'manifests', objects, prune: true, wait: false }),
    agents.length > 0 && change(rolloutChange(agents)),
  ];
});

async function readFiles(inventory: Inventory, { download }: { download: boolean }): Promise<Artifact[]> {
  const sources = (hasCluster(inventory) && inventory.get(manifestSettings)) || [];
  const wanted = sources.filter((from) => download || typeof from === 'string');
  if (wanted.some((from) => typeof from !== 'string')) await resolveSecrets(inventory, ['proxy']);
  const objects = await loadManifests(wanted, { inventory });
  try {
    podNetwork(inventory)?.refuseOthers(objects);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw inputError(inventory.locate(['addons', 'manifests']), error.message);
  }
  return images(...imagesOf(podsIn(objects)));
}

export const manifests: Addon<Source[]> = {
  name: 'manifests',
  label: 'your manifests',
  section: manifestSettings,
  objects: (_, fleet) => fleet.once(load),
  prepare: (_, fleet) => fleet.once(load),
  async before(_, context) {
    podNetwork(context.inventory)?.refuseOthers(await context.once(load));
    return [];
  },
  artifacts: (sources) => sources.flatMap(sourceArtifacts),
  readFiles,
  tasks: [ownNetwork],
};
