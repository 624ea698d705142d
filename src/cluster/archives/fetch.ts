// Brings an archive from a host to this machine, in one pass and in pieces.
import { createHash, randomUUID } from 'node:crypto';
import { open, rename, rm, statfs, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { PassThrough } from 'node:stream';
import { StepError } from '../../engine/errors.js';
import { fileSha256, inMb, streamFrom, type StreamHost } from '../../engine/transfer.js';
import { encrypt, type Bytes } from './encryption.js';
import { keepOutOfGit } from './out-of-git.js';
import { whyUnusable } from './read.js';

/** A new archive on this machine. */
export interface ArchiveTarget {
  readonly file: string;
  /** The age recipients to encrypt it to. */
  readonly recipients?: readonly string[];
  /** The user named no place, so it lands in the working folder. */
  readonly isDefault?: boolean;
}

/** Reads an archive to its end, and throws if it is not whole. */
type Inspect = (bytes: Bytes) => Promise<unknown>;

const NO_ROOM_HINT = 'Make room, or name another folder with --output.';

/** Passes `pieces` on, and shows them to `inspect` on the way, as an encrypted file cannot be opened afterwards. */
async function* inspected(pieces: Bytes, inspect: Inspect): AsyncGenerator<Uint8Array> {
  const tap = new PassThrough();
  const verdict = inspect(tap).catch((error: unknown) => {
    throw new StepError(`the archive that the host made cannot be used: ${whyUnusable(error)}`);
  });
  verdict.catch(() => undefined);
  try {
    for await (const piece of pieces) {
      await Promise.race([verdict, new Promise((resolve) => tap.write(piece, resolve))]);
      yield piece;
    }
    tap.end();
    await verdict;
  } finally {
    tap.destroy();
  }
}

async function writeAndReadBack(path: string, bytes: Bytes): Promise<void> {
  const hash = createHash('sha256');
  const handle = await open(path, 'wx', 0o600);
  try {
    for await (const chunk of bytes) {
      hash.update(chunk);
      await handle.appendFile(chunk);
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
  if ((await fileSha256(path)) !== hash.digest('hex')) throw new StepError(`${path} differs from what was written`);
}

async function requireRoom(folder: string, size: number): Promise<void> {
  // Some network file systems give no figures. The write then decides.
  const { bavail = 0, bsize = 0, blocks = 0 } = (await statfs(folder).catch(() => undefined)) ?? {};
  if (blocks === 0 || bavail * bsize >= size) return;
  const message = `the archive takes ${inMb(size)}, and ${folder} has ${inMb(bavail * bsize)} free`;
  throw new StepError(message, { hint: NO_ROOM_HINT });
}

/** Makes a rename outlast a power cut, where the file system can. */
async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

/**
 * The file gets its name only once it is whole, checked and on disk, and never replaces another. After a failure
 * nothing is left here. The host's file is not touched.
 */
export async function fetchArchive(
  host: StreamHost,
  remote: string,
  { file, recipients = [], isDefault = false }: ArchiveTarget,
  inspect: Inspect,
): Promise<void> {
  const [folder, draft] = [dirname(file), `${file}.${randomUUID().slice(0, 8)}.part`];
  const { size, pieces } = await streamFrom(host, remote);
  await requireRoom(folder, size);
  try {
    await keepOutOfGit(file, isDefault);
    const plain = inspected(pieces, inspect);
    await writeAndReadBack(draft, recipients.length > 0 ? await encrypt(plain, recipients) : plain);
    // A rename would replace a file, and exFAT has no hard links, so the name is first claimed with an empty file.
    await writeFile(file, '', { flag: 'wx', mode: 0o600 });
    await rename(draft, file);
    await syncFolder(folder).catch(() => undefined);
  } catch (error) {
    const isFull = ['ENOSPC', 'EDQUOT', 'EFBIG'].includes((error as NodeJS.ErrnoException).code ?? '');
    throw isFull ? new StepError(`${folder} has no room for the archive`, { hint: NO_ROOM_HINT }) : error;
  } finally {
    await rm(draft, { force: true });
  }
}
