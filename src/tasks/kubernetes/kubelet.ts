import { keepsExistingSettings } from '../../cluster/adoption.js';
import { isCordonedByUs } from '../../cluster/cordon.js';
import { liftCordon } from '../../cluster/disruption.js';
import { privateFiles } from '../../cluster/file-modes.js';
import { waitUntilHealthy } from '../../cluster/health.js';
import { withoutRemovedFlags } from '../../cluster/kubeadm.js';
import { controlPlanes, nodeOf, requireCluster } from '../../cluster/live.js';
import { NETWORK_IS_OFF, podNetwork } from '../../cluster/networks/index.js';
import { KUBELET_LOGINS, kubeletLogins } from '../../cluster/registry-logins.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { registrySettings } from '../../cluster/settings/registries.js';
import { waitUntilSettled } from '../../cluster/settled.js';
import { clusterSpec, wantedSettings } from '../../cluster/spec.js';
import { minorOf } from '../../cluster/versions.js';
import type { CheckContext } from '../../engine/context.js';
import { skip, task, type Wanted } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { readiness } from '../../facts/kubectl.js';
import { hostPlatform } from '../../platform/index.js';
import { change } from '../../resources/compose.js';
import { editLines } from '../../resources/file.js';
import { service } from '../../resources/service.js';

export const kubelet = task('kubelet', 'Start the kubelet at boot', async (context) => {
  const { read } = context;
  const [own, spec, platform] = await Promise.all([read(membership), clusterSpec(context), hostPlatform(context)]);
  const version = wantedSettings(context).version ?? spec.version;
  // The kubelet would go on with its old logins for five minutes, and the pods of this run could not start.
  const watch = Object.keys(context.inventory.get(registrySettings)).length > 0 ? [KUBELET_LOGINS] : [];
  return [
    minorOf(version) >= 35 &&
      editLines({ path: platform.kubeletEnvironment }, (lines) => lines.map(withoutRemovedFlags)),
    kubeletLogins,
    // Until kubeadm gives it a config the kubelet only crashes, so on a new host it is enabled and no more.
    service({
      name: 'kubelet',
      enabled: true,
      state: own.joined ? 'running' : undefined,
      watch,
      disruptive: own.joined,
    }),
  ];
});

export const fileModes = task('file-modes', "Keep the node's configs and keys to root", async (context) => {
  const [{ joined }, isKept] = await Promise.all([context.read(membership), keepsExistingSettings(context)]);
  const isHardened = context.inventory.get(kubernetesSettings).hardening === 'cis';
  return [joined && (!isKept || isHardened) && privateFiles];
});

export const nodeReady = task('node-ready', 'Wait until the node is Ready', async (context) => {
  const planes = await controlPlanes(context);
  const cluster = planes.find(({ api }) => api)?.api;
  const node = cluster && nodeOf(cluster, context.host);
  // Another control plane may have answered for one whose own API server is down.
  const own = planes.find(({ host }) => host.name === context.host.name);
  if (node && own?.problem) context.cannotTell(`its API server does not answer (${own.problem})`);
  const ready = node ? (own?.problem ?? readiness(node)) : false;
  // The user may bring the pod network, perhaps by a later step, and no node is Ready before it.
  const needsNetwork = !podNetwork(context.inventory) && (!ready || /cni|network ?plugin/i.test(String(ready)));
  if (needsNetwork && node) context.warn(`${NETWORK_IS_OFF}, and the node stays NotReady until it has a pod network`);
  const wait = change({
    summary: `wait until the node is Ready${ready ? `: ${ready}` : ''}`,
    passive: true,
    async apply(host) {
      await requireCluster(host);
      await waitUntilHealthy(host);
    },
  });
  return [ready !== true && !needsNetwork && wait, node && isCordonedByUs(node) && liftCordon];
});

/** For use after the control plane was down, when a Node's Ready condition may be stale. */
export const nodeAnswers = task('node-answers', 'Wait until the node answers', waitForKubelet, []);

async function waitForKubelet({ host, read }: CheckContext): Promise<Wanted> {
  const { joined } = await read(membership);
  const summary = `wait until ${host.name} is Ready, and the API reaches its kubelet`;
  if (!joined) return skip('it has not joined');
  return change({
    summary,
    passive: true,
    async apply(context) {
      await waitUntilHealthy(context);
      await waitUntilSettled(context);
    },
  });
}
