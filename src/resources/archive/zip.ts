import { isUtf8 } from 'node:buffer';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Entry, ZipFile } from 'yauzl';
import { MOST_MEMBERS, type Member } from './members.js';

/** Names are decoded here, and judged with those of tar files. */
export const ZIP_OPTIONS = { lazyEntries: true, autoClose: false, decodeStrings: false };

const [STORED, DEFLATED] = [0, 8];
const LONGEST_LINK = 4096;
/** The systems that keep Unix modes in a zip file: Unix and macOS. */
const WITH_MODES = [3, 19];
const TYPES: Partial<Record<number, Member['type']>> = { 0: 'file', 0o4: 'directory', 0o10: 'file', 0o12: 'symlink' };

/** Many programs write UTF-8 without saying so, and Windows writes backslashes. */
async function nameOf({ fileNameRaw, generalPurposeBitFlag, extraFields }: Entry): Promise<string> {
  const { getFileNameLowLevel } = await import('yauzl');
  const saysUtf8 = isUtf8(fileNameRaw) ? 0x800 : 0;
  return getFileNameLowLevel(generalPurposeBitFlag | saysUtf8, fileNameRaw, extraFields, false);
}

/** Lists a zip file. Without `digest`, the members' checksums are left to the caller. */
export async function zipMembers(
  zip: ZipFile,
  digest?: (bytes: Readable, entry: Entry) => Promise<string>,
): Promise<Member[]> {
  if (zip.entryCount > MOST_MEMBERS) throw new Error(`it holds more than ${MOST_MEMBERS} items`);
  const members: Member[] = [];
  for await (const entry of zip.eachEntry()) {
    const { compressionMethod: method, uncompressedSize: size, crc32 } = entry;
    const name = await nameOf(entry);
    if (entry.isEncrypted()) throw new Error(`${name} is encrypted`);
    if (method !== STORED && method !== DEFLATED) throw new Error(`${name} is compressed, but not with deflate`);
    const bits = WITH_MODES.includes(entry.versionMadeBy >> 8) ? entry.externalFileAttributes >>> 16 : 0;
    const type = name.endsWith('/') ? 'directory' : (TYPES[bits >> 12] ?? 'special file');
    if (type === 'symlink' && size > LONGEST_LINK) throw new Error(`the symlink ${name} is too long`);
    members.push({
      name,
      type,
      mode: bits & 0o777 || (type === 'directory' ? 0o755 : 0o644),
      size,
      target: type === 'symlink' ? await text(await zip.openReadStreamPromise(entry)) : undefined,
      sha256: type === 'file' ? await digest?.(await zip.openReadStreamPromise(entry), entry) : undefined,
      zip: {
        offset: entry.relativeOffsetOfLocalHeader,
        size: entry.compressedSize,
        deflated: method === DEFLATED,
        crc32,
      },
    });
  }
  return members;
}
