// Kubespray's variables for the API server, the controllers, the scheduler and etcd.
import { isMapping, valueAt, withoutUndefined } from '../../data.js';
import {
  allWith,
  becomes,
  boolean,
  entriesOf,
  entry,
  gatesOf,
  isEmpty,
  isOff,
  isOn,
  lacks,
  listOf,
  textOf,
  word,
  type Entry,
  type Read,
  type Rule,
  type Rules,
} from './rule.js';

type Component = 'apiServer' | 'controllerManager' | 'scheduler' | 'etcd.local';

const COMPONENTS = ['apiServer', 'controllerManager', 'scheduler'] as const;
const flagsOf = (component: Component): string => `kubernetes.kubeadm.${component}.extraArgs`;
const flagEntry = (component: Component, name: string, data: unknown): Entry =>
  entry(flagsOf(component), [{ name, value: textOf(data) }]);

export function asFlag(component: Component, name: string, ...usual: unknown[]): Rule {
  return { usual, to: (data) => [flagEntry(component, name, data)], settledBy: [`${flagsOf(component)}.${name}`] };
}

function flagOfAll(name: string, data: unknown): Entry[] {
  return COMPONENTS.map((component) => flagEntry(component, name, data));
}

function asFlags(component: Component): Rule {
  return {
    to: (data) =>
      isMapping(data) ? Object.entries(data).map(([name, value]) => flagEntry(component, name, value)) : undefined,
  };
}

/** Kubespray makes a file for these. Here the owner brings it, in `kubernetes.files`. */
function needsFile(instead: string, name: string): Rule {
  return lacks(instead, { settledBy: [`${flagsOf('apiServer')}.${name}`] });
}

const GATES = {
  apiServer: 'kube_apiserver_feature_gates',
  controllerManager: 'kube_controller_feature_gates',
  scheduler: 'kube_scheduler_feature_gates',
};

/** A component's own gates replace the common ones. */
function commonGates(data: unknown, read: Read): Entry[] {
  const inConfig = (key: string, own: string): Entry[] =>
    isEmpty(read(own)) ? (entriesOf(`kubernetes.${key}.featureGates`, gatesOf(data)) ?? []) : [];
  return [
    ...COMPONENTS.filter((one) => isEmpty(read(GATES[one]))).map((one) => flagEntry(one, 'feature-gates', data)),
    ...inConfig('kubelet', 'kubelet_feature_gates'),
    ...inConfig('kubeProxy', 'kube_proxy_feature_gates'),
  ];
}

const ENDPOINT_KEYS = ['kubernetes.endpoint', 'kubernetes.virtualIp'];

const ENDPOINT: Rules = {
  loadbalancer_apiserver: {
    to(data, read) {
      const host = valueAt(data, ['address']) ?? read('apiserver_loadbalancer_domain_name');
      const port = valueAt(data, ['port']) ?? 6443;
      return isMapping(data) && host ? [entry('kubernetes.endpoint', `${textOf(host)}:${textOf(port)}`)] : undefined;
    },
    instead: 'the nodes would not use this load balancer',
    settledBy: ENDPOINT_KEYS,
    fixed: true,
  },
  kube_vip_enabled: {
    usual: [false],
    to(_, read) {
      const address = read('kube_vip_address') ?? valueAt(read('loadbalancer_apiserver'), ['address']);
      const holdsApi = isOn(read('kube_vip_controlplane_enabled')) && !isOn(read('kube_vip_bgp_enabled'));
      return holdsApi && address ? [entry('kubernetes.virtualIp', address)] : undefined;
    },
    instead: "kube-vip is not installed, and keepalived can only hold the API's address in the control planes' subnet",
    settledBy: ENDPOINT_KEYS,
  },
  kube_vip_services_enabled: lacks('kube-vip is not installed, so Services get no address from it', {
    when: (read) => isOn(read('kube_vip_enabled')),
    settledBy: ['addons.metallb'],
  }),
  apiserver_loadbalancer_domain_name: becomes('kubernetes.certificateNames', { usual: ['localhost'] }, listOf),
  supplementary_addresses_in_ssl_keys: becomes('kubernetes.certificateNames', {}, listOf),
  kube_apiserver_port: lacks('the API servers listen on port 6443', { usual: [6443] }),
  kube_apiserver_bind_address: lacks('the API servers listen on every address', { usual: ['::', '0.0.0.0'] }),
};

/** Without a prefix in the inventory, Kubespray leaves it to the API server, and an empty one does the same here. */
function oidcOf(_: unknown, read: Read): Entry[] | undefined {
  const own = (name: string): unknown => read(`kube_oidc_${name}`);
  if (!own('url') || !own('client_id') || own('ca_file') || own('ca_cert')) return undefined;
  const settings = {
    issuer: own('url'),
    clientId: own('client_id'),
    usernameClaim: own('username_claim'),
    usernamePrefix: own('username_prefix') ?? '',
    groupsClaim: own('groups_claim'),
    groupsPrefix: own('groups_prefix') ?? '',
  };
  return [entry('kubernetes.oidc', withoutUndefined(settings))];
}

function auditOf(_: unknown, read: Read): Entry[] | undefined {
  if (!isEmpty(read('audit_policy_custom_rules')) || read('audit_log_path') === '-') return undefined;
  const limits = {
    maxAge: read('audit_log_maxage'),
    maxBackups: read('audit_log_maxbackups'),
    maxSize: read('audit_log_maxsize'),
  };
  return [entry('kubernetes.audit', withoutUndefined(limits))];
}

function podSecurityOf(_: unknown, read: Read): Entry[] | undefined {
  const own = (name: string): unknown => read(`kube_pod_security_${name}`);
  const level = word(own('default_enforce') ?? 'baseline');
  if (level === 'privileged' || ![own('exemptions_usernames'), own('exemptions_runtime_class_names')].every(isEmpty))
    return undefined;
  return [entry('kubernetes.podSecurity', { level, exempt: listOf(own('exemptions_namespaces')) })];
}

const OIDC: Rules = {
  kube_oidc_auth: {
    usual: [false],
    when: (read) => !isOn(read('kube_apiserver_use_authentication_config_file')),
    to: oidcOf,
    instead: "it needs kube_oidc_url and kube_oidc_client_id, and the issuer's CA as a file on this machine",
    settledBy: ['kubernetes.oidc', `${flagsOf('apiServer')}.oidc-issuer-url`],
  },
};

const ANONYMOUS = "anonymous requests stay on, as kubeadm's health checks and joins need them";

const SECURITY: Rules = {
  kube_encrypt_secret_data: becomes('kubernetes.encryptSecrets', {}, boolean),
  ...allWith(
    { when: (read) => isOn(read('kube_encrypt_secret_data')) },
    {
      kube_encryption_resources: lacks('only Secrets are encrypted', { usual: ['secrets'] }),
      kube_encryption_algorithm: lacks('provision chooses the cipher, and makes its key', { usual: ['secretbox'] }),
    },
  ),
  kube_api_anonymous_auth: lacks(ANONYMOUS, { usual: [true] }),
  remove_anonymous_access: lacks(ANONYMOUS),
  kubernetes_audit: {
    usual: [false],
    to: auditOf,
    instead: 'the audit log is a file, and rules of your own go into a policy file',
    settledBy: ['kubernetes.audit', `${flagsOf('apiServer')}.audit-policy-file`],
  },
  kubernetes_audit_webhook: needsFile('no audit events are sent', 'audit-webhook-config-file'),
  kube_token_auth: needsFile('there are no static tokens', 'token-auth-file'),
  kube_basic_auth: lacks('Kubernetes no longer takes passwords'),
  kube_webhook_token_auth: needsFile('no webhook checks tokens', 'authentication-token-webhook-config-file'),
  kube_webhook_authorization: needsFile('no webhook authorizes requests', 'authorization-webhook-config-file'),
  kube_apiserver_use_authentication_config_file: needsFile('no such file is written', 'authentication-config'),
  kube_apiserver_use_authorization_config_file: needsFile('no such file is written', 'authorization-config'),
  kube_apiserver_admission_control_config_file: {
    ...needsFile('no such file is written', 'admission-control-config-file'),
    // With Pod Security alone in it, it is the file that provision writes.
    when: (read) =>
      !isOn(read('kube_pod_security_use_default')) || !isEmpty(read('kube_apiserver_admission_event_rate_limits')),
  },
  kube_pod_security_use_default: {
    usual: [false],
    to: podSecurityOf,
    instead: 'the level is baseline or restricted, and only namespaces can be exempt',
    settledBy: ['kubernetes.podSecurity', `${flagsOf('apiServer')}.admission-control-config-file`],
  },
  kube_apiserver_tracing: needsFile('no traces are sent', 'tracing-config-file'),
  podsecuritypolicy_enabled: lacks('Kubernetes no longer has PodSecurityPolicy'),
  authorization_modes: asFlag('apiServer', 'authorization-mode', 'Node,RBAC'),
  // The flag replaces kubeadm's own, which keeps each kubelet to its own Node.
  kube_apiserver_enable_admission_plugins: {
    ...asFlag('apiServer', 'enable-admission-plugins', 'NodeRestriction'),
    to: (data) => [
      flagEntry('apiServer', 'enable-admission-plugins', [...new Set(['NodeRestriction', ...listOf(data)])]),
    ],
  },
  kube_apiserver_disable_admission_plugins: asFlag('apiServer', 'disable-admission-plugins'),
  kube_profiling: { usual: [true], to: (data) => flagOfAll('profiling', data) },
  tls_min_version: {
    common: true,
    to: (data) => [...flagOfAll('tls-min-version', data), entry('kubernetes.kubelet.tlsMinVersion', data)],
  },
  tls_cipher_suites: {
    common: true,
    to: (data) => [...flagOfAll('tls-cipher-suites', data), entry('kubernetes.kubelet.tlsCipherSuites', listOf(data))],
  },
};

const CERTIFICATES: Rules = {
  auto_renew_certificates: becomes('kubernetes.renewCertificates', {}, boolean),
  kube_cert_validity_period: becomes('kubernetes.kubeadm.certificateValidityPeriod', { usual: ['8760h'] }),
  kube_ca_cert_validity_period: becomes('kubernetes.kubeadm.caCertificateValidityPeriod', {
    usual: ['87600h'],
    fixed: true,
  }),
  kube_asymmetric_encryption_algorithm: becomes('kubernetes.kubeadm.encryptionAlgorithm', {
    usual: ['RSA-2048'],
    fixed: true,
  }),
  kube_external_ca_mode: lacks('kubeadm makes the CA'),
  cert_management: lacks('kubeadm makes the certificates', { usual: ['script'], common: true }),
};

const TUNING: Rules = {
  event_ttl_duration: asFlag('apiServer', 'event-ttl', '1h0m0s', '1h'),
  kube_apiserver_node_port_range: asFlag('apiServer', 'service-node-port-range', '30000-32767'),
  kube_apiserver_request_timeout: asFlag('apiServer', 'request-timeout', '1m0s'),
  kube_apiserver_service_account_lookup: asFlag('apiServer', 'service-account-lookup', true),
  kube_apiserver_pod_eviction_not_ready_timeout_seconds: asFlag(
    'apiServer',
    'default-not-ready-toleration-seconds',
    300,
  ),
  kube_apiserver_pod_eviction_unreachable_timeout_seconds: asFlag(
    'apiServer',
    'default-unreachable-toleration-seconds',
    300,
  ),
  kube_api_runtime_config: asFlag('apiServer', 'runtime-config'),
  kube_api_aggregator_routing: asFlag('apiServer', 'enable-aggregator-routing', false),
  kube_controller_node_monitor_grace_period: asFlag('controllerManager', 'node-monitor-grace-period'),
  kube_controller_node_monitor_period: asFlag('controllerManager', 'node-monitor-period', '5s'),
  kube_controller_terminated_pod_gc_threshold: asFlag('controllerManager', 'terminated-pod-gc-threshold', 12_500),
  kube_controller_manager_bind_address: asFlag('controllerManager', 'bind-address', '127.0.0.1'),
  kube_scheduler_bind_address: asFlag('scheduler', 'bind-address', '127.0.0.1'),
  apiserver_extra_volumes: lacks('they are not mounted', { settledBy: ['kubernetes.kubeadm.apiServer.extraVolumes'] }),
  controller_manager_extra_volumes: lacks('they are not mounted', {
    settledBy: ['kubernetes.kubeadm.controllerManager.extraVolumes'],
  }),
  scheduler_extra_volumes: lacks('they are not mounted', { settledBy: ['kubernetes.kubeadm.scheduler.extraVolumes'] }),
  kube_feature_gates: { to: commonGates },
  ...Object.fromEntries(COMPONENTS.map((component) => [GATES[component], asFlag(component, 'feature-gates')])),
  kubeadm_feature_gates: { to: (data) => entriesOf('kubernetes.kubeadm.featureGates', gatesOf(data)) },
  kubeadm_ignore_preflight_errors: {
    to: (data) =>
      listOf(data).includes('all') ? undefined : [entry('kubernetes.ignorePreflightErrors', listOf(data))],
    instead: 'each check that is to be ignored must be named',
    settledBy: ['kubernetes.ignorePreflightErrors'],
  },
  kubeadm_patches: lacks('no patches are applied; most can be written under provision.kubernetes.kubeadm', {
    // Older inventories have a mapping with a switch here.
    when: (read) => !isOff(valueAt(read('kubeadm_patches', 'as written'), ['enabled'])),
  }),
  ...allWith(
    { common: true },
    {
      cloud_provider: lacks('no cloud provider is set up'),
      external_cloud_provider: lacks('no cloud provider is set up'),
    },
  ),
};

const ETCD = allWith(
  { common: true },
  {
    etcd_data_dir: lacks('etcd keeps its data in /var/lib/etcd, where you can mount a disk', {
      usual: ['/var/lib/etcd'],
    }),
    etcd_quota_backend_bytes: asFlag('etcd.local', 'quota-backend-bytes', 2_147_483_648),
    etcd_max_request_bytes: asFlag('etcd.local', 'max-request-bytes', 1_572_864),
    etcd_compaction_retention: asFlag('etcd.local', 'auto-compaction-retention', 0),
    etcd_heartbeat_interval: asFlag('etcd.local', 'heartbeat-interval', 100),
    etcd_election_timeout: asFlag('etcd.local', 'election-timeout', 1000),
    etcd_snapshot_count: asFlag('etcd.local', 'snapshot-count'),
    etcd_metrics: asFlag('etcd.local', 'metrics', 'basic'),
    etcd_peer_client_auth: lacks("etcd's members always check each other's certificates", { usual: [true] }),
  },
);

export const CONTROL_PLANE: Rules = {
  // The first rule to give a flag wins, and in Kubespray these do.
  kube_kubeadm_apiserver_extra_args: asFlags('apiServer'),
  kube_kubeadm_controller_extra_args: asFlags('controllerManager'),
  kube_kubeadm_scheduler_extra_args: asFlags('scheduler'),
  ...ENDPOINT,
  ...OIDC,
  ...SECURITY,
  ...CERTIFICATES,
  ...TUNING,
  ...ETCD,
};
