import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { linesOf, wordsOf } from './text.js';

/** The file system that holds, or will hold, a folder. */
export interface Mount {
  readonly target: string;
  readonly type: string;
  readonly options: readonly string[];
  readonly freePercent: number;
}

export function mountOf(folder: string): Fact<Mount> {
  const script = sh`
    path=${folder}
    while [ ! -e "$path" ]; do path=\${path%/*}; path=\${path:-/}; done
    stat -f -c '%a %b' -- "$path" && findmnt -rn -o TARGET,FSTYPE,OPTIONS -T "$path"`;
  return namedFact(`mount of ${folder}`, script, ({ stdout }) => {
    const rows = linesOf(stdout).map(wordsOf);
    const [free, size] = (rows[0] ?? []).map(Number);
    // Of several mounts on one folder, the last hides the others.
    const [target = '', type = '', options = ''] = rows.at(-1) ?? [];
    return { target, type, options: options.split(','), freePercent: size ? (100 * (free ?? 0)) / size : 100 };
  });
}

/** Whether an XFS file system was made without the file types that overlayfs needs, as before EL 7.3. */
export function lacksFileTypes(target: string): Fact<boolean> {
  const script = sh`! type -P xfs_info >/dev/null || xfs_info ${target}`;
  return namedFact(`XFS features of ${target}`, script, ({ stdout }) => /\bftype=0/.test(stdout));
}

/** The options that /etc/fstab gives a mount at the next boot. */
export function optionsAtBoot(fstab: string, target: string): string[] {
  const entry = linesOf(fstab)
    .map(wordsOf)
    .findLast(([device = '', folder = '']) => !device.startsWith('#') && folder.replace(/(.)\/$/, '$1') === target);
  const options = entry?.[3]?.split(',') ?? [];
  return options.includes('noauto') ? [] : options;
}
