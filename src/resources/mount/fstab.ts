import type { Resource } from '../../engine/task.js';
import { fromMountField, toMountField } from '../../facts/mount-table.js';
import { tidyPath } from '../../facts/paths.js';
import { sh } from '../../ssh/script.js';
import { thenRun } from '../compose.js';
import { unifiedDiff } from '../diff.js';
import { asBytes, editLines } from '../file.js';

export const FSTAB = '/etc/fstab';

export interface FstabEntry {
  readonly source: string;
  readonly path: string;
  readonly type: string;
  readonly options: readonly string[];
}

const fieldsOf = (line: string): string[] => line.split(/[ \t\r]+/).filter(Boolean);

function entryOf(line: string): FstabEntry | undefined {
  if (line.trimStart().startsWith('#')) return undefined;
  const [source = '', path, type = 'auto', options = 'defaults'] = fieldsOf(line).map(fromMountField);
  return path ? { source, path: tidyPath(path), type, options: options.split(',') } : undefined;
}

/** The entry that counts for a mount point, which may have several names. */
export function entryFor(fstab: string, paths: readonly string[]): FstabEntry | undefined {
  return fstab
    .split('\n')
    .map(entryOf)
    .findLast((entry) => entry && paths.includes(entry.path));
}

const columns = ({ source, path, type, options }: FstabEntry): string =>
  [source, path, type, options.join()].map(toMountField).join(' ');

/** A share's old line may have its password among the options. */
async function maskedDiff(before: Buffer | undefined, after: Buffer): Promise<string> {
  return (await unifiedDiff(FSTAB, before, after, 0)).replace(/\b(pass(?:word2?)?|secret)=\S+/g, '$1=(hidden)');
}

/** Leaves `wanted` as the one line for a mount point, or none. A line that is edited keeps its dump and fsck fields. */
export function fstabLine(paths: readonly string[], wanted: FstabEntry | undefined): Resource {
  const edit = editLines({ path: FSTAB, maskedDiff }, (lines) => {
    const entries = lines.map((line) => entryOf(Buffer.from(line, 'latin1').toString()));
    const isMeant = entries.map((entry) => entry !== undefined && paths.includes(entry.path));
    const at = isMeant.lastIndexOf(true);
    const [line = '', entry] = [lines[at], entries[at]];
    const [, , , , dump = '0', pass = '0'] = fieldsOf(line);
    const isRight = wanted && entry && columns(entry) === columns(wanted);
    const kept = wanted ? [isRight ? line : `${asBytes(columns(wanted))} ${dump} ${pass}`] : [];
    if (at < 0) return [...lines, ...kept];
    return lines.flatMap((other, index) => (index === at ? kept : isMeant[index] ? [] : other));
  });
  return thenRun(edit, 'have systemd read it', sh`[ ! -d /run/systemd/system ] || systemctl daemon-reload`);
}
