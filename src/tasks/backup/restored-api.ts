import { etcdHealth } from '../../cluster/etcd/health.js';
import { freeEtcdSpace, withEtcdctl } from '../../cluster/etcd/space.js';
import { waitForApi } from '../../cluster/health.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { requireCluster } from '../../cluster/live.js';
import type { ApplyContext } from '../../engine/context.js';
import { task } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { archiveToRestore } from './archive.js';

const ETCD_SECONDS = 240;

/** Newer patches of kubeadm issue the API server a certificate that needs this, and an older snapshot lacks it. */
const KUBELET_ACCESS = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRoleBinding',
  metadata: { name: 'kubeadm:apiserver-kubelet-client' },
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'system:kubelet-api-admin' },
  subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: 'kube-apiserver-kubelet-client' }],
};

/** A snapshot holds the alarms of its time, under which an API server cannot start. */
async function clearAlarms(context: ApplyContext): Promise<void> {
  await context.waitFor('every etcd member to have a quorum', ETCD_SECONDS, async () => {
    const { members = [], alarm, faults = [] } = (await etcdHealth(context)) ?? {};
    const isUp = members.length > 0 && members.every(({ runs, healthy }) => (alarm === 'CORRUPT' ? runs : healthy));
    return isUp || (faults.at(-1)?.problem ?? 'no member answers');
  });
  const { alarm, via } = (await etcdHealth(context)) ?? {};
  if (alarm === 'NOSPACE') await freeEtcdSpace.apply(context);
  // All members now have the same data, so they cannot differ as they did when CORRUPT was raised.
  else if (alarm && via) await withEtcdctl(context.on(via), sh`etcdctl alarm disarm`);
}

async function grantKubeletAccess(context: ApplyContext): Promise<void> {
  await waitForApi.apply(context);
  const { via } = await requireCluster(context);
  const stdin = JSON.stringify(KUBELET_ACCESS);
  await context.on(via).run(sh`${kubectl} auth reconcile -f -`, { stdin, retry: API_RETRY });
}

export const restoreApi = task('restore-api', 'Bring up the restored API', (context) => {
  archiveToRestore.requiredBy(context);
  return [
    change({ summary: 'clear any etcd alarm that the backup holds', repeats: true, apply: clearAlarms }),
    change({
      summary: 'make sure that the API server may reach the kubelets',
      repeats: true,
      apply: grantKubeletAccess,
    }),
  ];
});
