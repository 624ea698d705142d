// Kubespray's variables for the pod network, kube-proxy and DNS.
import { asFlag } from './control-plane.js';
import {
  allWith,
  becomes,
  boolean,
  entriesOf,
  entry,
  gatesOf,
  lacks,
  listOf,
  number,
  textOf,
  word,
  type Read,
  type Rule,
  type Rules,
} from './rule.js';

const OTHER_NETWORK: Rule = {
  instead:
    'provision installs only Flannel, which `flannel: true` takes; with `flannel: false`, put your network in provision.addons.helm or provision.addons.manifests',
  settledBy: ['addons.flannel'],
};

const hasFlannel = (read: Read): boolean => word(read('kube_network_plugin') ?? 'flannel') === 'flannel';
const IPV4_ONLY = 'the cluster is IPv4 only';
const AS_UPSTREAM = "Flannel uses VXLAN with its usual settings, on the interface that has the node's address";

const POD_NETWORK: Rules = {
  // Not even `none` turns Flannel off, as a live cluster that has it would lose its network.
  kube_network_plugin: {
    ...OTHER_NETWORK,
    to: (data) => (word(data) === 'flannel' ? [entry('addons.flannel', true)] : undefined),
  },
  enable_network_policy: becomes('addons.networkPolicy', { when: hasFlannel, common: true }, boolean),
  kube_network_node_prefix: { ...asFlag('controllerManager', 'node-cidr-mask-size', 24), fixed: true },
  ipv4_stack: lacks(IPV4_ONLY, { usual: [true] }),
  ipv6_stack: lacks(IPV4_ONLY),
  enable_dual_stack_networks: lacks(IPV4_ONLY),
  cilium_deploy_additionally: lacks('Cilium is not installed'),
  ...allWith(
    { when: hasFlannel },
    {
      flannel_backend_type: lacks(AS_UPSTREAM, { usual: ['vxlan'] }),
      flannel_vxlan_vni: lacks(AS_UPSTREAM, { usual: [1] }),
      flannel_vxlan_port: lacks(AS_UPSTREAM, { usual: [8472] }),
      flannel_vxlan_direct_routing: lacks(AS_UPSTREAM),
      flannel_interface: lacks(AS_UPSTREAM),
      flannel_interface_regexp: lacks(AS_UPSTREAM),
    },
  ),
};

/** Calico is Kubespray's default, so an inventory can ask for it by its variables alone. */
export const CALICO: Rule = {
  ...OTHER_NETWORK,
  common: true,
  when: (read) => read('kube_network_plugin') === undefined,
};

const proxy = (key: string, usual: unknown, convert?: (data: unknown) => unknown): Rule =>
  becomes(`kubernetes.kubeProxy.${key}`, { usual: [usual] }, convert);

const KUBE_PROXY: Rules = {
  // The rules of the old mode stay until each node reboots, so a live cluster changes it only if `provision` says so.
  kube_proxy_mode: { ...proxy('mode', 'iptables', word), fixed: true },
  kube_proxy_remove: lacks('a new cluster gets kube-proxy'),
  kube_proxy_strict_arp: proxy('ipvs.strictARP', false, boolean),
  kube_proxy_scheduler: proxy('ipvs.scheduler', 'rr'),
  kube_proxy_exclude_cidrs: proxy('ipvs.excludeCIDRs', '', listOf),
  kube_proxy_masquerade_all: proxy('iptables.masqueradeAll', false, boolean),
  kube_proxy_metrics_bind_address: proxy('metricsBindAddress', '127.0.0.1:10249'),
  kube_proxy_conntrack_max_per_core: proxy('conntrack.maxPerCore', 32_768, number),
  kube_proxy_conntrack_min: proxy('conntrack.min', 131_072, number),
  kube_proxy_nodeport_addresses_cidr: proxy('nodePortAddresses', '', listOf),
  kube_proxy_nodeport_addresses: {
    ...proxy('nodePortAddresses', '[]', listOf),
    // The sample inventory has a template here, which only passes the variable above on.
    when: (read) => !textOf(read('kube_proxy_nodeport_addresses', 'as written')).includes('nodeport_addresses_cidr'),
  },
  kube_proxy_feature_gates: { to: (data) => entriesOf('kubernetes.kubeProxy.featureGates', gatesOf(data)) },
};

const DOMAIN = becomes('kubernetes.kubeadm.networking.dnsDomain', { usual: ['cluster.local'], fixed: true });
const STOCK_DNS = "CoreDNS keeps kubeadm's config, and asks the name servers of the nodes";

const DNS = allWith(
  { common: true },
  {
    cluster_name: { ...DOMAIN, when: (read) => read('dns_domain') === undefined },
    dns_domain: DOMAIN,
    dns_mode: lacks(STOCK_DNS, { usual: ['coredns'] }),
    upstream_dns_servers: lacks(STOCK_DNS),
    nameservers: lacks(STOCK_DNS),
    searchdomains: lacks("the nodes' resolv.conf is left as it is"),
    dns_etchosts: lacks(STOCK_DNS),
    dns_upstream_forward_extra_opts: lacks(STOCK_DNS),
    nodelocaldns_external_zones: lacks(STOCK_DNS),
    enable_coredns_k8s_external: lacks(STOCK_DNS),
    enable_coredns_k8s_endpoint_pod_names: lacks(STOCK_DNS),
  },
);

export const NETWORK: Rules = { ...POD_NETWORK, ...KUBE_PROXY, ...DNS };
