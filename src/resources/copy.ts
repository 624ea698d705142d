import { basename, join } from 'node:path/posix';
import type { Resource } from '../engine/task.js';
import { tidyPath } from '../facts/paths.js';
import { treeState } from '../facts/tree.js';
import { lazily } from './compose.js';
import { directory } from './directory.js';
import { attributeDifferences, wantedAttributes } from './file-attributes.js';
import { file } from './file.js';
import { largeFile, type LargeFileSpec } from './large-file.js';
import { localSource, type LocalFile } from './local-files.js';
import type { WriteOptions } from './replace-file.js';

export interface CopySpec extends WriteOptions {
  readonly path: string;
  /** A file of any size on the controller, or a folder, whose content goes into `path`. */
  readonly source: string;
}

function copyOf(local: LocalFile, options: Omit<CopySpec, 'source'>): Resource {
  const { size, sha256, content } = local;
  if (content) return file({ ...options, content });
  const stage: LargeFileSpec['stage'] = (host, staged) => host.upload(local.file, staged, { sha256 });
  return largeFile({ ...options, size, sha256, stage });
}

/** A copy of a file or a folder. A folder that the host has already keeps its attributes and its other files. */
export function copy({ source, ...options }: CopySpec): Resource {
  const { owner, group } = options;
  const attributes = wantedAttributes(options);
  return lazily(async (context) => {
    const local = await localSource(context, source);
    if (!(local instanceof Map)) {
      const path = options.path.endsWith('/') ? join(options.path, basename(source)) : options.path;
      return [copyOf(local, { ...options, path })];
    }

    // One read of the whole tree tells which items need a closer look.
    const folder = tidyPath(options.path);
    const tree = await context.read(treeState(folder, [...local.keys()]));
    const due = [...local].map(([name, item]) => {
      const [path, now] = [join(folder, name), tree?.get(name)];
      if (item === 'directory') {
        const isRight = now?.type === 'directory' && attributeDifferences(now, { owner, group }).length === 0;
        return !isRight && directory({ path, owner, group });
      }
      if (now?.sha256 === item.sha256 && attributeDifferences(now, attributes).length === 0) return false;
      const mode = attributes.mode ?? (!now && item.isProgram ? '0755' : undefined);
      return copyOf(item, { ...options, path, mode });
    });
    return [!tree && directory({ path: folder, owner, group }), ...due];
  });
}
