import type { Fact } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import type { FileState } from '../facts/files.js';
import { pathFact, pathFunctions, tidyPath } from '../facts/paths.js';
import { sh } from '../ssh/script.js';
import { attributeChanges } from './file-attributes.js';
import { removePath, setAttributes, type Attributes } from './replace-file.js';

export interface DirectorySpec extends Attributes {
  readonly path: string;
  readonly state?: 'present' | 'absent';
}

/** A directory, with its parents. Attributes that are left out stay as they are, and none apply to what is inside. */
export function directory({ path: written, state = 'present', mode, owner, group }: DirectorySpec): Resource {
  // With a slash at its end, a symlink would be followed and not removed.
  const path = tidyPath(written);
  const attributes = { mode: mode?.padStart(4, '0'), owner, group };

  const setUp = sh`# set up the directory ${JSON.stringify(path)}
    ${pathFunctions}
    walk ${`${path}/.`} create
    ${setAttributes(sh`.`, attributes)}`;

  return async ({ read }) => {
    const now = await read(directoryState(path));
    if (state === 'absent') {
      if (!now) return [];
      const remove = removePath(path, now.empty ? ['-d'] : ['-rf', '--one-file-system']);
      const summary = `remove ${path}${now.empty ? '' : ' and all that is in it'}`;
      return [{ summary, risk: now.empty ? undefined : 'remove', apply: ({ run }) => run(remove) }];
    }
    if (now) return attributeChanges(path, now, attributes, setUp);
    return [{ summary: `create the directory ${path}`, apply: ({ run }) => run(setUp) }];
  };
}

/** A directory's attributes. Only symlinks that root made are followed. */
export function directoryState(path: string): Fact<(Omit<FileState, 'content'> & { empty: boolean }) | undefined> {
  const script = sh`${pathFunctions}
    walk ${`${path}/.`}
    stat -c '%a:%U:%G:%u:%g' . && find . -maxdepth 0 -empty`;
  return pathFact(`directory ${path}`, script, (bytes) => {
    const [mode = '', owner = '', group = '', uid = '', gid = '', found] = bytes.toString().split(/[:\n]/);
    return { mode: mode.padStart(4, '0'), owner, group, uid, gid, empty: found === '.' };
  });
}
