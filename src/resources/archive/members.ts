// What an archive holds, and how a host reads it. tar and gzip only ever print a member's bytes, and never make a file,
// so no name in an archive can lead them anywhere.
import { OPEN_FILE } from '../../facts/paths.js';
import { lines, sh, type Script } from '../../ssh/script.js';

export const MOST_MEMBERS = 200_000;

export interface Member {
  /** As the archive has it. */
  readonly name: string;
  readonly type: 'file' | 'directory' | 'symlink' | 'hard link' | 'special file';
  readonly mode: number;
  readonly size: number;
  /** Of a file. */
  readonly sha256?: string;
  /** Of a link. */
  readonly target?: string;
  /** Where a zip file has it. */
  readonly zip?: { readonly offset: number; readonly size: number; readonly deflated: boolean; readonly crc32: number };
}

/** A zip file, a plain tar file, or the program that decompresses one. */
export type Format = 'zip' | 'tar' | 'gzip' | 'bzip2' | 'xz' | 'zstd';

export interface Listing {
  readonly format: Format;
  readonly members: readonly Member[];
}

export const MAGIC_BYTES = 6;
const MAGIC: readonly [Format, RegExp][] = [
  ['zip', /^504b0(304|506)/],
  ['gzip', /^1f8b/],
  ['bzip2', /^425a683[1-9](31|17)/],
  ['xz', /^fd377a585a00/],
  ['zstd', /^(28b52ffd|5.2a4d18)/],
];

/** By a file's first bytes, in hexadecimal, as its name may have any ending. */
export function formatOf(start: string): Format {
  return MAGIC.find(([, magic]) => magic.test(start))?.[0] ?? 'tar';
}

/** What a host needs to read the format. Each program's package has its name. */
export function programsFor(format: Format): string[] {
  return format === 'zip' ? ['gzip'] : [...new Set(['tar', format])];
}

/** tar on the archive that `openFile` opened. With -P it reports names as they are. */
export function tar(format: Format): Script {
  return sh`tar -P -f ${OPEN_FILE} ${format === 'tar' ? [] : ['-I', format]}`;
}

/** Minimal hosts have no unzip. A deflated member is a gzip file but for its header and trailer, which this adds. */
const ZIP_MEMBER = sh`
  stored() {
    local a b c d
    read -r a b c d < <(od -An -tu1 -j $(($1 + 26)) -N 4 ${OPEN_FILE})
    dd if=${OPEN_FILE} bs=64K iflag=skip_bytes,count_bytes skip=$(($1 + 30 + a + c + 256 * (b + d))) count="$2" status=none
  }
  plain() {
    [ "$(stored "$@" | gzip -1 | tail -c 8 | od -An -tx1)" = "\${3//\\x/ }" ] || stop 1 'a file in it is damaged'
    stored "$@"
  }
  deflated() { { printf '\37\213\10\0\0\0\0\0\0\3'; stored "$@"; printf %b "$3"; } | gzip -dc; }`;

function printZipMember(zip: NonNullable<Member['zip']>, size: number): Script {
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(zip.crc32, 0);
  trailer.writeUInt32LE(size % 2 ** 32, 4);
  const escaped = trailer.toString('hex').replace(/../g, '\\x$&');
  return sh`${zip.deflated ? 'deflated' : 'plain'} ${zip.offset} ${zip.size} ${escaped}`;
}

/**
 * Reads the files of the open archive, under `set -e -o pipefail`. `use` gets the command that prints one, and returns
 * a command around it, or nothing to pass over that file.
 */
export function readMembers(
  { format, members }: Listing,
  use: (index: number, print: Script) => Script | false,
): Script {
  const commands: Script[] = [];
  let skipped = 0;
  for (const [index, { type, size, zip }] of members.entries()) {
    if (type !== 'file') continue;
    const command = use(index, zip ? printZipMember(zip, size) : sh`head -c ${size}`);
    if (!command) {
      skipped += size;
      continue;
    }
    if (!zip && skipped > 0) commands.push(sh`head -c ${skipped} >/dev/null`);
    commands.push(command);
    skipped = 0;
  }
  if (format === 'zip') return lines([ZIP_MEMBER, ...commands]);
  return sh`${tar(format)} -xO | {
    ${lines(commands)}
    cat >/dev/null
  }`;
}
