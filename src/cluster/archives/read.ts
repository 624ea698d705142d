// Reads an archive on this machine as a stream, as it can be larger than the memory.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { linesOf } from '../../facts/text.js';
import { inputError } from '../../inventory/errors.js';
import { describeFileError } from '../../inventory/text-file.js';
import { decrypt, type Bytes } from './encryption.js';

const LARGEST_TEXT_BYTES = 2 ** 22;
const AGE_START = 'age-encryption.org/';
const ARMOR_START = '-----BEGIN AGE ENCR';

/** An archive on this machine, and the keys that may open it. */
export interface ArchiveSource {
  readonly file: string;
  readonly identities?: readonly string[];
}

/** The size and checksum of an archive without its encryption. */
export interface Measured {
  readonly size: number;
  readonly sha256: string;
}

export interface Contents extends Measured {
  /** The size of all its files. */
  readonly unpackedBytes: number;
  /** The SHA-256 of each file. */
  readonly digests: ReadonlyMap<string, string>;
  readonly texts: ReadonlyMap<string, string>;
}

/** The archive's bytes, decrypted if need be. No plain copy is written to disk. */
export async function* plainBytes({ file, identities = [] }: ArchiveSource): AsyncGenerator<Uint8Array> {
  const start = (await buffer(createReadStream(file, { end: AGE_START.length - 1 }))).toString('latin1');
  if (start === ARMOR_START) throw new Error("it is in age's text form; open it with `age --decrypt` first");
  if (start === AGE_START && identities.length === 0) {
    throw new Error('it is encrypted; name the file with its secret key: --identity FILE');
  }
  const stream = createReadStream(file, { highWaterMark: 2 ** 18 });
  try {
    yield* start === AGE_START ? decrypt(stream, identities) : stream;
  } finally {
    stream.destroy();
  }
}

/** Reads a tar file to its end. Of the files named in `texts` it keeps the content too. */
export async function scanTar(bytes: Bytes, layout: { gzip: boolean; texts: readonly string[] }): Promise<Contents> {
  const { Parser } = await import('tar');
  const [digests, texts] = [new Map<string, string>(), new Map<string, string>()];
  const unexpected: string[] = [];
  let unpackedBytes = 0;
  const parser = new Parser({
    strict: true,
    onReadEntry(entry) {
      const { path, type, size } = entry;
      unpackedBytes += size;
      // The archive is unpacked as root, so no entry may lead out of its folder.
      const isPlain = (type === 'File' || type === 'Directory') && !/^\/|(^|\/)\.\.(\/|$)/.test(path);
      if (!isPlain || digests.has(path)) unexpected.push(path);
      const [hash, chunks] = [createHash('sha256'), [] as Buffer[]];
      const isText = layout.texts.includes(path) && size <= LARGEST_TEXT_BYTES;
      entry.on('data', (chunk: Buffer) => {
        hash.update(chunk);
        if (isText) chunks.push(chunk);
      });
      entry.on('end', () => {
        if (type === 'File') digests.set(path, hash.digest('hex'));
        if (isText) texts.set(path, Buffer.concat(chunks).toString());
      });
    },
  });
  const whole = createHash('sha256');
  let size = 0;
  async function* measured(): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) {
      whole.update(chunk);
      size += chunk.length;
      yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    }
  }
  // tar's parser ends at once, which `pipeline` misses unless a stream comes before it.
  await pipeline(measured, layout.gzip ? createGunzip({ chunkSize: 2 ** 18 }) : new PassThrough(), parser);
  if (unexpected.length > 0) throw new Error(`it holds ${JSON.stringify(unexpected[0])}, which no backup does`);
  return { size, sha256: whole.digest('hex'), unpackedBytes, digests, texts };
}

/** Throws unless the archive holds the `needed` files, and just those that `sumsFile`, from sha256sum, lists. */
export function checkSums({ digests, texts }: Contents, sumsFile: string, needed: readonly string[]): void {
  const sums = new Map(linesOf(texts.get(sumsFile) ?? '').map((line) => [line.slice(66), line.slice(0, 64)]));
  const lacking = [sumsFile, ...needed, ...sums.keys()].find((name) => !digests.has(name));
  if (lacking) throw new Error(`it lacks ${lacking}`);
  const [altered] = [...digests].find(([name, digest]) => name !== sumsFile && sums.get(name) !== digest) ?? [];
  if (altered) throw new Error(`${altered} does not match its checksum`);
}

export function whyUnusable(error: unknown): string {
  const { code = '', message, syscall } = error as NodeJS.ErrnoException;
  const isCut = code === 'Z_BUF_ERROR' || /^TAR_.*Truncated/.test(message);
  const damage = isCut ? 'it is truncated' : /^(Z|TAR)_/.test(code) && 'it is damaged, or no archive';
  return syscall ? describeFileError(error) : damage ? `${damage} (${message})` : message;
}

/** Has `inspect` read the archive to its end. Whatever that throws becomes an InputError which names the file. */
export async function inspectArchive<T>(source: ArchiveSource, inspect: (bytes: Bytes) => Promise<T>): Promise<T> {
  try {
    return await inspect(plainBytes(source));
  } catch (error) {
    throw inputError({ file: source.file }, `this backup cannot be used: ${whyUnusable(error)}`);
  }
}
