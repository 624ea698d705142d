// The folder beside a new bundle, in which its downloads outlast a run that was stopped.
import { mkdir, readdir, readFile, rm, statfs, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { StepError } from '../../engine/errors.js';
import { inMb } from '../../engine/transfer.js';
import { InputError } from '../../inventory/errors.js';

const BLOBS = 'blobs';
const SCRATCH = 'scratch';
const LOCK = 'lock';
const MARK = 'made-by-provision';
/** For the bundle's lists and headers, and for whoever else uses the disk. */
const SPARE_BYTES = 2 ** 25;

function isRunning(holder: string): boolean {
  const [machine, text] = holder.split(' ');
  const pid = Number(text);
  // A container that is started again has another name, or the same process id.
  if (machine !== hostname() || !(pid > 0) || pid === process.pid) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

export class WorkFolder {
  readonly blobs: string;
  /** Emptied at each start. */
  readonly scratch: string;

  private constructor(readonly path: string) {
    this.blobs = join(path, BLOBS);
    this.scratch = join(path, SCRATCH);
  }

  /** It is removed in the end, so one that someone else has made is refused. */
  static async open(output: string): Promise<WorkFolder> {
    const folder = new WorkFolder(`${output}.partial`);
    const { path } = folder;
    const names: string[] | undefined = await readdir(path).catch(({ code }: NodeJS.ErrnoException) =>
      code === 'ENOENT' ? [] : undefined,
    );
    if (!names || (names.length > 0 && !names.includes(MARK))) {
      throw new InputError(`${path} is in the way of the bundle's downloads; move it, or name another --output`);
    }
    await mkdir(path, { recursive: true, mode: 0o700 });
    await writeFile(join(path, MARK), '');
    await folder.#lock();
    await rm(folder.scratch, { recursive: true, force: true });
    for (const inner of [folder.blobs, folder.scratch]) await mkdir(inner, { recursive: true, mode: 0o700 });
    return folder;
  }

  async #lock(): Promise<void> {
    const lock = join(this.path, LOCK);
    const busy = `another \`provision bundle\` is writing to ${this.path}. If none is, remove ${lock}.`;
    const holder = await readFile(lock, 'utf8').catch(() => undefined);
    if (holder !== undefined && isRunning(holder)) throw new InputError(busy);
    if (holder !== undefined) await rm(lock, { force: true });
    await writeFile(lock, `${hostname()} ${process.pid}`, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'EEXIST' ? new InputError(busy) : error;
    });
  }

  async requireRoom(bytes: number): Promise<void> {
    const { bavail, bsize, blocks } = await statfs(this.path);
    // Some network file systems give no figures.
    if (blocks === 0 || bavail * bsize >= bytes + SPARE_BYTES) return;
    const figures = `${inMb(bytes + SPARE_BYTES)} more, and the disk of ${this.path} has ${inMb(bavail * bsize)} free`;
    const hint = 'While it is made, a bundle takes twice its size. Make room, or put --output on another disk.';
    throw new StepError(`the bundle needs ${figures}`, { hint });
  }

  /** Keeps the downloads for the next run, and says whether there are any. */
  async leave(): Promise<boolean> {
    if ((await readdir(this.blobs)).length === 0) return this.remove().then(() => false);
    await rm(this.scratch, { recursive: true, force: true });
    await rm(join(this.path, LOCK), { force: true });
    return true;
  }

  /** The mark goes last, so that the next run knows the folder if this one is killed. */
  async remove(): Promise<void> {
    for (const path of [this.blobs, this.scratch, join(this.path, LOCK), this.path]) {
      await rm(path, { recursive: true, force: true });
    }
  }
}
