import { randomBytes } from 'node:crypto';
import { ConnectionError, type Channel, type Command, type CommandResult, type Shell } from '../connection.js';
import { checkedScript, sh } from '../script.js';
import { batchRequests, frameReader, programRequest, request, textFrame, type FrameHandler } from './frames.js';
import { RunningCommand } from './running-command.js';

export interface ShellSettings {
  /** Where the host keeps the lock and each shell's private files. */
  readonly folder: string;
  /** The shell on the host ends after this long without a heartbeat. It must be a multiple of 3. */
  readonly patienceSeconds: number;
}

const DEFAULTS: ShellSettings = { folder: '/run/provision', patienceSeconds: 30 };
const HEARTBEATS_PER_PATIENCE = 15;
const CLOSE_WAIT_MS = 3000;

const randomMark = (): string => `~${randomBytes(15).toString('base64url')}`;

/** The controller's end of templates/ssh/shell.sh. */
export class RemoteShell implements Shell {
  roundTrips = 1;
  readonly #endMark = randomMark();
  readonly #running = new Map<number, RunningCommand>();
  readonly #locks: { resolve(holder: string | undefined): void; reject(error: Error): void }[] = [];
  readonly #heartbeat: NodeJS.Timeout;
  #batch: { holders: string[]; commands: [number, RunningCommand][] } | undefined;
  #lastId = 0;
  #silentSeconds = 0;
  #failure: ConnectionError | undefined;

  /** `channel` comes from startRootBash. */
  constructor(
    readonly user: string,
    private readonly channel: Channel,
    { folder, patienceSeconds }: ShellSettings = DEFAULTS,
  ) {
    const boundary = randomMark();
    const frames = frameReader(boundary, (words) => this.#open(words));
    channel.stdout.on('data', (chunk: Buffer) => {
      this.#silentSeconds = 0;
      frames.push(chunk);
    });
    channel.stdin.write(programRequest([boundary, this.#endMark, folder, patienceSeconds]));
    const seconds = patienceSeconds / HEARTBEATS_PER_PATIENCE;
    this.#heartbeat = setInterval(() => this.#beat(seconds, patienceSeconds), seconds * 1000).unref();
    void channel.ended.then((end) =>
      this.#fail(typeof end === 'number' ? new ConnectionError('lost', 'the shell on the host ended') : end),
    );
  }

  run(command: Command): Promise<CommandResult> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const { source } = checkedScript('a command', command.script);
      if (source.includes('\0')) throw new Error('a NUL character cannot be passed to a command');
      const id = ++this.#lastId;
      const ending =
        <T>(settle: (outcome: T) => void) =>
        (outcome: T): void => {
          this.#running.delete(id);
          settle(outcome);
        };
      const running = new RunningCommand(command, this.#endMark, ending(resolve), ending(reject));
      this.#running.set(id, running);
      this.#openBatch().commands.push([id, running]);
    });
  }

  lock(holder: string): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#locks.push({ resolve, reject });
      this.#openBatch().holders.push(holder.replaceAll('\0', ''));
    });
  }

  async close(): Promise<void> {
    if (!this.#failure) this.channel.stdin.write(request(sh`exit`));
    this.#fail(new ConnectionError('lost', 'the connection was closed'));
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.channel.ended, new Promise((resolve) => (timer = setTimeout(resolve, CLOSE_WAIT_MS)))]);
    clearTimeout(timer);
    this.channel.destroy();
  }

  /** Sends a heartbeat. sshd answers keepalives even if the shell hangs, so a shell that is silent too long fails here. */
  #beat(seconds: number, patienceSeconds: number): void {
    this.channel.stdin.write(request(sh`:`));
    const limits = [...this.#running.values()].map(({ command }) => command.timeoutSeconds);
    const limit = Math.ceil(Math.max(0, ...limits) + 2 * patienceSeconds);
    this.#silentSeconds = limits.length + this.#locks.length > 0 ? this.#silentSeconds + seconds : 0;
    if (this.#silentSeconds > limit)
      this.#fail(new ConnectionError('lost', `the shell on the host has not answered for ${limit} s`));
  }

  #openBatch(): { holders: string[]; commands: [number, RunningCommand][] } {
    if (this.#batch) return this.#batch;
    const batch = (this.#batch = { holders: [], commands: [] });
    setImmediate(() => {
      this.#batch = undefined;
      if (this.#failure) return;
      this.roundTrips++;
      this.channel.stdin.write(Buffer.concat(batchRequests(batch.holders, batch.commands)));
    });
    return batch;
  }

  #open([kind, id, code]: string[]): FrameHandler | undefined {
    const running = this.#running.get(Number(id));
    switch (kind) {
      case 'start':
        return void running?.started(() => this.channel.stdin.write(request(sh`pv_stop ${Number(id)}`)));
      case 'out':
      case 'err':
        return { bytes: (bytes) => this.#running.get(Number(id))?.output(kind, bytes) };
      case 'exit':
        return void running?.exited(Number(code));
      case 'locked':
        return void this.#locks.shift()?.resolve(undefined);
      case 'busy':
        return textFrame((holder) => this.#locks.shift()?.resolve(holder || 'another run'));
      case 'fatal':
        return textFrame((reason) => this.#fail(new ConnectionError('lost', `the shell on the host ended: ${reason}`)));
      default:
        return undefined;
    }
  }

  #fail(error: ConnectionError): void {
    this.#failure ??= error;
    clearInterval(this.#heartbeat);
    for (const running of this.#running.values()) running.fail(this.#failure);
    this.#running.clear();
    for (const lock of this.#locks.splice(0)) lock.reject(this.#failure);
  }
}
