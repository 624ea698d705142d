// Another image updates the instance and its databases in place, and that cannot be undone.
import type { ApplyContext, CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Change, Resource } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { consentTo, withChangeOptions } from '../../resources/compose.js';
import { container } from '../../resources/container.js';
import { sh } from '../../ssh/script.js';
import { runBackupProgram } from './backup/program.js';
import { backupFolder } from './backup/settings.js';
import { tarAndGzip } from './backup/tools.js';
import { connection } from './clp.js';
import { containerSpec, dataFolderOf, holdsInstance } from './container.js';
import { imageNoted, type Installation, type WantedImage } from './installation.js';
import { instanceRuns } from './ready.js';
import { INSTANCE, type Db2Settings } from './settings.js';
import { isOlder, releaseOf, versionInText } from './versions.js';

/** An instance links to the installation that it belongs to. */
function linkedRelease(dataDir: string): Fact<string | undefined> {
  const script = sh`readlink -- ${dataDir}/config/${INSTANCE}/sqllib/bin`;
  return namedFact("release of Db2's instance", script, ({ stdout }) => versionInText(stdout), { codes: [0, 1] });
}

/** The same image from another registry, as after a change of `mirrors`, or from a bundle. */
function isMirrorOf(image: string, other: string): boolean {
  const digest = (name: string): string | undefined => /sha256[:-]([0-9a-f]{64})$/.exec(name)?.[1];
  if (digest(image) !== undefined && digest(image) === digest(other)) return true;
  const path = (name: string): string => name.replace(/^[^/]*[.:][^/]*\//, '');
  const [shorter = '', longer = ''] = [path(image), path(other)].sort((a, b) => a.length - b.length);
  return /:v?\d+(\.\d+){3}$|@sha256:/.test(shorter) && `/${longer}`.endsWith(`/${shorter}`);
}

function refuseDowngrade(from: string | undefined, to: string | undefined, previous: Installation): void {
  if (!from || !to || !isOlder(to, from)) return;
  throw new Refusal(`Db2 cannot be downgraded from ${from} to ${to}`, {
    hint: `Go on with ${previous.image}. To go back, remove the container, move db2.dataDir away, and restore a backup of Db2 ${to} with \`provision db2 restore\`.`,
  });
}

/** A tag such as `latest` tells nothing, but the folder in which Db2 is installed names its release. */
async function releaseInImage({ attempt }: ApplyContext, image: string): Promise<string | undefined> {
  const { stdout } = await attempt(sh`docker run --rm --network=none --entrypoint=ls -- ${image} /opt/ibm/db2`);
  return versionInText(stdout.toString());
}

const asUpgrade = (resource: Resource): Resource => withChangeOptions({ risk: 'upgrade' }, resource);

async function backUp(
  host: ApplyContext,
  settings: Db2Settings,
  wanted: WantedImage,
  old: Installation,
): Promise<void> {
  const { now, image, version } = wanted;
  if (now?.State.Status !== 'running' || dataFolderOf(now) !== settings.dataDir) {
    host.progress(`starting ${old.image} for the backup`);
    await host.converge([asUpgrade(container(containerSpec(settings, host.host, old.image, { now })))]);
  }
  if (!version || !old.version) {
    refuseDowngrade(await releaseInImage(host, old.image), await releaseInImage(host, image), old);
  }
  await host.converge([tarAndGzip, instanceRuns(settings)]);
  await runBackupProgram(host, settings, 'before_upgrade');
  await host.converge([imageNoted(settings, old)]);
}

/** The installation that the instance must leave, if the wanted one is another. */
async function toLeave(
  context: CheckContext,
  settings: Db2Settings,
  wanted: WantedImage,
): Promise<Installation | undefined> {
  const { image, version, recipe, known, previous } = wanted;
  if (previous?.image === image) return undefined;
  const [inUse, linked, madeFrom] = await Promise.all([
    holdsInstance(context, settings.dataDir),
    context.read(linkedRelease(settings.dataDir)),
    context.read(fileText(`${settings.dataDir}/config/provision-installer`)),
  ]);
  if (!inUse || (recipe && madeFrom?.trim() === recipe.installer.fingerprint)) return undefined;
  if (previous) return isMirrorOf(previous.image, image) ? undefined : previous;
  if (!known || !linked || !version || linked === releaseOf(version)) return undefined;
  throw new Refusal(`the instance in ${settings.dataDir} belongs to Db2 ${linked}, and ${image} is another release`, {
    hint: 'Set db2.image to the image that ran it last, and run `up`. After that it can be upgraded.',
  });
}

/** Db2's container. A change of its image is an upgrade, which begins with an offline backup under the old one. */
export function db2Container(settings: Db2Settings, wanted: WantedImage): Resource {
  const { image, version, now, noted, bundled } = wanted;
  return async (context) => {
    const old = await toLeave(context, settings, wanted);
    const resource = container(
      containerSpec(settings, context.host, image, { now, bundled, upgrades: old !== undefined }),
    );
    if (!old) return resource(context);

    const [changes, { state, detail, settled }] = await Promise.all([
      resource(context),
      context.read(connection(settings.database)),
    ]);
    const isDown = state !== 'connected' && (settled || now?.State.Status !== 'running' || now.RestartCount > 0);
    // The image that the database never answered under is no state to keep, and can take no backup.
    const takesBack = isDown && noted?.image === image;
    const live = state === 'connected' ? versionInText(detail) : undefined;
    if (!takesBack) refuseDowngrade(live ?? old.version, version, old);

    const creation = changes.at(-1);
    const upgrade: Change = {
      summary: takesBack
        ? `take Db2 back to ${image}, as it does not answer under ${old.image}`
        : `upgrade Db2 from ${old.image} to ${image}, after an offline backup in ${backupFolder(settings.backup)}`,
      diff: creation?.diff,
      risk: 'upgrade',
      async apply(host) {
        if (!takesBack) await backUp(host, settings, wanted, old);
        await host.converge([asUpgrade(resource)]);
      },
    };
    const adoption = creation?.risk === 'adopt' ? [consentTo('adopt', creation.summary)] : [];
    return [...adoption, ...changes.slice(0, -1), upgrade];
  };
}
