import { provisionCommand } from '../../cluster/diagnosis.js';
import { clusterName } from '../../cluster/endpoint.js';
import { controlPlanes } from '../../cluster/live.js';
import { ifReachable } from '../../engine/errors.js';
import type { Play } from '../../engine/task.js';
import { InputError } from '../../inventory/errors.js';
import { hostsWithRole, isNode, type Host, type Inventory } from '../../inventory/model.js';
import { builtInPlays, withPlaysBefore } from '../../playbook/load.js';
import { secretsFor } from '../../run/start.js';
import { backupFile, openArchive } from '../../tasks/backup/archive.js';
import { isWiped } from '../../tasks/backup/rebuild.js';
import { restoring } from '../../tasks/backup/restore-check.js';
import { survivors } from '../../tasks/backup/survivor.js';
import { archiveSource, archiveTarget } from '../archive-files.js';
import type { FetchFlags, IdentityFlag } from '../archive-flags.js';
import type { ExitCode, Invocation } from '../invocation.js';
import { loadApi } from '../load-api.js';
import { openProject, requireClusterIn } from '../project.js';
import { runPlays } from '../run-plays.js';
import { withSession, type Session } from '../session.js';

export async function backup(invocation: Invocation<FetchFlags>): Promise<ExitCode> {
  const project = await openProject(invocation);
  requireClusterIn(project);
  const candidates = project.selected.filter(({ roles }) => roles.includes('control-plane'));
  if (candidates.length === 0) throw new InputError('--limit leaves no control plane to back up');
  const target = await archiveTarget(invocation.flags, clusterName(project.inventory), 'tar.gz');
  const care = target.recipients?.length
    ? 'is encrypted: keep its secret key safe'
    : "holds the cluster's keys and Secrets: keep it safe";

  return withSession({ ...project, selected: candidates }, { parameters: [backupFile.is(target)] }, async (session) => {
    // One control plane is enough, so another that is down does not fail the backup.
    const planes = await controlPlanes(session.fleet.reader);
    const serving = planes.find(({ host, api }) => api && session.selected.includes(host));
    const source = serving?.host ?? (await survivors(session.fleet.reader))[0];
    const selected = source ? [source] : session.selected;
    return runPlays(session, await builtInPlays('backup', session.inventory, selected), {
      nextSteps: () => [{ label: 'backup', text: `${target.file} ${care}` }],
    });
  });
}

const LAST_PREPARATION = 'endpoint';
// A restore skips these plays: restore.yml has its own adoption step, and a wiped host has no certificates to check.
const NOT_PREPARATION = ['adoption', 'certificates', 'expired'];

/** The plays of `up` that make a bare host ready for kubeadm. */
async function preparation(inventory: Inventory, selected: readonly Host[]): Promise<Play[]> {
  const plays = await builtInPlays('cluster', inventory, selected);
  const end = plays.findIndex(({ name }) => name === LAST_PREPARATION);
  return plays.slice(0, end + 1).filter(({ name }) => !NOT_PREPARATION.includes(name));
}

/** A rebuilt control plane has lost its timers and the owner of etcd's data, and must not depend on a later `up` for them. */
async function timers(inventory: Inventory, selected: readonly Host[]): Promise<Play[]> {
  const plays = await builtInPlays('cluster', inventory, selected);
  return plays.filter(({ name }) => ['renewal-timer', 'snapshots', 'etcd-owner'].includes(name));
}

async function wipedPlanes({ fleet, inventory }: Session): Promise<Host[]> {
  const planes = hostsWithRole(inventory, 'control-plane');
  const wiped = await Promise.all(planes.map((host) => ifReachable(isWiped(fleet.reader.on(host)))));
  return planes.filter((_, index) => wiped[index]);
}

export async function restore(invocation: Invocation<IdentityFlag>): Promise<ExitCode> {
  const { args } = invocation;
  const path = args.at(-1);
  if (!path || (args.length === 1 && /\.(ya?ml|ini)$/.test(path))) {
    throw new InputError('name the backup to restore: provision restore FILE ARCHIVE');
  }
  const project = await openProject(invocation, args.slice(0, -1));
  requireClusterIn(project);
  const { inventory } = project;
  const { file, identities } = await archiveSource(path, invocation.flags);
  const archive = await openArchive(file, identities);
  const parameters = restoring(archive);
  const selected = inventory.hosts.filter(isNode);
  const secrets = secretsFor(
    await withPlaysBefore(inventory, selected, await preparation(inventory, selected), loadApi),
  );

  return withSession({ ...project, selected }, { secrets, parameters }, async (session) => {
    const wiped = await wipedPlanes(session);
    const builtIn = [
      ...(await preparation(session.inventory, wiped)),
      ...(await builtInPlays('restore', session.inventory)),
      ...(await timers(session.inventory, archive.wasBuilt ? wiped : [])),
    ];
    const plays = await withPlaysBefore(session.inventory, wiped, builtIn, loadApi);
    const text = `${provisionCommand(inventory, 'up')}, for the nodes, settings and add-ons that have changed since the backup`;
    return runPlays(session, plays, { installs: true, nextSteps: () => [{ label: 'catch up', text }] });
  });
}
