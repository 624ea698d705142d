/** A time limit that stands still while a person answers a question. */
export class Deadline {
  #timer: NodeJS.Timeout | undefined;
  #cancelled = false;

  constructor(
    private readonly seconds: number,
    private readonly expire: () => void,
  ) {
    this.restart();
  }

  restart(): void {
    clearTimeout(this.#timer);
    if (!this.#cancelled) this.#timer = setTimeout(this.expire, this.seconds * 1000);
  }

  async excluding<T>(wait: Promise<T>): Promise<T> {
    clearTimeout(this.#timer);
    try {
      return await wait;
    } finally {
      this.restart();
    }
  }

  cancel(): void {
    this.#cancelled = true;
    clearTimeout(this.#timer);
  }
}
