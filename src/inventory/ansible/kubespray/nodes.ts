// Kubespray's variables for the OS, the runtime, the kubelet and downloads.
import { unescape as unescaped } from 'node:querystring';
import { isMapping, valueAt } from '../../data.js';
import {
  allWith,
  becomes,
  boolean,
  entriesOf,
  entry,
  gatesOf,
  isEmpty,
  isOff,
  lacks,
  listOf,
  number,
  textOf,
  type Entry,
  type Read,
  type Rule,
  type Rules,
} from './rule.js';

const OS: Rules = {
  preinstall_selinux_state: becomes('os.selinux'),
  system_upgrade: becomes('os.update', { usual: [false], common: true }),
  ntp_manage_config: lacks("chrony keeps the OS's own servers", {
    when: (read) => !isOff(read('ntp_enabled') ?? false),
    settledBy: ['os.timeSync'],
    common: true,
  }),
  additional_sysctl: lacks('they are not set; a playbook in provision.playbooks can set them', { common: true }),
  kube_override_hostname: lacks('a Node gets the name of its host in the inventory', {
    when: (read) => read('kube_override_hostname') !== read('inventory_hostname'),
  }),
};

const containerd = (key: string, usual: unknown, convert?: (data: unknown) => unknown): Rule =>
  becomes(`runtime.containerd.${key}`, { usual: [usual] }, convert);
/** A live node would lose its images and containers, so only `provision` itself moves these. */
const folder = (key: string, usual: string): Rule =>
  lacks(`containerd uses ${usual}`, { usual: [usual], settledBy: [`runtime.containerd.${key}`] });
const ONLY_RUNC = "pods run with containerd's runc; others can be added under provision.runtime.containerd";

const RUNTIME: Rules = {
  container_manager: lacks('the kubelet runs its pods with containerd', { usual: ['containerd'] }),
  kubelet_cgroup_driver: becomes('runtime.cgroupDriver', { usual: ['systemd'] }),
  ...allWith(
    { common: true },
    {
      containerd_storage_dir: folder('root', '/var/lib/containerd'),
      containerd_state_dir: folder('state', '/run/containerd'),
      containerd_oom_score: containerd('oom_score', 0, number),
      containerd_debug_level: containerd('debug.level', 'info'),
      containerd_metrics_address: containerd('metrics.address', ''),
      containerd_metrics_grpc_histogram: containerd('metrics.grpc_histogram', false, boolean),
      containerd_grpc_max_recv_message_size: containerd('grpc.max_recv_message_size', 16_777_216, number),
      containerd_grpc_max_send_message_size: containerd('grpc.max_send_message_size', 16_777_216, number),
      containerd_default_runtime: lacks(ONLY_RUNC, { usual: ['runc'] }),
      containerd_snapshotter: lacks('containerd uses overlayfs', { usual: ['overlayfs'] }),
      containerd_use_systemd_cgroup: lacks('containerd uses the driver of the kubelet', {
        usual: [true],
        settledBy: ['runtime.cgroupDriver'],
      }),
      containerd_max_container_log_line_size: lacks('containerd keeps its own limit', { usual: [-1, 16_384] }),
    },
  ),
  ...Object.fromEntries(
    ['kata_containers', 'gvisor', 'crun', 'youki'].map((name) => [`${name}_enabled`, lacks(ONLY_RUNC)]),
  ),
};

const kubelet = (key: string, usual: unknown = '', convert?: (data: unknown) => unknown): Rule =>
  becomes(`kubernetes.kubelet.${key}`, { usual: [usual] }, convert);

const RESERVED = Object.fromEntries(
  ['kube', 'system'].flatMap((whom) => [
    ...['cpu', 'memory', 'ephemeral_storage', 'pid'].flatMap((what): [string, Rule][] => [
      [`${whom}_${what}_reserved`, kubelet(`${whom}Reserved.${what.replace('_', '-')}`, '', textOf)],
      [
        `${whom}_master_${what}_reserved`,
        lacks('every node reserves the same', { settledBy: [`kubernetes.kubelet.${whom}Reserved`] }),
      ],
    ]),
    [
      `${whom}_reserved`,
      lacks('no cgroup is made for what is reserved', { settledBy: [`kubernetes.kubelet.${whom}Reserved`] }),
    ] as const,
  ]),
);

const KUBELET: Rules = {
  // The first rule to give a key wins, and in Kubespray this one does.
  kubelet_config_extra_args: { to: (data) => entriesOf('kubernetes.kubelet', data) },
  ...RESERVED,
  kubelet_max_pods: kubelet('maxPods', 110, number),
  kubelet_pod_pids_limit: kubelet('podPidsLimit', -1, number),
  kube_read_only_port: kubelet('readOnlyPort', 0, number),
  kube_resolv_conf: kubelet('resolvConf', '/etc/resolv.conf'),
  kubelet_fail_swap_on: kubelet('failSwapOn', true, boolean),
  kubelet_swap_behavior: { ...kubelet('memorySwap.swapBehavior'), when: (read) => isOff(read('kubelet_fail_swap_on')) },
  kubelet_shutdown_grace_period: kubelet('shutdownGracePeriod', '0s'),
  kubelet_shutdown_grace_period_critical_pods: {
    ...kubelet('shutdownGracePeriodCriticalPods', '0s'),
    // The kubelet does not start if this is longer than the whole period, which Kubespray sets by default.
    to: (data, read) => [
      entry('kubernetes.kubelet.shutdownGracePeriodCriticalPods', data),
      entry('kubernetes.kubelet.shutdownGracePeriod', read('kubelet_shutdown_grace_period') ?? '60s'),
    ],
  },
  kubelet_status_update_frequency: kubelet('nodeStatusUpdateFrequency', '10s'),
  kubelet_logfiles_max_nr: kubelet('containerLogMaxFiles', 5, number),
  kubelet_logfiles_max_size: kubelet('containerLogMaxSize', '10Mi'),
  kubelet_image_gc_high_threshold: kubelet('imageGCHighThresholdPercent', 85, number),
  kubelet_image_gc_low_threshold: kubelet('imageGCLowThresholdPercent', 80, number),
  kubelet_event_record_qps: kubelet('eventRecordQPS', 50, number),
  kubelet_streaming_connection_idle_timeout: kubelet('streamingConnectionIdleTimeout'),
  kubelet_seccomp_default: kubelet('seccompDefault', false, boolean),
  kubelet_cpu_manager_policy: kubelet('cpuManagerPolicy', 'none'),
  kubelet_topology_manager_policy: kubelet('topologyManagerPolicy', 'none'),
  kubelet_make_iptables_util_chains: kubelet('makeIPTablesUtilChains', true, boolean),
  kubelet_flexvolumes_plugins_dir: kubelet('volumePluginDir', '/usr/libexec/kubernetes/kubelet-plugins/volume/exec'),
  kubelet_enforce_node_allocatable: lacks('only the limit on all pods is enforced', {
    usual: ['pods', '""'],
    settledBy: ['kubernetes.kubelet.enforceNodeAllocatable'],
  }),
  kubelet_protect_kernel_defaults: lacks('the kubelet sets the sysctls that it needs', {
    settledBy: ['kubernetes.kubelet.protectKernelDefaults'],
  }),
  kubelet_rotate_server_certificates: becomes('kubernetes.kubelet.serverTLSBootstrap', { usual: [false] }, boolean),
  ...Object.fromEntries(
    ['rotate_certificates', 'authentication_token_webhook', 'authorization_mode_webhook'].map((name) => [
      `kubelet_${name}`,
      lacks('kubeadm turns it on', { usual: [true] }),
    ]),
  ),
  eviction_hard: { to: (data) => entriesOf('kubernetes.kubelet.evictionHard', data) },
  eviction_hard_control_plane: lacks('every node has the same thresholds', {
    settledBy: ['kubernetes.kubelet.evictionHard'],
  }),
  kubelet_feature_gates: { to: (data) => entriesOf('kubernetes.kubelet.featureGates', gatesOf(data)) },
};

/** provision has one proxy for both schemes, and keeps its login apart, as a secret. */
function proxyOf(_: unknown, read: Read): Entry[] | undefined {
  const [address, other] = new Set(
    [read('https_proxy'), read('http_proxy')].flatMap((one) => textOf(one).replace(/\/$/, '') || []),
  );
  if (other !== undefined || !address || !URL.canParse(address) || !/^https?:/.test(address)) return undefined;
  const { username, password } = new URL(address);
  const login = username
    ? [entry('proxy.username', unescaped(username)), entry('proxy.password', unescaped(password))]
    : [];
  const direct = [read('no_proxy'), read('additional_no_proxy')].flatMap(listOf);
  return [entry('proxy.url', address.replace(/\/\/.*@/, '//')), ...login, entry('proxy.noProxy', direct)];
}

const PROXY: Rule = { to: proxyOf, instead: 'one URL must serve for both http and https', settledBy: ['proxy'] };

const mirrorEntry = (registry: string, url: string): Entry => [
  ['mirrors', 'registries', registry],
  url.includes('://') ? url : `https://${url}`,
];

function registry(...names: [string, ...string[]]): Rule {
  return { usual: names, to: (data) => [mirrorEntry(names[0], textOf(data))] };
}

function loginsOf(data: unknown): Entry[] | undefined {
  const logins = Array.isArray(data) ? data.filter(isMapping) : [];
  if (logins.length === 0 || !logins.every(({ registry, username, password }) => registry && username && password))
    return undefined;
  return logins.map(({ registry, username, password }) => [['registries', textOf(registry)], { username, password }]);
}

/** provision takes one mirror for a registry, and always checks its certificate. */
function mirrorsOf(data: unknown): Entry[] | undefined {
  const entries = [data].flat().map((item): Entry[] | undefined => {
    const [mirror, ...more] = [valueAt(item, ['mirrors'])].flat();
    if (!isMapping(mirror) || more.length > 0 || !isOff(mirror['skip_verify'] ?? false)) return undefined;
    if (Object.keys(mirror).some((key) => !['host', 'capabilities', 'skip_verify'].includes(key))) return undefined;
    const [prefix, url] = [textOf(valueAt(item, ['prefix'])), textOf(mirror['host'])];
    return url === 'https://registry-1.docker.io' ? [] : [mirrorEntry(prefix, url)];
  });
  return entries.every((one) => one !== undefined) ? entries.flat() : undefined;
}

const OWN_MIRRORS = { settledBy: ['mirrors.registries'] };
const FROM_PACKAGES = "Kubernetes and the runtime are installed from their makers' package repositories";
const FROM_RPMS = lacks(FROM_PACKAGES, { settledBy: ['mirrors.rpm'] });
const FROM_DEBS = lacks(FROM_PACKAGES, { settledBy: ['mirrors.deb'] });
const FROM_EITHER = lacks(FROM_PACKAGES, { settledBy: ['mirrors.rpm', 'mirrors.deb'] });

const DOWNLOADS = allWith(
  { common: true },
  {
    http_proxy: PROXY,
    https_proxy: { ...PROXY, when: (read) => isEmpty(read('http_proxy')) },
    https_proxy_cert_file: lacks("the proxy's CA is not trusted", { settledBy: ['mirrors.ca'] }),
    kube_image_repo: registry('registry.k8s.io', 'k8s.gcr.io'),
    gcr_image_repo: registry('gcr.io'),
    github_image_repo: registry('ghcr.io'),
    docker_image_repo: registry('docker.io'),
    quay_image_repo: registry('quay.io'),
    containerd_registries_mirrors: {
      to: mirrorsOf,
      instead: 'a registry has one mirror, whose certificate is checked',
      ...OWN_MIRRORS,
    },
    containerd_registries: lacks('these mirrors are not used', OWN_MIRRORS),
    containerd_insecure_registries: lacks('these registries are reached by https', OWN_MIRRORS),
    containerd_registry_auth: {
      to: loginsOf,
      secretKey: 'password',
      instead: 'each login needs a registry, a username and a password',
      settledBy: ['registries'],
    },
    files_repo: FROM_EITHER,
    yum_repo: FROM_RPMS,
    docker_rh_repo_base_url: FROM_RPMS,
    debian_repo: FROM_DEBS,
    ubuntu_repo: FROM_DEBS,
    docker_debian_repo_base_url: FROM_DEBS,
    docker_ubuntu_repo_base_url: FROM_DEBS,
    kubeadm_download_url: FROM_EITHER,
    dl_k8s_io_url: FROM_EITHER,
  },
);

export const NODES: Rules = { ...allWith({ perNode: true }, { ...OS, ...RUNTIME, ...KUBELET }), ...DOWNLOADS };
