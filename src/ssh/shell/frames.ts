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
