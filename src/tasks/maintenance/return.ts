// The engine waits for a host that it has disrupted. These tasks are for one that was down before its turn, or whose
// run was stopped.

import { isCordonedByUs } from '../../cluster/cordon.js';
import { liftCordon } from '../../cluster/disruption.js';
import { waitUntilHealthy } from '../../cluster/health.js';
import { liveCluster, nodeOf } from '../../cluster/live.js';
import { maxUnavailable } from '../../cluster/outage.js';
import { waitForBoot } from '../../cluster/reboot.js';
import { ROUND_NOTE, roundNote } from '../../cluster/rounds.js';
import { waitUntilSettled } from '../../cluster/settled.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { task, type Resource } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { readiness } from '../../facts/kubectl.js';
import { isNode, type Host } from '../../inventory/model.js';
import { change, quietly } from '../../resources/compose.js';
import { file } from '../../resources/file.js';

function waitUntilBack({ name }: Host, joined: boolean): Resource {
  return change({
    summary: joined ? `wait until ${name} is Ready` : `wait until ${name} has booted`,
    passive: true,
    async apply(turn) {
      await waitForBoot(turn);
      if (!joined) return;
      await waitUntilHealthy(turn);
      await waitUntilSettled(turn);
    },
  });
}

async function hasLeftoverCordon(context: CheckContext): Promise<boolean> {
  const cluster = isNode(context.host) ? await liveCluster(context) : undefined;
  const node = cluster && nodeOf(cluster, context.host);
  return node !== undefined && isCordonedByUs(node);
}

/** A host that is named alone goes straight to its turn, as that may be what mends it. */
const isAlone = ({ selected }: FleetReader): boolean => selected.length === 1;

/** Before the first drain, whose pods may have no other node to go to. */
export const resumeRound = task(
  'resume-round',
  'Bring back a node that an interrupted run took out',
  async (context) =>
    !isAlone(context) && (await hasLeftoverCordon(context)) ? [waitUntilBack(context.host, true), liftCordon] : [],
);

/** `node-ready` would lift it too, but until then it would count against kubernetes.maxUnavailable. */
export const leftoverCordon = task('leftover-cordon', 'Lift a cordon that an interrupted run left', async (context) => {
  const cluster = maxUnavailable(context.inventory) === undefined ? undefined : await liveCluster(context);
  const node = cluster && nodeOf(cluster, context.host);
  return [node !== undefined && isCordonedByUs(node) && readiness(node) === true && liftCordon];
});

export const backInService = task('back-in-service', 'Wait until the host is back', async (context) => {
  const { read, host } = context;
  const [note, { joined }, isCordoned] = await Promise.all([
    read(roundNote),
    read(membership),
    isAlone(context) && hasLeftoverCordon(context),
  ]);
  return [(note !== undefined || isCordoned) && waitUntilBack(host, joined), isCordoned && liftCordon];
});

export const noRoundNote = quietly('forget the round', file({ path: ROUND_NOTE, content: null }));

export const endRound = task('end-round', 'Forget which hosts are done', () => noRoundNote);
