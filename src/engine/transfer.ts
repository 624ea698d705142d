// Moves large files in pieces. The copy is written as NAME.part, and renamed once its checksum matches.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rename, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sftp } from '../ssh/connection.js';
import { sh, type Script } from '../ssh/script.js';
import type { HostWriter, UploadOptions } from './context.js';
import { StepError } from './errors.js';

const MB = 2 ** 20;
const PIECE_BYTES = 8 * MB;
/** What a host appends from a pipe before it hands that on to be summed. */
const STEP_BYTES = 32 * MB;
const SLOW = { timeoutSeconds: 900 };

/** Debian 12's sha256sum does not use the processor's SHA instructions, and would be slower than a fast link. */
const printSha256 = sh`if openssl version &>/dev/null; then openssl dgst -sha256 -r; else sha256sum; fi`;

export interface StreamHost extends Pick<HostWriter, 'run' | 'attempt'> {
  readonly progress: (text: string) => void;
}

export interface TransferHost extends StreamHost, Pick<HostWriter, 'loginUser'> {
  readonly openSftp: () => Promise<Sftp | undefined>;
}

interface Source {
  readonly path: string;
  size(): Promise<number>;
  /** The SHA-256 of its first `length` bytes. */
  sha256(length: number): Promise<string>;
  /** Its bytes from `start` up to `end`. A log may have grown since its size was read. */
  chunks(start: number, end: number): AsyncIterable<Uint8Array>;
}

/** One end of a transfer. */
interface File extends Source {
  /** Whatever lay at or beyond `offset` is dropped. */
  write(offset: number, piece: Buffer): Promise<unknown>;
}

/** Bytes that can be read only from their start, as when they are decrypted on the way. */
export interface Stream {
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
  readonly open: () => AsyncIterable<Uint8Array>;
}

type Progress = (text: string) => void;

export const partialPath = (path: string): string => `${path}.part`;
export const inMb = (bytes: number): string => `${Math.round(bytes / MB)} MB`;

async function sha256Of(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

async function* fileChunks(path: string, start: number, end: number): AsyncGenerator<Uint8Array> {
  if (end > start) yield* createReadStream(path, { start, end: end - 1, highWaterMark: MB });
}

export function fileSha256(path: string, length = Infinity): Promise<string> {
  return sha256Of(fileChunks(path, 0, length));
}

function localFile(path: string): File {
  return {
    path,
    size: async () => (await stat(path)).size,
    sha256: (length) => fileSha256(path, length),
    chunks: (start, end) => fileChunks(path, start, end),
    async write(offset, piece) {
      const handle = await open(path, 'a');
      try {
        await handle.truncate(offset);
        await handle.appendFile(piece);
        await handle.sync();
      } finally {
        await handle.close();
      }
    },
  };
}

function remoteFile({ run, attempt }: StreamHost, path: string): File {
  return {
    path,
    size: async () => Number(await run(sh`stat -L -c %s -- ${path}`)),
    sha256: async (length) => (await run(sh`head -c ${length} -- ${path} | ${printSha256}`, SLOW)).slice(0, 64),
    async *chunks(start, end) {
      for (let offset = start; offset < end;) {
        const dd = sh`dd if=${path} bs=${PIECE_BYTES} skip=${offset} count=1 iflag=fullblock,skip_bytes status=none`;
        const { code, stdout, stderr } = await attempt(dd, SLOW);
        if (code !== 0) throw new StepError(`cannot read ${path} on the host`, { output: stderr });
        if (stdout.length === 0) return;
        yield stdout.subarray(0, end - offset);
        offset += stdout.length;
      }
    },
    write: (offset, stdin) => run(sh`truncate -s ${offset} -- ${path}; cat >>${path}`, { ...SLOW, stdin }),
  };
}

function streamSource({ path, size, open }: Stream): Source {
  async function* chunks(start: number, end: number): AsyncGenerator<Uint8Array> {
    let at = 0;
    for await (const chunk of open()) {
      const wanted = chunk.subarray(Math.max(0, start - at), end - at);
      if (wanted.length > 0) yield wanted;
      at += chunk.length;
      if (at >= end) return;
    }
  }
  return { path, chunks, size: () => Promise.resolve(size), sha256: (length) => sha256Of(chunks(0, length)) };
}

/** There is always one piece, even of an empty file. */
async function* inPieces(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let [gathered, length, isFirst] = [[] as Uint8Array[], 0, true];
  for await (const chunk of chunks) {
    gathered.push(chunk);
    length += chunk.length;
    if (length < PIECE_BYTES) continue;
    yield Buffer.concat(gathered);
    [gathered, length, isFirst] = [[], 0, false];
  }
  if (length > 0 || isFirst) yield Buffer.concat(gathered);
}

/** Keeps what an earlier run left in `partial` only if it is the start of `source`. */
async function whatIsLeft(source: Source, partial: File): Promise<{ start: number; size: number }> {
  const [size, kept] = await Promise.all([source.size(), partial.size()]);
  if (kept === 0 || kept > size) return { start: 0, size };
  const [ours, theirs] = await Promise.all([source.sha256(kept), partial.sha256(kept)]);
  return { start: ours === theirs ? kept : 0, size };
}

async function copy(source: Source, partial: File, progress: Progress, sha256?: string): Promise<void> {
  const { start, size } = await whatIsLeft(source, partial);
  let offset = start;
  for await (const piece of inPieces(source.chunks(start, size))) {
    await partial.write(offset, piece);
    offset += piece.length;
    if (piece.length > 0) progress(`${inMb(offset)} of ${inMb(size)}`);
  }
  const [sent, arrived] = await Promise.all([sha256 ?? source.sha256(size), partial.sha256(offset)]);
  requireSame(source.path, sent, arrived);
}

function requireSame(path: string, sent: string, arrived: string): void {
  if (sent === arrived) return;
  const hint = 'The file may have changed while it was sent. Run again.';
  throw new StepError(`the copy of ${path} has another checksum`, { hint });
}

/**
 * Appends what comes through the pipe `inbox`, and prints the checksum and the size of the whole file. The sum is
 * taken of the file, a step behind the writing, so that it neither holds up the link nor starts only at the end.
 * `nocache` sends each step to the disk, as gigabytes that pile up in memory would push out the host's own cache.
 */
function drain(inbox: string, path: string, start: number, size: number): Script {
  return sh`# receive ${JSON.stringify(path)}
    append() {
      local at=${start} end
      while echo "$at" && ((at < ${size})); do
        end=$((at + ${STEP_BYTES} < ${size} ? at + ${STEP_BYTES} : ${size}))
        dd bs=1M count=$((end - at)) iflag=count_bytes,fullblock status=none >>${path}
        at=$(stat -c %s -- ${path})
        ((at == end)) || break
      done
    }
    follow() {
      local from=0 to
      while read -r to; do
        ((to == from)) || dd if=${path} bs=1M skip="$from" count=$((to - from)) iflag=skip_bytes,count_bytes status=none
        dd if=${path} iflag=nocache count=0 status=none || true
        from=$to
      done
    }
    [ ! -p ${inbox} ] || { append <${inbox} | follow | ${printSha256}; stat -c %s -- ${path}; }`;
}

async function* reporting(source: Source, start: number, size: number, progress: Progress): AsyncGenerator<Uint8Array> {
  let [offset, reported] = [start, start];
  for await (const chunk of source.chunks(start, size)) {
    yield chunk;
    offset += chunk.length;
    if (offset - reported < PIECE_BYTES && offset < size) continue;
    progress(`${inMb(offset)} of ${inMb(size)}`);
    reported = offset;
  }
}

/**
 * SFTP runs as the login user, so it writes only to a named pipe, which root reads. The pipe lies directly in /run,
 * where that user cannot put a link in its place, and the checksum is taken of root's own copy.
 * Returns false if the file did not all arrive, as an SFTP server may be read-only or confined to a folder.
 */
async function throughSftp(
  host: TransferHost,
  sftp: Sftp,
  [source, partial]: [Source, File],
  progress: Progress,
  sha256?: string,
): Promise<boolean> {
  const inbox = `/run/provision-upload-${createHash('sha256').update(partial.path).digest('hex').slice(0, 16)}`;
  // Opening the pipe frees whichever end still waits for the other.
  const removeInbox = sh`if [ -p ${inbox} ]; then { rm -f ${inbox}; } 3<>${inbox}; else rm -f ${inbox}; fi`;
  let ended: Promise<unknown> | undefined;
  const end = (): Promise<unknown> => {
    if (!ended) sftp.close();
    return (ended ??= host.attempt(removeInbox).catch(() => undefined));
  };
  try {
    const [{ start, size }, user] = await Promise.all([whatIsLeft(source, partial), host.loginUser()]);
    await host.run(
      sh`truncate -s ${start} -- ${partial.path}; ${removeInbox}; mkfifo -m 600 ${inbox}; chown ${user} ${inbox}`,
    );
    const timeoutSeconds = SLOW.timeoutSeconds * Math.ceil((size + 1) / PIECE_BYTES);
    const draining = host.attempt(sh`set -euo pipefail; ${drain(inbox, partial.path, start, size)}`, {
      timeoutSeconds,
    });
    const sending = sftp.append(inbox, reporting(source, start, size, progress)).catch(end);
    // That limit is for the slowest link. Once nothing more is on its way, the usual one holds.
    const stuck = sending.then(async () => {
      await sleep(SLOW.timeoutSeconds * 1000, undefined, { ref: false });
      throw new StepError(`the host did not write ${partial.path} within ${SLOW.timeoutSeconds} s`);
    });
    const [output, sent] = await Promise.all([Promise.race([draining, stuck]), sha256 ?? source.sha256(size)]);
    const [arrived = '', , length] = output.stdout.toString().split(/\s+/);
    if (output.code !== 0 || Number(length) !== size) return false;
    await sending;
    requireSame(source.path, sent, arrived);
    return true;
  } finally {
    await end();
  }
}

/** Has `send` fill NAME.part, which only root can read, and then gives that its name. */
async function receive(host: StreamHost, remote: string, send: (partial: File) => Promise<void>): Promise<void> {
  const partial = remoteFile(host, partialPath(remote));
  await host.run(sh`umask 077; : >>${partial.path}; chmod 600 -- ${partial.path}`);
  await send(partial);
  await host.run(sh`sync -- ${partial.path}; mv -fT -- ${partial.path} ${remote}`, SLOW);
}

function uploading(host: StreamHost, { path }: Pick<Source, 'path'>): Progress {
  return (text) => host.progress(`uploading ${basename(path)}: ${text}`);
}

export function upload(
  host: TransferHost,
  local: string | Stream,
  remote: string,
  options: UploadOptions,
): Promise<void> {
  const [source, sha256] =
    typeof local === 'string' ? [localFile(local), options.sha256] : [streamSource(local), local.sha256];
  const progress = uploading(host, source);
  return receive(host, remote, async (partial) => {
    const sftp = options.secret === false ? await host.openSftp() : undefined;
    if (sftp && (await throughSftp(host, sftp, [source, partial], progress, sha256))) return;
    // This goes on from what SFTP has brought. A fault of the host's, such as a full disk, shows here.
    await copy(source, partial, progress, sha256);
  });
}

/** As `upload` of a secret, for a caller that has only the root shell. */
export function streamTo(host: StreamHost, stream: Stream, remote: string): Promise<void> {
  return receive(host, remote, (partial) =>
    copy(streamSource(stream), partial, uploading(host, stream), stream.sha256),
  );
}

/** A host's file, piece by piece. The pieces end with an error unless they had the checksum of the whole. */
export async function streamFrom(
  host: StreamHost,
  remote: string,
): Promise<{ size: number; pieces: AsyncIterable<Buffer> }> {
  const source = remoteFile(host, remote);
  const size = await source.size();
  async function* pieces(): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    let offset = 0;
    for await (const piece of source.chunks(0, size)) {
      hash.update(piece);
      offset += piece.length;
      host.progress(`downloading ${basename(remote)}: ${inMb(offset)} of ${inMb(size)}`);
      yield Buffer.from(piece.buffer, piece.byteOffset, piece.length);
    }
    requireSame(remote, await source.sha256(size), hash.digest('hex'));
  }
  return { size, pieces: pieces() };
}

export async function download(host: TransferHost, remote: string, local: string): Promise<void> {
  const partial = localFile(partialPath(local));
  await (await open(partial.path, 'a', 0o600)).close();
  await copy(remoteFile(host, remote), partial, (text) => host.progress(`downloading ${basename(remote)}: ${text}`));
  await rename(partial.path, local);
}
