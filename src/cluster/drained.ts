// A host that `provision drain` has taken out of service. It has a note of its own, as it may have no Node or no API.
// Its Node has an annotation too, which still tells while the host is off.

import { Parameter, type FleetReader, type HostReader } from '../engine/context.js';
import { ifReachable } from '../engine/errors.js';
import { pathExists } from '../facts/files.js';
import type { KubeNode } from '../facts/kubectl.js';
import { isNode, type Host } from '../inventory/model.js';
import { collect, liveCluster, nodeOf } from './live.js';

export const DRAINED_NOTE = '/var/lib/provision/drained';
export const DRAINED_ANNOTATION = 'provision/drained';

/** The host that `drain` or `uncordon` names, and how the command leaves it. */
export const drainRequest = new Parameter<{ readonly host: string; readonly drained: boolean }>('drain');

function requestFor(fleet: FleetReader, { name }: Host): boolean | undefined {
  const request = fleet.parameter(drainRequest);
  return request?.host === name ? request.drained : undefined;
}

export function isDrainedNode(node: KubeNode | undefined): boolean {
  return node?.spec.unschedulable === true && node.metadata.annotations?.[DRAINED_ANNOTATION] !== undefined;
}

/** Whether the host is drained, or will be when this run ends. The API is asked only about one that is out of reach. */
export async function isDrained(context: FleetReader & HostReader): Promise<boolean> {
  const { host, read } = context;
  const known = requestFor(context, host) ?? (await ifReachable(read(pathExists(DRAINED_NOTE))));
  return known ?? hasDrainedNode(context, host);
}

export async function hasDrainedNode(fleet: FleetReader, host: Host): Promise<boolean> {
  const cluster = isNode(host) ? await liveCluster(fleet) : undefined;
  return requestFor(fleet, host) ?? (cluster !== undefined && isDrainedNode(nodeOf(cluster, host)));
}

/** Those of the hosts whose note or Node says that they are drained. */
export function drainedAmong(fleet: FleetReader, hosts: readonly Host[]): Promise<Host[]> {
  return collect(hosts, async (host) => {
    const signs = await Promise.all([isDrained({ ...fleet, ...fleet.on(host) }), hasDrainedNode(fleet, host)]);
    return signs.includes(true) ? [host] : [];
  });
}
