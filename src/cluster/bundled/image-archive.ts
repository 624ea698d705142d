// The archive that `ctr images import` and `docker load` read. The host puts it together from its staged blobs, so a
// layer that it has is neither sent nor stored a second time.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { uniqueBlobs, type BlobRef, type BundledImage, type ImagePlatform } from '../../bundle/contents.js';
import * as layout from '../../bundle/layout.js';
import type { Bundle } from '../../bundle/reader.js';
import { stagedPath } from '../../bundle/send.js';
import { lines, sh, type Script } from '../../ssh/script.js';

/** One platform of an image of the bundle, under the name that it is to have on the host. */
export interface HostImage extends ImagePlatform {
  readonly name: string;
  readonly root: BundledImage['root'];
}

/** The image, or how a list of what the bundle lacks names it. */
export function imageFor(bundle: Bundle, name: string, architecture: string): HostImage | string {
  const image = bundle.image(name);
  const platform = image?.platforms.find((one) => one.architecture === architecture);
  if (image && platform) return { ...platform, name: image.name, root: image.root };
  return `the image ${name}${image ? ` for ${architecture}` : ''}`;
}

/** How much a layer is taken to grow, if it does not say. */
const USUAL_GROWTH = 3;

/** A gzip file ends with the size of its content, but only modulo 4 GB, and only that of its last part. */
async function unpackedSize(bundle: Bundle, layer: HostImage['layers'][number]): Promise<number> {
  if (layer.mediaType.endsWith('tar')) return layer.size;
  const { path, offset, size } = bundle.range(layer);
  if (!layer.mediaType.endsWith('gzip') || size < 4) return size * USUAL_GROWTH;
  const ending = await buffer(createReadStream(path, { start: offset + size - 4, end: offset + size - 1 }));
  const stated = ending.readUInt32LE();
  // What does not compress grows a little.
  return stated >= size * 0.99 ? stated : size * USUAL_GROWTH;
}

/** The room that these layers take in a runtime's store, which has each both as it came and unpacked. */
export async function storedSize(bundle: Bundle, layers: HostImage['layers']): Promise<number> {
  let total = 0;
  for (const layer of new Map(layers.map((one) => [one.sha256, one])).values()) {
    total += layer.size + (await unpackedSize(bundle, layer));
  }
  return total;
}

const printed = (bytes: Buffer): Script => sh`printf ${bytes.toString('hex').replace(/../g, '\\x$&')}`;

/**
 * Prints the archive. Each name leads straight to the manifest of the host's platform, so that the runtime looks for no
 * other. Docker's own store reads manifest.json, and containerd index.json.
 */
export async function printArchive(images: readonly HostImage[], staged: readonly BlobRef[]): Promise<Script> {
  const index = layout.ociIndex(images.map(({ name, manifest }) => ({ name, root: manifest, platforms: [] })));
  const forDocker = images.map(({ name, config, layers }) => ({
    Config: layout.blobPath(config),
    RepoTags: name.includes('@') ? [] : [name],
    Layers: layers.map(layout.blobPath),
  }));
  const texts = {
    [layout.LAYOUT_FILE]: layout.OCI_LAYOUT,
    [layout.INDEX_FILE]: JSON.stringify(index),
    'manifest.json': JSON.stringify(forDocker),
  };
  const padding = (size: number): Script => sh`head -c ${layout.paddingAfter(size)} /dev/zero`;
  const parts: Script[] = [];
  for (const [name, text] of Object.entries(texts)) {
    const size = Buffer.byteLength(text);
    parts.push(printed(await layout.tarHeader(name, size)), sh`printf %s ${text}`, padding(size));
  }
  for (const blob of uniqueBlobs(staged)) {
    const header = await layout.tarHeader(layout.blobPath(blob), blob.size);
    parts.push(printed(header), sh`cat ${stagedPath(blob)}`, padding(blob.size));
  }
  return sh`{
    ${lines(parts)}
    head -c ${layout.END_BYTES} /dev/zero
  }`;
}
