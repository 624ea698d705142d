// Where things lie in the archive. Each member has one header, so the list of blobs gives every offset.
import type { BlobRef, BundledImage } from './contents.js';

export const BLOCK = 512;
/** Two empty blocks end a tar archive. */
export const END_BYTES = 2 * BLOCK;

export const CONTENTS_FILE = 'bundle.json';
export const LAYOUT_FILE = 'oci-layout';
export const INDEX_FILE = 'index.json';
export const OCI_LAYOUT = '{"imageLayoutVersion":"1.0.0"}';
/** The annotation of index.json that has the checksum of bundle.json. */
const CONTENTS_CHECKSUM = 'provision.bundle.sha256';

export const blobPath = ({ sha256 }: BlobRef): string => `blobs/sha256/${sha256}`;
export const paddingAfter = (size: number): number => (BLOCK - (size % BLOCK)) % BLOCK;
export const memberBytes = (size: number): number => BLOCK + size + paddingAfter(size);

/** An index.json that gives each image its name, in the annotations that skopeo and containerd read. */
export function ociIndex(images: readonly BundledImage[]): object {
  const manifests = images.map(({ name, root }) => ({
    mediaType: root.mediaType,
    digest: `sha256:${root.sha256}`,
    size: root.size,
    annotations: { 'org.opencontainers.image.ref.name': name, 'io.containerd.image.name': name },
  }));
  const mediaType = 'application/vnd.oci.image.index.v1+json';
  return { schemaVersion: 2, mediaType, manifests };
}

/** A bundle's own index.json. `sha256` is the checksum of its bundle.json. */
export function bundleIndex(images: readonly BundledImage[], sha256: string): object {
  const listed = images.map((image) => ({ ...image, root: image.wrapper ?? image.root }));
  return { ...ociIndex(listed), annotations: { [CONTENTS_CHECKSUM]: sha256 } };
}

/** The block before a file of a tar archive. The library is loaded only by runs that have a bundle. */
export async function tarHeader(path: string, size: number): Promise<Buffer> {
  const { Header } = await import('tar/header');
  const block = Buffer.alloc(BLOCK);
  new Header({ path, size, type: 'File', mode: 0o644, uid: 0, gid: 0, mtime: new Date(0) }).encode(block);
  return block;
}

/** Undefined for a block that is no header of a file. */
export async function parseTarHeader(block: Buffer): Promise<{ path: string; size: number } | undefined> {
  const { Header } = await import('tar/header');
  try {
    const { cksumValid, path, size } = new Header(block);
    return cksumValid && path !== undefined && size !== undefined ? { path, size } : undefined;
  } catch {
    return undefined;
  }
}
