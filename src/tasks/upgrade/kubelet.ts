import { privateFiles } from '../../cluster/file-modes.js';
import { API_RETRY, withoutRemovedFlags } from '../../cluster/kubeadm.js';
import { liveCluster } from '../../cluster/live.js';
import { othersHaveSettled, waitUntilSettled } from '../../cluster/settled.js';
import { isBehind, minorOf, versionIn } from '../../cluster/versions.js';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { Blocked } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { task, type Resources } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { wordsOf } from '../../facts/text.js';
import { hostsWithRole, isNode } from '../../inventory/model.js';
import { installedPackages } from '../../platform/index.js';
import { change, lazily } from '../../resources/compose.js';
import { editLines } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';
import { ignoredChecks, kubernetesPackages, repositoryFor } from './control-plane.js';
import { nodeCanRunIt } from './node-check.js';
import { awaitProgress, movesControlPlane, reportedVersion, upgradeProgress, type Progress } from './progress.js';

const KUBELET_FLAGS = '/var/lib/kubelet/kubeadm-flags.env';
const REPORT_SECONDS = 300;

/** For when no Node can tell. Undefined if it is stopped, as it will then start as the version that is installed. */
export const runningKubelet: Fact<string | undefined> = namedFact(
  'version of the running kubelet',
  sh`
    pid=$(systemctl show -p MainPID kubelet.service) || exit
    program=/proc/\${pid#MainPID=}/exe
    "$program" --version || [ ! -e "$program" ]`,
  ({ stdout }) => versionIn(wordsOf(stdout)[1]),
  { slow: true },
);

export const upgradeKubelet = task('upgrade-kubelet', "Upgrade the control plane's kubelet", () => lazily(nodeUpgrade));
export const upgradeWorker = task('upgrade-worker', 'Upgrade the worker', () => lazily(nodeUpgrade));

export interface DueNode {
  readonly progress: Progress;
  readonly joined: boolean;
  /** Its oldest version. Undefined for a host that has yet to join. */
  readonly from: string | undefined;
}

/** Undefined if the node's kubelet is not to be upgraded. */
export async function dueNode(context: CheckContext): Promise<DueNode | undefined> {
  const { host, read } = context;
  const [progress, installed, { joined }] = await Promise.all([
    upgradeProgress(context),
    installedPackages(context),
    read(membership),
  ]);
  if (!progress) return undefined;
  const { wanted, cluster } = progress;
  const running = cluster || !joined ? reportedVersion(cluster, host) : await read(runningKubelet);
  const versions = [running, ...['kubelet', 'kubeadm'].map((name) => installed.get(name))];
  const from = versions.find((version) => isBehind(version, wanted));
  return (joined ? from !== undefined : movesControlPlane(progress)) ? { progress, joined, from } : undefined;
}

export function waitsForControlPlanes(): Blocked {
  return new Blocked('its kubelet waits until every control plane has been upgraded');
}

async function nodeUpgrade(context: CheckContext): Promise<Resources> {
  const due = await dueNode(context);
  if (!due) return [];
  const { progress, joined, from } = due;
  const { wanted, target } = progress;
  const waits = movesControlPlane(progress);
  return [
    change({
      summary: `${placeOf(context)}: drain it, and upgrade its kubelet ${from ? `from ${from} ` : ''}to ${target}`,
      risk: 'upgrade',
      affects: ['kubelet'],
      // While the control planes are not upgraded, the change will not go ahead, so nothing is drained or waited for.
      drains: waits ? 'later' : true,
      deferred: !joined,
      guards: waits ? [nodeCanRunIt] : [nodeCanRunIt, othersHaveSettled],
      async apply(turn) {
        if (waits || movesControlPlane(await awaitProgress(turn, wanted))) throw waitsForControlPlanes();
        await upgradeNode(turn, target);
      },
    }),
  ];
}

function upgradeOrder({ inventory, selected }: FleetReader): string[] {
  const chosen = new Set(selected.map(({ name }) => name));
  const order = new Set([...hostsWithRole(inventory, 'control-plane'), ...inventory.hosts.filter(isNode)]);
  return [...order].map(({ name }) => name).filter((name) => chosen.has(name));
}

function placeOf({ once, host }: CheckContext): string {
  const names = once(upgradeOrder);
  return `node ${names.indexOf(host.name) + 1} of ${names.length}`;
}

async function upgradeNode(context: ApplyContext, target: string): Promise<void> {
  await context.converge([repositoryFor(target), kubernetesPackages(['kubeadm'], target)]);
  // A control plane has been through this already, when its pods were upgraded.
  if (!context.host.roles.includes('control-plane')) {
    const ignored = await ignoredChecks(context, target);
    await context.job('kubeadm-upgrade', sh`kubeadm upgrade node ${ignored}`, { retry: API_RETRY });
  }
  await context.converge([
    // Flags that 1.35 removed go before the package comes, so that not even a reboot starts the new kubelet with them.
    minorOf(target) >= 35 && editLines({ path: KUBELET_FLAGS }, (lines) => lines.map(withoutRemovedFlags)),
    kubernetesPackages(['kubelet', 'kubectl'], target),
    privateFiles,
  ]);
  await context.run(sh`systemctl daemon-reload; systemctl restart kubelet`);
  await context.waitFor(`the kubelet to report ${target}`, REPORT_SECONDS, async () => {
    const reported = reportedVersion(await liveCluster(context), context.host);
    if (!reported) return 'no API server knows its Node';
    return !isBehind(reported, target) || `it reports ${reported}; \`journalctl -u kubelet\` may tell why`;
  });
  if (context.host.roles.includes('control-plane')) await waitUntilSettled(context);
}
