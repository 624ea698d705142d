import { PassThrough, pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';

type Bytes = AsyncIterable<Uint8Array>;

/** Small pieces keep small what each of them unpacks to. */
const PIECE_BYTES = 2 ** 14;

function through(bytes: Bytes, stream: NodeJS.ReadWriteStream): Bytes {
  // An error ends the last stream too, and so reaches its reader.
  return pipeline(Readable.from(bytes), stream, new PassThrough(), () => undefined);
}

/** Node.js has zstd of its own only from version 22. */
async function* unzstd(bytes: Bytes): Bytes {
  const { Decompress } = await import('fzstd');
  const ready: Uint8Array[] = [];
  const decoder = new Decompress((chunk) => ready.push(chunk));
  for await (const chunk of bytes) {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
      decoder.push(Uint8Array.from(chunk.subarray(at, at + PIECE_BYTES)));
      yield* ready.splice(0);
    }
  }
  decoder.push(new Uint8Array(), true);
  yield* ready;
}

/** Unpacks a file of repodata/ by the ending of its name, as dnf does. */
export async function* decompressed(name: string, bytes: Bytes): Bytes {
  if (name.endsWith('.gz')) yield* through(bytes, createGunzip());
  else if (name.endsWith('.zst')) yield* unzstd(bytes);
  else if (name.endsWith('.bz2')) yield* through(bytes, (await import('unbzip2-stream')).default());
  else if (name.endsWith('.xz')) {
    const { XzReadableStream } = (await import('xz-decompress')).default;
    yield* new XzReadableStream(Readable.toWeb(Readable.from(bytes)) as ReadableStream<Uint8Array>);
  } else yield* bytes;
}
