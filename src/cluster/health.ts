import type { ApplyContext } from '../engine/context.js';
import type { Change } from '../engine/task.js';
import { kubectl, readiness } from '../facts/kubectl.js';
import { bootId } from '../facts/system.js';
import { journalTail } from '../facts/units.js';
import { sh } from '../ssh/script.js';
import { approveRequests, signsKubelets } from './kubelet-certificates.js';
import { controlPlane, liveCluster, nodeOf, type LiveCluster } from './live.js';

const API_SECONDS = 240;
const NODE_SECONDS = 600;

async function withKubeletLog(context: ApplyContext, reason: string): Promise<string> {
  return `${reason}\n${(await context.attempt(journalTail('kubelet', 8))).stdout.toString()}`;
}

export const waitForApi: Change = {
  summary: 'wait for the API server, which does not answer',
  passive: true,
  apply: (context) =>
    context.waitFor(
      'the API server (if its data is lost, `provision restore` brings back a backup)',
      API_SECONDS,
      async () => {
        if (await liveCluster(context)) return true;
        return withKubeletLog(context, (await controlPlane(context, context.host)).problem ?? '');
      },
    ),
};

/** `kubeadm join` can end as soon as a worker's kubelet has its certificate, which is before it has a Node. */
export function waitForNode(context: ApplyContext): Promise<void> {
  return context.waitFor('the kubelet to register its Node', API_SECONDS, async () => {
    const cluster = await liveCluster(context);
    if (cluster && nodeOf(cluster, context.host)) return true;
    return withKubeletLog(context, cluster ? 'there is none yet' : 'no API server answers');
  });
}

/** Waits until the host's Node is Ready by a report from this boot, and its kubelet and any API server answer. */
export function waitUntilHealthy(context: ApplyContext): Promise<void> {
  let cluster: LiveCluster | undefined;
  const probe = async (): Promise<true | string> => {
    cluster = await liveCluster(context);
    const fault = cluster ? await healthFault(context, cluster) : 'no API server answers';
    return fault === undefined || withKubeletLog(context, fault);
  };
  // A watch costs the control plane less than asking again and again.
  const watch = async (): Promise<void> => {
    const node = cluster && nodeOf(cluster, context.host);
    if (!cluster || !node || readiness(node) === true) return;
    const name = `node/${node.metadata.name}`;
    await context.on(cluster.via).attempt(sh`${kubectl} wait --for=condition=Ready --timeout=10s ${name}`);
  };
  return context.waitFor(`${context.host.name} to be Ready`, NODE_SECONDS, probe, watch);
}

async function healthFault(context: ApplyContext, cluster: LiveCluster): Promise<string | undefined> {
  const { host } = context;
  const node = nodeOf(cluster, host);
  if (!node) return 'it has no Node';
  const ready = readiness(node);
  if (ready !== true) return ready;
  if (node.status.nodeInfo.bootID !== (await context.read(bootId)))
    return 'its kubelet has not reported since the reboot';
  const ask = sh`${kubectl} --request-timeout=10s get --raw`;
  const answers = await Promise.all([
    context.on(cluster.via).attempt(sh`${ask} ${`/api/v1/nodes/${node.metadata.name}/proxy/healthz`}`),
    ...(host.roles.includes('control-plane') ? [context.attempt(sh`${ask} /readyz`)] : []),
  ]);
  const fault = answers.find(({ code }) => code !== 0)?.stderr.split('\n')[0];
  const awaitsApproval = answers[0].code !== 0 && signsKubelets(context.inventory);
  return awaitsApproval ? `${fault}\n${await approveRequests(context, cluster, node)}`.trim() : fault;
}
