// The image that is built on the host from IBM's installer.

import { readFileSync } from 'node:fs';
import { bundleOf } from '../../bundle/settings.js';
import { usesBundle } from '../../cluster/bundled/version.js';
import { mirroredImage } from '../../cluster/closed-network.js';
import { mirrorSettings } from '../../cluster/settings/mirrors.js';
import type { ApplyContext, FleetReader, HostReader } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import { fact, type Fact } from '../../engine/fact.js';
import type { Resource, Write } from '../../engine/task.js';
import { fileSha256, inMb, partialPath } from '../../engine/transfer.js';
import { containerState, hasImage } from '../../facts/docker-containers.js';
import { fileText } from '../../facts/files.js';
import type { Inventory } from '../../inventory/model.js';
import { packagePath } from '../../package-root.js';
import { CENTOS_VAULT, hostPlatform } from '../../platform/index.js';
import { useProxy } from '../../platform/proxy.js';
import { sha256 } from '../../resources/replace-file.js';
import { renderTemplate } from '../../resources/template.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import { describeRoom, roomForImage } from './disk.js';
import { CENTOS_7, inspectInstaller, LAYOUTS, unknownRelease, type Installer, type Layout } from './installer.js';
import { buildFromBundle, PREPARED_BASE } from './offline-base.js';
import { CONTAINER, db2Section, type Db2Settings } from './settings.js';

/** No registry answers to this name, so the image cannot be pulled in place of ours. */
export const BUILT_IMAGE = 'localhost/provision-db2';

const BUILDS = '/var/lib/provision/db2-build';
const BUILD_SECONDS = 7200;
// The build holds the tarball, its content and two copies of the installed product.
const LEAST_DISK_FACTOR = 4;

type KnownInstaller = Installer & { readonly layout: Layout };

export interface Recipe {
  readonly installer: KnownInstaller;
  readonly installerSha256?: string;
  /** Where the build downloads from. A mirror serves the same files, so these do not count in the tag. */
  readonly sources: { readonly base: string; readonly vault: string };
  /** What the build needs beside the tarball, by name. */
  readonly files: Readonly<Record<string, string>>;
  /** Its tag is a digest of all inputs, so the image is there exactly when no input has changed. */
  readonly image: string;
}

function loadInstaller({ inventory }: FleetReader): Promise<Installer | undefined> {
  const path = inventory.get(db2Section)?.installer;
  return Promise.resolve(path === undefined ? undefined : inspectInstaller(path));
}

/**
 * Undefined without an installer, and a text for one that cannot be built. An instance keeps the layout under which
 * it was made from this tarball, as provision 0.1.0 installed every release from a server tarball as 11.5.
 */
export async function recipeOn(fleet: FleetReader, { read }: HostReader): Promise<Recipe | string | undefined> {
  const settings = fleet.inventory.get(db2Section);
  if (!settings?.installer) return undefined;
  const noted = async (name: string): Promise<string | undefined> =>
    (await read(fileText(`${settings.dataDir}/config/provision-${name}`)))?.trim();
  const [installer, release, madeFrom] = await Promise.all([
    fleet.once(loadInstaller),
    noted('release'),
    noted('installer'),
  ]);
  if (!installer) return undefined;
  const kept = LAYOUTS.find((layout) => layout.release === release && madeFrom === installer.fingerprint);
  const layout = kept ?? installer.layout;
  return layout ? recipeOf(fleet.inventory, settings, { ...installer, layout }) : unknownRelease(installer);
}

function recipeOf(inventory: Inventory, settings: Db2Settings, installer: KnownInstaller): Recipe {
  const { baseImage = installer.layout.baseImage, installerSha256 } = settings;
  const entrypoint = readFileSync(packagePath('templates/db2/entrypoint.sh'), 'utf8');
  const linker = readFileSync(packagePath('templates/db2/link-libraries.sh'), 'utf8');
  const digest = sha256(renderDockerfile(installer, baseImage, false) + entrypoint);
  const image = `${BUILT_IMAGE}:${installer.layout.release}-${digest.slice(0, 12)}`;
  const sources = {
    base: mirroredImage(inventory, baseImage),
    vault: inventory.get(mirrorSettings).rpm.centosVault ?? CENTOS_VAULT,
  };
  const files = {
    Dockerfile: renderDockerfile(installer, baseImage, true, usesBundle(inventory)),
    'entrypoint.sh': entrypoint,
    'link-libraries.sh': linker,
  };
  return { installer, installerSha256, sources, files, image };
}

/**
 * `workarounds` are the steps that only get an installation to succeed. They do not count in the tag, so that a new
 * one never restarts a Db2 that works without it. Nor does `prepared`, which says that the base has its packages.
 */
function renderDockerfile(
  installer: KnownInstaller,
  baseImage: string,
  workarounds: boolean,
  prepared = false,
): string {
  const { release, packages, without } = installer.layout;
  const home = `/opt/ibm/db2/V${release}`;
  const product = installer.folder === 'expc' ? [] : ['-p', 'SERVER'];
  // Pacemaker has come with the installer since 11.5.6.
  const hasPacemaker = release === '11.5' && Number(installer.version?.split('.')[2]) >= 6;
  const leftOut = workarounds && hasPacemaker ? [without, 'NOPCMK'] : [without];
  const options = ['-y', '-b', home, ...product, ...leftOut.flatMap((part) => ['-f', part])];
  const useVault = baseImage === CENTOS_7;
  const values = { ...installer, baseImage, useVault, packages, release, home, options, workarounds, prepared };
  return renderTemplate('db2/Dockerfile.ejs', values);
}

export function builtImage(recipe: Recipe): Resource {
  const { installer, installerSha256, image } = recipe;
  return async (context) => {
    const [{ known }, built, { caFile }] = await Promise.all([
      context.read(containerState(CONTAINER)),
      context.read(hasImage(image)),
      hostPlatform(context),
    ]);
    if (built) return [];
    const [upload, room] = await Promise.all([uploaded(installer, installerSha256)(context), roomForImage(context)]);
    const needed = Math.ceil((installer.size * LEAST_DISK_FACTOR) / 2 ** 20);
    if (room.freeMb < needed) {
      throw new Refusal(`building Db2's image needs at least ${needed} MB, and the host has ${describeRoom(room)}`);
    }
    const building = (prepare?: Script): Write => ({ ...build(recipe, caFile, prepare), deferred: !known });
    const bundle = await bundleOf(context);
    const from = { layout: installer.layout, base: recipe.sources.base };
    return [...upload, ...(bundle ? await buildFromBundle(context, bundle, from, building) : [building()])];
  };
}

/** `prepare` makes `PREPARED_BASE`, on which the build then starts. */
function build({ installer, sources, files, image }: Recipe, caFile: string, prepare?: Script): Write {
  // Docker takes the proxy's variables from the environment, and keeps them out of the image's history.
  const variables = [
    `BASE=${prepare ? PREPARED_BASE : sources.base}`,
    `VAULT=${sources.vault}`,
    'http_proxy',
    'https_proxy',
    'no_proxy',
  ];
  // Docker keeps an image that a container uses, so the one that runs now survives the clean-up.
  const script = sh`# build ${image}
    cd ${buildFolder(installer)}
    ${lines(Object.entries(files).map(([name, text]) => sh`printf %s ${text} >${name}`))}
    rm -rf anchors; mkdir anchors
    [ ! -e ${caFile} ] || cp ${caFile} anchors/
    ${prepare ?? useProxy(sh`echo ${sources.vault}`)}
    docker images --format '{{.Repository}}:{{.Tag}}' ${BUILT_IMAGE} | xargs -r docker rmi &>/dev/null || true
    trap 'docker image prune --force --filter label=provision.db2=stage >/dev/null' EXIT
    docker build --force-rm --network=host --tag=${image} ${variables.map((text) => `--build-arg=${text}`)} .
    ${prepare ? sh`docker rmi --no-prune ${PREPARED_BASE}` : []}`;
  const hint = prepare ? undefined : 'The build downloads a base image and its packages; db2.baseImage names another.';
  return {
    summary: `build ${image} from the installer of Db2 ${installer.layout.release}`,
    apply: ({ job }) => job('db2-build', script, { timeoutSeconds: BUILD_SECONDS, hint }),
  };
}

const buildFolder = ({ fingerprint }: Installer): string => `${BUILDS}/${fingerprint}`;

/** The file gets this name only once its checksum has been seen to match. */
const finalPath = (installer: Installer): string => `${buildFolder(installer)}/installer.tar.gz`;

function fileSize(path: string): Fact<number> {
  return fact(sh`stat -c %s -- ${path}`, ({ stdout }) => Number(stdout));
}

/** Sends the tarball to the host. It stays there, so that a later build does not send it again. */
function uploaded(installer: Installer, sha256: string | undefined): Resource {
  return async ({ read }) => {
    const [whole, part] = await Promise.all([
      read(fileSize(finalPath(installer))),
      read(fileSize(partialPath(finalPath(installer)))),
    ]);
    if (whole === installer.size) return [];
    const rest = part > 0 ? `, of which ${inMb(part)} are there` : '';
    const summary = `upload ${installer.path} (${inMb(installer.size)}${rest})`;
    return [{ summary, apply: (context) => upload(context, installer, sha256) }];
  };
}

async function upload(context: ApplyContext, installer: Installer, expected?: string): Promise<void> {
  context.progress('computing the checksum of the installer');
  const digest = await fileSha256(installer.path);
  if (expected && digest !== expected) {
    const hint = 'Download it again, or correct db2.installerSha256.';
    throw new StepError(`${installer.path} has the SHA-256 ${digest}, not ${expected}`, { hint });
  }

  await context.run(sh`
    install -d -m 700 ${BUILDS} ${buildFolder(installer)}
    find ${BUILDS} -mindepth 1 -maxdepth 1 ! -name ${installer.fingerprint} -exec rm -rf {} +`);
  await context.upload(installer.path, finalPath(installer), { secret: false, sha256: digest });
}
