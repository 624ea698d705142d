import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { blobsOf, FORMAT, FORMAT_VERSION, contentsSchema, type BlobRef, type Holdings } from './contents.js';
import * as layout from './layout.js';
import { sha256Of } from './names.js';

export type BlobSource = (blob: BlobRef) => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

async function* archive(holdings: Holdings, provision: string, read: BlobSource): AsyncGenerator<Uint8Array> {
  const about = { format: FORMAT, version: FORMAT_VERSION, created: new Date().toISOString(), provision };
  // The schema drops any key that it does not name, so nothing rides along by mistake.
  const contents = contentsSchema.parse({ ...holdings, ...about, blobs: blobsOf(holdings) });
  const text = `${JSON.stringify(contents, undefined, 1)}\n`;
  const index = layout.bundleIndex(contents.images, sha256Of(text));
  const head = {
    [layout.CONTENTS_FILE]: text,
    [layout.LAYOUT_FILE]: layout.OCI_LAYOUT,
    [layout.INDEX_FILE]: JSON.stringify(index),
  };
  for (const [name, content] of Object.entries(head)) {
    const bytes = Buffer.from(content);
    yield* [await layout.tarHeader(name, bytes.length), bytes, Buffer.alloc(layout.paddingAfter(bytes.length))];
  }
  for (const blob of contents.blobs) {
    yield await layout.tarHeader(layout.blobPath(blob), blob.size);
    const hash = createHash('sha256');
    let size = 0;
    for await (const chunk of read(blob)) {
      hash.update(chunk);
      size += chunk.length;
      yield chunk;
    }
    if (size !== blob.size || hash.digest('hex') !== blob.sha256) {
      throw new Error(`the blob ${blob.sha256} has changed since it was fetched`);
    }
    yield Buffer.alloc(layout.paddingAfter(size));
  }
  yield Buffer.alloc(layout.END_BYTES);
}

/** Writes the archive through to the disk. `provision` is this program's version. */
export async function writeBundle(
  path: string,
  holdings: Holdings,
  provision: string,
  read: BlobSource,
): Promise<void> {
  await pipeline(archive(holdings, provision, read), createWriteStream(path, { highWaterMark: 2 ** 22 }));
  const handle = await open(path, 'r+');
  await handle.sync().finally(() => handle.close());
}
