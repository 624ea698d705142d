import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { LARGEST_FILE_MB } from '../facts/files.js';
import { describeFileError } from '../inventory/text-file.js';

/** A file on this machine, byte for byte, if it is no larger than one on a host may be. */
export async function readLocalFile(file: string): Promise<Buffer> {
  const limit = LARGEST_FILE_MB * 2 ** 20;
  try {
    const bytes = await buffer(createReadStream(file, { end: limit }));
    if (bytes.length > limit) throw new Error(`larger than the limit of ${LARGEST_FILE_MB} MB`);
    return bytes;
  } catch (error) {
    throw new Error(`${file}: ${describeFileError(error)}`);
  }
}
