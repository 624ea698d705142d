import type { Writable } from 'node:stream';
import type { WriteStream } from 'node:tty';
import { printableJson, render, type Line } from './lines.js';

type Stream = Writable & Partial<Pick<WriteStream, 'isTTY' | 'hasColors' | 'rows' | 'columns'>>;

/** Standard output or standard error. What goes through `print` or `json` cannot control a terminal. */
export class Output {
  readonly #colour: boolean;
  #fault: Error | undefined;

  constructor(readonly stream: Stream) {
    this.#colour = stream.hasColors?.() ?? false;
    // A reader that leaves, as `head` does, must not stop a run halfway through a change.
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') this.#fault ??= error;
    });
  }

  print(lines: readonly Line[]): void {
    if (lines.length > 0) this.stream.write(lines.map((line) => `${render(line, this.#colour)}\n`).join(''));
  }

  line(line: Line): void {
    this.print([line]);
  }

  json(value: unknown): void {
    this.stream.write(`${printableJson(value)}\n`);
  }

  /** Waits until all is written. Resolves to the error that lost some of it, such as a full disk. */
  async flush(): Promise<Error | undefined> {
    await new Promise((resolve) => this.stream.write('', () => setImmediate(resolve)));
    return this.#fault;
  }
}

export interface Outputs {
  readonly out: Output;
  readonly err: Output;
}
