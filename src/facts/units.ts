import { fact, type Fact, type FactGroup, type FactOutput } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { assignments, linesOf } from './text.js';

export interface UnitState {
  readonly exists: boolean;
  readonly masked: boolean;
  readonly active: boolean;
  /** `fixed`: the unit has no switch, as it is static or generated. */
  readonly atBoot: 'enabled' | 'disabled' | 'fixed';
}

const UNITS: FactGroup = {
  script: (names) => sh`systemctl show -p LoadState,ActiveState,UnitFileState -- ${names}`,
  split: (stdout) => stdout.split('\n\n'),
};

/** Any other name could be a pattern, a template or invalid, and would shift or cut off the answers after its own. */
const PLAIN_NAME = /^\w[\w.-]{0,200}$/;

export function unitState(name: string): Fact<UnitState> {
  const shared = PLAIN_NAME.test(name) ? { group: UNITS, subject: name } : undefined;
  return fact(UNITS.script([name]), parseUnitState, { shared });
}

function parseUnitState({ stdout }: FactOutput): UnitState {
  const { LoadState = 'not-found', ActiveState, UnitFileState = '' } = assignments(stdout);
  const fixed = ['static', 'indirect', 'generated', 'alias', 'transient'].includes(UnitFileState);
  return {
    exists: LoadState !== 'not-found',
    masked: LoadState === 'masked',
    active: ActiveState === 'active' || ActiveState === 'reloading',
    atBoot: UnitFileState === 'enabled' ? 'enabled' : fixed ? 'fixed' : 'disabled',
  };
}

/** POSIX shell that prints one line for each file among its arguments: its SHA-256, or `absent`. */
export const printDigests: Script = sh`for file do sha256sum 2>/dev/null <"$file" || echo absent; done`;

export interface WatchedFiles {
  /** Each file's digest now, in order (null: absent). */
  readonly now: readonly (string | null)[];
  /** The same when the unit last started, if that was recorded. */
  readonly atStart: readonly (string | null)[] | undefined;
  /** Only without a record: whether each file's inode changed after that start. */
  readonly newerThanStart: readonly boolean[];
}

export function watchedFiles(unit: string, record: string, paths: readonly string[]): Fact<WatchedFiles> {
  const script = sh`
    set -- ${paths}
    ${printDigests}
    echo ---
    if [ -s ${record} ]; then cat ${record}; else
      echo ---
      started=$(TZ=UTC systemctl show -p ActiveEnterTimestamp -- ${unit})
      started=$(date -d "\${started#*=}" +%s)
      for file do [ "$(stat -L -c %Z -- "$file" || echo 0)" -gt "$started" ] && echo newer || echo older; done
    fi`;
  const digests = (text: string): (string | null)[] =>
    linesOf(text).map((line) => (line === 'absent' ? null : line.slice(0, 64)));
  return fact(script, ({ stdout }) => {
    const [now = '', atStart = '', ages = ''] = stdout.split('---\n');
    return {
      now: digests(now),
      atStart: atStart ? digests(atStart) : undefined,
      newerThanStart: linesOf(ages).map((age) => age === 'newer'),
    };
  });
}

export function journalTail(unit: string, count = 15): Script {
  return sh`journalctl --no-pager -q -o cat -n ${count} -u ${unit}`;
}
