import { inspectArchive } from '../../cluster/archives/read.js';
import { provisionCommand } from '../../cluster/diagnosis.js';
import { ifReachable } from '../../engine/errors.js';
import type { Play } from '../../engine/task.js';
import { containerState } from '../../facts/docker-containers.js';
import { InputError, inputError } from '../../inventory/errors.js';
import { hostsWithRole, type Host, type Inventory } from '../../inventory/model.js';
import { builtInPlays, withPlaysBefore } from '../../playbook/load.js';
import { secretsFor } from '../../run/start.js';
import { db2ToRestore, describeDb2Archive } from '../../tasks/db2/backup/archive.js';
import { db2BackupFile } from '../../tasks/db2/backup/fetch.js';
import { CONTAINER, db2Section } from '../../tasks/db2/settings.js';
import { archiveSource, archiveTarget } from '../archive-files.js';
import type { FetchFlags, IdentityFlag } from '../archive-flags.js';
import type { ExitCode, Invocation } from '../invocation.js';
import { loadApi } from '../load-api.js';
import { openProject, type Project } from '../project.js';
import { runPlays } from '../run-plays.js';
import { withSession, type Session } from '../session.js';

/** The plays of `up` that bring Docker to a bare host. */
const DOCKER_PLAYS = ['preflight', 'sources', 'logins', 'os', 'runtime'];

/** An archive holds one database, so each command works on one host. */
function chosenDb2({ inventory, selected }: Project): { host: Host; database: string } {
  const settings = inventory.get(db2Section);
  if (!settings || hostsWithRole(inventory, 'db2').length === 0) throw new InputError(`${inventory.file} has no Db2`);
  const [host, ...others] = selected.filter(({ roles }) => roles.includes('db2'));
  if (!host) throw new InputError('--limit leaves no host with the role db2');
  if (others.length === 0) return { host, database: settings.database };
  throw new InputError(`several hosts have the role db2: name one, as with --limit ${host.name}`);
}

export async function backup(invocation: Invocation<FetchFlags>): Promise<ExitCode> {
  const project = await openProject(invocation);
  const { host, database } = chosenDb2(project);
  const target = await archiveTarget(invocation.flags, `db2-${host.name}-${database.toUpperCase()}`, 'tar.gz');
  const care = target.recipients?.length
    ? 'is encrypted: keep its secret key safe'
    : `holds all of ${database}: keep it safe`;
  const options = { secrets: [], parameters: [db2BackupFile.is(target)] };

  return withSession({ ...project, selected: [host] }, options, async (session) =>
    runPlays(session, await builtInPlays('db2-backup', session.inventory, session.selected), {
      nextSteps: () => [{ label: 'backup', text: `${target.file} ${care}` }],
    }),
  );
}

async function playsOfUp(inventory: Inventory, host: Host, names: readonly string[]): Promise<Play[]> {
  const plays = await builtInPlays('cluster', inventory, [host]);
  return plays.filter(({ name }) => names.includes(name));
}

/** As much of `up` as it takes for Db2's container to run. */
async function preparation({ fleet, inventory, selected }: Session): Promise<Play[]> {
  const [host] = selected;
  const state = host && (await ifReachable(fleet.reader.on(host).read(containerState(CONTAINER))));
  if (!state || state.container?.State.Status === 'running') return [];
  return playsOfUp(inventory, host, state.known ? ['db2'] : [...DOCKER_PLAYS, 'db2']);
}

export async function restore(invocation: Invocation<IdentityFlag>): Promise<ExitCode> {
  const { args } = invocation;
  const path = args.at(-1);
  if (!path || (args.length === 1 && /\.(ya?ml|ini)$/.test(path))) {
    throw new InputError('name the backup to restore: provision db2 restore FILE ARCHIVE');
  }
  const project = await openProject(invocation, args.slice(0, -1));
  const { inventory } = project;
  const { host, database } = chosenDb2(project);
  const source = await archiveSource(path, invocation.flags);
  const archive = { ...source, ...(await inspectArchive(source, describeDb2Archive)) };
  if (archive.database !== database.toUpperCase()) {
    const mismatch = `it holds the database ${archive.database}, and db2.database is ${database}`;
    throw inputError({ file: source.file }, `${mismatch}; to restore it, set db2.database to its name`);
  }
  const mostPlays = await playsOfUp(inventory, host, [...DOCKER_PLAYS, 'db2']);
  const secrets = secretsFor(await withPlaysBefore(inventory, [host], mostPlays, loadApi));

  return withSession(
    { ...project, selected: [host] },
    { secrets, parameters: [db2ToRestore.is(archive)] },
    async (session) => {
      const setUp = await preparation(session);
      const builtIn = [...setUp, ...(await builtInPlays('db2-restore', session.inventory, session.selected))];
      const plays = await withPlaysBefore(session.inventory, setUp.length > 0 ? [host] : [], builtIn, loadApi);
      const text = `${provisionCommand(inventory, 'up')}, for the scripts and settings that have changed since the backup`;
      return runPlays(session, plays, { installs: setUp.length > 0, nextSteps: () => [{ label: 'catch up', text }] });
    },
  );
}
