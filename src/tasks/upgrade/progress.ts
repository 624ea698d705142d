import { bundledVersion } from '../../cluster/bundled/version.js';
import { liveCluster, nodeOf, type LiveCluster } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { awaitCluster } from '../../cluster/settled.js';
import { KUBERNETES_PODS, staticPods } from '../../cluster/static-pods.js';
import { compareVersions, isBehind, versionIn } from '../../cluster/versions.js';
import type { ApplyContext, FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { hostsWithRole, type Host } from '../../inventory/model.js';
import { installedPackages } from '../../platform/index.js';
import { meetsVersion } from '../../platform/platform.js';

interface PlaneVersions {
  readonly host: Host;
  readonly reachable: boolean;
  /** The versions of its static pods, oldest first. Empty before it has joined. */
  readonly versions: readonly string[];
  readonly kubeadm: string | undefined;
  readonly kubelet: string | undefined;
}

/** How far the control planes have come toward `kubernetes.version`, read afresh each time. */
export interface Progress {
  readonly wanted: string;
  /** The version to install: `wanted`, or the exact patch that the first upgraded control plane got or the bundle has. */
  readonly target: string;
  readonly cluster: LiveCluster | undefined;
  readonly planes: readonly PlaneVersions[];
  /** The control planes with a static pod that is older than `wanted`. */
  readonly behind: readonly PlaneVersions[];
  /** Only `kubeadm upgrade apply` changes the stored version, and it does so near its end. */
  readonly needsApply: boolean;
}

/** Undefined if the inventory names no version, as a running cluster then keeps its own. */
export async function upgradeProgress(fleet: FleetReader): Promise<Progress | undefined> {
  const wanted = fleet.inventory.get(kubernetesSettings).version;
  return wanted === undefined ? undefined : progressTo(fleet, wanted, liveCluster(fleet));
}

/** For a change whose turn has come. It waits for the API, which alone knows whether `kubeadm upgrade apply` is due. */
export async function awaitProgress(context: ApplyContext, wanted: string): Promise<Progress> {
  return progressTo(context, wanted, Promise.resolve(await awaitCluster(context)));
}

async function progressTo(
  fleet: FleetReader,
  wanted: string,
  api: Promise<LiveCluster | undefined>,
): Promise<Progress> {
  const [cluster, bundled, planes] = await Promise.all([
    api,
    bundledVersion(fleet, wanted),
    Promise.all(hostsWithRole(fleet.inventory, 'control-plane').map((host) => planeVersions(fleet, host))),
  ]);
  const stored = versionIn(cluster?.config?.kubernetesVersion);
  const behind = planes.filter(({ versions }) => isBehind(versions[0], wanted));
  const members = planes.filter(({ versions }) => versions.length > 0);
  const known = [stored, ...members.flatMap(({ versions }) => versions), ...members.map(({ kubeadm }) => kubeadm)];
  // kubeadm upgrades the add-ons last of all, once every control plane is done.
  const allDone = behind.length === 0 && planes.every(({ reachable }) => reachable);
  return {
    wanted,
    target: known.find((version) => version !== undefined && meetsVersion(version, wanted)) ?? bundled ?? wanted,
    cluster,
    planes,
    behind,
    needsApply: isBehind(stored, wanted) || (allDone && isBehind(versionIn(cluster?.kubeProxyImage), wanted)),
  };
}

async function planeVersions(fleet: FleetReader, host: Host): Promise<PlaneVersions> {
  const reader = fleet.on(host);
  const answers = await ifReachable(Promise.all([reader.read(staticPods), installedPackages(reader)]));
  const versions = KUBERNETES_PODS.flatMap((pod) => versionIn(answers?.[0][pod]?.image) ?? []).sort(compareVersions);
  const [kubeadm, kubelet] = ['kubeadm', 'kubelet'].map((name) => answers?.[1].get(name));
  return { host, reachable: answers !== undefined, versions, kubeadm, kubelet };
}

/** The version of the kubelet that runs, as its Node reports it. Installing a newer package restarts nothing. */
export function reportedVersion(cluster: LiveCluster | undefined, host: Host): string | undefined {
  return cluster && versionIn(nodeOf(cluster, host)?.status.nodeInfo.kubeletVersion);
}

export function movesControlPlane({ behind, needsApply }: Progress): boolean {
  return behind.length > 0 || needsApply;
}
