import type { OsName } from '../../offline/offline.js';

/** The packages for an image are kept apart from those for hosts of the same OS. */
export function systemName({ id, major }: OsName, image = false): string {
  return `${id}:${major}${image ? ' image' : ''}`;
}
