import { sendArchive } from '../../../cluster/archives/send.js';
import type { CheckContext } from '../../../engine/context.js';
import { Refusal } from '../../../engine/errors.js';
import { task, type Change } from '../../../engine/task.js';
import { change } from '../../../resources/compose.js';
import { sh } from '../../../ssh/script.js';
import { wantedImage } from '../installation.js';
import { instanceRuns } from '../ready.js';
import { db2Section, type Db2Settings } from '../settings.js';
import { isOlder, releaseOf, versionOfImage } from '../versions.js';
import { db2ToRestore, type Db2Archive } from './archive.js';
import { inTransit, runBackupProgram } from './program.js';
import { tarAndGzip } from './tools.js';

/** No Db2 restores the image of a later release, or rolls forward the logs of an earlier one. */
async function refuseOtherRelease(context: CheckContext, settings: Db2Settings, archive: Db2Archive): Promise<void> {
  const { image, now } = await wantedImage(context, settings);
  const running = now?.State.Status === 'running' ? now.Config.Image : image;
  const [taken, here] = [archive.container, running].map((name) => releaseOf(versionOfImage(name)));
  if (!taken || !here || taken === here || (archive.mode === 'offline' && isOlder(taken, here))) return;
  throw new Refusal(`Db2 ${here} cannot restore this ${archive.mode} backup of Db2 ${taken}`, {
    hint: `It was taken under ${archive.container}. Set db2.image or db2.installer to match, and restore where there is no instance yet.`,
  });
}

export const restoreDb2 = task('db2-restore', 'Restore a backup of Db2', async (context) => {
  const archive = db2ToRestore.requiredBy(context);
  const settings = context.inventory.get(db2Section);
  if (!settings) throw new Refusal('the inventory has no db2 section');
  await refuseOtherRelease(context, settings, archive);
  const remote = inTransit(settings, context.host);
  const apply: Change['apply'] = async (host) => {
    await sendArchive(host, archive, remote);
    try {
      await runBackupProgram(host, settings, 'restore', archive.database, remote);
    } finally {
      await host.attempt(sh`rm -f -- ${remote}`).catch(() => undefined);
    }
  };
  const source = `its backup of ${archive.created} from ${archive.host}`;
  const summary = `replace the database ${settings.database} with ${source}; its clients are cut off, and all later writes are lost`;
  return [tarAndGzip, instanceRuns(settings), change({ summary, risk: 'remove', repeats: true, apply })];
});
