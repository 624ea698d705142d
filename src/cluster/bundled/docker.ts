// A container's image, from the bundle into Docker.
import { totalSize, uniqueBlobs } from '../../bundle/contents.js';
import { fullImageName } from '../../bundle/names.js';
import type { Bundle } from '../../bundle/reader.js';
import { shipping } from '../../bundle/send.js';
import { bundleOf } from '../../bundle/settings.js';
import type { CheckContext } from '../../engine/context.js';
import type { Resource } from '../../engine/task.js';
import { inMb } from '../../engine/transfer.js';
import { containerState, hasImage } from '../../facts/docker-containers.js';
import { dockerLayers } from '../../facts/images.js';
import { liveDocker } from '../../facts/runtime.js';
import { kernel } from '../../facts/system.js';
import { valueAt } from '../../inventory/data.js';
import type { Inventory } from '../../inventory/model.js';
import { installedPackages } from '../../platform/index.js';
import { deferredChange, group } from '../../resources/compose.js';
import { container, type ContainerSpec } from '../../resources/container.js';
import { sh } from '../../ssh/script.js';
import { mirroredImage } from '../closed-network.js';
import { imageFolders } from '../docker-store.js';
import { imageFor, printArchive, storedSize, type HostImage } from './image-archive.js';
import { lackedBy } from './lacks.js';
import { usesBundle } from './version.js';

const LOAD_SECONDS = 7200;

/** Docker knows an image's digest only if it has pulled it. So a loaded image has the digest in its tag. */
function loadedName(image: string): string {
  const [, repository, tag, sha256] = /^(.*?)(?::([^:/@]+))?@sha256:(\w+)$/.exec(image) ?? [];
  return sha256 ? `${repository}:${tag ? `${tag.slice(0, 56)}-` : ''}sha256-${sha256}` : image;
}

/** A container keeps the name that it has for an image, so that giving or leaving out a bundle restarts nothing. */
export function nameToRun(image: string, present: string | undefined, bundled: boolean): string {
  if (present === image || present === loadedName(image)) return present;
  return bundled ? loadedName(image) : image;
}

/** The bundle's name for an image that Docker may know by a mirror's name, or by `loadedName`. */
export function nameInBundle(bundle: Bundle, inventory: Inventory, image: string): string | undefined {
  const wanted = fullImageName(image.replace(/:([^:/]+-)?sha256-(?=[0-9a-f]{64}$)/, '@sha256:'));
  const names = bundle.contents.images.map(({ name }) => name);
  return names.find((name) => [name, fullImageName(mirroredImage(inventory, name))].includes(wanted));
}

async function layersToSend({ read }: CheckContext, bundle: Bundle, image: HostImage): Promise<HostImage['layers']> {
  const [{ stacks, blobs }, config] = await Promise.all([read(dockerLayers), bundle.bytes(image.config)]);
  const own = valueAt(JSON.parse(config.toString()), ['rootfs', 'diff_ids']);
  const isShared = (layer: string, index: number): boolean => valueAt(own, [index]) === `sha256:${layer}`;
  const depths = stacks.map((stack) => [...stack, ''].findIndex((layer, index) => !isShared(layer, index)));
  return image.layers.slice(Math.max(0, ...depths)).filter(({ sha256 }) => !blobs.has(sha256));
}

/** A playbook's container. An image that the bundle lacks may be in a registry that the host can reach. */
export function bundledContainer(spec: ContainerSpec): Resource {
  return async (context) => {
    const bundle = usesBundle(context.inventory) && spec.state !== 'absent' && (await bundleOf(context));
    if (!bundle || !nameInBundle(bundle, context.inventory, spec.image)) return container(spec)(context);
    const { container: now } = await context.read(containerState(spec.name));
    const image = nameToRun(spec.image, now?.Config.Image, true);
    return group([
      image !== now?.Config.Image && imageInDocker(bundle, image),
      container({ ...spec, image, pull: false }),
    ])(context);
  };
}

/** Docker has an image of this name. As with a pull, one that is there already stays. */
export function imageInDocker(bundle: Bundle, name: string): Resource {
  const resource: Resource = async (context) => {
    const { read, inventory } = context;
    const [there, running, installed, { architecture }] = await Promise.all([
      read(hasImage(name)),
      read(liveDocker),
      installedPackages(context),
      read(kernel),
    ]);
    if (there) return [];
    if (!running && installed.has('docker-ce')) {
      return [deferredChange(resource, { summary: `load ${name} from the bundle, unless Docker has it once it runs` })];
    }
    const image = imageFor(bundle, nameInBundle(bundle, inventory, name) ?? name, architecture);
    if (typeof image === 'string') throw lackedBy(bundle, [image]);

    const [layers, folders] = await Promise.all([layersToSend(context, bundle, image), imageFolders(context)]);
    const blobs = uniqueBlobs([image.manifest, image.config, ...layers]);
    // Until Docker runs, it may choose either store. The step is checked again at its turn.
    const fills = [{ folder: folders[0] ?? '', bytes: await storedSize(bundle, layers) }];
    return [
      shipping(
        bundle,
        { what: name, blobs, fills },
        {
          summary: `load ${name} from the bundle (${inMb(totalSize(blobs))})`,
          async apply({ job }) {
            const script = sh`# load ${name} from the bundle
              ${await printArchive([{ ...image, name: fullImageName(name) }], blobs)} | docker load --quiet`;
            await job('load-image', script, { timeoutSeconds: LOAD_SECONDS });
          },
        },
      ),
    ];
  };
  return resource;
}
