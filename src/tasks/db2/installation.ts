// Which image the instance has run under, and which one it is to run under.
import { nameToRun } from '../../cluster/bundled/docker.js';
import { usesBundle } from '../../cluster/bundled/version.js';
import { mirroredImage } from '../../cluster/closed-network.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import type { Resource } from '../../engine/task.js';
import { containerState, type Container } from '../../facts/docker-containers.js';
import { fileText } from '../../facts/files.js';
import { assignments } from '../../facts/text.js';
import { quietly } from '../../resources/compose.js';
import { isOurs } from '../../resources/container-settings.js';
import { file } from '../../resources/file.js';
import { dataFolderOf } from './container.js';
import { BUILT_IMAGE, recipeOn, type Recipe } from './image.js';
import { CONTAINER, DEFAULT_IMAGE, type Db2Settings } from './settings.js';
import { versionOfImage } from './versions.js';

export interface Installation {
  readonly image: string;
  readonly version?: string;
}

export interface WantedImage extends Installation {
  /** If the image is built from an installer. */
  readonly recipe?: Recipe;
  /** It comes from a bundle, and is never pulled. */
  readonly bundled: boolean;
  /** False while Docker is stopped, and says nothing of its containers. */
  readonly known: boolean;
  /** The container as it is now. */
  readonly now?: Container;
  /** The last one under which the database answered. */
  readonly noted?: Installation;
  /** The one that has the instance now, or had it last. */
  readonly previous?: Installation;
}

/** It lies with the data, so it outlasts the container and moves with the folder. */
const notePath = ({ dataDir }: Db2Settings): string => `${dataDir}/provision-image`;

export function imageNoted(settings: Db2Settings, { image, version = '' }: Installation): Resource {
  const content = `image=${image}\nversion=${version}\n`;
  return quietly('note which image runs Db2', file({ path: notePath(settings), content }));
}

/** Without `db2.image` an instance keeps its image, so that a newer default never upgrades a database. */
export async function wantedImage(context: CheckContext, settings: Db2Settings): Promise<WantedImage> {
  const [{ known, container: now }, recipe, note] = await Promise.all([
    context.read(containerState(CONTAINER)),
    recipeOn(context, context),
    context.read(fileText(notePath(settings))),
  ]);
  if (typeof recipe === 'string') throw new Refusal(recipe);
  const written = assignments(note ?? '');
  const noted = written.image ? { image: written.image, version: written.version || undefined } : undefined;
  const running = now && (isOurs(now) || dataFolderOf(now) === settings.dataDir) ? now.Config.Image : undefined;
  const previous = running && running !== noted?.image ? { image: running, version: versionOfImage(running) } : noted;

  // An image that was built cannot be pulled, so only a container keeps one.
  const kept = running ?? (noted?.image.startsWith(BUILT_IMAGE) ? undefined : noted?.image);
  const named =
    recipe?.image ?? ((!settings.image && kept) || mirroredImage(context.inventory, settings.image ?? DEFAULT_IMAGE));
  const bundled = usesBundle(context.inventory);
  const image = nameToRun(named, known && bundled ? running : previous?.image, bundled);
  const version = recipe?.installer.version ?? versionOfImage(named);
  return { image, version, recipe, bundled, known, now, noted, previous };
}
