import { StepError } from '../engine/errors.js';
import { fact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import type { FileState } from './files.js';

export interface DirectoryState extends Omit<FileState, 'content'> {
  readonly empty: boolean;
}

/** A directory, seen through any symlinks. */
export function directoryState(path: string): Fact<DirectoryState | undefined> {
  const script = sh`
    [ -e ${path} ] || exit 3
    cd -- ${path} || exit
    stat -c '%a:%U:%G:%u:%g' . && find . -maxdepth 0 -empty`;
  return fact(script, ({ code, stdout, stderr }) => {
    if (code === 3) return undefined;
    if (code !== 0) throw new StepError(`${path} is not a directory that can be read`, { output: stderr });
    const [mode = '', owner = '', group = '', uid = '', gid = '', found] = stdout.split(/[:\n]/);
    return { mode: mode.padStart(4, '0'), owner, group, uid, gid, empty: found === '.' };
  });
}
