import type { Inventory } from '../../inventory/model.js';
import { podNetwork } from '../networks/index.js';
import type { NetworkTest } from './pod-traffic.js';

export const FILTER_HINT =
  'Look at `nft list ruleset` and `iptables-save` on both hosts, and at any firewall between them. ' +
  'Open the port in that direction.';

/** What to suggest when a test of the network fails. */
export function hintFor(test: NetworkTest['kind'], inventory: Inventory): string {
  const network = podNetwork(inventory)?.hints;
  return {
    pods: `\`provision doctor\` looks for the cause. ${network?.pods ?? "Check that your pod network's ports are open between nodes, in the hosts' firewalls too."}`,
    dns: 'Look at CoreDNS: `kubectl -n kube-system logs -l k8s-app=kube-dns`.',
    service: network?.service ?? 'Look at kube-proxy, or at what takes its place in your pod network.',
    kubelet: '`kubectl logs` and `exec` need this. Check that the control planes reach 10250/tcp on that node.',
  }[test];
}
