import { createReadStream, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { inputError } from './errors.js';

const MB = 1_000_000;
const MAX_MB = 10;

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file',
  ENOTDIR: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder, not a file',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'this is not UTF-8 text; save it with the UTF-8 encoding',
};

export function describeFileError(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return CAUSES[code] ?? message;
}

function limitSize(bytes: number, maxMb = MAX_MB): void {
  if (bytes > maxMb * MB) throw new Error(`the file is larger than the limit of ${maxMb} MB`);
}

const decode = (bytes: Buffer): string => new TextDecoder('utf-8', { fatal: true }).decode(bytes);

/** Reads UTF-8 text of a limited size, without its byte-order mark. Pipes work too. */
export async function readTextFile(file: string, maxMb = MAX_MB): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { end: maxMb * MB }));
    limitSize(bytes.length, maxMb);
    return decode(bytes);
  } catch (error) {
    throw inputError({ file }, describeFileError(error));
  }
}

/** As `readTextFile`, but only for a plain file or /dev/null. */
export function readTextFileSync(file: string): string {
  try {
    const stats = statSync(file);
    if (!stats.isFile() && file !== '/dev/null') throw new Error('this is not a plain file');
    limitSize(stats.size);
    return decode(readFileSync(file));
  } catch (error) {
    throw inputError({ file }, describeFileError(error));
  }
}

/** An absolute path on this machine, with `~` expanded. */
export function resolvePath(folder: string, path: string): string {
  const expanded = path.replace(/^~(?=\/|$)/, () => homedir());
  return resolve(folder, expanded);
}
