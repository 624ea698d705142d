// Reads a bundle in place. Nothing is unpacked, and no handle stays open between reads.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { Stream } from '../engine/transfer.js';
import type { InputError } from '../inventory/errors.js';
import type { BlobRef, BundledChart, BundledFile, BundledImage, BundledSystem, Contents } from './contents.js';
import { damaged, readHead } from './head.js';
import { BLOCK, blobPath, parseTarHeader } from './layout.js';
import { labelsOf } from './labels.js';
import { chartKey, fullImageName, sha256Of, type ChartName } from './names.js';

const MB = 2 ** 20;
const MOST_NAMED = 20;

/** A part of a file on this machine. */
export interface FileRange {
  readonly path: string;
  readonly offset: number;
  readonly size: number;
}

export class Bundle {
  readonly #offsets: ReadonlyMap<string, number>;
  #verified: Promise<void> | undefined;

  private constructor(
    readonly path: string,
    readonly contents: Contents,
    /** The checksum of bundle.json, which stands for the whole bundle. */
    readonly sha256: string,
    offsets: ReadonlyMap<string, number>,
  ) {
    this.#offsets = offsets;
  }

  /** Checks the index and the length, but not the blobs. A file that is no whole bundle throws an InputError. */
  static async open(path: string): Promise<Bundle> {
    const { contents, sha256, offsets } = await readHead(path);
    return new Bundle(path, contents, sha256, offsets);
  }

  /** By any spelling of its name. */
  image(name: string): BundledImage | undefined {
    const wanted = fullImageName(name);
    return this.contents.images.find((image) => image.name === wanted);
  }

  /** By its checksum, as a copy from another URL is as good. */
  file({ sha256 }: { readonly sha256: string }): BundledFile | undefined {
    return this.contents.files.find((file) => file.sha256 === sha256);
  }

  chart(name: ChartName): BundledChart | undefined {
    const { repo, chart, version } = chartKey(name);
    return this.contents.charts.find((one) => one.repo === repo && one.chart === chart && one.version === version);
  }

  system(os: string, architecture: string): BundledSystem | undefined {
    return this.contents.systems.find((system) => system.os === os && system.architecture === architecture);
  }

  has({ sha256 }: Pick<BlobRef, 'sha256'>): boolean {
    return this.#offsets.has(sha256);
  }

  range({ sha256, size }: BlobRef): FileRange {
    const offset = this.#offsets.get(sha256);
    if (offset === undefined) throw new Error(`${this.path} has no blob ${sha256}`);
    return { path: this.path, offset, size };
  }

  /** `name` is what progress calls it. The reader of the stream checks its checksum. */
  stream(blob: BlobRef, name = blob.sha256.slice(0, 12)): Stream {
    const { offset, size } = this.range(blob);
    const { path } = this;
    async function* chunks(): AsyncGenerator<Uint8Array> {
      if (size > 0) yield* createReadStream(path, { start: offset, end: offset + size - 1, highWaterMark: MB });
    }
    return { path: name, size, sha256: blob.sha256, open: chunks };
  }

  /** For what is small enough to hold. It is checked. */
  async bytes(blob: BlobRef): Promise<Buffer> {
    const bytes = await buffer(this.stream(blob).open());
    if (sha256Of(bytes) !== blob.sha256) throw this.#damage([blob]);
    return bytes;
  }

  /** Checks every blob, once however often it is called. Damage throws an InputError that lists what it has hit. */
  verify(): Promise<void> {
    return (this.#verified ??= this.#verify());
  }

  async #verify(): Promise<void> {
    const handle = await open(this.path);
    const piece = Buffer.allocUnsafe(4 * MB);
    const read = async (at: number, length: number): Promise<Buffer> =>
      piece.subarray(0, (await handle.read(piece, 0, Math.min(length, piece.length), at)).bytesRead);
    const isWhole = async (blob: BlobRef): Promise<boolean> => {
      const { offset, size } = this.range(blob);
      const header = await parseTarHeader(await read(offset - BLOCK, BLOCK));
      const hash = createHash('sha256');
      for (let done = 0; done < size; done += piece.length) hash.update(await read(offset + done, size - done));
      return header?.path === blobPath(blob) && header.size === size && hash.digest('hex') === blob.sha256;
    };
    const broken: BlobRef[] = [];
    try {
      for (const blob of this.contents.blobs) if (!(await isWhole(blob))) broken.push(blob);
    } finally {
      await handle.close();
    }
    if (broken.length > 0) throw this.#damage(broken);
  }

  #damage(blobs: readonly BlobRef[]): InputError {
    const labels = labelsOf(this.contents, blobs);
    const more = labels.length > MOST_NAMED ? `, and ${labels.length - MOST_NAMED} more` : '';
    return damaged(this.path, `the checksum is wrong for ${labels.slice(0, MOST_NAMED).join(', ')}${more}`);
  }
}
