import { namedFact, unreadable, type Fact, type FactGroup, type FactOutput } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { smallFact } from './small.js';
import { assignments, linesOf } from './text.js';

export interface UnitState {
  readonly exists: boolean;
  readonly masked: boolean;
  readonly active: boolean;
  /** `fixed`: the unit has no switch, as it is static or generated. */
  readonly atBoot: 'enabled' | 'disabled' | 'fixed';
  /** Its unit file or a drop-in has changed since systemd read it. */
  readonly needsReload?: true;
}

/** The exit code of a fact whose service is stopped or not installed. */
export const STOPPED = 3;

/** A host without systemd has no units. One whose systemd does not answer may have any. */
const requireSystemd = sh`[ -d /run/systemd/system ] || exit ${STOPPED}`;

/** Ends a script with `STOPPED` unless the unit is active, and with 1 if systemd cannot tell. */
export function requireActive(unit: string): Script {
  return sh`${requireSystemd}; systemctl is-active --quiet ${unit} || case $? in 3 | 4) exit ${STOPPED} ;; *) exit 1 ;; esac`;
}

const UNITS: FactGroup = {
  script: (names) =>
    sh`${requireSystemd}; systemctl show -p LoadState,ActiveState,UnitFileState,NeedDaemonReload -- ${names}`,
  split: (stdout) => stdout.split('\n\n'),
};

/** Any other name could be a pattern, a template or invalid, and would shift or cut off the answers after its own. */
const PLAIN_NAME = /^\w[\w.-]{0,200}$/;

export function unitState(name: string): Fact<UnitState> {
  const shared = PLAIN_NAME.test(name) ? { group: UNITS, subject: name } : undefined;
  const parse = (output: FactOutput): UnitState => {
    if (output.code === 0 && !output.stdout.includes('LoadState=')) throw unreadable(`unit ${name}`, output);
    return parseUnitState(output.stdout);
  };
  // A template such as getty@.service is no unit by itself, and systemctl says so by failing.
  const absent = /Unit name .* is (neither a valid|missing the instance name|not valid)/;
  return namedFact(`unit ${name}`, UNITS.script([name]), parse, { shared, codes: [0, STOPPED], absent });
}

function parseUnitState(stdout: string): UnitState {
  const { LoadState = 'not-found', ActiveState, UnitFileState = '', NeedDaemonReload } = assignments(stdout);
  const fixed = ['static', 'indirect', 'generated', 'alias', 'transient'].includes(UnitFileState);
  return {
    exists: LoadState !== 'not-found',
    masked: LoadState === 'masked',
    active: ActiveState === 'active' || ActiveState === 'reloading',
    atBoot: UnitFileState === 'enabled' ? 'enabled' : fixed ? 'fixed' : 'disabled',
    ...(NeedDaemonReload === 'yes' && { needsReload: true }),
  };
}

export const systemdVersion: Fact<number> = smallFact('systemd version', sh`systemctl --version`, (output) => {
  const version = /^systemd (\d+)/.exec(output.stdout)?.[1];
  if (!version) throw unreadable('systemd version', output);
  return Number(version);
});

/** POSIX shell that prints one line for each file among its arguments: its SHA-256, or `absent`. */
export const printDigests: Script = sh`for file do sha256sum 2>/dev/null <"$file" || echo absent; done`;

/** POSIX shell for one digest of the folder `$file`: where it really lies, and the files and symlinks in it. */
const folderDigest = sh`(cd -P -- "$file" && { pwd -P; find . -name '.provision.*' -prune -o -type l -printf '%p %l\n' -o -type f -exec sha256sum {} +; } | LC_ALL=C sort | sha256sum)`;

/** As `printDigests`, for arguments that may be folders too. */
export const printAnyDigests: Script = sh`for file do if [ -d "$file" ]; then ${folderDigest}; else sha256sum 2>/dev/null <"$file"; fi || echo absent; done`;

export interface WatchedFiles {
  /** One of the paths is a folder. */
  readonly hasFolder?: boolean;
  /** Each file's digest now, in order (null: absent). */
  readonly now: readonly (string | null)[];
  /** The same when the unit last started, if that was recorded. */
  readonly atStart: readonly (string | null)[] | undefined;
  /** Only without a record: whether each file's inode, or a symlink that leads to it, changed after that start. */
  readonly newerThanStart: readonly boolean[];
}

export function watchedFiles(unit: string, record: string | Script, paths: readonly string[]): Fact<WatchedFiles> {
  const script = sh`
    set -o pipefail -- ${paths}
    for file do
      if [ -d "$file" ]; then digest=$( ${folderDigest} ) || exit; echo "$digest folder"
      elif [ -e "$file" ]; then sha256sum <"$file" || exit
      else echo absent; fi
    done
    echo ---
    record=${record}
    if [ -s "$record" ]; then cat "$record"; else
      echo ---
      started=$(TZ=UTC systemctl show -p ActiveEnterTimestamp -- ${unit}) || exit
      case \${started#*=} in '' | n/a) exit 0 ;; esac
      started=$(date -d "\${started#*=}" +%s) || exit
      for file do
        times=$(
          stat -L -c %Z -- "$file"
          [ ! -d "$file" ] || find "$file/" -printf '%Cs\n'
          while [[ $file == */* ]]; do [ ! -L "$file" ] || stat -c %Z -- "$file"; file=\${file%/*}; done
        )
        age=older
        for time in $times; do ((time <= started)) || age=newer; done
        echo $age
      done
    fi`;
  const digests = (text: string): (string | null)[] =>
    linesOf(text).map((line) => (line === 'absent' ? null : line.slice(0, 64)));
  return namedFact(`files that ${unit} watches: ${paths.join(', ')}`, script, ({ stdout }) => {
    const [now = '', atStart = '', ages = ''] = stdout.split('---\n');
    return {
      ...(now.includes(' folder\n') && { hasFolder: true }),
      now: digests(now),
      atStart: atStart ? digests(atStart) : undefined,
      newerThanStart: linesOf(ages).map((age) => age === 'newer'),
    };
  });
}

export function journalTail(unit: string, count = 15): Script {
  return sh`journalctl --no-pager -q -o cat -n ${count} -u ${unit}`;
}

/** The last of what a unit's own program has logged since the time in `$since`, routine lines aside. It fails if there is none. */
export function complaintsSince(unit: string): Script {
  // The journal takes a moment to receive the last words of a program that has just died.
  return sh`{ sleep 0.5; journalctl --no-pager -q -o cat --since "$since" ${`_SYSTEMD_UNIT=${unit}`} |
    grep -vE 'level=(info|debug)|^I[0-9]{4} |^Flag --|^modprobe: ' | uniq | tail -n 6 | grep .; }`;
}
