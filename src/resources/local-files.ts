// Files on the controller that go to hosts. Each is read once a run, however many hosts get it.
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { FleetReader } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import { fileSha256 } from '../engine/transfer.js';
import { getOrAdd } from '../inventory/data.js';
import { describeFileError } from '../inventory/text-file.js';
import { sha256 } from './replace-file.js';

/** Up to this size a file is sent whole, and has a diff of its lines. */
const SMALL_BYTES = 2 ** 20;
const MOST_ITEMS = 20_000;

export interface LocalFile {
  readonly file: string;
  readonly size: number;
  readonly sha256: string;
  readonly isProgram: boolean;
  /** Only of a small file. */
  readonly content?: Buffer;
}

/** A file, or a folder's content by relative path. A folder comes before what is in it. */
export type LocalSource = LocalFile | Map<string, LocalFile | 'directory'>;

async function orExplain<T>(path: string, reading: Promise<T>): Promise<T> {
  return reading.catch((error: unknown) => {
    throw error instanceof StepError ? error : new StepError(`${path}: ${describeFileError(error)}`);
  });
}

async function describe(file: string, { size, mode }: { size: number; mode: number }): Promise<LocalFile> {
  const isProgram = (mode & 0o100) !== 0;
  if (size > SMALL_BYTES) return { file, size, isProgram, sha256: await fileSha256(file) };
  const content = await readFile(file);
  return { file, size: content.length, isProgram, sha256: sha256(content), content };
}

async function readSource(source: string): Promise<LocalSource> {
  const items = new Map<string, LocalFile | 'directory'>();
  const visit = async (path: string, above: readonly string[]): Promise<LocalFile | undefined> => {
    const full = join(source, path);
    const stats = await stat(full);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error('this is neither a file nor a folder');
    if (items.size > MOST_ITEMS) throw new StepError(`${source} holds more than ${MOST_ITEMS} items; use an archive`);
    if (stats.isFile()) return describe(full, stats);
    const real = await realpath(full);
    if (above.includes(real)) throw new Error('this symlink leads to a folder above it');
    if (path) items.set(path, 'directory');
    for (const name of (await readdir(full)).sort()) {
      const inner = path ? `${path}/${name}` : name;
      const file = await orExplain(join(source, inner), visit(inner, [...above, real]));
      if (file) items.set(inner, file);
    }
    return undefined;
  };
  return (await orExplain(source, visit('', []))) ?? items;
}

const sources = (): Map<string, Promise<LocalSource>> => new Map();

/** Symlinks are followed. */
export function localSource(fleet: FleetReader, path: string): Promise<LocalSource> {
  return getOrAdd(fleet.once(sources), path, () => readSource(path));
}
