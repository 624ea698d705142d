import { clusterToCompare } from '../../cluster/api-needed.js';
import { takesPods } from '../../cluster/cordon.js';
import { etcdHealth } from '../../cluster/etcd/health.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import type { Feature } from '../../cluster/feature.js';
import { CLUSTER_GUARDS } from '../../cluster/guards.js';
import { hostKernelVerdict } from '../../cluster/kernel.js';
import { controlPlanes, nodeOf, type LiveCluster } from '../../cluster/live.js';
import { difference, requireNoHandEdits } from '../../cluster/overlays/difference.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { isAhead, isBehind, minorOf, versionIn } from '../../cluster/versions.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable, Refusal } from '../../engine/errors.js';
import { task, type Guard } from '../../engine/task.js';
import { readiness, type KubeNode } from '../../facts/kubectl.js';
import { isNode, type Host } from '../../inventory/model.js';
import { installedPackages } from '../../platform/index.js';
import { meetsVersion } from '../../platform/platform.js';
import { upgradeControlPlane, upgradeKubeadm, upgradeSnapshot } from './control-plane.js';
import { upgradeDownloads } from './downloads.js';
import { droppedEtcdArguments, etcdArgumentProblems } from './etcd-arguments.js';
import { etcdArtifacts, upgradeEtcd } from './etcd.js';
import { upgradeImages } from './images.js';
import { upgradeKubelet, upgradeWorker } from './kubelet.js';
import { movesControlPlane, reportedVersion, upgradeProgress, type Progress } from './progress.js';

const KUBELET_SKEW = 3;

/** Why a cluster whose control planes run these versions cannot be upgraded to `wanted`, if it cannot. */
export function pathFault(running: readonly string[], wanted: string): Refusal | undefined {
  const newer = running.find((version) => isAhead(version, wanted));
  if (newer) {
    const message = `kubernetes.version is ${wanted}, but the cluster runs ${newer}, and a downgrade is not possible`;
    return new Refusal(message, { hint: `Set it to "${newer}", or leave it out.` });
  }
  const old = running.find((version) => minorOf(version) < minorOf(wanted) - 1);
  if (!old) return undefined;
  return new Refusal(`the cluster runs ${old}, and an upgrade to ${wanted} would skip a minor version`, {
    hint: `Go one minor at a time: set kubernetes.version to "1.${minorOf(old) + 1}" first.`,
  });
}

async function requireUpgradable(fleet: FleetReader): Promise<void> {
  const progress = await upgradeProgress(fleet);
  if (!progress) return;
  const { wanted, planes, cluster } = progress;
  const running = planes.flatMap(({ versions }) => versions);
  const fault = pathFault(running, wanted);
  if (fault) throw fault;

  const nodes = fleet.selected.filter(isNode);
  const whole = movesControlPlane(progress);
  const moving = whole ? nodes : nodes.filter((host) => isBehind(reportedVersion(cluster, host), wanted));
  if (moving.length === 0) return;
  if (whole) requireSkew(fleet, progress);
  const dropped = whole && cluster && droppedEtcdArguments((await difference(fleet, cluster)).kubeadm.next, wanted);
  if (dropped) throw new Refusal(dropped);

  const verdicts = moving.map(async (host) => {
    const verdict = await ifReachable(hostKernelVerdict({ ...fleet, ...fleet.on(host) }, wanted));
    return verdict && !verdict.fits ? `${host.name}: ${verdict.problem}` : [];
  });
  const unfit = (await Promise.all(verdicts)).flat();
  if (unfit.length > 0) throw new Refusal(`not every host can run ${wanted}:\n${bulleted(unfit)}`);

  const faults = await healthFaults(fleet, progress, moving);
  if (faults.length > 0) {
    throw new Refusal(`an unhealthy cluster is not upgraded to ${wanted}:\n${bulleted(faults)}`, {
      hint: "Mend it first: `provision up --skip-tags upgrade` repairs what it can. --limit '!NAME' leaves a worker out.",
    });
  }
  if (whole && !planes.some(({ kubeadm = '' }) => meetsVersion(kubeadm, wanted))) await requireNoHandEdits(fleet);
}

function bulleted(items: readonly string[]): string {
  return items.map((item) => `- ${item}`).join('\n');
}

function requireSkew({ selected }: FleetReader, { wanted, planes, cluster }: Progress): void {
  const leftOut = planes.map(({ host }) => host.name).filter((name) => !selected.some((host) => host.name === name));
  if (leftOut.length > 0) {
    const message = `the control planes go to ${wanted} before any kubelet, and this run leaves out ${leftOut.join(', ')}`;
    throw new Refusal(message, {
      hint: 'Upgrade with --limit control-plane first and with none of them drained, or put the upgrade off with --skip-tags upgrade.',
    });
  }
  for (const { metadata, status } of cluster?.nodes ?? []) {
    const { kubeletVersion } = status.nodeInfo;
    if (minorOf(kubeletVersion) >= minorOf(wanted) - KUBELET_SKEW) continue;
    throw new Refusal(`the kubelet of ${metadata.name} is ${kubeletVersion}, too old for a ${wanted} API server`, {
      hint: "Run `provision up` with the cluster's present version first.",
    });
  }
}

/** Every worker gets kubeadm ahead of its turn, which begins with a cordon if another node can take its pods. */
function hasHadItsTurn({ nodes }: LiveCluster, node: KubeNode): boolean {
  return node.spec.unschedulable === true || !nodes.some((other) => other !== node && takesPods(other));
}

/** A host that is mid-upgrade may be unhealthy, as finishing the upgrade repairs it. */
async function healthFaults(fleet: FleetReader, progress: Progress, moving: readonly Host[]): Promise<string[]> {
  const { wanted, cluster } = progress;
  const planes = await controlPlanes(fleet);
  const hosts = [...new Set([...planes.map(({ host }) => host), ...moving])];
  const begunOn = new Set<string>();
  const faults = hosts.map(async (host): Promise<string[]> => {
    const installed = await ifReachable(installedPackages(fleet.on(host)));
    if (!installed) return [`${host.name} is out of reach`];
    const plane = planes.find((one) => one.host === host);
    const node = cluster && nodeOf(cluster, host);
    const unfinished = !node || isBehind(versionIn(node.status.nodeInfo.kubeletVersion), wanted);
    const isNew = (name: string): boolean => meetsVersion(installed.get(name) ?? '', wanted);
    const hasBegun = isNew('kubeadm') && (plane || !node || isNew('kubelet') || hasHadItsTurn(cluster, node));
    // A control plane's pods may still be settling after its kubelet has reported. The later steps wait for them.
    if ((unfinished || plane) && hasBegun) {
      begunOn.add(host.address);
      return [];
    }
    if (plane?.membership?.controlPlane && !plane.api) return [`the API server of ${host.name}: ${plane.problem}`];
    const ready = node ? readiness(node) : true;
    return ready === true ? [] : [`${host.name} is not Ready: ${ready}`];
  });
  const found = (await Promise.all(faults)).flat();
  if (found.length > 0 || !cluster || hasExternalEtcd(cluster)) return found;

  const { members = [], faults: [cause] = [] } = (await etcdHealth(fleet)) ?? {};
  if (members.length === 0) return cause && begunOn.size === 0 ? [cause.problem] : [];
  const down = members.filter(({ healthy, address }) => !healthy && !begunOn.has(address));
  return down.map(({ name }) => `the etcd member ${name} is down`);
}

/** Checked once per run, before the upgrade has changed the cluster. */
const upgradeIsSafe: Guard = (context) => context.once(requireUpgradable).then(() => []);

const upgradeCheck = task('upgrade-check', 'Check that the cluster can be upgraded', async (context) => {
  // Only the API knows which kubelets are behind, and whether kubeadm got to its end.
  if (context.inventory.get(kubernetesSettings).version !== undefined) await clusterToCompare(context);
  return [upgradeIsSafe];
});

export const upgrade: Feature = {
  guards: [...CLUSTER_GUARDS, upgradeIsSafe],
  tasks: [
    upgradeImages,
    upgradeCheck,
    upgradeSnapshot,
    upgradeEtcd,
    upgradeKubeadm,
    upgradeControlPlane,
    upgradeDownloads,
    upgradeKubelet,
    upgradeWorker,
  ],
  preflight: [etcdArgumentProblems],
  artifacts: etcdArtifacts,
};
