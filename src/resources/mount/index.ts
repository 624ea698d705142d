import type { CheckContext } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import type { Change, Resource, Write } from '../../engine/task.js';
import { fileState } from '../../facts/files.js';
import { coveredBy, isBindOf, mountSource, mountTable, realFolder } from '../../facts/mount-table.js';
import type { LiveMount, MountSource } from '../../facts/mount-table.js';
import { isBelow, pathFunctions, tidyPath } from '../../facts/paths.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import { consentTo, deferredChange, followsAWrite } from '../compose.js';
import { briefDiff } from '../diff.js';
import { sha256 } from '../replace-file.js';
import { entryFor, FSTAB, fstabLine, type FstabEntry } from './fstab.js';
import { changing, forRemount, isFlag } from './options.js';

export interface MountSpec {
  readonly path: string;
  /** A device, a tag such as `UUID=...`, `SERVER:/EXPORT`, or the folder to bind. */
  readonly source?: string;
  /** `auto` by default. `bind` is short for the type `none` with the option `bind`. */
  readonly type?: string;
  readonly options?: readonly string[];
  /** `present` is in fstab, and leaves the live mount alone. */
  readonly state?: 'mounted' | 'present' | 'absent';
}

const MOUNTING = {
  timeoutSeconds: 120,
  hint: 'A share needs its server to answer, and its helper on the host, such as nfs-utils. A disk needs a file system.',
};
const UNMOUNTING = {
  timeoutSeconds: 120,
  hint: 'Stop what uses it first. If its server is gone, `umount -l` detaches it.',
};

const isBind = ({ options }: FstabEntry): boolean => options.some((option) => /^r?bind$/.test(option));
const isShare = ({ source }: FstabEntry): boolean => /^\/\/|^[^/=]+:\//.test(source);
const isOnHost = (entry: FstabEntry): boolean => !isShare(entry) && /^(\/|(PART)?(UUID|LABEL)=)/.test(entry.source);
const describe = ({ source, root, type, flags }: LiveMount): string =>
  `${source}${root === '/' ? '' : `[${root}]`} ${type} ${flags.join()}`;

function entryOf({ source = '', type = 'auto', options = [] }: MountSpec, path: string): FstabEntry {
  const all = type === 'bind' ? [...new Set(['bind', ...options])] : options;
  const entry = { source, path, type, options: all.length > 0 ? all : ['defaults'] };
  if (isBind(entry) && ['auto', 'bind'].includes(type)) return { ...entry, type: 'none' };
  return source === 'tmpfs' && type === 'auto' ? { ...entry, type: source } : entry;
}

/** The host as one mount point sees it. */
interface Place {
  /** Its real path. */
  readonly path: string;
  readonly exists: boolean;
  readonly table: readonly LiveMount[];
  /** What is mounted there. The last hides the others. */
  readonly stack: readonly LiveMount[];
}

/** A path that is in the kernel's table is never touched, as its server may be down. */
async function placeOf({ read }: CheckContext, written: string): Promise<Place> {
  const table = await read(mountTable);
  const real = table.some(({ path }) => path === written) ? written : await read(realFolder(written));
  const stack = table.filter(({ path, type }) => path === real && type !== 'autofs');
  return { path: real ?? written, exists: real !== undefined, table, stack };
}

function isMountOf(live: LiveMount, entry: FstabEntry, found: MountSource | undefined, { table }: Place): boolean {
  if (isBind(entry)) return found !== undefined && isBindOf(live, found.path, table);
  if (isShare(entry)) return tidyPath(live.source) === tidyPath(entry.source);
  if (!isOnHost(entry)) return live.type === entry.type && (live.type === 'tmpfs' || live.source === entry.source);
  // btrfs has device numbers of its own, and its subvolumes look like bind mounts.
  if (live.type === 'btrfs') return [entry.source, found?.path].includes(live.source);
  return live.root === '/' && (found?.devices.includes(live.device) ?? false);
}

/** Asks for consent to hide what lies at a mount point, and refuses where that would pull files from under a program. */
async function hiding({ read }: CheckContext, { path, exists, table }: Place, when: string): Promise<Change[]> {
  if (!exists || table.some((mount) => mount.path === path)) return [];
  const inner = table.filter((mount) => isBelow(mount.path, path)).map((mount) => `the mount ${mount.path}`);
  if (inner.length > 0) {
    throw new Refusal(`a mount on ${path} would hide ${inner[0]}`, {
      hint: 'Unmount that first, and mount it afterwards.',
    });
  }
  const { files, holdsEtcd, users } = await read(coveredBy(path));
  if (files.length === 0) return [];
  if (holdsEtcd || (users.length > 0 && when === '')) {
    const what = holdsEtcd ? "etcd's data" : `files that ${users.join(', ')} has open`;
    throw new Refusal(`a mount on ${path} would hide ${what}`, {
      hint: `Stop what uses ${path}, move its content to the new file system, and run again.`,
    });
  }
  return [
    consentTo('remove', `hide the files in ${path} under the mount${when}, such as ${files.join(', ')}`, {
      affects: [path],
    }),
  ];
}

async function unmounting({ path, stack }: Place, live: LiveMount): Promise<Write> {
  if (path === '/') throw new Refusal('the root file system cannot be unmounted or replaced');
  const loses = stack.some(({ type }) => type === 'tmpfs' || type === 'ramfs');
  return {
    summary: `unmount ${live.source} from ${path}${loses ? ', which loses the files in it' : ''}`,
    diff: await briefDiff(path, describe(live), undefined),
    risk: 'remove',
    writes: { [path]: null },
    apply: ({ run }) => run(lines(stack.map(() => sh`umount -- ${path}`)), UNMOUNTING),
  };
}

/** With both the source and the path, mount takes nothing from fstab. */
function mountCommand({ source, type, options }: FstabEntry, path: string | Script): Script {
  return sh`mount -t ${type} -o ${options.join()} --source ${source} --target ${path}`;
}

async function mounting(entry: FstabEntry, { path }: Place): Promise<Write> {
  const script = sh`# mount ${JSON.stringify(path)}
    ${pathFunctions}
    walk ${`${path}/.`} create
    folder=$PWD; cd /
    ${mountCommand(entry, sh`"$folder"`)}`;
  return {
    summary: `mount ${entry.source} on ${path}`,
    diff: await briefDiff(path, undefined, `${entry.source} ${entry.type} ${entry.options.join()}`),
    writes: { [path]: sha256(entry.source) },
    apply: ({ run }) => run(script, MOUNTING),
  };
}

async function remounting(entry: FstabEntry, old: FstabEntry | undefined, live: LiveMount): Promise<Change[]> {
  const { path } = live;
  const due = changing(entry.options, old?.options, live);
  if (due.length === 0) return [];
  const diff = await briefDiff(path, describe(live), `${entry.source} ${entry.type} ${entry.options.join()}`);
  if (!isShare(entry) || due.every(isFlag)) {
    const options = forRemount(entry.options, old?.options, live);
    const script = mountCommand({ ...entry, options }, path);
    return [
      { summary: `remount ${path} with ${entry.options.join()}`, diff, apply: ({ run }) => run(script, MOUNTING) },
    ];
  }
  // A share takes other options only when it is mounted anew. If it refuses them, the line in fstab brings it back.
  const apply: Change['apply'] = async ({ run }) => {
    await run(sh`umount -- ${path}`, UNMOUNTING);
    await run(sh`${mountCommand(entry, path)} || { mount --target ${path}; exit 1; }`, MOUNTING);
  };
  return [{ summary: `unmount ${path}, and mount it with ${entry.options.join()}`, diff, risk: 'restart', apply }];
}

/**
 * A mount, now and in fstab. The live mount changes first: a line that does not work then never stops a boot, and the
 * old line shows what is left to do after an interruption.
 */
export function mount(spec: MountSpec): Resource {
  const { state = 'mounted' } = spec;
  const entry = entryOf(spec, tidyPath(spec.path));
  const resource: Resource = async (context) => {
    if (state !== 'absent' && !entry.source) throw new StepError(`the mount on ${entry.path} needs a source`);
    const [place, fstab, found] = await Promise.all([
      placeOf(context, entry.path),
      context.read(fileState(FSTAB)),
      state !== 'absent' && isOnHost(entry) ? context.read(mountSource(entry.source)) : undefined,
    ]);
    const names = [entry.path, place.path];
    const live = place.stack.at(-1);
    const saving = await fstabLine(names, state === 'absent' ? undefined : entry)(context);
    if (state === 'absent') return [...(live ? [await unmounting(place, live)] : []), ...saving];

    const old = entryFor(fstab?.content.toString() ?? '', names);
    const isRight = live !== undefined && isMountOf(live, entry, found, place);
    const mayLack = entry.options.some((option) => option === 'nofail' || option === 'noauto');
    if (isOnHost(entry) && !found && !(state === 'present' && mayLack)) {
      const note = {
        summary: `mount ${entry.source} on ${entry.path}`,
        writes: { [entry.path]: sha256(entry.source) },
      };
      if (!(await followsAWrite(context))) throw new StepError(`there is no ${entry.source} to mount on ${entry.path}`);
      return [...(await hiding(context, place, '')), deferredChange(resource, note)];
    }
    if (state === 'present') {
      if (saving.length === 0 || isRight) return saving;
      if (!live) return [...(await hiding(context, place, ' at the next boot')), ...saving];
      const summary = `mount ${entry.source} in place of ${live.source} on ${place.path} at the next boot`;
      return [consentTo('remove', summary), ...saving];
    }
    if (isRight) return [...(await remounting(entry, old, live)), ...saving];
    // What lies under the old mount is hidden already.
    if (live) return [await unmounting(place, live), await mounting(entry, place), ...saving];
    // systemd mounts such a folder at its first use, and may unmount it when it is idle.
    const isOnDemand =
      entry.options.includes('x-systemd.automount') && place.table.some(({ path }) => path === place.path);
    if (isOnDemand) return saving;
    const bindsItself = isBind(entry) && found?.path === place.path;
    return [...(bindsItself ? [] : await hiding(context, place, '')), await mounting(entry, place), ...saving];
  };
  return resource;
}
