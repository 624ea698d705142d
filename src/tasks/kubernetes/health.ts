import type { ApplyContext } from '../../engine/context.js';
import type { Change } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import { readiness } from '../../facts/nodes.js';
import { bootId } from '../../facts/system.js';
import { journalTail } from '../../facts/units.js';
import { sh } from '../../ssh/script.js';
import { controlPlane, liveCluster, nodeOf } from './cluster.js';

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

/** Waits until the host's Node is Ready by a report from this boot, and its kubelet and any API server answer. */
export function waitUntilHealthy(context: ApplyContext): Promise<void> {
  return context.waitFor(`${context.host.name} to be Ready`, NODE_SECONDS, async () => {
    const fault = await healthFault(context);
    return fault === undefined || withKubeletLog(context, fault);
  });
}

async function healthFault(context: ApplyContext): Promise<string | undefined> {
  const { host } = context;
  const [cluster, boot] = await Promise.all([liveCluster(context), context.read(bootId)]);
  const node = cluster && nodeOf(cluster, host);
  if (!cluster || !node) return cluster ? 'it has no Node' : 'no API server answers';
  const { name } = node.metadata;
  const via = context.on(cluster.via);

  const ready = readiness(node);
  if (ready !== true) {
    // A watch costs the control plane less than asking again and again.
    await via.attempt(sh`${kubectl} wait --for=condition=Ready --timeout=10s ${`node/${name}`}`);
    return ready;
  }
  if (node.status.nodeInfo.bootID !== boot) return 'its kubelet has not reported since the reboot';
  const ask = sh`${kubectl} --request-timeout=10s get --raw`;
  const answers = await Promise.all([
    via.attempt(sh`${ask} ${`/api/v1/nodes/${name}/proxy/healthz`}`),
    ...(host.roles.includes('control-plane') ? [context.attempt(sh`${ask} /readyz`)] : []),
  ]);
  return answers.find(({ code }) => code !== 0)?.stderr.split('\n')[0];
}
