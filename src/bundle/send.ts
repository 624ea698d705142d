// The one way from a bundle to a host. Blobs wait in a folder there, each under its digest, until they have been used.
import type { ApplyContext, CheckContext, HostReader } from '../engine/context.js';
import { Refusal } from '../engine/errors.js';
import { namedFact, type Fact } from '../engine/fact.js';
import type { Change, Resource, Write } from '../engine/task.js';
import { partialPath } from '../engine/transfer.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { sh } from '../ssh/script.js';
import { totalSize, uniqueBlobs, type BlobRef } from './contents.js';
import type { Bundle } from './reader.js';

export const STAGING = '/var/lib/provision/bundle';

const MB = 2 ** 20;
/** Smaller blobs share a round trip, up to this many bytes and files. */
const BATCH = { bytes: 2 * MB, files: 32 };
/** What stays free on every disk, for logs and for the file system's own use. */
const SPARE_BYTES = 100 * MB;

/** Room that a change takes for good. */
export interface DiskUse {
  readonly folder: string;
  readonly bytes: number;
  /** The share of that disk that must stay free, unless it has less already. */
  readonly leastFreePercent?: number;
}

export interface Shipment {
  /** As a sentence names it, such as `the images`. */
  readonly what: string;
  readonly blobs: readonly BlobRef[];
  /** What the blobs come to once they are installed or unpacked. */
  readonly fills: readonly DiskUse[];
}

/** A blob has this name only once its checksum has been seen to match. */
export const stagedPath = ({ sha256 }: BlobRef): string => `${STAGING}/${sha256}`;

const sum = (numbers: readonly number[]): number => numbers.reduce((total, one) => total + one, 0);

/** The size of each file in the folder, by its path. */
const stagedFiles: Fact<Map<string, number>> = namedFact(
  'staged files of the bundle',
  sh`shopt -s nullglob; files=(${STAGING}/*); ((\${#files[@]} == 0)) || stat -c '%s %n' -- "\${files[@]}"`,
  ({ stdout }) => new Map(linesOf(stdout).map((line) => [line.slice(line.indexOf(' ') + 1), parseInt(line)])),
);

interface Disk {
  readonly device: string;
  readonly free: number;
  readonly size: number;
}

function diskOf(folder: string): Fact<Disk> {
  const script = sh`
    path=${folder}
    while [ ! -e "$path" ]; do path=\${path%/*}; path=\${path:-/}; done
    stat -L -c %d -- "$path" && stat -f -c '%S %a %b' -- "$path"`;
  return namedFact(`disk of ${folder}`, script, ({ stdout }) => {
    const [device = '', ...figures] = linesOf(stdout).flatMap(wordsOf);
    const [unit = 0, free = 0, size = 0] = figures.map(Number);
    return { device, free: unit * free, size: unit * size };
  });
}

async function bytesToSend({ read }: HostReader, blobs: readonly BlobRef[]): Promise<number> {
  const staged = await read(stagedFiles);
  const there = (blob: BlobRef): number =>
    staged.get(stagedPath(blob)) ?? staged.get(partialPath(stagedPath(blob))) ?? 0;
  return sum(uniqueBlobs(blobs).map((blob) => Math.max(0, blob.size - there(blob))));
}

type Shipping = Change & { readonly fills?: readonly DiskUse[] };

/** Refuses unless each disk has room for the blobs, for what they unpack to, and for what earlier steps will put there. */
async function requireRoom(context: CheckContext, { what, blobs, fills }: Shipment): Promise<[]> {
  const [bytes, earlier] = await Promise.all([bytesToSend(context, blobs), context.earlierChanges()]);
  const own: DiskUse[] = [...fills, { folder: STAGING, bytes }];
  const uses = await Promise.all(
    [...own, ...earlier.flatMap((change: Shipping) => change.fills ?? [])].map(async (use) => ({
      ...use,
      disk: await context.read(diskOf(use.folder)),
    })),
  );
  const problems = new Map<string, string>();
  for (const { folder, disk } of uses.slice(0, own.length)) {
    // Some network file systems give no figures.
    if (disk.size === 0 || problems.has(disk.device)) continue;
    const sharing = uses.filter((use) => use.disk.device === disk.device);
    const percent = Math.max(...sharing.map(({ leastFreePercent = 0 }) => leastFreePercent));
    const floor = (disk.size * percent) / 100;
    const evicts = floor > SPARE_BYTES && disk.free > floor;
    const needed = sum(sharing.map((use) => use.bytes)) + (evicts ? floor : SPARE_BYTES);
    if (disk.free >= needed) continue;
    const why = evicts ? `, with the ${percent}% below which the kubelet evicts pods` : '';
    problems.set(
      disk.device,
      `the disk of ${folder} has ${Math.floor(disk.free / MB)} MB free, and needs ${Math.ceil(needed / MB)} MB${why}`,
    );
  }
  if (problems.size === 0) return [];
  throw new Refusal(`there is no room for ${what}: ${[...problems.values()].join('; ')}`, {
    hint: 'Make room, and run again.',
  });
}

function inBatches(blobs: readonly BlobRef[]): BlobRef[][] {
  const batches: BlobRef[][] = [];
  for (const blob of blobs) {
    const last = batches.at(-1);
    if (last && last.length < BATCH.files && totalSize(last) + blob.size <= BATCH.bytes) last.push(blob);
    else batches.push([blob]);
  }
  return batches;
}

async function sendBatch({ run }: ApplyContext, bundle: Bundle, batch: readonly BlobRef[]): Promise<void> {
  const contents = await Promise.all(batch.map((blob) => bundle.bytes(blob)));
  await Promise.all(
    batch.map((blob, index) => {
      const [path, partial] = [stagedPath(blob), partialPath(stagedPath(blob))];
      const script = sh`# stage a file of the bundle
        cat >${partial}
        [ "$(sha256sum <${partial})" = ${`${blob.sha256}  -`} ]
        sync -- ${partial}; mv -fT -- ${partial} ${path}`;
      return run(script, { stdin: contents[index], failure: `cannot write ${path}` });
    }),
  );
}

/** Puts at `stagedPath` those blobs that are not there yet. One that was cut goes on from where it ended. */
export async function sendBlobs(host: ApplyContext, bundle: Bundle, blobs: readonly BlobRef[]): Promise<void> {
  const staged = await host.read(stagedFiles);
  const due = uniqueBlobs(blobs).filter((blob) => staged.get(stagedPath(blob)) !== blob.size);
  if (due.length === 0) return;
  await host.run(sh`install -d -m 700 ${STAGING}`);
  const batches = inBatches(due.sort((left, right) => left.size - right.size));
  let done = 0;
  for (const batch of batches) {
    const [blob] = batch;
    done += batch.length;
    const name = `file ${done} of ${due.length} from the bundle`;
    if (blob && blob.size > BATCH.bytes) {
      await host.upload(bundle.stream(blob, name), stagedPath(blob), { secret: false });
    } else {
      host.progress(`uploading ${name}`);
      await sendBatch(host, bundle, batch);
    }
  }
}

/**
 * The same change, for which the blobs lie at their `stagedPath`. It is refused at check time if the host has no room.
 * The blobs go once it has succeeded. After a failure they stay, so that the next run need not send them.
 */
export function shipping(bundle: Bundle, shipment: Shipment, change: Write): Write {
  const { blobs, fills } = shipment;
  const shipped: Write & Shipping = {
    ...change,
    fills,
    guards: [...(change.guards ?? []), (context) => requireRoom(context, shipment)],
    download: (host) => sendBlobs(host, bundle, blobs),
    async apply(host) {
      await sendBlobs(host, bundle, blobs);
      await change.apply(host);
      if (blobs.length > 0) await host.run(sh`rm -f -- ${uniqueBlobs(blobs).map(stagedPath)}`);
    },
  };
  return shipped;
}

/** Removes what a run that failed or was stopped has left in the folder. */
export const stagingRemoved: Resource = async ({ read }) =>
  (await read(stagedFiles)).size > 0
    ? [{ summary: `remove ${STAGING}`, apply: ({ run }) => run(sh`rm -rf ${STAGING}`) }]
    : [];
