// A node's images, from the bundle into containerd.
import { totalSize, uniqueBlobs } from '../../bundle/contents.js';
import { fullImageName } from '../../bundle/names.js';
import type { Bundle } from '../../bundle/reader.js';
import { shipping } from '../../bundle/send.js';
import type { CheckContext, HostReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import type { Change, Resource } from '../../engine/task.js';
import { inMb } from '../../engine/transfer.js';
import { containerdBlobs, containerdImages, ctr } from '../../facts/images.js';
import { membership } from '../../facts/kubeadm.js';
import { kernel } from '../../facts/system.js';
import { mapLeaves } from '../../inventory/data.js';
import { deferredChange, followsAWrite } from '../../resources/compose.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import type { NodeImage } from '../feature.js';
import { liveCluster } from '../live.js';
import { runtimeSettings } from '../settings/hosts.js';
import { kubernetesSettings } from '../settings/kubernetes.js';
import { imageFor, printArchive, storedSize, type HostImage } from './image-archive.js';
import { lackedBy } from './lacks.js';

/** The kubelet's garbage collector spares an image with this label. */
export const PIN = 'io.cri-containerd.pinned=pinned';
/** Tells our pins from containerd's and the owner's, which are never released. */
export const OUR_PIN = 'provision/pinned=true';

const IMPORT_SECONDS = 7200;
/** With less of the images' disk free, the kubelet by default evicts pods. */
const LEAST_FREE_PERCENT = 15;

/** For images whose pods are not known. One that is built only for other architectures is not meant for this node. */
export function onEveryNode(bundle: Bundle, names: readonly string[]): NodeImage[] {
  return names.map((name) => ({ name, optional: bundle.image(name) !== undefined }));
}

export interface ImageGaps {
  /** The node lacks these, or has something else under their names. */
  readonly toImport: readonly HostImage[];
  readonly toPin: readonly string[];
  /** What the node needs, and neither it nor the bundle has. */
  readonly lacking: readonly string[];
}

/** Undefined for a member whose containerd is stopped. Any other host is then taken to have no image. */
export async function imageGaps(
  { read }: HostReader,
  bundle: Bundle,
  wanted: readonly NodeImage[],
): Promise<ImageGaps | undefined> {
  const [stored, { architecture }, { joined }] = await Promise.all([
    read(containerdImages),
    read(kernel),
    read(membership),
  ]);
  if (!stored && joined) return undefined;
  const [toImport, toPin, lacking] = [new Map<string, HostImage>(), new Set<string>(), new Set<string>()];
  for (const { name: written, optional } of wanted) {
    const name = fullImageName(written);
    const [image, there] = [imageFor(bundle, name, architecture), stored?.get(name)];
    if (typeof image !== 'string' && ![image.root.sha256, image.manifest.sha256].includes(there?.sha256 ?? '')) {
      toImport.set(name, image);
    } else if (there && !there.labels.includes(PIN)) toPin.add(name);
    else if (!there && !optional && typeof image === 'string') lacking.add(image);
  }
  return { toImport: [...toImport.values()], toPin: [...toPin], lacking: [...lacking] };
}

const pin = (names: readonly string[]): Script =>
  lines(names.map((name) => sh`${ctr} images label ${name} ${PIN} ${OUR_PIN} >/dev/null`));

/** What the inventory has set for the CRI. `ctr` would otherwise unpack for overlayfs. */
function snapshotterIn(overlay: unknown): string[] {
  const found: string[] = [];
  mapLeaves(overlay, (leaf, path) => {
    const isDefault = path.at(-1) === 'snapshotter' && !path.includes('runtimes') && /\.cri\b/.test(String(path[1]));
    if (isDefault && typeof leaf === 'string') found.push(`--snapshotter=${leaf}`);
  });
  return found.slice(0, 1);
}

async function importing(context: CheckContext, bundle: Bundle, images: readonly HostImage[]): Promise<Change> {
  const { inventory, read } = context;
  const [held, cluster] = await Promise.all([read(containerdBlobs), liveCluster(context)]);
  const { containerd } = inventory.get(runtimeSettings);
  const layers = images.flatMap((image) => image.layers).filter(({ sha256 }) => !held.has(sha256));
  const blobs = uniqueBlobs([...images.flatMap(({ manifest, config }) => [manifest, config]), ...layers]);
  const ownLimits = inventory.get(kubernetesSettings).kubelet['evictionHard'] ?? cluster?.kubelet?.['evictionHard'];
  const store = {
    folder: typeof containerd['root'] === 'string' ? containerd['root'] : '/var/lib/containerd',
    bytes: await storedSize(bundle, layers),
    leastFreePercent: ownLimits ? 0 : LEAST_FREE_PERCENT,
  };
  const names = images.map(({ name }) => name);
  return shipping(
    bundle,
    { what: 'the images', blobs, fills: [store] },
    {
      summary: `import ${names.join(', ')} from the bundle (${inMb(totalSize(blobs))})`,
      async apply({ job }) {
        // `import --label` came with containerd 2, where an import without it also drops the labels.
        const script = sh`# import images from the bundle
          ${await printArchive(images, blobs)} | ${ctr} images import ${snapshotterIn(containerd)} -
          ${pin(names)}`;
        await job('import-images', script, { timeoutSeconds: IMPORT_SECONDS });
      },
    },
  );
}

/** The images, under the names that the kubelet asks for. They are pinned, as they could not be pulled again. */
export function imagesInContainerd(bundle: Bundle, wanted: readonly NodeImage[]): Resource {
  const resource: Resource = async (context) => {
    const gaps = await imageGaps(context, bundle, wanted);
    if (!gaps) {
      const summary = 'import the images that it lacks from the bundle, once containerd runs';
      if (await followsAWrite(context)) return [deferredChange(resource, { summary })];
      throw new StepError('containerd is not running, so its images cannot be checked', {
        hint: '`provision up` without --tags starts it.',
      });
    }
    const { toImport, toPin, lacking } = gaps;
    if (lacking.length > 0) throw lackedBy(bundle, lacking);
    const pinning: Change = {
      summary: `pin ${toPin.join(', ')} against garbage collection`,
      apply: ({ run }) => run(pin(toPin)),
    };
    return [
      ...(toPin.length > 0 ? [pinning] : []),
      ...(toImport.length > 0 ? [await importing(context, bundle, toImport)] : []),
    ];
  };
  return resource;
}
