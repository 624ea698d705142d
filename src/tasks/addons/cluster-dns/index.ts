import type { Feature, StatusItem } from '../../../cluster/feature.js';
import { collect, liveCluster, type LiveCluster } from '../../../cluster/live.js';
import { lacksNetwork, NETWORK_IS_OFF } from '../../../cluster/networks/index.js';
import { clusterView, namedObjects, queryApi, type ObjectsFact } from '../../../cluster/objects/live.js';
import type { ObjectRef } from '../../../cluster/objects/object.js';
import { dnsPods } from '../../../cluster/rollout/pods.js';
import { rolloutStatus } from '../../../cluster/rollout/verdict.js';
import { rolloutChange } from '../../../cluster/rollout/wait.js';
import { isRolledOut, isWorkload, type Workload } from '../../../cluster/rollout/workload.js';
import { rolloutTimeout } from '../../../cluster/settings/addons.js';
import type { FleetReader } from '../../../engine/context.js';
import { skip, task, type Change } from '../../../engine/task.js';
import { clusterObjects } from '../../../facts/cluster-objects.js';
import { kubectl } from '../../../facts/kubectl.js';
import { change } from '../../../resources/compose.js';
import { sh } from '../../../ssh/script.js';
import { gaveUp, replaceDnsPods } from './crashed-pods.js';

const WORKLOADS: readonly ObjectRef[] = [
  { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { namespace: 'kube-system', name: 'kube-proxy' } },
  { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { namespace: 'kube-system', name: 'coredns' } },
];

/** This shares the command that finds the cluster, so it costs no further read. */
const kubeadmObjects: ObjectsFact = { ...clusterObjects, name: 'system workloads', parse: namedObjects([]).parse };

async function workloadsOf(fleet: FleetReader, { via }: LiveCluster): Promise<Workload[]> {
  return (await queryApi(fleet, via, kubeadmObjects)).filter(isWorkload);
}

/**
 * A node is Ready a moment before the pod network runs on it. A pod that starts in that moment fails, and its kubelet then
 * waits 10 to 15 s, unless the pod is updated.
 */
function withPodsRetried({ via }: LiveCluster, wait: Change): Change {
  const touch = sh`${kubectl} -n kube-system annotate pods -l k8s-app=kube-dns --field-selector status.phase=Pending \
    --overwrite "provision/retried=$(date +%s)"`;
  return {
    ...wait,
    async apply(context) {
      await context.on(via).attempt(touch);
      return wait.apply(context);
    },
  };
}

const clusterDnsTask = task('cluster-dns', 'Wait for CoreDNS and kube-proxy', async (context) => {
  const cluster = await liveCluster(context);
  if (!cluster) return change({ ...rolloutChange(WORKLOADS), deferred: true });
  if (lacksNetwork(context.inventory, cluster)) {
    return skip(`${NETWORK_IS_OFF}, and CoreDNS starts only once there is a pod network`);
  }
  // After a reboot the Deployment keeps its old counts until a controller manager leads, so the pods are read too.
  const [workloads, pods] = await Promise.all([workloadsOf(context, cluster), queryApi(context, cluster.via, dnsPods)]);
  const crashed = pods.filter(gaveUp);
  const pending = workloads.filter(
    (workload) => !isRolledOut(workload) || (workload.metadata.name === 'coredns' && crashed.length > 0),
  );
  return [
    crashed.length > 0 && change(replaceDnsPods(cluster, pods, crashed)),
    pending.length > 0 && change(withPodsRetried(cluster, rolloutChange(pending))),
  ];
});

async function status(fleet: FleetReader): Promise<StatusItem[]> {
  const view = await clusterView(fleet);
  if (!view) return [];
  const workloads = await workloadsOf(fleet, view);
  return collect(workloads, async (workload) => {
    const health = await rolloutStatus(fleet, { ...view, owned: workloads }, [workload]);
    return [{ kind: 'addon', name: workload.metadata.name, ...health }];
  });
}

export const clusterDns: Feature = { sections: [rolloutTimeout], tasks: [clusterDnsTask], status };
