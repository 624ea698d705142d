import { archiveTools, makeArchive, timeStamp } from '../../cluster/backup/make-archive.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { controlPlanes, readOnEach } from '../../cluster/live.js';
import { snapshotFolder } from '../../cluster/settings/backup.js';
import type { ApplyContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { ownEtcd } from '../../facts/etcd.js';
import type { Host } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { freshest, fromOwnData, survivors } from './survivor.js';

const HINT = 'Nothing was removed. Mend the cause, or go on without a copy: `provision reset --no-snapshot`.';
const CONTENTS = "every object and Secret in etcd, the cluster's keys and kubeadm's config";

const startOfRun = (): string => timeStamp(new Date());

async function saveOn(context: ApplyContext, host: Host, path: string, hasApi: boolean): Promise<void> {
  const source = context.on(host);
  await context.converge([archiveTools], host);
  const gather = hasApi ? undefined : await fromOwnData(context, source);
  await source.job('snapshot', makeArchive(sh`${path}`, gather), { retry: API_RETRY, hint: HINT });
  context.warn(
    `the snapshot ${path} on ${host.name} holds ${CONTENTS}, unencrypted, but no volume's data. ` +
      '`provision restore` brings the cluster back from a copy of it; delete it once you are sure',
  );
}

export const lastSnapshot = task('last-snapshot', 'Take a snapshot before the reset', async (context) => {
  const [planes, holders] = await Promise.all([controlPlanes(context), survivors(context)]);
  const cluster = planes.find(({ api, membership }) => api && !membership?.unfinishedInit)?.api;
  if (cluster && hasExternalEtcd(cluster)) return skip('etcd is external, so its data stays');
  const members = cluster ? [] : await readOnEach(context, holders, ownEtcd);
  const serving = cluster?.via ?? members.find(({ value }) => 'value' in value && value.value.serves)?.host;
  if (!serving && holders.length === 0) return [];

  const path = `${snapshotFolder(context.inventory)}/before-reset-${context.once(startOfRun)}.tar.gz`;
  const summary = `save ${CONTENTS} in ${path} on ${(serving ? [serving] : holders).map(({ name }) => name).join(' or ')}`;
  if (serving) return change({ summary, repeats: true, apply: (host) => saveOn(host, serving, path, !!cluster) });
  // A reset is also the way out of a cluster that is beyond repair, so here a snapshot that fails does not stop it.
  return change({
    summary: `${summary}, if its data can be read, as etcd does not answer`,
    repeats: true,
    async apply(host) {
      try {
        await saveOn(host, (await freshest(host, holders)) ?? host.host, path, false);
      } catch (error) {
        if (!(error instanceof StepError)) throw error;
        const { message, output } = error;
        host.warn(
          `no snapshot was taken, as etcd does not answer and its data could not be saved (${output?.split('\n').at(-1) ?? message})`,
        );
      }
    },
  });
});
