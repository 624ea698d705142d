// Lists an archive on the controller, so that a plan sends nothing.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { crc32, createGunzip } from 'node:zlib';
import type { ReadEntry } from 'tar';
import type { Entry } from 'yauzl';
import type { FleetReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { getOrAdd } from '../../inventory/data.js';
import { describeFileError } from '../../inventory/text-file.js';
import { NOT_FOUND, startProgram } from '../../programs.js';
import { formatOf, MAGIC_BYTES, MOST_MEMBERS, type Format, type Listing, type Member } from './members.js';
import { ZIP_OPTIONS, zipMembers } from './zip.js';

const TYPES: Partial<Record<ReadEntry['type'], Member['type']>> = {
  File: 'file',
  OldFile: 'file',
  ContiguousFile: 'file',
  Directory: 'directory',
  SymbolicLink: 'symlink',
  Link: 'hard link',
};

async function readZip(file: string): Promise<Member[]> {
  const digest = async (bytes: Readable, entry: Entry): Promise<string> => {
    const hash = createHash('sha256');
    let check = 0;
    for await (const chunk of bytes as AsyncIterable<Buffer>) {
      hash.update(chunk);
      check = crc32(chunk, check);
    }
    if (check !== entry.crc32) throw new Error(`${entry.fileNameRaw.toString()} is damaged`);
    return hash.digest('hex');
  };
  const zip = await (await import('yauzl')).openPromise(file, ZIP_OPTIONS);
  return zipMembers(zip, digest).finally(() => zip.close());
}

/** Node has no xz or bzip2, and zstd only in its latest releases. */
async function* decompressed(file: string, program: Format): AsyncGenerator<Buffer> {
  const child = startProgram([program, '-dc', '--', file], { stdio: ['ignore', 'pipe', 'ignore'] });
  const ended = once(child, 'close') as Promise<[number | null]>;
  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    const [code] = await ended;
    if (code === NOT_FOUND) throw new Error(`install ${program} on this machine to read it`);
    if (code !== 0) throw new Error(`${program} finds it damaged`);
  } finally {
    child.kill();
  }
}

async function readTar(file: string, format: Format): Promise<Member[]> {
  const { Parser } = await import('tar');
  const members: Member[] = [];
  const parser = new Parser({ strict: true });
  const sparse = ({ path }: ReadEntry): void =>
    parser.abort(new Error(`${path} is sparse or of an unknown type; pack it as a plain file`));
  parser.on('ignoredEntry', sparse);
  parser.on('entry', (entry: ReadEntry) => {
    const { path: name, size, mode = 0o644, linkpath: target } = entry;
    const type = TYPES[entry.type] ?? 'special file';
    if (/(^|\/)GNUSparseFile\.\d+\//.test(name)) return sparse(entry);
    if (members.length >= MOST_MEMBERS) return parser.abort(new Error(`it holds more than ${MOST_MEMBERS} items`));
    const hash = createHash('sha256');
    entry.on('end', () => members.push({ name, type, mode, size, target, sha256: hash.digest('hex') }));
    entry.on('data', (chunk) => hash.update(chunk));
  });
  const into = parser as unknown as NodeJS.WritableStream;
  if (format === 'gzip') await pipeline(createReadStream(file), createGunzip(), into);
  else await pipeline(format === 'tar' ? createReadStream(file) : Readable.from(decompressed(file, format)), into);
  return members;
}

async function readListing(file: string): Promise<Listing> {
  try {
    const format = formatOf((await buffer(createReadStream(file, { end: MAGIC_BYTES - 1 }))).toString('hex'));
    return { format, members: await (format === 'zip' ? readZip(file) : readTar(file, format)) };
  } catch (error) {
    throw new StepError(`cannot read ${file} as a tar or zip file: ${describeFileError(error)}`);
  }
}

const listings = (): Map<string, Promise<Listing>> => new Map();

export function localListing(fleet: FleetReader, file: string): Promise<Listing> {
  return getOrAdd(fleet.once(listings), file, () => readListing(file));
}
