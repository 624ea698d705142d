// Kubespray's variables for what it installs on top of a cluster.
import { isMapping, valueAt, withoutUndefined } from '../../data.js';
import { becomes, boolean, entry, isEmpty, isOff, lacks, listOf, type Entry, type Read, type Rules } from './rule.js';

/** provision has one pool, which is announced in layer 2 and from which every Service may draw. */
function metallbOf(_: unknown, read: Read): Entry[] | undefined {
  const config = read('metallb_config');
  const named = valueAt(config, ['address_pools']);
  const pools = isMapping(named)
    ? Object.values(named)
    : [{ ip_range: read('metallb_ip_range'), auto_assign: read('metallb_auto_assign') }];
  const addresses = pools.flatMap((pool) => listOf(valueAt(pool, ['ip_range'])));
  const fits =
    pools.length === 1 &&
    !isOff(valueAt(pools[0], ['auto_assign'])) &&
    !isOff(read('metallb_speaker_enabled')) &&
    (read('metallb_namespace') ?? 'metallb-system') === 'metallb-system' &&
    (read('metallb_protocol') ?? 'layer2') === 'layer2' &&
    [valueAt(config, ['layer3']), read('metallb_additional_address_pools')].every(isEmpty);
  return fits && addresses.length > 0 ? [entry('addons.metallb.addresses', addresses)] : undefined;
}

function storageOf(_: unknown, read: Read): Entry[] | undefined {
  const own = (name: string): unknown => read(`local_path_provisioner_${name}`);
  const fits =
    (own('storage_class') ?? 'local-path') === 'local-path' && (own('reclaim_policy') ?? 'Delete') === 'Delete';
  const isDefault = isOff(own('is_default_storageclass')) ? false : undefined;
  return fits
    ? [entry('addons.storage', withoutUndefined({ path: own('claim_root'), default: isDefault }))]
    : undefined;
}

const NOT_INSTALLED = {
  ingress_alb_enabled: 'the ALB ingress controller',
  ingress_ambassador_enabled: 'Ambassador',
  cert_manager_enabled: 'cert-manager',
  local_volume_provisioner_enabled: 'the local volume provisioner',
  cephfs_provisioner_enabled: 'the CephFS provisioner',
  rbd_provisioner_enabled: 'the RBD provisioner',
  csi_snapshot_controller_enabled: 'the snapshot controller',
  persistent_volumes_enabled: "the cloud's storage class",
  registry_enabled: 'the registry',
  argocd_enabled: 'Argo CD',
  node_feature_discovery_enabled: 'Node Feature Discovery',
  nvidia_accelerator_enabled: "NVIDIA's driver",
  prometheus_operator_crds_enabled: "the Prometheus operator's set of CRDs",
  scheduler_plugins_enabled: 'the second scheduler',
  kube_network_plugin_multus: 'Multus',
  deploy_netchecker: 'netchecker',
  ...Object.fromEntries(
    ['aws_ebs', 'azure', 'cinder', 'gcp_pd', 'upcloud', 'vsphere'].map((cloud) => [
      `${cloud}_csi_enabled`,
      'this CSI driver',
    ]),
  ),
};

const ADD_IT = 'is not installed unless you add its manifest to provision.addons.manifests';

export const ADDONS: Rules = {
  dashboard_enabled: becomes('addons.dashboard', {}, boolean),
  metallb_enabled: {
    usual: [false],
    to: metallbOf,
    instead: 'MetalLB runs in metallb-system, with one pool of addresses in layer 2 mode',
    settledBy: ['addons.metallb'],
  },
  metrics_server_enabled: becomes('addons.metrics', { usual: [false] }, boolean),
  local_path_provisioner_enabled: {
    usual: [false],
    to: storageOf,
    instead: 'the StorageClass is local-path, and a volume is deleted with its claim',
    settledBy: ['addons.storage'],
  },
  // Its annotations mean nothing to Traefik, so the owner has to choose.
  ingress_nginx_enabled: lacks('ingress-nginx is retired, and the ingress that provision installs is Traefik', {
    settledBy: ['addons.ingress'],
  }),
  gateway_api_enabled: lacks('the Gateway API comes with Traefik, or from provision.addons.manifests', {
    settledBy: ['addons.ingress'],
  }),
  ...Object.fromEntries(Object.entries(NOT_INSTALLED).map(([name, what]) => [name, lacks(`${what} ${ADD_IT}`)])),
};
