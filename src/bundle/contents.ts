// What bundle.json says. docs/bundle-format.md describes it.
import * as z from 'zod';

export const FORMAT = 'provision-bundle';
export const FORMAT_VERSION = 1;

const sha256 = z.string().regex(/^[0-9a-f]{64}$/);
const blob = z.object({ sha256, size: z.int().nonnegative() });

/** As `uname -m` prints it. */
const architecture = z.enum(['x86_64', 'aarch64']);

const descriptor = blob.extend({ mediaType: z.string() });

const image = z.object({
  /** In full, as containerd names it: `docker.io/library/busybox:1.37.0`. */
  name: z.string(),
  /** What the registry gave for that name, unchanged, so that its digest holds. An index may list absent platforms. */
  root: descriptor,
  /** An OCI index of the same manifests, if the root is in Docker's format, which skopeo refuses in index.json. */
  wrapper: descriptor.optional(),
  platforms: z.array(
    z.object({
      architecture,
      /** The indexes between the root and the manifest. Nearly always there are none. */
      indexes: z.array(blob),
      manifest: descriptor,
      config: descriptor,
      layers: z.array(descriptor),
    }),
  ),
});

/** `url` has neither login nor query, as those may be secret. */
const file = blob.extend({ url: z.string() });

/** `repo` and `chart` are as the inventory has them. The blob is the chart's .tgz. */
const chart = blob.extend({ repo: z.string().optional(), chart: z.string(), version: z.string() });

/** `path` starts at the repository's URL. */
const repositoryFile = blob.extend({ path: z.string() });

const repository = z.object({
  id: z.string(),
  url: z.string(),
  /** What else the OS family must know of it, such as an apt suite. */
  details: z.record(z.string(), z.string()).default({}),
  keys: z.array(blob.extend({ url: z.string() })),
  metadata: z.array(repositoryFile),
  packages: z.array(repositoryFile.extend({ name: z.string(), version: z.string(), architecture: z.string() })),
});

/** `os` is as `--os` takes it, without the architecture: `rocky:9`. */
const system = z.object({ os: z.string(), architecture, repositories: z.array(repository) });

export const contentsSchema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(FORMAT_VERSION),
  created: z.string(),
  /** The version of provision that made it. */
  provision: z.string(),
  /** The full version, such as 1.34.3, and the images of its kubeadm. Absent if the inventory had no cluster. */
  kubernetes: z.object({ version: z.string(), images: z.array(z.string()) }).optional(),
  /** The images that each Helm release names when it is rendered. `name` is `NAMESPACE/NAME`. */
  releases: z.array(z.object({ name: z.string(), images: z.array(z.string()) })),
  systems: z.array(system),
  images: z.array(image),
  files: z.array(file),
  charts: z.array(chart),
  /** Each blob once, in the order in which the archive has them. */
  blobs: z.array(blob),
});

export type Contents = z.output<typeof contentsSchema>;
export type Architecture = z.output<typeof architecture>;
export type BlobRef = z.output<typeof blob>;
export type Descriptor = z.output<typeof descriptor>;
export type BundledImage = z.output<typeof image>;
export type ImagePlatform = BundledImage['platforms'][number];
export type BundledFile = z.output<typeof file>;
export type BundledChart = z.output<typeof chart>;
export type BundledRepository = z.output<typeof repository>;
export type BundledPackage = BundledRepository['packages'][number];
export type BundledSystem = z.output<typeof system>;

/** What a bundle holds, without what its writer adds. */
export type Holdings = Pick<Contents, 'kubernetes' | 'releases' | 'systems' | 'images' | 'files' | 'charts'>;

/** As images name each architecture. */
export const OCI_ARCHITECTURES: Readonly<Record<Architecture, string>> = { x86_64: 'amd64', aarch64: 'arm64' };

export function uniqueBlobs(blobs: readonly BlobRef[]): BlobRef[] {
  return [...new Map(blobs.map(({ sha256, size }) => [sha256, { sha256, size }])).values()];
}

/** All that a host of one architecture needs of an image, or without one, all that the bundle has of it. */
export function blobsOfImage({ root, platforms }: BundledImage, wanted?: string): BlobRef[] {
  const chosen = platforms.filter(({ architecture }) => wanted === undefined || architecture === wanted);
  const parts = chosen.flatMap(({ indexes, manifest, config, layers }) => [...indexes, manifest, config, ...layers]);
  return uniqueBlobs([root, ...parts]);
}

export function blobsOf({ systems, images, files, charts }: Holdings): BlobRef[] {
  const repositories = systems.flatMap((one) => one.repositories);
  return uniqueBlobs([
    ...repositories.flatMap(({ keys, metadata, packages }) => [...keys, ...metadata, ...packages]),
    ...files,
    ...charts,
    ...images.flatMap((one) => [...blobsOfImage(one), ...(one.wrapper ? [one.wrapper] : [])]),
  ]);
}

export function totalSize(blobs: readonly BlobRef[]): number {
  return blobs.reduce((sum, { size }) => sum + size, 0);
}
