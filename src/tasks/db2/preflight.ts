import { usesBundle } from '../../cluster/bundled/version.js';
import { problems } from '../../cluster/guards.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { containerState, hasImage, type Container } from '../../facts/docker-containers.js';
import { fileState } from '../../facts/files.js';
import { listeners, localAddresses } from '../../facts/network.js';
import { kernel, memoryMb } from '../../facts/system.js';
import { settingsOf } from '../../resources/container-settings.js';
import { dataFolderOf, holdsInstance, lastDataDir } from './container.js';
import { describeRoom, LEAST_DISK_MB, roomFor, roomForImage } from './disk.js';
import { dataLeftElsewhere } from './former-host.js';
import { passwordProblems } from './password.js';
import { CONTAINER, LEAST_MEMORY_MB, type Db2Settings } from './settings.js';

const ARCHITECTURES = ['x86_64', 'ppc64le', 's390x'];
const ADVISED_MEMORY_MB = 3500;
/** Db2 11.5's image unpacks to 3 GB, and its download of nearly 2 GB lies beside that. */
const IBM_IMAGE_MB = 5 * 1024;
const ADVISED_DISK_MB = 10 * 1024;

interface Intent {
  readonly settings: Db2Settings;
  readonly image: string;
  /** The release of Db2, if the image is built from an installer. */
  readonly release?: string;
  /** The container as it is now. */
  readonly now?: Container;
}

/** Refuses, before anything is changed, what would fail later or hide the data. It reads little once Db2 is set up. */
export async function refuseProblems(context: CheckContext, intent: Intent): Promise<void> {
  const { settings, now } = intent;
  const found = await Promise.all([
    now ? [] : hostProblems(context, settings),
    imageProblems(context, intent),
    portProblems(context, settings, now),
    dataProblems(context, settings, now),
    releaseProblems(context, intent),
    passwordProblems(context, settings, now),
  ]);
  if (found.flat().length > 0) throw new Refusal(found.flat().join('; '));
}

const isIbms = (image: string): boolean => image.includes('/db2_community/');

async function hostProblems(context: CheckContext, { image, installer, dataDir }: Db2Settings): Promise<string[]> {
  const { read, warn } = context;
  const [{ architecture }, memory, room, inUse] = await Promise.all([
    read(kernel),
    read(memoryMb),
    roomFor(context, dataDir),
    holdsInstance(context, dataDir),
  ]);
  if (inUse) return [];
  const disk = `and the host has ${describeRoom(room)}`;
  const found = problems(
    !image && !installer && !ARCHITECTURES.includes(architecture) && `IBM does not build Db2 for ${architecture}`,
    installer !== undefined && architecture !== 'x86_64' && `db2.installer is for x86_64, not ${architecture}`,
    memory < LEAST_MEMORY_MB && `Db2 needs at least ${LEAST_MEMORY_MB} MB of memory, and the host has ${memory} MB`,
    room.freeMb < LEAST_DISK_MB && `Db2 needs at least ${LEAST_DISK_MB} MB of disk, ${disk}`,
    ...(await dataLeftElsewhere(context, dataDir)),
  );
  if (found.length > 0) return found;
  if (memory < ADVISED_MEMORY_MB) warn(`Db2 should have 4 GB of memory, and the host has ${memory} MB`);
  if (room.freeMb < ADVISED_DISK_MB) warn(`Db2 should have 10 GB of disk, ${disk}`);
  return [];
}

/** Room for an image that must be pulled. One that is built, or comes from a bundle, has its own check. */
async function imageProblems(context: CheckContext, { settings, image, release, now }: Intent): Promise<string[]> {
  if (release || usesBundle(context.inventory) || image === now?.Config.Image) return [];
  const [{ known }, pulled, inUse, room] = await Promise.all([
    context.read(containerState(CONTAINER)),
    context.read(hasImage(image)),
    holdsInstance(context, settings.dataDir),
    roomForImage(context),
  ]);
  // A stopped Docker cannot say whether it has the image, and a full disk must not keep an instance from starting.
  if (pulled || (inUse && !known)) return [];
  const needed = isIbms(image) ? IBM_IMAGE_MB : LEAST_DISK_MB;
  return problems(room.freeMb < needed && `${image} needs ${needed} MB, and the host has ${describeRoom(room)}`);
}

async function portProblems({ read, host }: CheckContext, settings: Db2Settings, now?: Container): Promise<string[]> {
  const { port, bindAddress } = settings;
  const address = bindAddress ?? host.address;
  const published = (now && settingsOf(now).ports)?.filter((old) => old.host === port) ?? [];
  if (now?.State.Running && published.some((old) => old.address === address)) return [];

  const [listening, local] = await Promise.all([read(listeners), read(localAddresses)]);
  const isWildcard = (text: string): boolean => ['0.0.0.0', '*', '[::]', '::'].includes(text);
  const isOwn = (text: string): boolean =>
    now?.State.Running === true && published.some((old) => isWildcard(old.address ?? '*') || old.address === text);
  const rival = listening
    .filter((other) => other.protocol === 'tcp' && other.port === port && !isOwn(other.address))
    .find((other) => isWildcard(address) || isWildcard(other.address) || other.address === address);
  const isLocal = isWildcard(address) || address.startsWith('127.') || local.some((own) => own.address === address);
  return problems(
    rival && `port ${port} is in use by ${rival.program ?? 'another program'}: stop it, or set db2.port`,
    bindAddress && !isLocal && `db2.bindAddress is ${bindAddress}, which is not an address of this host`,
  );
}

async function dataProblems(context: CheckContext, { dataDir }: Db2Settings, now?: Container): Promise<string[]> {
  const mounted = now && dataFolderOf(now);
  const old = mounted ?? (await context.read(lastDataDir));
  if (old === dataDir && now?.State.Status === 'exited' && !(await holdsInstance(context, dataDir))) {
    return [`${dataDir} has no data: mount its disk, or start with an empty database after \`docker rm ${CONTAINER}\``];
  }
  if (old === undefined || old === dataDir) return [];
  const [inOld, inNew] = await Promise.all([holdsInstance(context, old), holdsInstance(context, dataDir)]);
  if (!inOld || inNew) return [];
  const move = `docker stop ${CONTAINER} && mv -T ${old} ${dataDir}`;
  const advice = `set db2.dataDir to ${old}, or move the data first (${move})`;
  return [`Db2's data is in ${old}, and ${dataDir} has none: ${advice}`];
}

/** An instance runs only under the installation that made it. */
async function releaseProblems(context: CheckContext, { settings, image, release, now }: Intent): Promise<string[]> {
  const { dataDir } = settings;
  // Nothing is known of an image of the user's own.
  if (image === now?.Config.Image || (!release && !isIbms(image))) return [];
  const [inUse, noted] = await Promise.all([
    holdsInstance(context, dataDir),
    context.read(fileState(`${dataDir}/config/provision-release`)),
  ]);
  const madeBy = noted?.content.toString().trim();
  if (!inUse || madeBy === release) return [];
  const name = (text?: string): string => (text ? `Db2 ${text} from an installer` : 'a ready-made image');
  const advice =
    'run `provision db2 backup` under the old setting, remove the container, move the folder away, and run `provision db2 restore`';
  return [`the instance in ${dataDir} was made by ${name(madeBy)}, and cannot run under ${name(release)}: ${advice}`];
}
