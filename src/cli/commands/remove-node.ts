import type { NextStep } from '../../cluster/feature.js';
import { liveCluster } from '../../cluster/live.js';
import { failureOf } from '../../engine/errors.js';
import { InputError } from '../../inventory/errors.js';
import { hostsWithRole, isNode, type Host, type Inventory } from '../../inventory/model.js';
import { suggest } from '../../inventory/nearest.js';
import { builtInPlays } from '../../playbook/load.js';
import { leaving, leavingHost, withLeaving } from '../../tasks/removal/leaving.js';
import { openProjectWithHost } from '../host-argument.js';
import type { ExitCode, Invocation } from '../invocation.js';
import { runPlays } from '../run-plays.js';
import { withSession, type Session } from '../session.js';

/** The hosts that can be logged in to. The others only get a warning, as a node is often removed because it is down. */
async function reachable({ fleet }: Session, hosts: readonly Host[], name: string): Promise<Host[]> {
  const logins = hosts.map(async (host) => {
    try {
      await fleet.reader.on(host).loginUser();
      return [host];
    } catch (error) {
      const effect =
        host.name === name
          ? 'it is not cleaned; if it comes back, run this command again'
          : 'it is left as it is; run `provision up` when it is back';
      fleet.warn(`${failureOf(error).message}, so ${effect}`, host.name);
      return [];
    }
  });
  return (await Promise.all(logins)).flat();
}

async function requireKnown({ fleet, inventory }: Session, name: string): Promise<void> {
  const cluster = await liveCluster(fleet.reader);
  if (!cluster) return;
  const { node, member } = await leaving(fleet.reader);
  if (node ?? member) return;
  const names = [...inventory.hosts.map((host) => host.name), ...cluster.nodes.map(({ metadata }) => metadata.name)];
  throw new InputError(`"${name}" is neither a host of the inventory nor a Node${suggest(name, [...new Set(names)])}`);
}

function nextSteps(inventory: Inventory, host: Host | undefined): NextStep[] {
  const text = `provision up ${inventory.file}, which takes it out of their /etc/hosts and firewalls`;
  const others = { label: 'other hosts', text };
  if (!host || !isNode(host)) return [others];
  const edit = host.roles.includes('db2') ? `leave ${host.name} only the role db2 in` : `take ${host.name} out of`;
  return [
    {
      label: 'inventory',
      text: `${edit} ${inventory.locate(['hosts', host.name]).file}, or the next \`up\` joins it again`,
    },
    others,
  ];
}

export async function removeNode(invocation: Invocation): Promise<ExitCode> {
  const { project, host, name } = await openProjectWithHost(invocation);
  const inventory = withLeaving(project.inventory, name);
  if (hostsWithRole(inventory, 'control-plane').length === 0) {
    if (!host?.roles.includes('control-plane')) throw new InputError(`${inventory.file} has no cluster`);
    throw new InputError(`${name} is the last control plane; \`provision reset\` removes the whole cluster`);
  }

  // The other workers matter only if the API's name may point at this host.
  const isWorker = host !== undefined && !host.roles.includes('control-plane');
  const matters = (other: Host): boolean =>
    other.name === name || (isWorker ? other.roles.includes('control-plane') : isNode(other));

  const narrowed = { ...project, inventory, selected: inventory.hosts.filter(matters) };

  return withSession(narrowed, { parameters: [leavingHost.is(name)] }, async (session) => {
    const selected = await reachable(session, session.selected, name);
    // If no control plane can be reached, no step would report that, so it is checked here.
    if (!selected.some(({ roles }) => roles.includes('control-plane'))) await leaving(session.fleet.reader);
    if (!host) await requireKnown(session, name);
    const plays = await builtInPlays('remove-node', session.inventory, selected);
    return runPlays(session, plays, { nextSteps: () => nextSteps(inventory, host) });
  });
}
