import type { LiveCluster } from '../../../cluster/live.js';
import { dnsPods, isReady, type Pod } from '../../../cluster/rollout/pods.js';
import type { Change } from '../../../engine/task.js';
import { kubectl } from '../../../facts/kubectl.js';
import { sh } from '../../../ssh/script.js';

const REPLACEMENT_SECONDS = 120;

/** CoreDNS ends with 1 when it gives up. A reboot or a signal leaves another code, and needs no new pod. */
export function gaveUp(pod: Pod): boolean {
  const ends = (pod.status.containerStatuses ?? []).map(
    ({ state, lastState }) => state?.terminated ?? lastState?.terminated,
  );
  return !pod.metadata.deletionTimestamp && !isReady(pod) && ends.some((end) => end?.exitCode === 1);
}

/** A pod keeps the copy of resolv.conf that it was made with, so only a new pod sees a file that has been mended. */
export function replaceDnsPods({ via }: LiveCluster, all: readonly Pod[], crashed: readonly Pod[]): Change {
  const names = crashed.map(({ metadata }) => metadata.name);
  const isNew = (pod: Pod): boolean => all.every(({ metadata }) => metadata.name !== pod.metadata.name);
  return {
    summary: `replace the crashing pods ${names.join(', ')}`,
    repeats: true,
    async apply({ on, waitFor }) {
      await on(via).run(sh`${kubectl} -n kube-system delete pod --ignore-not-found --wait=false ${names}`);
      // A new pod shows that the controller manager is at work, and so that the Deployment's counts can be believed.
      await waitFor('new pods of CoreDNS', REPLACEMENT_SECONDS, async () => {
        const answer = await on(via).read(dnsPods);
        return 'problem' in answer ? answer.problem : answer.value.some(isNew) || 'none has been made';
      });
    },
  };
}
