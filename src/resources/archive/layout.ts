// Where an archive's members belong in their folder, and the refusal of any that would leave it.
import { createRequire } from 'node:module';
import { dirname } from 'node:path/posix';
import type Picomatch from 'picomatch';
import { Refusal } from '../../engine/errors.js';
import type { Member } from './members.js';

const MOST_LINKS = 40;

export interface Layout {
  /** The folder on the host. */
  readonly path: string;
  /** How many leading folders to drop from each name. */
  readonly strip?: number;
  /** Patterns of what is left out, with all that is below it. They match a name after `strip`. */
  readonly exclude?: readonly string[];
}

export interface Item {
  readonly type: 'file' | 'directory' | 'symlink';
  /** Four octal digits. */
  readonly mode: string;
  readonly sha256?: string;
  readonly target?: string;
  /** The member that has a file's content. */
  readonly member?: number;
}

/** By relative path. A directory comes before what is in it. */
export type Items = ReadonlyMap<string, Item>;

const partsOf = (name: string): string[] => name.split('/').filter((part) => part !== '' && part !== '.');

/** An archive may come from anywhere, so it gets no setuid bit, and gives nobody but the owner the right to write. */
const modeOf = (mode: number): string => (mode & 0o755).toString(8).padStart(4, '0');

function foldersAbove(path: string): string[] {
  const parts = path.split('/');
  return parts.slice(1).map((_, index) => parts.slice(0, index + 1).join('/'));
}

function matcherOf(patterns: readonly string[]): (path: string) => boolean {
  if (patterns.length === 0) return () => false;
  const picomatch = createRequire(import.meta.url)('picomatch') as typeof Picomatch;
  const matches = picomatch(
    patterns.map((pattern) => partsOf(pattern).join('/') || '.'),
    { dot: true },
  );
  return (path) => [...foldersAbove(path), path].some((one) => matches(one));
}

/** Follows a symlink as the kernel would, through the archive's other symlinks. A loop leads nowhere. */
function staysInside(items: Items, folder: string, link: string): boolean {
  const root = partsOf(folder);
  const [here, ahead] = [partsOf(dirname(link)), [link.slice(link.lastIndexOf('/') + 1)]];
  for (let links = 0, part = ahead.shift(); part !== undefined && links <= MOST_LINKS; part = ahead.shift()) {
    if (part === '..') {
      if (here.pop() === undefined && root.length > 0) return false;
      continue;
    }
    const target = items.get([...here, part].join('/'))?.target;
    if (target === undefined) {
      here.push(part);
      continue;
    }
    const parts = partsOf(target);
    if (target.startsWith('/')) {
      if (!root.every((name) => parts.shift() === name)) return false;
      here.length = 0;
    }
    ahead.unshift(...parts);
    links += 1;
  }
  return true;
}

/** What the folder is to hold. Of two members with one name the later counts, and a hard link is its file again. */
export function layOut(
  archive: string,
  members: readonly Member[],
  { path: folder, strip = 0, exclude = [] }: Layout,
): Items {
  const refusal = (
    name: string,
    why: string,
    hint = 'Leave it out with `exclude`, if the rest can be trusted.',
  ): Refusal => new Refusal(`${archive} is not unpacked: ${JSON.stringify(name)} ${why}`, { hint });
  const isExcluded = matcherOf(exclude);
  const files = new Map<string, Item>();
  const items = new Map<string, Item>();
  for (const [member, { name, type, mode, sha256, target = '' }] of members.entries()) {
    const parts = partsOf(name);
    if (name.startsWith('/') || parts.includes('..'))
      throw refusal(name, `would leave ${folder}`, 'Pack it again with relative names.');
    const linked = type === 'hard link' && !target.startsWith('/') ? files.get(partsOf(target).join('/')) : undefined;
    const file: Item | undefined = type === 'file' ? { type, mode: modeOf(mode), sha256, member } : linked;
    if (file) files.set(parts.join('/'), file);

    const path = parts.slice(strip).join('/');
    if (path === '' || isExcluded(path)) continue;
    if (/[\0\uFFFD]/.test(path + target)) throw refusal(name, 'has a name that is not UTF-8 text');
    if (parts.some((part) => part.startsWith('.provision.'))) throw refusal(name, "has the name of provision's drafts");
    for (const above of foldersAbove(path))
      if (!items.has(above)) items.set(above, { type: 'directory', mode: '0755' });
    if (file) items.set(path, file);
    else if (type === 'directory') items.set(path, { type, mode: modeOf(mode | 0o700) });
    else if (type === 'symlink' && target) items.set(path, { type, mode: '0777', target });
    else if (type === 'hard link') throw refusal(name, `is a hard link to ${target}, which is no file in the archive`);
    else throw refusal(name, 'is neither a file, a directory nor a link');
  }
  for (const [path, { type, target }] of items) {
    const above = items.get(dirname(path));
    if (above && above.type !== 'directory') throw refusal(path, `lies below the ${above.type} ${dirname(path)}`);
    if (type === 'symlink' && !staysInside(items, folder, path)) {
      throw refusal(path, `is a symlink to ${target}, which leads out of ${folder}`);
    }
  }
  if (items.size > 0) return items;
  throw new Refusal(`${archive} holds nothing to unpack into ${folder}`, { hint: 'See `strip` and `exclude`.' });
}
