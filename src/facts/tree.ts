import { StepError } from '../engine/errors.js';
import type { Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { LONG_READ, requireAnswer, type FileState } from './files.js';
import { pathFact, pathFunctions } from './paths.js';
import { linesOf } from './text.js';

/** What lies at one path. A symlink is not followed. */
export interface TreeItem extends Omit<FileState, 'content'> {
  readonly type: 'file' | 'directory' | 'symlink' | 'special file';
  readonly sha256?: string;
  readonly target?: string;
  /** It is a symlink that root may follow, to a directory in the same tree. */
  readonly leadsInside?: boolean;
}

export type Tree = ReadonlyMap<string, TreeItem>;

/** By the first hexadecimal digit of a raw mode. */
const TYPES: Partial<Record<string, TreeItem['type']>> = { 4: 'directory', 8: 'file', a: 'symlink' };

/** Those of some relative paths that are in a folder, at a few processes for all. Undefined if the folder is missing. */
export function treeState(folder: string, paths: readonly string[]): Fact<Tree | undefined> {
  const script = sh`${requireAnswer(folder)}
    ${pathFunctions}
    walk ${`${folder}/.`}
    set -o pipefail
    root=\${PWD%/} found=() files=()
    while IFS= read -r -d '' path; do
      if [ -L "./$path" ]; then
        printf 'link\0%s\0' "$path"; readlink -n -- "./$path" || exit 1
        [ -d "./$path" ] && (walk "$root/$path/."; [[ $PWD/ == "$root"/* ]]) 2>/dev/null && inside=yes || inside=no
        printf '\0%s\0' "$inside"
      elif [ -f "./$path" ]; then files+=("./$path")
      elif [ ! -e "./$path" ]; then continue; fi
      found+=("./$path")
    done
    ((\${#found[@]} == 0)) ||
      printf '%s\0' "\${found[@]}" | xargs -0 stat --printf 'item\0%n\0%f:%a:%u:%g:%U:%G\0\0' || exit 1
    ((\${#files[@]} == 0)) || printf '%s\0' "\${files[@]}" | xargs -0 sha256sum`;
  const parse = (bytes: Buffer): Tree => parseTree(folder, bytes.toString());
  const stdin = paths.map((path) => `${path}\0`).join('');
  return { ...pathFact(`tree of ${folder}`, script, parse), ...LONG_READ, stdin };
}

/** Records of four fields come first, and then the checksums of the files among them, in order. */
function parseTree(folder: string, output: string): Tree {
  const fields = output.split('\0');
  const digests = linesOf(fields.pop() ?? '').map((line) => line.replace(/^\\/, '').slice(0, 64));
  const links = new Map<string, Pick<TreeItem, 'target' | 'leadsInside'>>();
  const tree = new Map<string, TreeItem>();
  let files = 0;
  for (let at = 0; at < fields.length; at += 4) {
    const [kind, name = '', value = '', inside] = fields.slice(at, at + 4);
    if (kind === 'link') {
      links.set(name, { target: value, leadsInside: inside === 'yes' });
      continue;
    }
    const [raw = '', mode = '', uid = '', gid = '', owner = '', group = ''] = value.split(':');
    const [path, type] = [name.slice('./'.length), TYPES[raw.charAt(0)] ?? 'special file'];
    const sha256 = type === 'file' ? digests[files++] : undefined;
    tree.set(path, { type, mode: mode.padStart(4, '0'), uid, gid, owner, group, sha256, ...links.get(path) });
  }
  if (files !== digests.length) throw new StepError(`${folder} changed while it was read`, { hint: 'Run again.' });
  return tree;
}
