// With a bundle, the build's base gets its packages beforehand, in a container without a network. Copying them into the
// build would leave them in the image.
import { posix } from 'node:path';
import type { Bundle } from '../../bundle/reader.js';
import { shipping, stagedPath, STAGING } from '../../bundle/send.js';
import { imageInDocker, nameInBundle, nameToRun } from '../../cluster/bundled/docker.js';
import { lackedBy } from '../../cluster/bundled/lacks.js';
import type { CheckContext } from '../../engine/context.js';
import type { Change, Write } from '../../engine/task.js';
import { hasImage } from '../../facts/docker-containers.js';
import { PLATFORMS } from '../../platform/index.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import type { Layout } from './installer.js';
import { db2Section } from './settings.js';

/** The base with its packages. It has this name only while the build runs. */
export const PREPARED_BASE = 'localhost/provision-db2-base';

const CONTAINER = 'provision-db2-base';
const FOLDER = `${STAGING}/db2-packages`;
const MOUNT = '/run/provision-packages';

/** `build` is given the script that makes `PREPARED_BASE`. */
export async function buildFromBundle(
  context: CheckContext,
  bundle: Bundle,
  { layout, base }: { layout: Layout; base: string },
  build: (prepare: Script) => Write,
): Promise<Change[]> {
  const [id = '', version = ''] = layout.os.split(':');
  const os = { id, version, major: Number(version) };
  const forImage = PLATFORMS.find(({ offline }) => offline.systemOf(os))?.offline.forImage;
  const packages = await forImage?.(bundle, os, layout.packages);
  const image = nameToRun(base, undefined, true);
  const missing = packages?.missing ?? layout.packages;
  if (!packages || missing.length > 0) {
    const hasBase = nameInBundle(bundle, context.inventory, image) ?? (await context.read(hasImage(image)));
    const lacking = missing.map((name) => `the package ${name} of ${layout.os}, for Db2's image`);
    throw lackedBy(bundle, hasBase ? lacking : [`the image ${base}`, ...lacking]);
  }

  const { files, install } = packages;
  const chosen = context.inventory.get(db2Section)?.baseImage ?? layout.baseImage;
  const fault = `db2.baseImage is of another release than the bundle's packages, which are for ${layout.os}, and lacks some of them`;
  // Only the image itself can tell which release another base is of.
  const checked = sh`# shellcheck source=/dev/null
    . /etc/os-release
    [ "\${VERSION_ID%%.*}" = ${version} ] || { rpm -q ${layout.packages} && exit 0; echo ${fault} >&2; exit 1; }
    ${install(MOUNT)}`;
  if (chosen !== layout.baseImage) {
    context.warn(`the bundle has Db2's packages for ${layout.os}, so ${chosen} must be of that release or have them`);
  }
  const folders = new Set(files.map(({ path }) => posix.dirname(`${FOLDER}/${path}`)));
  const prepare = sh`rm -rf ${FOLDER}; mkdir -p ${[FOLDER, ...folders]}
    ${lines(files.map(({ path, blob }) => sh`ln -f ${stagedPath(blob)} ${`${FOLDER}/${path}`}`))}
    docker rm --force ${CONTAINER} &>/dev/null || true
    docker run --name=${CONTAINER} --network=none --volume=${`${FOLDER}:${MOUNT}:ro,z`} --entrypoint=bash \
      -- ${image} -c ${(chosen === layout.baseImage ? install(MOUNT) : checked).source}
    docker commit ${CONTAINER} ${PREPARED_BASE}
    docker rm ${CONTAINER}
    rm -rf ${FOLDER}`;
  const shipment = { what: "the packages of Db2's image", blobs: files.map(({ blob }) => blob), fills: [] };
  return [...(await imageInDocker(bundle, image)(context)), shipping(bundle, shipment, build(prepare))];
}
