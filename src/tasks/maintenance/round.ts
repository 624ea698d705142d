import { refuseUnlessSpare } from '../../cluster/disruption.js';
import { waitUntilHealthy } from '../../cluster/health.js';
import { collect, liveCluster, nodeOf, readOnEach, type LiveCluster } from '../../cluster/live.js';
import { osUpdates, someOf } from '../../cluster/os-updates.js';
import { packagesAwaitingBoot, reboot } from '../../cluster/reboot.js';
import { hasRebootedIn, noteRound, roundNote, type Round } from '../../cluster/rounds.js';
import { Parameter, type CheckContext, type FleetReader } from '../../engine/context.js';
import { ifReachable, Refusal, StepError } from '../../engine/errors.js';
import { skip, task, type Change, type Guard, type Resource, type Risk, type Write } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { readiness } from '../../facts/kubectl.js';
import { bootId } from '../../facts/system.js';
import { isNode, type Host } from '../../inventory/model.js';
import { hostPlatform } from '../../platform/index.js';
import { change, lazily } from '../../resources/compose.js';

export const roundRequest = new Parameter<{ readonly command: 'patch' | 'reboot'; readonly securityOnly?: boolean }>(
  'patch',
);

/** After this long, a `reboot` is taken to be a new wish, and not the rest of one that was stopped. */
const RESUMES_FOR_MS = 24 * 3_600_000;

/** The round that an earlier run of this command left unfinished, or else a new one. */
async function thisRound(fleet: FleetReader): Promise<Round> {
  const { command } = roundRequest.requiredBy(fleet);
  const [notes, ids] = await Promise.all([
    readOnEach(fleet, fleet.selected, roundNote),
    readOnEach(fleet, fleet.selected, bootId),
  ]);
  const open = notes
    .map(({ value }) => value)
    .filter((note) => note.command === command && Date.now() - Date.parse(note.started) < RESUMES_FOR_MS)
    .sort((left, right) => left.started.localeCompare(right.started))
    .at(-1);
  const now = Object.fromEntries(ids.map(({ host, value }) => [host.name, value]));
  return { command, started: open?.started ?? new Date().toISOString(), boots: { ...now, ...open?.boots } };
}

/** True if the host's Node is Ready, or else why not. */
function stateOf(cluster: LiveCluster | undefined, host: Host): true | string {
  if (!cluster) return 'no API server answers';
  const node = nodeOf(cluster, host);
  return node ? readiness(node) : 'it has no Node';
}

interface Unwell {
  readonly host: Host;
  readonly state: string;
  /** This round has changed it, or the API that would tell. */
  readonly mayBeStarting: boolean;
}

/** The members that are not Ready, apart from those that this run has taken out. */
async function unwellNodes(fleet: FleetReader, cluster: LiveCluster | undefined): Promise<Unwell[]> {
  const apiMayBeStarting = !cluster && (await readOnEach(fleet, fleet.selected, roundNote)).length > 0;
  const nodes = fleet.selected.filter((host) => isNode(host) && !fleet.rollout.out.has(host.name));
  return collect(nodes, async (host): Promise<Unwell[]> => {
    const { read } = fleet.on(host);
    const own = await ifReachable(Promise.all([read(membership), read(roundNote)]));
    if (own && !own[0].joined) return [];
    const state = own ? stateOf(cluster, host) : 'it is out of reach';
    const mayBeStarting = own !== undefined && (own[1] !== undefined || apiMayBeStarting);
    return state === true || fleet.rollout.out.has(host.name) ? [] : [{ host, state, mayBeStarting }];
  });
}

const unwellAtStart = async (fleet: FleetReader): Promise<Unwell[]> => unwellNodes(fleet, await liveCluster(fleet));

/** No host is taken out while another is down. One that this round has changed is waited for, as it may be starting. */
const othersAreWell: Guard = async (context) => {
  if (!isNode(context.host) || !context.selected.some((host) => isNode(host) && host.name !== context.host.name))
    return [];
  // All hosts share one look for the plan, and each takes its own at its turn.
  const unwell = await (context.rollout.out.has(context.host.name)
    ? unwellNodes(context, await liveCluster(context))
    : context.once(unwellAtStart));
  return unwell
    .filter(({ host }) => host.name !== context.host.name)
    .map(({ host, state, mayBeStarting }): Change => {
      const apply: Change['apply'] = (turn) => waitUntilHealthy({ ...turn, ...turn.on(host) });
      if (mayBeStarting) return { summary: `wait until ${host.name} is Ready`, passive: true, apply };
      throw new Refusal(`no node is taken out while ${host.name} is not Ready: ${state}`, {
        hint: `Mend it first, or go on without it: --limit '!${host.name}'. To work on it alone: --limit ${host.name}.`,
      });
    });
};

/** Once a round has begun, a control plane may be starting, and the engine checks this at each one's turn. */
const etcdCanSpareIt: Guard = async (context) => {
  if (!context.host.roles.includes('control-plane')) return [];
  const [cluster, notes] = await Promise.all([liveCluster(context), readOnEach(context, context.selected, roundNote)]);
  if (cluster && notes.length === 0) await refuseUnlessSpare(context, cluster);
  return [];
};

/** The same resource as a part of the round: it needs consent, waits for the other hosts, and leaves the note first. */
function inRound(risk: Risk, resource: Resource): Resource {
  return async (context) => {
    const [round, changes] = await Promise.all([context.once(thisRound), resource(context)]);
    return changes.map((found): Change => ({
      ...(found as Write),
      risk,
      guards: [othersAreWell, etcdCanSpareIt],
      async apply(host) {
        await noteRound(host, round);
        await found.apply(host);
      },
    }));
  };
}

function rebooting({ roles }: Host, what: string): Resource {
  const summary = roles.includes('db2') ? `${what}, which stops Db2 meanwhile` : what;
  return inRound('reboot', change({ summary, affects: ['host'], drains: true, apply: reboot }));
}

/** Refuses where "no security updates" would only mean that nobody has said which they are. */
async function requireAdvisories(context: CheckContext): Promise<void> {
  const platform = await hostPlatform(context);
  const { repositories, names, concernsOs, hint } = await platform.unratedUpdates(context);
  if (names.length === 0) return;
  const cause = `there are no advisories in ${repositories.join(', ')}`;
  if (!concernsOs) {
    return context.warn(`the updates of ${someOf(names)} are left out and may be security fixes, as ${cause}`);
  }
  throw new Refusal(`cannot tell which of the updates of ${someOf(names)} are security fixes, as ${cause}`, {
    hint:
      hint ??
      'CentOS publishes none, and a mirror may have dropped them. Run without --security to install every update.',
  });
}

async function hasPackageManager(context: CheckContext): Promise<boolean> {
  return (await context.read((await hostPlatform(context)).installed)) !== undefined;
}

const NO_PACKAGE_MANAGER = 'it has no package manager that provision can use';

export const patch = task('patch', "Install the OS's updates", async (context) => {
  const { securityOnly } = roundRequest.requiredBy(context);
  if (!(await hasPackageManager(context))) {
    context.warn(`it is not patched, as ${NO_PACKAGE_MANAGER}`);
    return skip(NO_PACKAGE_MANAGER);
  }
  if (securityOnly) await requireAdvisories(context);
  return inRound('upgrade', osUpdates({ refresh: true, securityOnly }));
});

/** On all hosts at once, ahead of their turns. What goes wrong here is left to `patch`, which then halts the round. */
export const downloadUpdates = task('download-updates', "Download the OS's updates", async (context) => {
  const scope = { refresh: true, securityOnly: roundRequest.requiredBy(context).securityOnly };
  if (context.selected.length === 1 || !(await hasPackageManager(context))) return [];
  const platform = await hostPlatform(context);
  const found = await context.read(platform.updates(scope));
  if ('problem' in found || found.names.length === 0) return [];
  return change({
    summary: 'download the updates',
    passive: true,
    apply: (host) =>
      platform.downloadUpdates(host, scope).catch((error: unknown) => {
        if (!(error instanceof StepError)) throw error;
        host.warn(`its updates were not downloaded ahead: ${error.message}`);
      }),
  });
});

export const rebootForUpdates = task('reboot-for-updates', 'Reboot if an update needs it', async (context) => {
  if (!(await hasPackageManager(context))) return skip(NO_PACKAGE_MANAGER);
  return lazily(async (turn) => {
    const core = await packagesAwaitingBoot(turn);
    return [core.length > 0 && rebooting(turn.host, `reboot for the new ${core.join(', ')}`)];
  });
});

export const rebootHost = task('reboot-host', 'Reboot', async (context) => {
  const round = await context.once(thisRound);
  const isDone = (reader: CheckContext): Promise<boolean> => hasRebootedIn(round, reader);
  if (await isDone(context)) {
    context.warn(`it is not rebooted again, as this goes on with the \`reboot\` that began at ${round.started}`);
    return skip('it has rebooted in this round');
  }
  return lazily(async (turn) => [!(await isDone(turn)) && rebooting(turn.host, 'reboot')]);
});
