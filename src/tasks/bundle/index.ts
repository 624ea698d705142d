import { basename } from 'node:path';
import type { Bundle } from '../../bundle/reader.js';
import { stagingRemoved } from '../../bundle/send.js';
import { bundleOf, bundleSettings } from '../../bundle/settings.js';
import { imageGaps, imagesInContainerd, onEveryNode } from '../../cluster/bundled/containerd.js';
import { provisionCommand } from '../../cluster/diagnosis.js';
import type { Feature, NodeContext, NodeImage, StatusItem } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { collect } from '../../cluster/live.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { InputError } from '../../inventory/errors.js';
import { isNode } from '../../inventory/model.js';
import { quietly, withChangeOptions } from '../../resources/compose.js';
import { oldPinsReleased } from './pins.js';

const NO_BUNDLE = skip('there is no bundle');

/** The feature that gives each node the images which the other features declare. */
export function bundleFeature(declared: readonly NonNullable<Feature['nodeImages']>[]): Feature {
  async function wantedOn(context: NodeContext, bundle: Bundle): Promise<NodeImage[]> {
    const own = onEveryNode(bundle, context.inventory.get(bundleSettings).images);
    return [...(await collect(declared, (images) => images(context, bundle))), ...own];
  }

  const images = task('bundle-images', "Import the node's images from the bundle", async (context) => {
    const bundle = await bundleOf(context);
    if (!bundle) return NO_BUNDLE;
    return isNode(context.host) ? imagesInContainerd(bundle, await wantedOn(context, bundle)) : skip('it is no node');
  });

  const tidy = task('bundle-leftovers', 'Release old images, and remove what was staged', async (context) => {
    const bundle = await bundleOf(context);
    if (!bundle) return NO_BUNDLE;
    return [
      isNode(context.host) && oldPinsReleased(bundle, await wantedOn(context, bundle)),
      quietly('remove what an earlier run has staged', stagingRemoved),
    ];
  });

  async function nodeStatus(context: NodeContext, bundle: Bundle): Promise<StatusItem[]> {
    if (!(await context.read(membership)).joined) return [];
    const gaps = await imageGaps(context, bundle, await wantedOn(context, bundle));
    if (!gaps) return [];
    const { toImport, toPin, lacking } = gaps;
    const up = `\`${provisionCommand(context.inventory, 'up')}\``;
    const details = [
      lacking.length > 0 && `neither it nor the bundle has ${lacking.join(', ')}`,
      toImport.length > 0 && `${up} imports ${toImport.map(({ name }) => name).join(', ')}`,
      toPin.length > 0 && `${up} pins ${toPin.join(', ')} against garbage collection`,
    ].filter(Boolean);
    return details.length > 0
      ? [{ kind: 'images', name: context.host.name, state: 'warning', detail: details.join('; ') }]
      : [];
  }

  /** The cluster runs without the file, so nothing here is a failure. */
  async function status(fleet: FleetReader): Promise<StatusItem[]> {
    const item = { kind: 'bundle', name: basename(fleet.inventory.get(bundleSettings).file ?? '') };
    const bundle = await bundleOf(fleet).catch((error: unknown) => {
      if (error instanceof InputError) return error;
      throw error;
    });
    if (!bundle) return [];
    if (bundle instanceof InputError) return [{ ...item, state: 'warning', detail: bundle.message }];
    const { kubernetes, systems, created } = bundle.contents;
    const holds = [
      ...(kubernetes ? [`Kubernetes ${kubernetes.version}`] : []),
      ...systems.map(({ os, architecture }) => `${os} (${architecture})`),
      `made ${created.slice(0, 10)}`,
    ];
    const nodes = await collect(
      fleet.selected.filter(isNode),
      async (host) => (await ifReachable(nodeStatus({ ...fleet, ...fleet.on(host) }, bundle))) ?? [],
    );
    return [{ ...item, state: 'ok', detail: holds.join(', ') }, ...nodes];
  }

  return {
    sections: [bundleSettings],
    guards: HOST_GUARDS,
    tasks: [images, tidy],
    cleanUp: task('reset-bundle', 'Remove what was staged from a bundle', () =>
      withChangeOptions({ risk: 'remove' }, stagingRemoved),
    ),
    status,
  };
}
