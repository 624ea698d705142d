import { readiness } from '../../facts/kubectl.js';
import type { Inventory } from '../../inventory/model.js';
import type { LiveCluster } from '../live.js';
import { kubernetesSettings } from '../settings/kubernetes.js';
import { flannel } from './flannel/index.js';
import type { PodNetwork } from './pod-network.js';

/** Every pod network that provision knows. With all of them off, the user brings their own. */
export const POD_NETWORKS: readonly PodNetwork[] = [flannel];

export const NETWORK_IS_OFF = `${POD_NETWORKS.map(({ section }) => section.key).join(', ')} is off`;

/** Undefined if the user brings their own. */
export function podNetwork(inventory: Inventory): PodNetwork | undefined {
  return POD_NETWORKS.find(({ section }) => inventory.get(section) !== false);
}

/** The user brings the pod network, and it is not there yet. No ordinary pod can start, so none is waited for. */
export function lacksNetwork(inventory: Inventory, cluster: LiveCluster | undefined): boolean {
  return !podNetwork(inventory) && !cluster?.nodes.some((node) => readiness(node) === true);
}

const POD_LINKS = POD_NETWORKS.flatMap(({ links }) => links);
const CALICO_AND_CILIUM = ['cali*', 'tunl*', 'vxlan.calico', 'cilium_*', 'lxc*'];

/** The links that the cluster's pod network makes on a node, with `*` for any ending. */
export function podLinks(inventory: Inventory): string[] {
  return [...POD_LINKS, ...(inventory.get(kubernetesSettings).networkPorts.length > 0 ? CALICO_AND_CILIUM : [])];
}

/** Whether a link belongs to kube-proxy or to a pod network, one that the user brings included. */
export function isPodLink(nic: string): boolean {
  return (
    /^(kube-|cali|tunl|cilium|weave|vxlan\.calico)/.test(nic) ||
    POD_LINKS.some((link) => nic.startsWith(link.replace('*', '')))
  );
}

/** The inventory may have named another network when a node was set up, so clean-ups cover them all. */
export const NETWORK_LEFTOVERS = POD_NETWORKS.map(({ leftovers }) => leftovers);
