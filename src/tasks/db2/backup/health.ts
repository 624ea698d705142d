// How old the last good backup is, for `status` and `doctor`.
import { age } from '../../../cluster/backup/age.js';
import type { HostReader } from '../../../engine/context.js';
import { namedFact, type Fact } from '../../../engine/fact.js';
import { assignments } from '../../../facts/text.js';
import type { Host } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import type { Db2Settings } from '../settings.js';
import { logging } from './logging.js';
import { FAILURE_NOTE } from './program.js';
import { backupFolder } from './settings.js';
import { BACKUP_UNIT } from './timer.js';

/** Its time is that of the last backup which `provision db2 backup` has fetched. */
export const fetchedNote = (database: string): string => `/var/lib/provision/db2-fetched-${database.toUpperCase()}`;

export interface BackupHealth {
  /** The age of the last good backup and its place, or that there is none. */
  readonly last: string;
  readonly fault?: {
    readonly kind: 'no-timer' | 'circular' | 'failed' | 'not-pruned';
    readonly text: string;
  };
}

function backupState({ backup, database }: Db2Settings, host: Host): Fact<Partial<Record<string, string>>> {
  const start = `${backupFolder(backup)}/db2-${host.name}-${database.toUpperCase()}-`;
  const script = sh`
    systemctl show -p ActiveState ${BACKUP_UNIT}.timer || exit
    systemctl show -p Result -p SubState ${BACKUP_UNIT}.service || exit
    [ ! -e ${FAILURE_NOTE} ] || echo "Failure=$(tr -s '\n' ' ' <${FAILURE_NOTE} | head -c 300)"
    newest=''
    for file in ${start}????????T??????Z.tar.gz ${fetchedNote(database)}; do
      [ ! "$file" -nt "$newest" ] || newest=$file
    done
    [ -z "$newest" ] || printf 'Newest=%s\nAge=%s\n' "$newest" $(($(date +%s) - $(stat -c %Y -- "$newest")))`;
  return namedFact("Db2's backups", script, ({ stdout }) => assignments(stdout));
}

export async function backupHealth({ read, host }: HostReader, settings: Db2Settings): Promise<BackupHealth> {
  const { backup, database } = settings;
  const [state, logs] = await Promise.all([read(backupState(settings, host)), read(logging(database))]);
  const { Newest, Age, ActiveState, SubState, Result, Failure } = state;
  const place = Newest === fetchedNote(database) ? 'fetched by `provision db2 backup`' : Newest;
  const good = Newest && `the last good one is ${age(Number(Age))} old: ${place}`;
  if (!backup) {
    const text = `${database} archives its logs, and provision does not prune them`;
    const fault = logs?.circular === false ? ({ kind: 'not-pruned', text } as const) : undefined;
    return { last: `db2.backup is off${good ? `; ${good}` : ''}`, fault };
  }

  const last = good ?? 'there is none yet';
  if (ActiveState !== 'active') return { last, fault: { kind: 'no-timer', text: 'the timer is not running' } };
  if (logs?.circular) {
    return { last, fault: { kind: 'circular', text: `${database} logs circularly, so the timer cannot back it up` } };
  }
  if (SubState === 'start') return { last: `one is being taken; ${last}` };
  if (Failure === undefined && Result === 'success') return { last: good ?? 'none is due yet' };
  const reason = Failure?.trim() || `see \`journalctl -u ${BACKUP_UNIT}\``;
  return { last, fault: { kind: 'failed', text: `the last one failed (${reason})` } };
}
