// The three files at the start of a bundle, which say what it is and where its blobs lie.
import { constants } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { valueAt } from '../inventory/data.js';
import { InputError } from '../inventory/errors.js';
import { blobsOf, contentsSchema, FORMAT, FORMAT_VERSION, type Contents } from './contents.js';
import * as layout from './layout.js';
import { sha256Of } from './names.js';

const { BLOCK, CONTENTS_FILE, INDEX_FILE, LAYOUT_FILE } = layout;
const LARGEST_HEAD_FILE = 64 * 2 ** 20;
const COMPRESSED = /^(1f8b|fd377a585a|28b52ffd|425a68|504b0304)/;

export interface Head {
  readonly contents: Contents;
  readonly sha256: string;
  /** Where each blob's bytes start. */
  readonly offsets: ReadonlyMap<string, number>;
}

export function damaged(path: string, how: string): InputError {
  return new InputError(`the bundle ${path} is damaged: ${how}. Copy it again, or make it anew.`);
}

function parsed(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

export async function readHead(path: string): Promise<Head> {
  // Without O_NONBLOCK, a named pipe would never open.
  const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: NodeJS.ErrnoException) => {
    const missing = `there is no bundle at ${path}. Make one with \`provision bundle\`, on a connected machine.`;
    throw new InputError(error.code === 'ENOENT' ? missing : `cannot read the bundle ${path}: ${error.message}`);
  });
  try {
    return await headOf(path, handle);
  } finally {
    await handle.close();
  }
}

async function headOf(path: string, handle: FileHandle): Promise<Head> {
  const foreign = (why: string): InputError => new InputError(`${path} is not a bundle of provision's: ${why}`);
  const stats = await handle.stat();
  if (!stats.isFile()) throw foreign(stats.isDirectory() ? 'it is a folder' : 'it is not a plain file');
  if (stats.size === 0) throw foreign('it is empty');

  const read = async (position: number, length: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  };
  const start = await read(0, BLOCK);
  if (COMPRESSED.test(start.toString('hex'))) throw foreign('it is compressed, and a bundle is read as it was made');
  if (!start.toString('latin1').startsWith(`${CONTENTS_FILE}\0`))
    throw foreign(`it does not start with ${CONTENTS_FILE}`);

  let at = 0;
  const member = async (name: string): Promise<Buffer> => {
    const header = await layout.parseTarHeader(await read(at, BLOCK));
    if (at + BLOCK + (header?.size ?? 0) > stats.size) throw damaged(path, `it is cut short, at ${stats.size} bytes`);
    if (header?.path !== name || header.size > LARGEST_HEAD_FILE) throw damaged(path, `its ${name} cannot be read`);
    const bytes = await read(at + BLOCK, header.size);
    at += layout.memberBytes(header.size);
    return bytes;
  };

  const text = await member(CONTENTS_FILE);
  const data = parsed(text);
  if (data === undefined) throw damaged(path, `its ${CONTENTS_FILE} cannot be read`);
  if (valueAt(data, ['format']) !== FORMAT) throw foreign(`its ${CONTENTS_FILE} is another program's`);
  const version = valueAt(data, ['version']);
  if (typeof version === 'number' && version > FORMAT_VERSION) {
    const ways = 'Use a newer provision here, or make the bundle with this one.';
    throw new InputError(
      `the bundle ${path} has format ${version}, and this provision reads ${FORMAT_VERSION}. ${ways}`,
    );
  }

  const sha256 = sha256Of(text);
  const [marker, index] = [await member(LAYOUT_FILE), parsed(await member(INDEX_FILE))];
  const contents = contentsSchema.safeParse(data).data;
  const expected = contents && layout.bundleIndex(contents.images, sha256);
  if (!contents || marker.toString() !== layout.OCI_LAYOUT || !isDeepStrictEqual(index, expected)) {
    throw damaged(path, 'its list of contents is not as it was written');
  }

  const offsets = new Map<string, number>();
  for (const blob of contents.blobs) {
    offsets.set(blob.sha256, at + BLOCK);
    at += layout.memberBytes(blob.size);
  }
  if (!blobsOf(contents).every((blob) => offsets.has(blob.sha256))) throw damaged(path, 'it lists more than it holds');
  // More than that is harmless: tapes and some copiers fill up the last block.
  const length = at + layout.END_BYTES;
  if (stats.size < length) throw damaged(path, `it is cut short, with ${stats.size} of its ${length} bytes`);
  return { contents, sha256, offsets };
}
