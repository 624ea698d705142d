// What must not change under a ring that holds data: its datacenter, and its members unless they hand that data over.
import { posix } from 'node:path';
import { collect } from '../../../cluster/live.js';
import { namedObjects, queryApi, type ClusterView } from '../../../cluster/objects/live.js';
import { nodesAtHand } from '../../../cluster/paths/sources.js';
import type { Pod } from '../../../cluster/rollout/pods.js';
import { clusterSpec } from '../../../cluster/spec.js';
import type { CheckContext, FleetReader } from '../../../engine/context.js';
import { ifReachable, Refusal } from '../../../engine/errors.js';
import { namedFact, type Fact } from '../../../engine/fact.js';
import type { Resource } from '../../../engine/task.js';
import { fileText } from '../../../facts/files.js';
import { kubectl } from '../../../facts/kubectl.js';
import { directoryState } from '../../../resources/directory.js';
import { file } from '../../../resources/file.js';
import { sh } from '../../../ssh/script.js';
import { liveRing, variableOf } from './live-ring.js';
import { hostnameOf, liveVolumes, type Volume } from './placement.js';
import { NAMESPACE, type Ring } from './settings.js';

/** It lies beside the data, which outlasts the StatefulSet and even the cluster. */
const datacenterFile = ({ path }: Volume): string => posix.join(path, 'provision-datacenter');

interface Contents {
  readonly hasData: boolean;
  readonly datacenter?: string;
}

/** A volume whose host cannot be asked is taken to hold data once a replica has claimed it. */
async function contentsOf(fleet: FleetReader, volume: Volume, view: ClusterView | undefined): Promise<Contents> {
  const host = fleet.once(nodesAtHand).find((one) => hostnameOf(one, view) === volume.node);
  const { read } = host ? fleet.on(host) : {};
  const found =
    read &&
    (await ifReachable(
      Promise.all([read(directoryState(posix.join(volume.path, 'cassandra'))), read(fileText(datacenterFile(volume)))]),
    ));
  if (!found) return { hasData: volume.live !== undefined && volume.live.status?.phase !== 'Available' };
  const [folder, noted] = found;
  return { hasData: folder?.empty === false, datacenter: noted?.trim() || undefined };
}

/** DSE does not start on data of another datacenter, and keyspaces name the datacenters that hold their replicas. */
export async function requireDatacenter(
  fleet: FleetReader,
  wanted: string,
  volume: Volume,
  view: ClusterView | undefined,
): Promise<void> {
  const { hasData, datacenter = variableOf(liveRing(volume.part.name, view), 'DC') } = await contentsOf(
    fleet,
    volume,
    view,
  );
  if (!hasData || datacenter === undefined || datacenter === wanted) return;
  throw new Refusal(
    `addons.dse.datacenter is ${wanted}, but ${volume.name} holds data of the datacenter ${datacenter}, which cannot be renamed`,
    {
      hint:
        `Set it back to ${datacenter}. To start anew, switch the ring off and move ${volume.path} on ${volume.node} away. ` +
        `If that data is of ${wanted} after all, write that name to ${datacenterFile(volume)} there.`,
    },
  );
}

/** Notes the datacenter of a volume on this host. That of older data is known only from its ring, and so from the API. */
export function datacenterNoted(wanted: string, volume: Volume, view: ClusterView | undefined): Resource {
  return async (context) => {
    const note = file({ path: datacenterFile(volume), content: `${wanted}\n` });
    const [changes, { origin }] = await Promise.all([
      note(context),
      clusterSpec(context),
      requireDatacenter(context, wanted, volume, view),
    ]);
    return view || origin === 'new' ? changes : [];
  };
}

/** The addresses that own a part of a ring's data, or why its first replica does not tell. */
function ringMembers(name: string): Fact<string[] | string> {
  const script = sh`${kubectl} -n ${NAMESPACE} exec ${name}-0 -- nodetool status`;
  const parse: Fact<string[] | string>['parse'] = ({ code, stdout, stderr }) => {
    const members = [...stdout.matchAll(/^[UD][NLJMS] +(\S+)/gm)].map(([, address = '']) => address);
    return code === 0 && members.length > 0 ? members : (stderr.trim().split('\n').at(-1) ?? '') || 'no answer';
  };
  return namedFact(`members of ${name}`, script, parse, { codes: 'any', slow: true, timeoutSeconds: 60 });
}

/** Refuses to leave out a replica that still owns data: its rows would be missing, and quorum could be lost. */
export async function requireDecommissioned(context: CheckContext, ring: Ring, view: ClusterView): Promise<void> {
  const { name, replicas } = ring;
  const live = liveRing(name, view);
  if (live?.spec.replicas === replicas) return;
  const leaving = await collect(
    liveVolumes(ring, view).filter(({ index }) => index >= replicas),
    async (volume) => ((await contentsOf(context, volume, view)).hasData ? [volume] : []),
  );
  const last = leaving.at(-1);
  if (!last) return;

  const names = leaving.map((volume) => volume.name);
  const refs = names.map((pod) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name: pod, namespace: NAMESPACE } }));
  const [members, pods] = live
    ? await Promise.all([
        context.on(view.via).read(ringMembers(name)),
        queryApi(context, view.via, namedObjects<Pod>(refs)),
      ])
    : ['it is not running', []];
  const isOut = ({ status }: Pod): boolean => !members.includes(status.podIP ?? 'none');
  if (Array.isArray(members) && members.length <= replicas && pods.every(isOut)) return;

  const state = Array.isArray(members)
    ? `the ring has ${members.length} members`
    : `the ring cannot be asked (${members})`;
  throw new Refusal(`${replicas} replicas of ${name} would strand the data of ${names.join(', ')}, as ${state}`, {
    hint:
      `Keep replicas at ${last.index + 1}, or go down one at a time: run ` +
      `\`kubectl -n ${NAMESPACE} exec ${last.name} -- nodetool decommission\`, and set replicas to ${last.index}. ` +
      `If that was done earlier, move ${last.path} on ${last.node} away.`,
  });
}
