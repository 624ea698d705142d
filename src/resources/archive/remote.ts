// Lists an archive on a host, which it does not have to leave.
import { Readable } from 'node:stream';
import type { HostReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { LONG_READ, requireAnswer } from '../../facts/files.js';
import { OPEN_FILE, openFile, pathFact } from '../../facts/paths.js';
import { linesOf } from '../../facts/text.js';
import { getOrAdd } from '../../inventory/data.js';
import { ConnectionError } from '../../ssh/connection.js';
import { sh, type Script } from '../../ssh/script.js';
import { formatOf, MAGIC_BYTES, MOST_MEMBERS, readMembers, tar } from './members.js';
import type { Format, Listing, Member } from './members.js';
import { ZIP_OPTIONS, zipMembers } from './zip.js';

const LISTINGS = '/run/provision/archives';
const BLOCK_BYTES = 2 ** 19;

export interface RemoteArchive {
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
  readonly format: Format;
}

export function remoteArchive(path: string): Fact<RemoteArchive | undefined> {
  const script = sh`${requireAnswer(path)}
    ${openFile(path)}
    stat -L -c %s ${OPEN_FILE} && sha256sum <&9 && od -An -tx1 -N ${MAGIC_BYTES} ${OPEN_FILE}`;
  const parse = (bytes: Buffer): RemoteArchive => {
    const [size, digest = '', start = ''] = bytes.toString().split('\n');
    return { path, size: Number(size), sha256: digest.slice(0, 64), format: formatOf(start.replaceAll(' ', '')) };
  };
  return { ...pathFact(`archive ${path}`, script, parse), ...LONG_READ };
}

/** Reading each member costs processes, so what `script` prints is kept in memory under the archive's checksum. */
function cachedFact<T>({ path, sha256 }: RemoteArchive, script: Script, parse: (text: string) => T): Fact<T> {
  const whole = sh`${openFile(path)}
    set -e -o pipefail
    cache=${`${LISTINGS}/${sha256}`}
    if [ ! -e "$cache" ]; then
      (umask 077; mkdir -p ${LISTINGS})
      draft=$(mktemp "$cache.XXXXXX")
      trap 'rm -f "$draft"' EXIT
      {
        ${script}
      } >"$draft"
      [ "$(sha256sum <&9)" = ${`${sha256}  -`} ] || stop 1 "$target changed while it was read"
      mv "$draft" "$cache"
    fi
    cat "$cache"`;
  return namedFact(`the members of the archive ${path}`, whole, ({ stdout }) => parse(stdout), LONG_READ);
}

function withDigests(members: readonly Member[], text: string): Member[] {
  const digests = linesOf(text).values();
  return members.map((one) => (one.type === 'file' ? { ...one, sha256: digests.next().value?.slice(0, 64) } : one));
}

const TAR_TYPES: Partial<Record<string, Member['type']>> = {
  '-': 'file',
  C: 'file',
  d: 'directory',
  l: 'symlink',
  h: 'hard link',
};
const ESCAPES: Partial<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** tar writes a name as C does, with each byte beyond ASCII in octal. */
function unquoted(text: string): string {
  const bytes = text.replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
    code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
  );
  return Buffer.from(bytes, 'latin1').toString();
}

function parseTarLine(line: string): Member {
  const [flags = '', , size] = line.split(/ +/);
  const [name = '', target] = [...line.matchAll(/"((?:\\.|[^"\\])*)"/g)].map(([, text = '']) => unquoted(text));
  const mode = parseInt(flags.slice(1, 10).replace(/[-ST]/g, '0').replace(/[a-z]/g, '1'), 2);
  return { name, type: TAR_TYPES[flags.charAt(0)] ?? 'special file', mode, size: Number(size), target };
}

function tarMembers(archive: RemoteArchive): Fact<Member[]> {
  const script = sh`
    listing=$(${tar(archive.format)} -tv --numeric-owner --quoting-style=c)
    (($(wc -l <<<"$listing") <= ${MOST_MEMBERS})) || stop 1 ${`it holds more than ${MOST_MEMBERS} items`}
    printf '%s\n\n' "$listing"
    ${tar(archive.format)} -xO | {
      while read -r -u 3 flags _ size _; do
        [[ $flags != [-C]* ]] || head -c "$size" | sha256sum
      done 3<<<"$listing"
      cat >/dev/null
    }`;
  return cachedFact(archive, script, (text) => {
    const [listing = '', digests = ''] = text.split('\n\n');
    return withDigests(linesOf(listing).map(parseTarLine), digests);
  });
}

function blockOf({ path, sha256 }: RemoteArchive, index: number): Fact<Buffer | undefined> {
  const script = sh`# of ${sha256}
    ${openFile(path)}
    dd bs=${BLOCK_BYTES} skip=${index} count=1 iflag=fullblock status=none <&9`;
  return pathFact(`block ${index} of ${path}`, script, (bytes) => bytes);
}

/** A zip file ends with its own index, so only that and the symlinks travel to the controller. */
async function zipIndex({ read }: HostReader, archive: RemoteArchive): Promise<Member[]> {
  const { fromRandomAccessReaderPromise, RandomAccessReader } = await import('yauzl');
  const blocks = new Map<number, Promise<Buffer | undefined>>();
  async function* range(start: number, end: number): AsyncGenerator<Buffer> {
    for (let index = Math.floor(start / BLOCK_BYTES); index * BLOCK_BYTES < end; index += 1) {
      const block = (await getOrAdd(blocks, index, () => read(blockOf(archive, index)))) ?? Buffer.alloc(0);
      yield block.subarray(Math.max(0, start - index * BLOCK_BYTES), end - index * BLOCK_BYTES);
    }
  }
  const reader = new (class extends RandomAccessReader {
    override _readStreamForRange(start: number, end: number): Readable {
      return Readable.from(range(start, end), { objectMode: false });
    }
  })();
  return zipMembers(await fromRandomAccessReaderPromise(reader, archive.size, ZIP_OPTIONS));
}

export async function remoteListing(host: HostReader, archive: RemoteArchive): Promise<Listing> {
  const { format, path, size } = archive;
  if (size === 0) throw new StepError(`cannot read ${path} as a tar or zip file: it is empty`);
  if (format !== 'zip') return { format, members: await host.read(tarMembers(archive)) };
  const members = await zipIndex(host, archive).catch((error: Error) => {
    const isAboutHost = error instanceof StepError || error instanceof ConnectionError;
    throw isAboutHost ? error : new StepError(`cannot read ${path} as a zip file: ${error.message}`);
  });
  const digests = readMembers({ format, members }, (_, print) => sh`${print} | sha256sum`);
  return { format, members: withDigests(members, await host.read(cachedFact(archive, digests, (text) => text))) };
}
