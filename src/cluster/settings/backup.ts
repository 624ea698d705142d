import * as z from 'zod';
import type { Inventory } from '../../inventory/model.js';
import { section, type Findings } from '../../inventory/section.js';
import { checkedText, flag, integer } from '../../inventory/values.js';
import { hasCluster } from './kubernetes.js';

export function scheduleFault(value: string): string | false {
  if (/^([\d*/,-]+ +){4}\S+$/.test(value)) return 'this is cron syntax; write a systemd calendar event, such as 02:30';
  return !/^[\w*][\w*:/,.~+ -]*$/.test(value) && 'expected a systemd calendar event, such as daily, hourly or 02:30';
}

function folderFault(value: string): string | false {
  if (!/^\/[^\p{Cc}]+$/u.test(value)) return 'expected an absolute path';
  return /^\/(etc\/kubernetes|var\/lib\/etcd)(\/|$)/.test(value) && 'a reset empties this folder; choose another';
}

const schema = z.strictObject({
  schedule: z
    .preprocess(
      (value) => flag.safeParse(value).data ?? value,
      z.union([z.boolean().transform((on) => on && 'daily'), checkedText(scheduleFault)]),
    )
    .default('daily')
    .describe('When each control plane takes a snapshot: a systemd calendar event such as hourly or 02:30, or false.'),
  keep: integer(1, 10_000).default(7).describe('How many scheduled snapshots each control plane keeps.'),
  directory: checkedText(folderFault)
    .default('/var/lib/provision/snapshots')
    .describe('Where the control planes keep snapshots, those from before an upgrade or a reset too.'),
});

export const backupSettings = section('backup', () => schema.prefault({}), check);

function check({ schedule }: z.output<typeof schema>, inventory: Inventory, findings: Findings): void {
  const isAskedFor = schedule && inventory.names('backup.schedule');
  if (isAskedFor && !hasCluster(inventory)) findings.error(['schedule'], 'there is no control plane to back up');
}

export function snapshotFolder(inventory: Inventory): string {
  return inventory.get(backupSettings).directory;
}
