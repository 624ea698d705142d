import { stringify } from 'yaml';
import type { CheckContext } from '../engine/context.js';
import type { CgroupDriver } from '../facts/kubeadm.js';
import { CONTROL_PLANE_LABEL } from '../facts/kubectl.js';
import { CRI_SOCKET } from '../facts/runtime.js';
import { merge, type Mapping } from '../inventory/data.js';
import { hostsWithRole, type Host, type Inventory, type Taint } from '../inventory/model.js';
import { writtenAndImplied } from './overlays/parts.js';
import { certificateNames, clusterName, type Endpoint } from './endpoint.js';
import { waivedFolderChecks } from './etcd/data-folder.js';
import { hostKernelVerdict } from './kernel.js';
import { API_PORT } from './settings/endpoint.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import type { ClusterSpec } from './spec.js';

export const KUBEADM_API = 'kubeadm.k8s.io/v1beta4';

export type ClusterShape = Pick<ClusterSpec, 'version' | 'podCidr' | 'serviceCidr'>;

export function clusterConfiguration(inventory: Inventory, shape: ClusterShape, endpoint: Endpoint): Mapping {
  const certSANs = certificateNames(inventory);
  const ours = {
    apiVersion: KUBEADM_API,
    kind: 'ClusterConfiguration',
    clusterName: clusterName(inventory),
    kubernetesVersion: `v${shape.version}`,
    controlPlaneEndpoint: `${endpoint.name}:${endpoint.port}`,
    // Thirty years in place of ten, as no timer can hand a new CA to every node and client.
    caCertificateValidityPeriod: '262800h',
    networking: { podSubnet: shape.podCidr, serviceSubnet: shape.serviceCidr },
    ...(certSANs.length > 0 && { apiServer: { certSANs } }),
  };
  return merge(ours, writtenAndImplied(inventory, 'kubeadm')) as Mapping;
}

export function kubeletConfiguration(inventory: Inventory, cgroupDriver: CgroupDriver): Mapping {
  // kubeadm fills in systemd by itself, and the key is announced to become an error.
  const driver = cgroupDriver === 'cgroupfs' && { cgroupDriver };
  const ours = { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration', ...driver };
  return merge(ours, writtenAndImplied(inventory, 'kubelet')) as Mapping;
}

export function kubeProxyConfiguration(inventory: Inventory): Mapping {
  // The default mode is due to change, and a cluster should keep its own.
  const ours = { apiVersion: 'kubeproxy.config.k8s.io/v1alpha1', kind: 'KubeProxyConfiguration', mode: 'iptables' };
  return merge(ours, inventory.get(kubernetesSettings).kubeProxy) as Mapping;
}

export function localApiEndpoint({ host }: Pick<CheckContext, 'host'>): Mapping {
  return { advertiseAddress: host.address, bindPort: API_PORT };
}

/** Without node-ip, the kubelet takes the default route's address, which under Vagrant is the same on every VM. */
export function registration(inventory: Inventory, host: Host, alsoIgnored: readonly string[]): Mapping {
  return {
    name: host.name,
    criSocket: CRI_SOCKET,
    kubeletExtraArgs: [{ name: 'node-ip', value: host.address }],
    taints: wantedTaints(inventory, host),
    ignorePreflightErrors: [...inventory.get(kubernetesSettings).ignorePreflightErrors, ...alsoIgnored],
  };
}

export async function nodeRegistration(context: CheckContext): Promise<Mapping> {
  const [verdict, waived] = await Promise.all([hostKernelVerdict(context), waivedFolderChecks(context)]);
  const alsoIgnored = verdict.fits && verdict.unverified ? ['SystemVerification'] : [];
  return registration(context.inventory, context.host, [...alsoIgnored, ...waived]);
}

export function initConfiguration(host: Host, nodeRegistration: Mapping): Mapping {
  return {
    apiVersion: KUBEADM_API,
    kind: 'InitConfiguration',
    // kubeadm insists on making a token. Each join gets its own, so this one may as well expire at once.
    bootstrapTokens: [{ ttl: '1m' }],
    localAPIEndpoint: localApiEndpoint({ host }),
    nodeRegistration,
  };
}

export function joinConfiguration(
  endpoint: Endpoint,
  { token, caHash }: { token: string; caHash: string },
  nodeRegistration: Mapping,
): Mapping {
  return {
    apiVersion: KUBEADM_API,
    kind: 'JoinConfiguration',
    discovery: {
      bootstrapToken: { apiServerEndpoint: `${endpoint.name}:${endpoint.port}`, token, caCertHashes: [caHash] },
    },
    nodeRegistration,
  };
}

/** Go reads YAML 1.1, where an unquoted `on` or `no` is a boolean. */
export function yamlDocuments(documents: readonly unknown[]): string {
  return documents
    .map((document) => stringify(document, { version: '1.1', aliasDuplicateObjects: false }))
    .join('---\n');
}

/** The config for kubeadm's phases on a control plane whose Node has this name. */
export function phaseConfig(host: Host, nodeName: string, documents: readonly unknown[]): string {
  const init = initConfiguration(host, { name: nodeName, criSocket: CRI_SOCKET });
  return yamlDocuments([init, ...documents.filter(Boolean)]);
}

export const CONTROL_PLANE_TAINT: Taint = { key: CONTROL_PLANE_LABEL, effect: 'NoSchedule' };

/** A control plane takes workloads when it is a worker too, or when there is none. */
export function isSchedulable(inventory: Inventory, host: Host): boolean {
  return host.roles.includes('worker') || hostsWithRole(inventory, 'worker').length === 0;
}

export function wantedTaints(inventory: Inventory, host: Host): Taint[] {
  const listed = host.taints.some((taint) => taintId(taint) === taintId(CONTROL_PLANE_TAINT));
  return isSchedulable(inventory, host) || listed ? [...host.taints] : [CONTROL_PLANE_TAINT, ...host.taints];
}

export function taintId({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}
