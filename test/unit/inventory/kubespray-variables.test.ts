// A variable of Kubespray's that shapes the cluster is translated or refused.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Refusal } from '../../../src/engine/errors.js';
import { plan } from '../../../src/engine/plan.js';
import { describeProblem } from '../../../src/inventory/errors.js';
import { describeInventory } from '../../../src/inventory/load.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { builtInPlaybook } from '../../../src/playbook/load.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { sections } from '../../../src/tasks/features.js';
import { bare, cluster, controlPlaneOf, fakeHosts } from '../../support/fake-host.js';
import { cli, inFolderWith } from '../cli/support.js';
import { load } from './support.js';

const HOSTS = '[kube_control_plane]\nnode1 ip=192.0.2.1\n[kube_node]\nnode2 ip=192.0.2.2\n';
const read = (vars: string, more = {}) =>
  load({ hosts: HOSTS, 'group_vars/k8s_cluster.yml': vars, ...more }, { sections });
const settingsOf = async (vars: string, more = {}) => describeInventory(await read(vars, more), sections);
const unmetIn = async (vars: string, more = {}) =>
  (await read(vars, more)).kubespray!.unmet.map((one) => describeProblem(one).replace(/^\S*inventory-\w+\//, ''));
const flags = (component: string, given: Record<string, string>) => ({
  kubeadm: { [component]: { extraArgs: Object.entries(given).map(([name, value]) => ({ name, value })) } },
});

const OIDC = 'kube_oidc_auth: true\nkube_oidc_url: https://id.example\nkube_oidc_client_id: k8s';

describe('a variable with an equivalent', () => {
  test.each([
    ['kube_encrypt_secret_data: "false"', { kubernetes: { encryptSecrets: false } }],
    ['auto_renew_certificates: false', { kubernetes: { renewCertificates: false } }],
    ['enable_network_policy: no', { addons: { networkPolicy: false } }],
    ['dashboard_enabled: "false"', { addons: { dashboard: false } }],
    ['preinstall_selinux_state: enforcing', { os: { selinux: 'enforcing' } }],
    [
      'kube_proxy_mode: ipvs\nkube_proxy_strict_arp: yes',
      { kubernetes: { kubeProxy: { mode: 'ipvs', ipvs: { strictARP: true } } } },
    ],
    [
      'cluster_name: shop.local\ndns_domain: "{{ cluster_name }}"',
      { kubernetes: { kubeadm: { networking: { dnsDomain: 'shop.local' } } } },
    ],
    ['cluster_name: shop.local', { kubernetes: { kubeadm: { networking: { dnsDomain: 'shop.local' } } } }],
    [
      'loadbalancer_apiserver: { address: 192.0.2.9, port: 8383 }\napiserver_loadbalancer_domain_name: lb.example\nsupplementary_addresses_in_ssl_keys: [192.0.2.8]',
      { kubernetes: { endpoint: '192.0.2.9:8383', certificateNames: ['lb.example', '192.0.2.8'] } },
    ],
    [
      'kube_vip_enabled: true\nkube_vip_controlplane_enabled: true\nkube_vip_address: 192.0.2.9',
      { kubernetes: { virtualIp: '192.0.2.9' } },
    ],
    [
      'kube_oidc_auth: true\nkube_oidc_url: https://id.example\nkube_oidc_client_id: k8s',
      { kubernetes: { oidc: { issuer: 'https://id.example', clientId: 'k8s', usernamePrefix: '', groupsPrefix: '' } } },
    ],
    [
      `${OIDC}\nkube_oidc_username_claim: email\nkube_oidc_groups_claim: teams\nkube_oidc_groups_prefix: "id:"`,
      { kubernetes: { oidc: { usernameClaim: 'email', groupsClaim: 'teams', groupsPrefix: 'id:' } } },
    ],
    ['kubernetes_audit: true\naudit_log_maxage: "90"', { kubernetes: { audit: { maxAge: 90, maxBackups: 10 } } }],
    ['kube_pod_security_use_default: true', { kubernetes: { podSecurity: { level: 'baseline', exempt: [] } } }],
    [
      'kube_apiserver_admission_control_config_file: true\nkube_pod_security_use_default: true\nkube_pod_security_default_enforce: restricted\nkube_pod_security_exemptions_namespaces: [ci]',
      { kubernetes: { podSecurity: { level: 'restricted', exempt: ['ci'] } } },
    ],
    ['kubelet_rotate_server_certificates: "true"', { kubernetes: { kubelet: { serverTLSBootstrap: true } } }],
    ['metrics_server_enabled: true', { addons: { metrics: expect.any(Object) } }],
    [
      'local_path_provisioner_enabled: true\nlocal_path_provisioner_claim_root: /data/\nlocal_path_provisioner_is_default_storageclass: "false"',
      { addons: { storage: { path: '/data', default: false } } },
    ],
    [
      'containerd_registry_auth: [{ registry: "r.example:5000", username: ci, password: hush }]',
      { registries: { 'r.example:5000': { username: 'ci', password: '********' } } },
    ],
    [
      'kube_apiserver_enable_admission_plugins: [AlwaysPullImages]',
      { kubernetes: flags('apiServer', { 'enable-admission-plugins': 'NodeRestriction,AlwaysPullImages' }) },
    ],
    [
      'kube_feature_gates: [A=true]\nkubelet_feature_gates: [B=false]',
      { kubernetes: { ...flags('scheduler', { 'feature-gates': 'A=true' }), kubelet: { featureGates: { B: false } } } },
    ],
    [
      'kubelet_max_pods: "200"\nkube_pid_reserved: 1000\neviction_hard: { memory.available: 1Gi }',
      {
        kubernetes: {
          kubelet: { maxPods: 200, kubeReserved: { pid: '1000' }, evictionHard: { 'memory.available': '1Gi' } },
        },
      },
    ],
    [
      'metallb_enabled: true\nmetallb_config: { address_pools: { one: { ip_range: [192.0.2.16/28] } } }',
      { addons: { metallb: { addresses: ['192.0.2.16/28'] } } },
    ],
    [
      'http_proxy: http://me:s%40cret@proxy:3128/\nno_proxy: a, .b',
      { proxy: { url: 'http://proxy:3128', username: 'me', password: '********', noProxy: ['a', '.b'] } },
    ],
    [
      'registry_host: mirror.example\nkube_image_repo: "{{ registry_host }}/k8s"',
      { mirrors: { registries: { 'registry.k8s.io': { url: 'https://mirror.example/k8s' } } } },
    ],
  ])('is translated, without a word: %j', async (vars, expected) => {
    expect(await settingsOf(vars)).toMatchObject(expected);
    expect((await read(vars)).warnings).toEqual([]);
  });

  test('counts as named, which an adopted cluster needs', async () => {
    const [named, silent] = [await read('kube_encrypt_secret_data: true'), await read('')];
    expect([named, silent].map((one) => one.names('kubernetes.encryptSecrets'))).toEqual([true, false]);
  });

  test('gives way to `provision`, whose flags stand beside the translated ones', async () => {
    const own = { kubernetes: { ...flags('apiServer', { 'event-ttl': '3h' }), kubeProxy: { mode: 'nftables' } } };
    const vars = `kube_proxy_mode: ipvs\nevent_ttl_duration: 2h\nkube_profiling: false\nprovision: ${JSON.stringify(own)}`;
    expect((await settingsOf(vars)).kubernetes).toMatchObject({
      ...flags('apiServer', { 'event-ttl': '3h', profiling: 'false' }),
      kubeProxy: { mode: 'nftables' },
    });
  });

  test('is blamed for a bad value, at its line', async () => {
    await expect(read('\npreinstall_selinux_state: lax')).rejects.toThrow(
      /k8s_cluster.yml:2:1: preinstall_selinux_state: /,
    );
  });

  test('whose password cannot be read stops a run, which would otherwise take the login off the nodes', async () => {
    const inventory = await read(
      `containerd_registry_auth: [{ registry: r.example, username: ci, password: "{{ lookup('env', 'NOT_SET') }}" }]`,
    );
    await expect(resolveSecrets(inventory, ['registries'])).rejects.toThrow(
      /k8s_cluster.yml:1:1: .*NOT_SET is not set/,
    );
  });

  test('is carried over by `init --from-ansible`, with no password in the file', async () => {
    const vars = 'cluster_name=shop.local\ndashboard_enabled=false\nhttp_proxy=http://me:hush-hush@proxy:3128';
    inFolderWith({ hosts: `${HOSTS}[all:vars]\n${vars}\nkubernetes_audit_webhook=true` });
    expect((await cli(['init', '--from-ansible', 'hosts', '--offline'])).code).toBe(0);
    expect(readFileSync('inventory.yml', 'utf8')).toMatch(/^# .* WITHOUT .*kubernetes_audit_webhook/m);
    expect(parse(readFileSync('inventory.yml', 'utf8'))).toMatchObject({
      kubernetes: { kubeadm: { networking: { dnsDomain: 'shop.local' } } },
      addons: { dashboard: false },
      proxy: { username: 'me', password: { env: 'PROXY_PASSWORD' } },
    });
  });
});

test('values that make no difference pass in silence, and change nothing', async () => {
  const vars = `
kube_api_anonymous_auth: true
kubernetes_audit: "False"
kube_apiserver_port: 6443
kube_proxy_mode: iptables
kube_proxy_nodeport_addresses: "{% if kube_proxy_nodeport_addresses_cidr is defined %}x{% endif %}"
kube_apiserver_ip: "{{ kube_service_addresses | ipaddr(1) }}"
kube_override_hostname: "{{ inventory_hostname }}"
kube_oidc_url: https://unused.example
kube_cert_dir: /etc/kubernetes/ssl
cluster_name: cluster.local
kube_network_plugin: Flannel
calico_pool_blocksize: 26
etcd_deployment_type: host
kubeadm_patches: { enabled: false, source_dir: patches }
metallb_enabled: no
metallb_ip_range: [192.0.2.16/28]
kube_namespace_of_my_own: shop`;
  expect((await read(vars)).warnings).toEqual([]);
  expect({ ...(await settingsOf(vars)), hosts: [] }).toEqual({ ...(await settingsOf('')), hosts: [] });
});

test("a common name is the owner's own in an inventory that is not Kubespray's", async () => {
  const inventory = await load({ hosts: '[masters]\na\n[all:vars]\ncluster_name=prod\netcd_role=x' }, { sections });
  expect(inventory.kubespray).toMatchObject({ settings: [], unmet: [] });
});

describe('a variable without an equivalent', () => {
  const ignoring = (name: string) => `ignoreVariables: [${name}]`;

  test.each([
    ['kube_network_plugin: calico', 'set provision.addons.flannel', 'addons: { flannel: true }'],
    ['kube_network_plugin: cni', 'set provision.addons.flannel', 'addons: { flannel: false }'],
    ['calico_ipip_mode: Always', 'set provision.addons.flannel', 'addons: { flannel: false }'],
    [
      'kubernetes_audit_webhook: true',
      'extraArgs with the flag audit-webhook-config-file',
      `kubernetes: ${JSON.stringify(flags('apiServer', { 'audit-webhook-config-file': '/p' }))}`,
    ],
    [
      'kube_api_anonymous_auth: false',
      'add kube_api_anonymous_auth to provision.ignoreVariables',
      ignoring('kube_api_anonymous_auth'),
    ],
    ['container_manager: crio', 'with containerd', ignoring('container_manager')],
    ['kube_apiserver_port: 8443', 'port 6443', ignoring('kube_apiserver_port')],
    ['cert_manager_enabled: true', 'provision.addons.manifests', ignoring('cert_manager_enabled')],
    ['ingress_nginx_enabled: true', 'Traefik; set provision.addons.ingress', 'addons: { ingress: true }'],
    ['gateway_api_enabled: true', 'set provision.addons.ingress', 'addons: { ingress: false }'],
    [
      'kube_oidc_auth: true',
      'needs kube_oidc_url',
      'kubernetes: { oidc: { issuer: "https://a.example", clientId: a } }',
    ],
    [`${OIDC}\nkube_oidc_ca_file: /ca.pem`, "the issuer's CA", ignoring('kube_oidc_auth')],
    [
      'kubernetes_audit: true\naudit_policy_custom_rules: "- level: None"',
      'a policy file',
      'kubernetes: { audit: true }',
    ],
    ['kubernetes_audit: true\naudit_log_path: "-"', 'is a file', 'kubernetes: { audit: false }'],
    [
      'kube_pod_security_use_default: true\nkube_pod_security_exemptions_usernames: [me]',
      'only namespaces',
      'kubernetes: { podSecurity: baseline }',
    ],
    [
      'local_path_provisioner_enabled: true\nlocal_path_provisioner_reclaim_policy: Retain',
      'deleted with its claim',
      'addons: { storage: true }',
    ],
    [
      'containerd_registry_auth: [{ registry: r.example, auth: abc }]',
      'a username and a password',
      ignoring('containerd_registry_auth'),
    ],
    ['metallb_enabled: true', 'set provision.addons.metallb', 'addons: { metallb: false }'],
    ['kubelet_systemd_hardening: true', 'does not translate it', ignoring('kubelet_systemd_hardening')],
    [
      'cluster_name: "{{ site | hash }}.local"',
      'cannot be evaluated',
      'kubernetes: { kubeadm: { networking: { dnsDomain: a.local } } }',
    ],
    ['access_ip: 203.0.113.1', 'reach each other at "ip"', ignoring('access_ip')],
  ])('is named at its line until the owner has chosen: %s', async (line, words, choice) => {
    const name = line.split(':')[0];
    expect(await unmetIn(`\n${line}`)).toEqual([
      expect.stringMatching(`^group_vars/k8s_cluster.yml:2:1: ${name}: .*${words}`),
    ]);
    expect((await read(line)).warnings).toHaveLength(1);
    expect(await unmetIn(`${line}\nprovision: { ${choice} }`)).toEqual([]);
  });

  test('is not settled by a choice about something else', async () => {
    const vars = `kubernetes_audit_webhook: true\nprovision: { kubernetes: ${JSON.stringify(flags('apiServer', { v: '2' }))} }`;
    expect(await unmetIn(vars)).toHaveLength(1);
  });

  test('is also one that only some nodes have, as provision sets all alike', async () => {
    expect(await unmetIn('', { 'host_vars/node2.yml': 'kubelet_max_pods: 200' })).toEqual([
      expect.stringContaining('node1 has another'),
    ]);
    expect(await unmetIn('', { 'host_vars/node1.yml': 'event_ttl_duration: 2h' })).toEqual([]);
  });
});

describe('a plan', () => {
  /** The fake hosts have an inventory of their own, which takes over what these variables come to. */
  async function planned(host, vars: string, options = {}) {
    const { kubespray } = await read(vars);
    const given = (await settingsOf(vars)).kubernetes;
    const { endpoint, kubeadm, kubeProxy } = given;
    const warnings: string[] = [];
    return fakeHosts({ host }, { kubernetes: { endpoint, kubeadm, kubeProxy } }).withFleet(async (fleet) => {
      fleet.warn = (message) => void warnings.push(message);
      const inventory = Object.assign(fleet.reader.inventory, { kubespray });
      const plays = selectPlays(await builtInPlaybook('cluster', inventory), inventory, options);
      const steps = await plan(fleet, plays, () => true);
      const refusals = steps.flatMap(({ error }) => (error instanceof Refusal ? error.message : []));
      const changes = steps.flatMap(({ changes }) =>
        changes.flatMap(({ passive, summary }) => (passive ? [] : summary)),
      );
      return { refusals: [...new Set(refusals)], changes, warnings };
    });
  }
  const UNMET = 'kube_network_plugin: calico\nkubernetes_audit_webhook: true';

  test.each([[[]], [['always']]])(
    'of a new cluster is refused, with all that is unmet (skipping %j)',
    async (skipTags) => {
      const { refusals } = await planned(bare(), UNMET, { skipTags });
      expect(refusals).toEqual([expect.stringMatching(/^2 problems:\n.*kube_network_plugin.*\n.*kubernetes_audit/)]);
    },
  );

  test('of a new cluster passes once the owner has chosen', async () => {
    const choices = 'provision: { addons: { flannel: true }, ignoreVariables: kubernetes_audit_webhook }';
    expect((await planned(bare(), `${UNMET}\n${choices}`)).refusals).toEqual([]);
  });

  test('of a live cluster keeps what cannot change, and says so', async () => {
    const fixed = 'cluster_name: shop.local\nkube_proxy_mode: ipvs\nkube_network_node_prefix: 25';
    const before = await planned(controlPlaneOf(cluster()), '');
    const { refusals, changes, warnings } = await planned(controlPlaneOf(cluster()), `${UNMET}\n${fixed}`);
    expect({ refusals, changes }).toEqual({ refusals: [], changes: before.changes });
    expect(warnings.map((text) => text.split(' counts only for a new')[0]).sort()).toEqual([
      'cluster_name',
      'kube_network_node_prefix',
      'kube_proxy_mode',
    ]);
  });

  test("of a live cluster keeps its API's port, and its nodes stay with it", async () => {
    const { refusals, changes, warnings } = await planned(
      controlPlaneOf(cluster()),
      'loadbalancer_apiserver: { address: 192.0.2.9, port: 8383 }',
    );
    expect(refusals).toEqual([]);
    expect(changes.join()).not.toContain('/etc/hosts');
    expect(warnings).toEqual([expect.stringContaining('loadbalancer_apiserver counts only for a new cluster')]);
  });

  test('of a live cluster takes what can change', async () => {
    const { changes } = await planned(controlPlaneOf(cluster()), 'event_ttl_duration: 2h');
    expect(changes).toContain('change kubeadm.apiServer.extraArgs.event-ttl');
  });
});

test('`validate --json` masks the variables that are named like credentials', async () => {
  const vars =
    'rh_subscription_password: hush-1\ncontainerd_registry_auth: [{ registry: r, password: hush-2 }]\nmotd: hello';
  const printed = JSON.stringify(await settingsOf(vars));
  expect(printed).not.toContain('hush');
  expect(printed).toContain('"motd":"hello"');
});
