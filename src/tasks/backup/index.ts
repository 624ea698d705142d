import { fetchArchive, type ArchiveTarget } from '../../cluster/archives/fetch.js';
import { ARCHIVE_TOOLS, archiveTools, makeArchive, TRANSIT } from '../../cluster/backup/make-archive.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import type { Feature } from '../../cluster/feature.js';
import { RESET_GUARDS } from '../../cluster/guards.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { controlPlanes, whyNoApi } from '../../cluster/live.js';
import { backupSettings } from '../../cluster/settings/backup.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import type { ApplyContext, HostWriter } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { task } from '../../engine/task.js';
import type { StreamHost } from '../../engine/transfer.js';
import type { Host } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { sh, type Script } from '../../ssh/script.js';
import { backupFile, describeArchive } from './archive.js';
import { lastSnapshot } from './before-reset.js';
import { restoreData, restoreImages, restoreKubelet, restorePrepare, restoreStop } from './restore.js';
import { RESTORE_GUARDS, restoreCheck } from './restore-check.js';
import { restoreApi } from './restored-api.js';
import { resetSnapshots, scheduledSnapshots, snapshotStatus } from './schedule.js';
import { freshest, fromOwnData, NO_STORED_CONFIG, survivors } from './survivor.js';

const OUTGOING = `${TRANSIT}/backup.tar.gz`;

const fetchBackup = task('backup', 'Fetch a backup', async (context) => {
  const target = backupFile.requiredBy(context);
  const { file } = target;
  const planes = await controlPlanes(context);
  const cluster = planes.find(({ host }) => host.name === context.host.name)?.api;
  if (!cluster) {
    const hosts = await survivors(context);
    if (hosts.length === 0) throw new Refusal(`there is no cluster to back up (${whyNoApi(planes)})`);
    const names = hosts.map(({ name }) => name).join(' or ');
    context.warn(`the backup is of the data on ${names}, which may lack the last writes (${whyNoApi(planes)})`);
    const summary = `save the etcd data on ${names}, the keys and kubeadm's config in ${file}`;
    return [archiveTools, change({ summary, repeats: true, apply: (host) => saveOwnData(host, hosts, target) })];
  }
  if (hasExternalEtcd(cluster))
    throw new Refusal("this cluster's etcd is external, so its snapshots are yours to take");
  const summary = `save etcd, the keys and kubeadm's config in ${file}`;
  return [archiveTools, change({ summary, repeats: true, apply: (host) => save(host, target) })];
});

async function saveOwnData(context: ApplyContext, hosts: readonly Host[], target: ArchiveTarget): Promise<void> {
  const source = context.on((await freshest(context, hosts)) ?? context.host);
  await context.converge([archiveTools], source.host);
  const output = await save({ ...source, progress: context.progress }, target, await fromOwnData(context, source));
  if (output.includes(NO_STORED_CONFIG)) context.warn(`${NO_STORED_CONFIG}, so the backup has that of the inventory`);
}

/** Returns what the host printed. */
async function save(context: HostWriter & StreamHost, target: ArchiveTarget, gather?: Script): Promise<string> {
  try {
    const output = await context.job('snapshot', makeArchive(sh`${OUTGOING}`, gather), { retry: API_RETRY });
    await fetchArchive(context, OUTGOING, target, describeArchive);
    return output;
  } finally {
    // The next run takes a new snapshot, so this one is of no more use.
    await context.attempt(sh`rm -f ${OUTGOING}`).catch(() => undefined);
  }
}

export const backup: Feature = {
  sections: [backupSettings],
  tasks: [
    scheduledSnapshots,
    { ...fetchBackup, guards: [] },
    { ...lastSnapshot, guards: RESET_GUARDS },
    restoreCheck,
    // A restore may find the control planes wiped, so the backup's CA tells whose the nodes are.
    ...[restoreImages, restorePrepare, restoreStop, restoreData, restoreApi, restoreKubelet].map((one) => ({
      ...one,
      guards: RESTORE_GUARDS,
    })),
  ],
  cleanUp: resetSnapshots,
  status: snapshotStatus,
  artifacts: (inventory) =>
    hasCluster(inventory) ? ARCHIVE_TOOLS.map((name) => ({ kind: 'package', name, note: 'for snapshots' })) : [],
};
