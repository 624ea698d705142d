import { fetchArchive, type ArchiveTarget } from '../../../cluster/archives/fetch.js';
import { Parameter, type ApplyContext } from '../../../engine/context.js';
import { Refusal } from '../../../engine/errors.js';
import { task, type Task } from '../../../engine/task.js';
import { change } from '../../../resources/compose.js';
import { sh } from '../../../ssh/script.js';
import { connection } from '../clp.js';
import { db2Section, type Db2Settings } from '../settings.js';
import { describeDb2Archive } from './archive.js';
import { fetchedNote } from './health.js';
import { logging } from './logging.js';
import { inTransit, runBackupProgram } from './program.js';
import { tarAndGzip } from './tools.js';

export const db2BackupFile = new Parameter<ArchiveTarget>('db2 backup');

async function save(context: ApplyContext, settings: Db2Settings, mode: string, target: ArchiveTarget): Promise<void> {
  const [remote, note] = [inTransit(settings, context.host), fetchedNote(settings.database)];
  try {
    await runBackupProgram(context, settings, 'back_up', settings.database.toUpperCase(), mode, remote);
    await fetchArchive(context, remote, target, describeDb2Archive);
    // The backup is safe by now, so a full disk on the host must not make it look failed.
    await context.attempt(sh`install -D -m 600 /dev/null ${note}`).catch(() => undefined);
  } finally {
    await context.attempt(sh`rm -f -- ${remote}`).catch(() => undefined);
  }
}

const resources: Task['resources'] = async (context) => {
  const target = db2BackupFile.requiredBy(context);
  const settings = context.inventory.get(db2Section);
  if (!settings) throw new Refusal('the inventory has no db2 section');
  const { database } = settings;
  const [{ state, detail }, logs] = await Promise.all([
    context.read(connection(database)),
    context.read(logging(database)),
  ]);
  if (!logs || (state !== 'connected' && state !== 'backup-pending')) {
    const why = state === 'connected' ? 'Db2 does not say how it logs' : detail;
    throw new Refusal(`${database} cannot be backed up: ${why}`, { hint: '`provision doctor` says what is wrong.' });
  }
  const mode = logs.circular || state === 'backup-pending' ? 'offline' : 'online';
  const outage = logs.circular ? '; it logs circularly, so its clients are cut off meanwhile' : '';
  return [
    tarAndGzip,
    change({
      summary: `save an ${mode} backup of ${database} in ${target.file}${outage}`,
      risk: logs.circular ? 'restart' : undefined,
      repeats: true,
      apply: (host) => save(host, settings, mode, target),
    }),
  ];
};

export const fetchDb2Backup = task('db2-backup', 'Fetch a backup of Db2', resources, []);
