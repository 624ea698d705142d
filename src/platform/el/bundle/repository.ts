// One repository, as the maker of a bundle reads it.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Collector, Download } from '../../../bundle/collector.js';
import type { BlobRef, BundledRepository } from '../../../bundle/contents.js';
import { publicUrl } from '../../../bundle/names.js';
import { InputError } from '../../../inventory/errors.js';
import { describeFileError } from '../../../inventory/text-file.js';
import { decompressed } from '../../offline/decompress.js';
import { fileNameOf } from './package.js';
import { addFiles, readPrimary, readRepomd, type Listed, type Located } from './read-repodata.js';
import type { Source } from './sources.js';
import { repodataOf } from './write-repodata.js';

const REPOMD = 'repodata/repomd.xml';
const ARMORED_KEY = /-----BEGIN PGP PUBLIC KEY BLOCK-----/;

export class Repository {
  packages: readonly Listed[] = [];
  #lists = new Map<string, Located>();

  constructor(
    readonly source: Source,
    private readonly collector: Collector,
  ) {}

  async exists(): Promise<boolean> {
    return (await this.collector.fetchIfThere(this.#download(this.#url(REPOMD)))) !== undefined;
  }

  async load(keep: (listed: Listed) => boolean): Promise<this> {
    this.#lists = await this.#read({ path: REPOMD }, readRepomd);
    const primary = this.#lists.get('primary');
    if (!primary) throw new InputError(`${this.#title} is no RPM repository: its ${REPOMD} names no list of packages`);
    this.packages = await this.#read(primary, (bytes) => readPrimary(bytes, keep));
    return this;
  }

  async modules(): Promise<string> {
    const list = this.#lists.get('modules');
    return list ? this.#read(list, text) : '';
  }

  async addFiles(paths: ReadonlySet<string>): Promise<void> {
    const list = this.#lists.get('filelists');
    if (list) await this.#read(list, (bytes) => addFiles(bytes, this.packages, paths));
  }

  /** Fetches these packages and the keys, as a repository of their own. */
  async bundled(packages: readonly Listed[]): Promise<BundledRepository> {
    const { id, url, keys, shownAs } = this.source;
    const fetched = await Promise.all(
      packages.map(async (listed) => {
        const blob = await this.#fetch(this.#url(listed.path), listed);
        const checksum = { algorithm: 'sha256', hex: blob.sha256 };
        const path = `Packages/${fileNameOf(listed).replace(/[^\w.+~-]/g, '_')}.rpm`;
        return { blob, listed: { ...listed, path, checksum, size: blob.size } };
      }),
    );
    const repodata = [...repodataOf(fetched.map(({ listed }) => listed))];
    return {
      id,
      url: shownAs ?? publicUrl(url),
      details: {},
      keys: await Promise.all(keys.map(async (key) => ({ ...(await this.#key(key)), url: shownAs ?? publicUrl(key) }))),
      metadata: await Promise.all(
        repodata.map(async ([path, bytes]) => ({ ...(await this.collector.add(bytes)), path })),
      ),
      packages: fetched.map(({ blob, listed: { path, name, evr, arch } }) => ({
        ...blob,
        path,
        name,
        version: evr,
        architecture: arch,
      })),
    };
  }

  get #title(): string {
    return `the repository ${this.source.id} at ${this.source.shownAs ?? publicUrl(this.source.url)}`;
  }

  /** A query, which may hold a token, goes to every file, as it does with dnf. S3 would read a plain `+` as a space. */
  #url(path: string): string {
    const url = new URL(this.source.url);
    url.pathname = `${url.pathname.replace(/\/+$/, '')}/${path.replaceAll('+', '%2B')}`;
    return url.href;
  }

  #download(url: string, { checksum, size }: Partial<Located> = {}): Download {
    const { login, tls, shownAs } = this.source;
    const isOwn = new URL(url).origin === new URL(this.source.url).origin;
    const digest = checksum?.algorithm === 'sha256' ? { sha256: checksum.hex } : { checksum };
    const what = shownAs && `${posix.basename(new URL(url).pathname)} of ${this.#title}`;
    return { url, what, size, ...digest, ...(isOwn && { login, tls }) };
  }

  async #fetch(url: string, file: Partial<Located> = {}): Promise<BlobRef> {
    if (!url.startsWith('file:')) return this.collector.fetch(this.#download(url, file));
    const fault = (why: string): InputError => new InputError(`cannot use ${url} for ${this.#title}: ${why}`);
    const bytes = await readFile(new URL(url)).catch((error: unknown) =>
      Promise.reject(fault(describeFileError(error))),
    );
    const { checksum } = file;
    if (checksum && createHash(checksum.algorithm).update(bytes).digest('hex') !== checksum.hex) {
      throw fault('its checksum is not the one that the repository lists');
    }
    return this.collector.add(bytes);
  }

  async #read<T>(file: Located, reader: (bytes: AsyncIterable<Uint8Array>) => Promise<T>): Promise<T> {
    const blob = await this.#fetch(this.#url(file.path), file);
    return reader(decompressed(file.path, this.collector.read(blob))).catch((error: Error) => {
      throw new InputError(`cannot read ${file.path} of ${this.#title}: ${error.message}`);
    });
  }

  /** A proxy's login page would otherwise pass for a key, and fail only where there is no network to mend it. */
  async #key(url: string): Promise<BlobRef> {
    const blob = await this.#fetch(url);
    if (ARMORED_KEY.test((await this.collector.bytes(blob)).toString())) return blob;
    throw new InputError(`the gpgkey of ${this.#title} is not a public key in ASCII armor`);
  }
}
