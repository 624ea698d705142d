// Fetches blobs into the work folder. A file gets its name only once it has its checksum.
import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { open, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { StepError } from '../../engine/errors.js';
import { partialPath } from '../../engine/transfer.js';
import type { Collector, Download } from '../collector.js';
import { totalSize, uniqueBlobs, type BlobRef } from '../contents.js';
import { publicUrl, sha256Of } from '../names.js';
import type { Bundle } from '../reader.js';
import { basic, causeOf, headerOf, NotThere, Passing, refusal, type Answer, type Web } from './web.js';
import type { WorkFolder } from './work-folder.js';

const AT_ONCE = 6;
const MB = 2 ** 20;
/** For what has neither a size nor a checksum, such as a repository's index. */
const LARGEST_UNKNOWN_BYTES = 1024 * MB;

type Checksum = NonNullable<Download['checksum']>;

/** One blob, from wherever `get` asks for it. */
export interface Wanted extends Pick<Download, 'sha256' | 'checksum' | 'size'> {
  /** As messages name it. */
  readonly what: string;
  readonly get: (headers: Record<string, string>) => Promise<Answer>;
}

export interface DownloadsOptions {
  readonly web: Web;
  readonly folder: WorkFolder;
  /** The bundle that the new one replaces. What it has is not downloaded again. */
  readonly earlier?: Bundle;
  readonly warn: (message: string) => void;
}

export class DownloadError extends StepError {
  readonly isNotThere: boolean;

  constructor(what: string, cause: unknown) {
    super(`cannot download ${what}: ${causeOf(cause)}`);
    this.isNotThere = cause instanceof NotThere;
  }
}

async function sizeOf(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.size ?? 0;
}

async function measure(path: string, algorithm = 'sha256'): Promise<BlobRef & Pick<Checksum, 'hex'>> {
  const hashes = new Map(['sha256', algorithm].map((name) => [name, createHash(name)]));
  let size = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: MB }) as AsyncIterable<Buffer>) {
    for (const hash of hashes.values()) hash.update(chunk);
    size += chunk.length;
  }
  const [sha256 = '', hex = sha256] = [...hashes.values()].map((hash) => hash.digest('hex'));
  return { sha256, size, hex };
}

export class Downloads implements Collector {
  /** The bytes that have come over the network, and those of known size that have not yet. */
  readonly progress = { received: 0, waiting: 0 };
  readonly #limit = pLimit(AT_ONCE);
  readonly #started = new Map<string, Promise<BlobRef>>();
  readonly #paths = new Map<string, string>();

  constructor(private readonly options: DownloadsOptions) {}

  fetch({ url, login, tls, what = publicUrl(url), ...expected }: Download): Promise<BlobRef> {
    const isPinned = (expected.sha256 ?? expected.checksum) !== undefined;
    const get: Wanted['get'] = (headers) =>
      this.options.web.get({ url, headers, authorization: basic(login), tls, isPinned });
    return this.obtain({ ...expected, what, get });
  }

  fetchIfThere(download: Download): Promise<BlobRef | undefined> {
    return this.fetch(download).catch((error: unknown) => {
      if (error instanceof DownloadError && error.isNotThere) return undefined;
      throw error;
    });
  }

  async add(bytes: Uint8Array): Promise<BlobRef> {
    const path = join(this.options.folder.scratch, randomUUID());
    await writeFile(path, bytes);
    return this.#keep(path, { sha256: sha256Of(bytes), size: bytes.length });
  }

  bytes(blob: BlobRef): Promise<Buffer> {
    return readFile(this.pathOf(blob));
  }

  read(blob: BlobRef): AsyncIterable<Uint8Array> {
    return createReadStream(this.pathOf(blob), { highWaterMark: MB });
  }

  warn(message: string): void {
    this.options.warn(message);
  }

  pathOf({ sha256 }: BlobRef): string {
    const path = this.#paths.get(sha256);
    if (path === undefined) throw new Error(`the blob ${sha256} was never fetched`);
    return path;
  }

  /** Refuses unless the disk has room to download what is missing of these, and to write them all once more. */
  async requireRoomFor(blobs: readonly BlobRef[]): Promise<void> {
    const { folder } = this.options;
    const all = uniqueBlobs(blobs);
    let needed = totalSize(all);
    for (const { sha256, size } of all.filter((blob) => !this.#paths.has(blob.sha256))) {
      const path = join(folder.blobs, `sha256-${sha256}`);
      needed += size - ((await sizeOf(path)) || (await sizeOf(partialPath(path))));
    }
    await folder.requireRoom(needed);
  }

  obtain(wanted: Wanted): Promise<BlobRef> {
    const given = wanted.sha256 === undefined ? wanted.checksum : { algorithm: 'sha256', hex: wanted.sha256 };
    const checksum = given && { algorithm: given.algorithm, hex: given.hex.toLowerCase() };
    const name = checksum ? `${checksum.algorithm}-${checksum.hex}` : randomUUID();
    // The checksum is a server's word, and becomes the name of a file.
    if (checksum && !/^[a-z0-9]+-[0-9a-f]{32,128}$/.test(name)) {
      return Promise.reject(new DownloadError(wanted.what, new Error('its checksum is not valid')));
    }
    let started = this.#started.get(name);
    if (!started) {
      const { blobs, scratch } = this.options.folder;
      const size = wanted.size ?? 0;
      this.progress.waiting += size;
      started = this.#limit(() => {
        this.progress.waiting -= size;
        return this.#obtain(wanted, join(checksum ? blobs : scratch, name), checksum);
      }).catch((error: unknown) => {
        // Another place may have the same blob.
        this.#started.delete(name);
        throw new DownloadError(wanted.what, error);
      });
      this.#started.set(name, started);
    }
    return started;
  }

  /** Resolves when no download writes to the folder any more. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#started.values());
  }

  #keep(path: string, { sha256, size }: BlobRef): BlobRef {
    this.#paths.set(sha256, path);
    return { sha256, size };
  }

  async #obtain(wanted: Wanted, path: string, checksum: Checksum | undefined): Promise<BlobRef> {
    const { web, earlier } = this.options;
    const partial = partialPath(path);
    let found = '';
    const accept = async (file: string): Promise<BlobRef | undefined> => {
      const measured = await measure(file, checksum?.algorithm);
      found = measured.hex;
      if (checksum && found !== checksum.hex) return rm(file).then(() => undefined);
      await rename(file, path);
      return this.#keep(path, measured);
    };

    let blob = existsSync(path) ? await accept(path) : undefined;
    const held = earlier?.contents.blobs.find(({ sha256 }) => sha256 === checksum?.hex);
    if (!blob && earlier && held) {
      await pipeline(earlier.stream(held).open(), createWriteStream(partial));
      blob = await accept(partial);
    }
    // What was resumed may have had a bad start, so only a download from the first byte can prove the server wrong.
    for (const resumes of checksum ? [true, false] : [false]) {
      if (blob) break;
      const state = { bytes: 0, wasResumed: false };
      await web.persist(
        wanted.what,
        () => this.#transfer(wanted, partial, resumes, state),
        () => state.bytes,
      );
      blob = await accept(partial);
      if (!state.wasResumed) break;
    }
    if (!blob) throw new Error(`its ${checksum?.algorithm} checksum is ${found}, not ${checksum?.hex}`);
    if (wanted.size !== undefined && wanted.size !== blob.size) {
      throw new Error(`it has ${blob.size} bytes, not ${wanted.size}`);
    }
    return blob;
  }

  async #transfer(
    { get, size, sha256, checksum }: Wanted,
    partial: string,
    resumes: boolean,
    state: { bytes: number; wasResumed: boolean },
  ): Promise<void> {
    const kept = resumes ? await sizeOf(partial) : 0;
    state.wasResumed ||= kept > 0;
    if (kept > 0 && kept >= (size ?? Infinity)) return;
    const answer = await get(kept > 0 ? { range: `bytes=${kept}-` } : {});
    const goesOn = answer.statusCode === 206 && headerOf(answer, 'content-range')?.startsWith(`bytes ${kept}-`);
    if (!goesOn && answer.statusCode !== 200) {
      await answer.body.dump();
      // There is nothing beyond what was kept, so its checksum decides.
      if (kept > 0 && [206, 416].includes(answer.statusCode)) return;
      throw refusal(answer);
    }

    const { progress } = this;
    const limit = size ?? ((sha256 ?? checksum) ? Infinity : LARGEST_UNKNOWN_BYTES);
    state.bytes = goesOn ? kept : 0;
    let left = (size ?? state.bytes + Number(headerOf(answer, 'content-length') ?? 0)) - state.bytes;
    progress.waiting += left;
    const file = await open(partial, goesOn ? 'a' : 'w');
    try {
      for await (const chunk of answer.body as AsyncIterable<Buffer>) {
        if (state.bytes + chunk.length > limit) throw new Error(`the server sends more than its ${limit} bytes`);
        await file.appendFile(chunk);
        state.bytes += chunk.length;
        progress.received += chunk.length;
        progress.waiting -= Math.min(left, chunk.length);
        left -= Math.min(left, chunk.length);
      }
    } finally {
      progress.waiting -= left;
      await file.close();
    }
    if (state.bytes < (size ?? 0)) throw new Passing(`the server sent only ${state.bytes} of its ${size} bytes`);
  }
}
