import { timer, timerUnit, withoutTimer } from '../../../cluster/timer.js';
import type { Resource } from '../../../engine/task.js';
import type { Host } from '../../../inventory/model.js';
import { group } from '../../../resources/compose.js';
import { file } from '../../../resources/file.js';
import type { Db2Settings } from '../settings.js';
import { BACKUP_SECONDS, backupProgram, FAILURE_NOTE } from './program.js';

const TIMER = 'db2-backup';
export const BACKUP_UNIT = timerUnit(TIMER);

/** Switching it off leaves the backups that it has taken. */
export function backupTimer(settings: Db2Settings, host: Host): Resource {
  const { backup, database } = settings;
  if (!backup) return group([...withoutTimer(TIMER), file({ path: FAILURE_NOTE, content: null })]);
  return group(
    timer(TIMER, {
      description: 'Backup of Db2, and pruning of its logs',
      when: { OnCalendar: backup.schedule, Persistent: 'true' },
      script: backupProgram(settings, host, 'scheduled', database.toUpperCase(), String(backup.keep)),
      after: 'docker.service provision-db2-stop.service remote-fs.target',
      seconds: BACKUP_SECONDS,
    }),
  );
}
