import { posix } from 'node:path';
import * as z from 'zod';
import { scheduleFault } from '../../../cluster/settings/backup.js';
import { checkedText, flag, integer, toggle } from '../../../inventory/values.js';

function folderFault(path: string): string | false {
  if (!/^\/[^\p{Cc}]+$/u.test(path)) return 'expected an absolute path';
  const isEmptied = /^\/($|(dev|proc|run|sys|tmp|etc\/kubernetes|var\/lib\/(etcd|kubelet))(\/|$))/;
  return isEmptied.test(posix.resolve(path)) && `backups would not last in ${path}; choose another folder`;
}

const schedule = checkedText((value) =>
  flag.safeParse(value).data === false ? 'to take no backups, set db2.backup to false' : scheduleFault(value),
);

const schema = z.strictObject({
  schedule: schedule.default('daily').describe('When the host backs up Db2, as a systemd calendar event.'),
  keep: integer(1, 10_000).default(7).describe('How many backups of each database the host keeps.'),
  directory: checkedText(folderFault)
    .transform((path) => posix.resolve(path))
    .default('/var/lib/provision/db2-backups')
    .describe('Where the host keeps them, those from before an upgrade too.'),
});

export type BackupSettings = z.output<typeof schema>;

export const backupSchema = toggle(schema, true).prefault(true);

/** Backups are taken even without a schedule: by a command, and before an upgrade or a restore. */
export function backupFolder(backup: BackupSettings | false): string {
  return (backup || schema.parse({})).directory;
}
