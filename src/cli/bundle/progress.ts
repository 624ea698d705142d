import { inMb } from '../../engine/transfer.js';
import { render, type Line } from '../../report/lines.js';
import type { Output } from '../../report/output.js';

const CLEAR_LINE = '\r\x1b[K';
const TERMINAL_MS = 250;
const LOG_MS = 10_000;

/** Lines that stay, and beneath them a count of bytes: live on a terminal, and now and then in a log. */
export class Progress {
  readonly #timer: NodeJS.Timeout;
  #count = (): string => '';
  #shown = '';

  constructor(private readonly output: Output) {
    this.#timer = setInterval(() => this.#tick(), output.stream.isTTY ? TERMINAL_MS : LOG_MS);
  }

  /** From now on, this is what is counted. */
  follow(verb: string, read: () => { done: number; total: number }): void {
    this.#count = () => {
      const { done, total } = read();
      return total > 0 ? `  ${verb} ${inMb(done)} of ${inMb(total)}` : '';
    };
  }

  line(line: Line): void {
    this.#clear();
    this.output.line(line);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#clear();
  }

  #clear(): void {
    if (this.output.stream.isTTY && this.#shown) this.output.stream.write(CLEAR_LINE);
    this.#shown = '';
  }

  #tick(): void {
    const text = this.#count();
    if (!text || text === this.#shown) return;
    this.#shown = text;
    this.output.stream.write(this.output.stream.isTTY ? CLEAR_LINE + render(text) : `${render(text)}\n`);
  }
}
