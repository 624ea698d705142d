// The resources of bindings/resources.ts and a `file` with a source, as code calls them.
import type { Resource } from '../engine/task.js';
import { packages } from '../platform/index.js';
import { unpacked, type ArchiveSpec } from '../resources/archive/index.js';

export { copy } from '../resources/copy.js';
export { fetchFile } from '../resources/fetch.js';
export { firewall } from '../resources/firewall-openings.js';
export { link } from '../resources/link.js';
export { mount } from '../resources/mount/index.js';
export { timer } from '../resources/timer.js';
export { download } from './download.js';

/** The content of a tar or zip file in a folder. A host that lacks tar or the decompressor gets that package first. */
export function archive(spec: ArchiveSpec): Resource {
  return unpacked(spec, (names) => packages({ packages: names }));
}
