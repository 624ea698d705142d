import { dirname } from 'node:path/posix';
import { StepError } from '../engine/errors.js';
import type { Fact } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import { fileDigest } from '../facts/files.js';
import { pathFact, pathFunctions, tidyPath } from '../facts/paths.js';
import { sh } from '../ssh/script.js';
import { deferredChange, followsAWrite } from './compose.js';
import { briefDiff } from './diff.js';
import { describeFileOnHost } from './large-file.js';
import { backUp, LONG_WRITE, removePath, sha256 } from './replace-file.js';

export interface LinkSpec {
  readonly path: string;
  /** What the symlink says. It need not exist, and a relative one starts at the link's folder. */
  readonly target?: string;
  readonly state?: 'present' | 'absent';
}

interface LinkState {
  /** `symlink`, `file`, or what else `stat` calls it. */
  readonly type: string;
  readonly target?: string;
}

function linkState(path: string): Fact<LinkState | undefined> {
  const script = sh`${pathFunctions}
    walk ${path} keep
    if [ -L "./$name" ]; then echo symlink; readlink -n -- "./$name"
    elif [ -f "./$name" ]; then echo file
    elif [ -e "./$name" ]; then stat -c %F -- "./$name"
    else stop 3 "$target is not there"; fi`;
  return pathFact(`link ${path}`, script, (bytes) => {
    const [type = '', ...target] = bytes.toString().split('\n');
    return { type, target: type === 'symlink' ? target.join('\n') : undefined };
  });
}

/** A symlink. It is switched in one rename, so the path is never missing. */
export function link({ path: written, target, state = 'present' }: LinkSpec): Resource {
  const path = tidyPath(written);
  const resource: Resource = async (context) => {
    const now = await context.read(linkState(path));
    const old = now?.target === undefined ? undefined : `-> ${now.target}`;
    if (state === 'absent') {
      if (!now) return [];
      if (!old) throw new StepError(`${path} is a ${now.type}, not a symlink`, { hint: 'Use `file` or `directory`.' });
      const [summary, diff] = [`remove the link ${path}`, await briefDiff(path, old, undefined)];
      return [{ summary, diff, writes: { [path]: null }, apply: ({ run }) => run(removePath(path, ['-f'])) }];
    }

    if (!target) throw new StepError(`the link ${path} needs a target`);
    if (now?.target === target) return [];
    const note = { summary: `link ${path} to ${target}`, writes: { [path]: sha256(`-> ${target}`) } };
    if (now && !old && now.type !== 'file') {
      if (await followsAWrite(context)) return [deferredChange(resource, note)];
      throw new StepError(`${path} is a ${now.type}, not a symlink`, { hint: 'Move it away, or remove it first.' });
    }
    const file = now?.type === 'file' ? await context.read(fileDigest(path)) : undefined;
    const draft = `.provision.${sha256(path).slice(0, 16)}.link`;
    const script = sh`# link ${JSON.stringify(path)}
      ${file ? backUp(path, file.sha256) : sh`${pathFunctions}; walk ${`${dirname(path)}/.`} create`}
      walk ${path} keep
      ln -sfT -- ${target} ${draft}
      mv -fT -- ${draft} "./$name" || { rm -f -- ${draft}; exit 1; }`;
    return [
      {
        ...note,
        ...(file && { summary: `${note.summary}, in place of the file that is there`, risk: 'remove' }),
        diff: await briefDiff(path, file ? describeFileOnHost(file) : old, `-> ${target}`),
        apply: ({ run }) => run(script, LONG_WRITE),
      },
    ];
  };
  return resource;
}
