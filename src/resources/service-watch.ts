// Whether a unit runs with the files that it watches. That is state on the host, so it survives a run that dies between
// writing a file and restarting.
import type { CheckContext } from '../engine/context.js';
import type { Change, Resource } from '../engine/task.js';
import { isBelow } from '../facts/paths.js';
import { printAnyDigests, printDigests, systemdVersion, watchedFiles, type WatchedFiles } from '../facts/units.js';
import { sh, type Script } from '../ssh/script.js';
import { file, MANAGED_NOTE } from './file.js';
import { sha256 } from './replace-file.js';

const RECORDS = '/run/provision/services';
/** From this version on, `+` runs a unit's command as root. An older systemd skips the whole line. */
const SYSTEMD_WITH_PLUS = 231;

/** One word of a unit's command line or `Environment=`. */
export function unitWord(text: string): string {
  const escaped = text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r');
  return `"${escaped.replaceAll('%', '%%')}"`;
}

export interface Watch {
  /** Sets up the record of what the unit starts with. */
  readonly setUp: readonly Change[];
  /** The files that differ, or will, from what the running unit started with. */
  readonly changed: readonly string[];
  /** To be run after provision has started the unit, where the unit may not note its files by itself. */
  readonly afterStart?: Script;
}

interface StartRecord {
  readonly id: string;
  readonly path: Script;
  /** Notes the digests of the files that are its arguments. */
  readonly noteDigests: (print: Script) => Script;
  readonly noteNow: Script;
}

const isService = (unit: string): boolean => unit.endsWith('.service');

/** A service renews its record at every start. Other units run no such command, so theirs is named after one start. */
function recordOf(unit: string, paths: readonly string[]): StartRecord {
  const id = sha256(paths.join('\0')).slice(0, 8);
  const start = sh`."$(systemctl show -p ActiveEnterTimestampMonotonic -- ${unit} | cut -d= -f2)"`;
  const path = sh`${`${RECORDS}/${unit}.${id}`}${isService(unit) ? [] : start}`;
  const noteDigests = (print: Script): Script => sh`mkdir -p ${RECORDS}; ${print} >${path}`;
  return { id, path, noteDigests, noteNow: sh`set -- ${paths}; ${noteDigests(printAnyDigests)}` };
}

export function readWatched({ read }: CheckContext, unit: string, paths: readonly string[]): Promise<WatchedFiles> {
  return read(watchedFiles(unit, recordOf(unit, paths).path, paths));
}

/**
 * Wraps a resource that may change only the mode of a watched file. Without a record of digests, the new ctime would
 * look like an edit and restart the unit. So a unit that is up to date gets its record before the change.
 */
export function withStartRecorded(unit: string, paths: readonly string[], resource: Resource): Resource {
  return async (context) => {
    const [changes, files] = await Promise.all([resource(context), readWatched(context, unit, paths)]);
    if (files.atStart || files.newerThanStart.includes(true)) return changes;
    return changes.map((change) => ({
      ...change,
      async apply(host) {
        await host.run(recordOf(unit, paths).noteNow);
        await change.apply(host);
      },
    }));
  };
}

/** Makes a service note its files' digests at every start, whoever starts it. */
function dropIn(
  unit: string,
  paths: readonly string[],
  hooks: readonly string[],
  asRoot: boolean,
  print: Script,
): Resource {
  const { id, noteDigests } = recordOf(unit, paths);
  const words = ['-c', noteDigests(print).source, 'sh', ...paths].map((word) => unitWord(word).replaceAll('$', '$$$$'));
  const lines = hooks.map((key) => `${key}=-${asRoot ? '+' : ''}/bin/sh ${words.join(' ')}\n`);
  return file({
    path: `/etc/systemd/system/${unit}.d/90-provision-watch-${id}.conf`,
    content: `# ${MANAGED_NOTE}\n[Service]\n${lines.join('')}`,
  });
}

export async function checkWatch(
  context: CheckContext,
  unit: string,
  paths: readonly string[],
  reloads = false,
): Promise<Watch> {
  if (paths.length === 0) return { setUp: [], changed: [] };
  const hooks = ['ExecStartPre', ...(reloads ? ['ExecReload'] : [])];
  const checkDropIn = async (asRoot: boolean, print = printDigests): Promise<readonly Change[]> =>
    isService(unit) ? dropIn(unit, paths, hooks, asRoot, print)(context) : [];
  // The usual drop-in is checked beside the version, which saves a round trip.
  const [usual, version, files, earlier] = await Promise.all([
    checkDropIn(true),
    context.read(systemdVersion),
    readWatched(context, unit, paths),
    context.earlierChanges(),
  ]);
  const hasPlus = version >= SYSTEMD_WITH_PLUS;
  const [write] =
    hasPlus && !files.hasFolder ? usual : await checkDropIn(hasPlus, files.hasFolder ? printAnyDigests : undefined);
  const planned = new Map(earlier.flatMap(({ writes = {} }) => Object.entries(writes)));
  const changed = paths.filter((path, index) => {
    // What is in a watched folder counts, and so does a symlink or a mount on the way to a watched file.
    if ([...planned.keys()].some((other) => isBelow(other, path) || isBelow(path, other))) return true;
    if (!files.atStart) return planned.has(path) || files.newerThanStart[index];
    return (planned.has(path) ? planned.get(path) : files.now[index]) !== files.atStart[index];
  });

  const { noteNow } = recordOf(unit, paths);
  const found = { changed, afterStart: isService(unit) && hasPlus ? undefined : noteNow };
  // A unit that is up to date gets its first record here, and one that is not gets it from its restart.
  const lacksRecord = changed.length === 0 && !files.atStart;
  const summary = `have ${unit} note which ${paths.join(', ')} it starts with`;
  if (!write) {
    const hasStarted = files.newerThanStart.length > 0;
    const note: Change = { summary, passive: true, apply: ({ run }) => run(noteNow) };
    return { ...found, setUp: !isService(unit) && lacksRecord && hasStarted ? [note] : [] };
  }
  const setUp: Change = {
    summary,
    async apply(host) {
      if (lacksRecord) await host.run(noteNow);
      await write.apply(host);
      await host.run(sh`systemctl daemon-reload`);
    },
  };
  return { ...found, setUp: [setUp] };
}
