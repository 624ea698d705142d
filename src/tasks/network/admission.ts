import { AWAITING_PEERS, awaitsPeers, leftOut, strangersTo } from '../../cluster/awaiting-peers.js';
import type { StatusItem } from '../../cluster/feature.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { collect, liveCluster, nodeOf, requireCluster, type LiveCluster } from '../../cluster/live.js';
import type { FleetReader } from '../../engine/context.js';
import { Blocked } from '../../engine/errors.js';
import { task, type Change } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import { isNode, type Host } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';

const CURE = '`provision up` without --limit tells them';
const MOST_NAMES = 8;

function waitingHosts({ inventory }: FleetReader, cluster: LiveCluster): { host: Host; node: string }[] {
  return inventory.hosts.filter(isNode).flatMap((host) => {
    const node = nodeOf(cluster, host);
    return node && awaitsPeers(node) ? { host, node: node.metadata.name } : [];
  });
}

function waitsFor({ name }: Host, strangers: readonly Host[]): string {
  const names = strangers.slice(0, MOST_NAMES).map((peer) => peer.name);
  const more = strangers.length > MOST_NAMES ? ` and ${strangers.length - MOST_NAMES} more` : '';
  return `${name} takes no pods until the firewalls of ${names.join(', ')}${more} admit it`;
}

function release(host: Host, node: string, deferred: boolean): Change {
  return {
    summary: `let ${host.name} take pods, as its peers admit it`,
    deferred,
    async apply(context) {
      const cluster = await requireCluster(context);
      const strangers = await strangersTo(context, cluster, host);
      if (strangers.length > 0) throw new Blocked(waitsFor(host, strangers));
      const untaint = sh`${kubectl} taint node -- ${node} ${`${AWAITING_PEERS.key}-`}`;
      await context.on(cluster.via).run(untaint, { retry: API_RETRY });
    },
  };
}

export const nodeAdmission = task('node-admission', 'Let new nodes take pods', async (context) => {
  const cluster = await liveCluster(context);
  if (!cluster) return [];
  return collect(waitingHosts(context, cluster), async ({ host, node }) => {
    const strangers = await strangersTo(context, cluster, host);
    const untold = strangers.filter((peer) => leftOut(context).includes(peer));
    if (untold.length === 0) return [change(release(host, node, strangers.length > 0))];
    context.warn(`${waitsFor(host, untold)}; ${CURE}`);
    return [];
  });
});

export async function admissionStatus(fleet: FleetReader): Promise<StatusItem[]> {
  const cluster = await liveCluster(fleet);
  const detail = `it takes no pods until its peers admit it; ${CURE}`;
  return (cluster ? waitingHosts(fleet, cluster) : []).map(({ host }) => ({
    kind: 'network',
    name: host.name,
    state: 'warning',
    detail,
  }));
}
