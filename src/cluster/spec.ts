import { Parameter, type FleetReader } from '../engine/context.js';
import type { ClusterConfiguration } from '../facts/cluster-objects.js';
import type { CgroupDriver } from '../facts/kubeadm.js';
import { hostsWithRole } from '../inventory/model.js';
import { installedPackages } from '../platform/index.js';
import { meetsVersion } from '../platform/platform.js';
import { bundledVersion } from './bundled/version.js';
import { DEFAULT_RANGES, freeRanges, type RangeKey } from './free-ranges.js';
import { controlPlanes } from './live.js';
import { kubernetesSettings, type KubernetesSettings } from './settings/kubernetes.js';
import { DEFAULT_VERSION } from './versions.js';

/** What the cluster was when the run began or, if there was none, what it will be. */
export interface ClusterSpec {
  /** `foreign`: it is there, and provision has neither built nor adopted it. */
  readonly origin: 'new' | 'built' | 'adopted' | 'foreign';
  readonly caHash: string | undefined;
  /** What a joining host installs. Only a minor until the first control plane has its packages. */
  readonly version: string;
  readonly podCidr: string;
  readonly serviceCidr: string;
  readonly dnsDomain: string;
  readonly imageRepository: string;
  /** The `host:port` that the running cluster's nodes talk to. */
  readonly endpoint: string | undefined;
  /** What kubeadm hands to the kubelet of a joining host. */
  readonly cgroupDriver: CgroupDriver | undefined;
}

export function clusterSpec(fleet: FleetReader): Promise<ClusterSpec> {
  return fleet.once(resolveSpec);
}

/** Whether someone else chose the cluster's settings, which are then kept. */
export function isInherited({ origin }: ClusterSpec): boolean {
  return origin === 'adopted' || origin === 'foreign';
}

/** In a restore, the backup decides these in place of the inventory. */
export const restoredShape = new Parameter<Pick<KubernetesSettings, 'version' | 'podCidr' | 'serviceCidr'>>('restore');

export function wantedSettings(fleet: FleetReader): KubernetesSettings {
  return { ...fleet.inventory.get(kubernetesSettings), ...fleet.parameter(restoredShape) };
}

async function resolveSpec(fleet: FleetReader): Promise<ClusterSpec> {
  const settings = wantedSettings(fleet);
  const [planes, kubeadmVersions, bundled] = await Promise.all([
    controlPlanes(fleet),
    installedKubeadms(fleet),
    bundledVersion(fleet, settings.version),
  ]);
  const wantedVersion = bundled ?? settings.version ?? DEFAULT_VERSION;
  const api = planes.find((plane) => plane.api)?.api;
  const members = planes.flatMap(({ membership }) => (membership?.controlPlane ? membership : []));
  const files = members.find(({ caHash }) => caHash === api?.caHash) ?? members[0];
  const config: ClusterConfiguration | undefined = api?.config ?? (files ? undefined : settings.kubeadm);
  const ours = members.find(({ origin, caHash }) => origin && caHash === files?.caHash)?.origin;
  const chosen = files ? undefined : await freeRanges(fleet);
  const range = (key: RangeKey): string => files?.[key] ?? settings[key] ?? chosen?.[key].range ?? DEFAULT_RANGES[key];

  return {
    origin: files ? (ours ?? 'foreign') : 'new',
    caHash: files?.caHash,
    version:
      api?.config?.kubernetesVersion?.replace(/^v/, '') ??
      files?.version ??
      kubeadmVersions.find((installed) => meetsVersion(installed, wantedVersion)) ??
      wantedVersion,
    podCidr: config?.networking?.podSubnet ?? range('podCidr'),
    serviceCidr: config?.networking?.serviceSubnet ?? range('serviceCidr'),
    dnsDomain: config?.networking?.dnsDomain ?? 'cluster.local',
    imageRepository: config?.imageRepository ?? 'registry.k8s.io',
    endpoint: api?.config?.controlPlaneEndpoint ?? files?.server,
    cgroupDriver: (api?.kubelet?.['cgroupDriver'] as CgroupDriver | undefined) ?? files?.cgroupDriver,
  };
}

/** A run that was cut short has fixed the patch already, though a newer one may be out by now. */
async function installedKubeadms(fleet: FleetReader): Promise<string[]> {
  // A list that cannot be read stops that host's own steps. Here it would also stop `remove-node` and `backup`.
  const lists = await Promise.allSettled(
    hostsWithRole(fleet.inventory, 'control-plane').map((host) => installedPackages(fleet.on(host))),
  );
  return lists.flatMap((list) => (list.status === 'fulfilled' ? (list.value.get('kubeadm') ?? []) : []));
}
