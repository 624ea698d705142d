// From an image's name to its blobs, for each architecture.
import * as z from 'zod';
import { OCI_ARCHITECTURES } from '../contents.js';
import type { Architecture, BlobRef, BundledImage, Descriptor, ImagePlatform } from '../contents.js';
import { fullImageName, parseImage, type ImageName } from '../names.js';
import { DownloadError, type Downloads } from './downloads.js';
import { OCI_INDEX, OCI_MANIFEST, parseJson, type Repository } from './registry.js';

const DEEPEST_INDEX = 3;
const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
/** The variants that every processor of that architecture runs. */
const BASE_VARIANTS: Readonly<Record<Architecture, string>> = { x86_64: 'v1', aarch64: 'v8' };

const platformSchema = z.object({ os: z.string(), architecture: z.string(), variant: z.string().optional() });
const descriptorSchema = z
  .object({
    mediaType: z.string(),
    digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
    size: z.int().nonnegative(),
    platform: platformSchema.optional(),
  })
  .transform(({ digest, ...rest }) => ({ ...rest, sha256: digest.slice(-64) }));
const manifestSchema = z.union([
  z.object({ mediaType: z.string().default(OCI_INDEX), manifests: z.array(descriptorSchema) }),
  z.object({
    mediaType: z.string().default(OCI_MANIFEST),
    config: descriptorSchema,
    layers: z.array(descriptorSchema),
  }),
]);

type Platform = z.output<typeof platformSchema>;
type Manifest = z.output<typeof manifestSchema> & { readonly own: Descriptor };

/** An image whose manifests are read. Its layers may be gigabytes, so they are fetched once all images are known to be there. */
export interface FoundImage {
  readonly image: BundledImage;
  readonly fetchLayers: () => Promise<unknown>;
}

function isFor(architecture: Architecture, platform: Platform | undefined): boolean {
  return platform?.os === 'linux' && platform.architecture === OCI_ARCHITECTURES[architecture];
}

async function readManifest(
  downloads: Downloads,
  from: Repository,
  reference: string,
  what: string,
): Promise<Manifest> {
  const bytes = await from.manifest(reference, what);
  const manifest = parseJson(manifestSchema, bytes);
  if (!manifest) throw new Error("its manifest is in neither OCI's format nor Docker's second");
  return { ...manifest, own: { ...(await downloads.add(bytes)), mediaType: manifest.mediaType } };
}

function referenceOf({ registry, repository, tag, digest }: ImageName): string {
  const isValid =
    URL.canParse(`https://${registry}`) &&
    /^[a-z0-9][a-z0-9._-]*(\/[a-z0-9][a-z0-9._-]*)*$/.test(repository) &&
    (digest === undefined ? /^\w[\w.-]{0,127}$/.test(tag ?? '') : /^sha256:[0-9a-f]{64}$/.test(digest));
  if (!isValid) throw new Error('that is not the name of an image');
  return digest ?? tag ?? '';
}

function indexOf(platforms: readonly ImagePlatform[]): Buffer {
  const manifests = platforms.map(({ architecture, manifest: { mediaType, sha256, size } }) => ({
    mediaType,
    digest: `sha256:${sha256}`,
    size,
    platform: { os: 'linux', architecture: OCI_ARCHITECTURES[architecture] },
  }));
  return Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: OCI_INDEX, manifests }));
}

export class Images {
  constructor(
    private readonly downloads: Downloads,
    private readonly repositoryOf: (name: ImageName) => Repository,
  ) {}

  /** The result has those of the architectures for which the image is built, which may be none. */
  async find(written: string, architectures: readonly Architecture[]): Promise<FoundImage> {
    const { downloads } = this;
    const name = fullImageName(written);
    const what = `the image ${name}`;
    try {
      const reference = referenceOf(parseImage(name));
      const from = this.repositoryOf(parseImage(name));
      const root = await readManifest(downloads, from, reference, what);
      const platforms: ImagePlatform[] = [];
      for (const architecture of architectures) {
        const found = await this.#platform(from, what, architecture, [root]);
        if (found) platforms.push(found);
      }
      const isOci = [OCI_INDEX, OCI_MANIFEST].includes(root.mediaType);
      const wrapper = isOci ? undefined : { ...(await downloads.add(indexOf(platforms))), mediaType: OCI_INDEX };
      const image = { name, root: root.own, wrapper, platforms };
      const layers = platforms.flatMap((platform) => platform.layers);
      return { image, fetchLayers: () => Promise.all(layers.map((blob) => downloads.obtain(from.blob(blob, what)))) };
    } catch (error) {
      throw error instanceof DownloadError ? error : new DownloadError(what, error);
    }
  }

  /** `chain` leads from the root to the manifest to look into. `isKnown` if an index has vouched for its platform. */
  async #platform(
    from: Repository,
    what: string,
    architecture: Architecture,
    chain: readonly Manifest[],
    isKnown = false,
  ): Promise<ImagePlatform | undefined> {
    const last = chain.at(-1);
    if (!last || chain.length > DEEPEST_INDEX + 1) return undefined;
    if ('config' in last) {
      const { own, config, layers } = last;
      const blob = await this.downloads.obtain(from.blob(config, what));
      if (!isKnown && !isFor(architecture, parseJson(platformSchema, await this.downloads.bytes(blob))))
        return undefined;
      return { architecture, indexes: chain.slice(1, -1).map((index) => index.own), manifest: own, config, layers };
    }
    const isBase = ({ variant }: Partial<Platform> = {}): boolean =>
      !variant || variant === BASE_VARIANTS[architecture];
    const named = last.manifests.filter(({ platform }) => isFor(architecture, platform));
    const candidates = [
      ...named.filter(({ platform }) => isBase(platform)),
      ...named.filter(({ platform }) => !isBase(platform)),
      ...last.manifests.filter(({ platform }) => !platform),
    ];
    for (const { sha256, platform } of candidates) {
      const next = await readManifest(this.downloads, from, `sha256:${sha256}`, what);
      const found = await this.#platform(from, what, architecture, [...chain, next], platform !== undefined);
      if (found) return found;
    }
    return undefined;
  }
}

/** The .tgz of a Helm chart that lies in a registry. */
export async function fetchOciChart(
  downloads: Downloads,
  from: Repository,
  reference: string,
  what: string,
): Promise<BlobRef> {
  const manifest = await readManifest(downloads, from, reference, what).catch((error: unknown) => {
    throw new DownloadError(what, error);
  });
  const layer = 'layers' in manifest ? manifest.layers.find(({ mediaType }) => mediaType === CHART_LAYER) : undefined;
  if (!layer) throw new DownloadError(what, new Error('it is not a Helm chart'));
  return downloads.obtain(from.blob(layer, what));
}
