// `drain` and `uncordon`.

import { provisionCommand } from '../../cluster/diagnosis.js';
import { drainRequest } from '../../cluster/drained.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { thrown } from '../../engine/errors.js';
import type { Play, Task } from '../../engine/task.js';
import { InputError } from '../../inventory/errors.js';
import { hostsWithRole, isNode, type Host, type Inventory } from '../../inventory/model.js';
import { suggest } from '../../inventory/nearest.js';
import { builtInPlays } from '../../playbook/load.js';
import { ConnectionError } from '../../ssh/connection.js';
import { builtInTasks } from '../../tasks/features.js';
import { openProjectWithHost } from '../host-argument.js';
import type { ExitCode, Invocation } from '../invocation.js';
import type { Project } from '../project.js';
import { runPlays } from '../run-plays.js';
import { reachAny, withSession, type Session } from '../session.js';

/** The project, narrowed to the host that the last argument names. */
async function openWithHost(invocation: Invocation): Promise<{ project: Project; host: Host }> {
  const { project, host, name } = await openProjectWithHost(invocation);
  const names = project.inventory.hosts.map((one) => one.name);
  if (!host) throw new InputError(`"${name}" is not a host of ${project.inventory.file}${suggest(name, names)}`);
  return { project: { ...project, selected: [host] }, host };
}

/** Whether the nodes may be pointed at this host for the API, and have another to go to. */
function mayServeNodes(inventory: Inventory, host: Host): boolean {
  const { virtualIp, endpoint } = inventory.get(kubernetesSettings);
  const planes = hostsWithRole(inventory, 'control-plane');
  return planes.length > 1 && planes.includes(host) && virtualIp === undefined && endpoint === undefined;
}

/** Without its host, a drain can only cordon the Node, from another control plane. */
function cordonPlay({ inventory, fleet }: Session, name: string, fault: ConnectionError): Play {
  const hosts = hostsWithRole(inventory, 'control-plane').filter((host) => host.name !== name);
  if (hosts.length === 0) throw fault;
  fleet.warn(`${fault.message}, so it is only cordoned; when it is back, run this command again`, name);
  return { name: 'pods', hosts, once: true, tasks: [builtInTasks.get('cordon-absent') as Task] };
}

async function drainPlays(session: Session, { name }: Host, handsOver: boolean): Promise<Play[]> {
  const { inventory, selected } = session;
  const own = selected.filter((host) => host.name === name);
  const fault = await reachAny(session, own).then(() => undefined, thrown);
  const isAway = fault instanceof ConnectionError && fault.fault === 'unreachable' && own.some(isNode);
  const onHost = isAway ? [cordonPlay(session, name, fault)] : await builtInPlays('drain', inventory, own);
  const hosts = handsOver ? selected.filter((host) => !(isAway && own.includes(host))) : [];
  return [...onHost, { name: 'endpoint', hosts, needs: ['pods'], tasks: [builtInTasks.get('api-endpoint') as Task] }];
}

export async function drain(invocation: Invocation): Promise<ExitCode> {
  const { project, host } = await openWithHost(invocation);
  const { inventory } = project;
  const handsOver = mayServeNodes(inventory, host);
  const selected = handsOver ? inventory.hosts.filter(isNode) : [host];
  const parameters = [drainRequest.is({ host: host.name, drained: true })];
  return withSession({ ...project, selected }, { parameters }, async (session) =>
    runPlays(session, await drainPlays(session, host, handsOver), {
      sparesDrained: handsOver ? { except: [host.name] } : undefined,
      nextSteps: () => [{ label: 'after the repair', text: provisionCommand(inventory, 'uncordon', host.name) }],
    }),
  );
}

export async function uncordon(invocation: Invocation): Promise<ExitCode> {
  const { project, host } = await openWithHost(invocation);
  const parameters = [drainRequest.is({ host: host.name, drained: false })];
  const text = `${provisionCommand(project.inventory, 'up')}, for what has changed while ${host.name} was drained`;
  return withSession(project, { parameters }, async (session) =>
    runPlays(session, await builtInPlays('uncordon', session.inventory, session.selected), {
      nextSteps: () => [{ label: 'catch up', text }],
    }),
  );
}
