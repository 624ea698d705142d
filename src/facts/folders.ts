import type { Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { NO_FILE } from './files.js';
import { smallFact } from './small.js';
import { linesOf } from './text.js';

/** The names in a folder, in byte order. A folder that is missing has none. */
export function folderEntries(path: string): Fact<string[]> {
  return smallFact(`entries of ${path}`, sh`ls -A -- ${`${path}/`}`, ({ stdout }) => linesOf(stdout), {
    absent: NO_FILE,
  });
}
