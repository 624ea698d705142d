import { StringDecoder } from 'node:string_decoder';
import { TooMuchOutput, type Command, type CommandResult } from '../connection.js';
import { Splitter } from './frames.js';

const TIMED_OUT = 124;
/** Well below the longest string that Node.js can make. */
const DEFAULT_LIMIT_MB = 256;
const STOP_AGAIN_MS = 5000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One of a command's output streams. */
class Output {
  readonly #chunks: Buffer[] = [];
  readonly #splitter: Splitter;
  ended = false;

  constructor(endMark: string, hasRoomFor: (bytes: Buffer) => boolean, onBytes?: (bytes: Buffer) => void) {
    const keep = (bytes: Buffer): void => {
      if (this.ended || !hasRoomFor(bytes)) return;
      this.#chunks.push(bytes);
      onBytes?.(bytes);
    };
    this.#splitter = new Splitter(endMark, keep, () => (this.ended = true));
  }

  push(bytes: Buffer): void {
    this.#splitter.push(bytes);
  }

  get bytes(): Buffer {
    return Buffer.concat(this.#chunks);
  }
}

/** Collects one command's output and exit code, and enforces its time limit. */
export class RunningCommand {
  /** Quick commands run one after another. */
  readonly isQuick: boolean;
  /** Its output arrives only when it ends, as that of every quick command does. */
  readonly isBuffered: boolean;
  readonly #out: Output;
  readonly #err: Output;
  readonly #decoder = new StringDecoder();
  #line = '';
  #code: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #timedOut = false;
  readonly #limitMb: number;
  #printedBytes = 0;
  #stopNow: (() => void) | undefined;

  constructor(
    readonly command: Command,
    private readonly endMark: string,
    private readonly resolve: (result: CommandResult) => void,
    private readonly reject: (error: Error) => void,
  ) {
    this.isQuick = command.quick === true && !command.onLine;
    this.isBuffered = this.isQuick || (command.buffered === true && !command.onLine);
    this.#limitMb = command.outputLimitMb ?? DEFAULT_LIMIT_MB;
    const hasRoomFor = (bytes: Buffer): boolean => this.#count(bytes);
    this.#out = new Output(endMark, hasRoomFor, command.onLine && ((bytes) => this.#hear(bytes)));
    this.#err = new Output(endMark, hasRoomFor);
  }

  started(stop: () => void): void {
    const expire = (): void => {
      this.#timedOut = true;
      stop();
      // On a slow host the request can come before there is a process to end.
      this.#timer = setTimeout(expire, STOP_AGAIN_MS);
    };
    this.#stopNow = expire;
    this.#timer = setTimeout(expire, Math.min(this.command.timeoutSeconds * 1000, LONGEST_TIMER_MS));
  }

  output(stream: 'out' | 'err', bytes: Buffer): void {
    (stream === 'out' ? this.#out : this.#err).push(bytes);
    this.#settle();
  }

  exited(code: number): void {
    clearTimeout(this.#timer);
    this.#code = code;
    if (this.isBuffered) for (const output of [this.#out, this.#err]) output.push(Buffer.from(this.endMark));
    this.#settle();
  }

  fail(error: Error): void {
    clearTimeout(this.#timer);
    this.reject(error);
  }

  get #overflowed(): boolean {
    return this.#printedBytes > this.#limitMb * 2 ** 20;
  }

  /** Whether these bytes are within the limit. The first that are not stop the command. */
  #count({ length }: Buffer): boolean {
    this.#printedBytes += length;
    if (this.#overflowed && !this.#timedOut && this.#code === undefined) {
      clearTimeout(this.#timer);
      this.#stopNow?.();
    }
    return !this.#overflowed;
  }

  #hear(bytes: Buffer): void {
    const lines = this.#decoder.write(bytes).split('\n');
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop() ?? '';
    for (const line of lines) this.command.onLine?.(line);
  }

  #settle(): void {
    if (this.#code === undefined || !this.#out.ended || !this.#err.ended) return;
    if (this.#overflowed) return this.reject(new TooMuchOutput(this.#limitMb));
    if (this.#line) this.command.onLine?.(this.#line);
    this.resolve({
      code: this.#timedOut ? TIMED_OUT : this.#code,
      // The host adds a byte to output that went through a file, to prove that there was room for all of it.
      stdout: this.isBuffered ? this.#out.bytes.subarray(0, -1) : this.#out.bytes,
      stderr: this.#err.bytes.toString(),
      timedOut: this.#timedOut,
    });
  }
}
