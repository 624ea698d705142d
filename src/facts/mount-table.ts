// What is mounted, from the kernel's own table. Reading that never waits for a file server.
import { join, relative } from 'node:path/posix';
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { NO_FILE } from './files.js';
import { isBelow, pathFact, pathFunctions } from './paths.js';
import { linesOf } from './text.js';

/** For a fact that touches a path, which may lie on a file server that is down. */
const IMPATIENT = { slow: true, timeoutSeconds: 20 };

export interface LiveMount {
  /** `MAJOR:MINOR`. */
  readonly device: string;
  /** The folder of the file system that shows there, which is `/` but for a bind mount. */
  readonly root: string;
  readonly path: string;
  readonly type: string;
  readonly source: string;
  /** Those of this mount, such as `ro` and `nosuid`. */
  readonly flags: readonly string[];
  /** Those of its file system. */
  readonly options: readonly string[];
}

/** In fstab and in the kernel's table, a space is `\040`. */
export function fromMountField(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
}

export function toMountField(text: string): string {
  return text.replace(/^#|[ \t\r\n\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

/** In the order in which they were mounted. */
export const mountTable: Fact<LiveMount[]> = namedFact('mount table', sh`cat /proc/self/mountinfo`, ({ stdout }) =>
  linesOf(stdout).map((line) => {
    const fields = line.split(' ').map(fromMountField);
    const [, , device = '', root = '', path = '', flags = ''] = fields;
    const [type = '', source = '', options = ''] = fields.slice(fields.indexOf('-', 6) + 1);
    return { device, root, path, type, source, flags: flags.split(','), options: options.split(',') };
  }),
);

/** Whether a mount shows the same files as the real path `source`. */
export function isBindOf(mount: LiveMount, source: string, table: readonly LiveMount[]): boolean {
  const holder = table
    .filter(({ path }) => path === source || isBelow(source, path))
    .toSorted((a, b) => a.path.length - b.path.length)
    .at(-1);
  return holder?.device === mount.device && join(holder.root, relative(holder.path, source)) === mount.root;
}

/** Where a mount point really lies, by root's symlinks. Undefined if it is not there. */
export function realFolder(path: string): Fact<string | undefined> {
  const script = sh`${pathFunctions}
    walk ${`${path}/.`}
    printf %s "$PWD"`;
  return { ...pathFact(`the mount point ${path}`, script, String), ...IMPATIENT };
}

export interface Covered {
  /** Some of the files in the folder, at any depth. */
  readonly files: readonly string[];
  readonly holdsEtcd: boolean;
  /** The programs that have a file in it open. */
  readonly users: readonly string[];
}

/** What a mount on the real folder `path` would hide. */
export function coveredBy(path: string): Fact<Covered> {
  const script = sh`
    cd -- ${path} || exit
    files=$(find . -xdev ! -type d -printf '%P\n' | head -n 3; code=\${PIPESTATUS[0]}; ((code == 0 || code > 128))) || exit
    [ -n "$files" ] || exit 0
    printf '%s\0' "$files"
    find . -xdev -maxdepth 4 -path '*/member/snap/db' -print -quit
    printf '\0'
    # Processes come and go meanwhile, so find's complaints say nothing.
    find /proc/[0-9]*/fd -lname ${`${path.replace(/[\\*?[]/g, '\\$&')}/*`} 2>/dev/null | cut -d/ -f3 | sort -u |
      while read -r pid; do cat "/proc/$pid/comm" 2>/dev/null || true; done`;
  const parse = ({ stdout }: { stdout: string }): Covered => {
    const [files = [], etcd = [], users = []] = stdout.split('\0').map(linesOf);
    return { files, holdsEtcd: etcd.length > 0, users: [...new Set(users)] };
  };
  return namedFact(`the files in ${path}`, script, parse, IMPATIENT);
}

export interface MountSource {
  /** Its real path. */
  readonly path: string;
  /** The `MAJOR:MINOR` of a block device, or of each loop device that an image file backs. */
  readonly devices: readonly string[];
}

/** What a path, or a tag such as `UUID=...`, stands for. Undefined if there is no such thing. */
export function mountSource(source: string): Fact<MountSource | undefined> {
  const script = sh`
    path=$(${source.startsWith('/') ? sh`realpath -e --` : sh`findfs`} ${source}) || exit
    realpath -e -- "$path" || exit
    if [ -b "$path" ]; then set -- "$path"
    elif [ -f "$path" ]; then mapfile -t loops < <(losetup -j "$path" | cut -d: -f1); set -- "\${loops[@]}"; fi
    for device do number=$(stat -L -c '0x%t 0x%T' -- "$device") || exit; printf '%d:%d\n' "\${number% *}" "\${number#* }"; done`;
  const parse = ({ code, stdout }: { code: number; stdout: string }): MountSource | undefined => {
    const [path = '', ...devices] = linesOf(stdout);
    return code === 0 ? { path, devices } : undefined;
  };
  const absent = new RegExp(`${NO_FILE.source}|unable to resolve`);
  return namedFact(`the mount source ${source}`, script, parse, { ...IMPATIENT, absent });
}
