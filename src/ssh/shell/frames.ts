import { readFileSync } from 'node:fs';
import { packagePath } from '../../package-root.js';
import type { Command } from '../connection.js';
import { lines, sh, trusted, type Script } from '../script.js';
import type { RunningCommand } from './running-command.js';

/** Cuts a byte stream at each delimiter, wherever the chunks happen to end. */
export class Splitter {
  readonly #delimiter: Buffer;
  #held: Buffer = Buffer.alloc(0);

  constructor(
    delimiter: string,
    private readonly onBytes: (bytes: Buffer) => void,
    private readonly onDelimiter: () => void,
  ) {
    this.#delimiter = Buffer.from(delimiter);
  }

  push(chunk: Buffer): void {
    let rest = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    for (let at = rest.indexOf(this.#delimiter); at >= 0; at = rest.indexOf(this.#delimiter)) {
      if (at > 0) this.onBytes(rest.subarray(0, at));
      this.onDelimiter();
      rest = rest.subarray(at + this.#delimiter.length);
    }
    const safe = rest.length - this.#possibleStart(rest);
    this.#held = rest.subarray(safe);
    if (safe > 0) this.onBytes(rest.subarray(0, safe));
  }

  /** How many of the last bytes could be the start of a delimiter. */
  #possibleStart(bytes: Buffer): number {
    let length = Math.min(bytes.length, this.#delimiter.length - 1);
    while (length > 0 && this.#delimiter.compare(bytes, bytes.length - length, bytes.length, 0, length) !== 0) length--;
    return length;
  }
}

export interface FrameHandler {
  bytes?(bytes: Buffer): void;
  end?(): void;
}

/** Reads the frames of templates/ssh/shell.sh. `open` gets the words of each header. */
export function frameReader(boundary: string, open: (words: string[]) => FrameHandler | undefined): Splitter {
  let header: string | undefined;
  let handler: FrameHandler | undefined;
  return new Splitter(
    boundary,
    (bytes) => {
      if (header === undefined) return handler?.bytes?.(bytes);
      const end = bytes.indexOf('\n');
      header += bytes.toString('latin1', 0, end < 0 ? undefined : end);
      if (end < 0) return;
      handler = open(header.split(' '));
      header = undefined;
      handler?.bytes?.(bytes.subarray(end + 1));
    },
    () => {
      handler?.end?.();
      handler = undefined;
      header = '';
    },
  );
}

export function textFrame(onText: (text: string) => void): FrameHandler {
  const chunks: Buffer[] = [];
  return { bytes: (bytes) => chunks.push(bytes), end: () => onText(Buffer.concat(chunks).toString()) };
}

/** Each piece counts as a heartbeat, so a long upload on a slow link is not taken for silence. */
const PIECE_BYTES = 512 * 1024;

/** A request to templates/ssh/shell.sh: its length in bytes, then its code. */
export function request({ source }: Script): Buffer {
  return Buffer.from(`${Buffer.byteLength(source)}\n${source}`);
}

export function programRequest(parameters: readonly (string | number)[]): Buffer {
  const program = readFileSync(packagePath('templates/ssh/shell.sh'), 'utf8').replace(/^\s*(#.*\n)?/gm, '');
  return request(lines([trusted(program), sh`pv_main ${parameters}`]));
}

function upload(id: number, stdin: string | Buffer = ''): Buffer[] {
  const bytes = typeof stdin === 'string' ? Buffer.from(stdin) : stdin;
  return Array.from({ length: Math.ceil(bytes.length / PIECE_BYTES) }, (_, index) => {
    const piece = bytes.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
    return [request(sh`pv_receive ${id} ${piece.length}`), piece];
  }).flat();
}

function sourceOf({ setUp, script }: Command): string {
  return setUp ? `${setUp.source}; ${script.source}` : script.source;
}

export function batchRequests(holders: readonly string[], commands: readonly [number, RunningCommand][]): Buffer[] {
  const slow = commands.filter(([, { isQuick }]) => !isQuick);
  const quick = commands.filter(([, { isQuick }]) => isQuick);
  const quickWords = quick.map(([id, { command }]) => [id, sourceOf(command)]);
  // Slow commands start first, as the batch takes as long as the slowest of them.
  return [
    ...holders.map((holder) => request(sh`pv_lock ${holder}`)),
    ...slow.flatMap(([id, { command, isBuffered }]) => [
      ...upload(id, command.stdin),
      request(sh`${isBuffered ? 'pv_quick' : 'pv_slow'} ${id} ${sourceOf(command)} &`),
    ]),
    ...quick.flatMap(([id, { command }]) => upload(id, command.stdin)),
    ...(quick.length > 0 ? [request(sh`pv_quick ${quickWords} &`)] : []),
  ];
}
