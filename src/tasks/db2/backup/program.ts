// The program that backs up and restores on the host, templates/db2/backup.sh.
import { readFileSync } from 'node:fs';
import type { HostWriter } from '../../../engine/context.js';
import type { Host } from '../../../inventory/model.js';
import { packagePath } from '../../../package-root.js';
import { sh, trusted, type Script } from '../../../ssh/script.js';
import { VOLUME, type Db2Settings } from '../settings.js';
import { readSetup } from '../setup.js';
import { backupFolder } from './settings.js';

export const BACKUP_SECONDS = 24 * 3600;
/** Why the timer's last backup failed. It is absent after one that succeeded. */
export const FAILURE_NOTE = '/var/lib/provision/db2-backup-failed';

type Action = 'scheduled' | 'back_up' | 'restore' | 'archive_logs' | 'end_backup_pending' | 'before_upgrade';

export function backupProgram(settings: Db2Settings, host: Host, action: Action, ...words: string[]): Script {
  return sh`# ${action} ${words.slice(0, 1)}
data_dir=${settings.dataDir} directory=${backupFolder(settings.backup)} host=${host.name}
failure_note=${FAILURE_NOTE} log_folder=${VOLUME}/logs
in_setup() {
  ${readSetup}
  [ "$setup" = running ]
}
${trusted(readFileSync(packagePath('templates/db2/backup.sh'), 'utf8'))}
${action} ${words}`;
}

/** As a job, so that a lost link cuts no backup and no restore. */
export function runBackupProgram(
  { job, host }: HostWriter,
  settings: Db2Settings,
  action: Action,
  ...words: string[]
): Promise<string> {
  const name = action === 'restore' ? 'db2-restore' : 'db2-backup';
  return job(name, backupProgram(settings, host, action, ...words), { timeoutSeconds: BACKUP_SECONDS });
}

/** Where an archive waits on its way to or from this machine. That disk is the one that is meant to hold archives. */
export function inTransit({ backup }: Db2Settings, host: Host): string {
  return `${backupFolder(backup)}/transit-${host.name}.tar.gz`;
}
