// What `hardening`, `audit` and their like put into the configs of kubeadm and the kubelet. It joins the user's overlays,
// so it is rolled out, tried and taken back as they are.
import { CA_CERTIFICATE } from '../../facts/kubeadm.js';
import { isMapping, mapLeaves, merge, nest, valueAt, type Mapping } from '../../inventory/data.js';
import type { Inventory } from '../../inventory/model.js';
import { API_SERVER_FILES, type Flag } from '../api-server-files.js';
import { auditOf, OWN_FILES, podSecurityOf } from '../settings/api-server.js';
import type { KubernetesSettings } from '../settings/kubernetes.js';
import { metricsSettings } from '../settings/metrics.js';

const AUDIT_FOLDER = '/var/log/kubernetes/audit';
export const AUDIT_LOG = `${AUDIT_FOLDER}/audit.log`;

/** With it, the API server talks only to kubelets whose certificates the cluster's CA has signed. */
export const KUBELET_CA_FLAG = 'kubelet-certificate-authority';

export const COMPONENTS = ['apiServer', 'controllerManager', 'scheduler'] as const;
export type Component = (typeof COMPONENTS)[number];

export const controlPlaneFile = (name: string): string => `${API_SERVER_FILES}/${name}`;

export interface ImpliedFlag extends Flag {
  readonly component: Component;
  /** The key of `kubernetes` that brings it. */
  readonly by: string;
}

export function impliedFlags(settings: KubernetesSettings): ImpliedFlag[] {
  const { oidc } = settings;
  const [audit, isHardened] = [auditOf(settings), settings.hardening === 'cis'];
  const of = (by: string, component: Component, flags: Partial<Record<string, string | number>>): ImpliedFlag[] =>
    Object.entries(flags).flatMap(([name, value]) => (value ? { by, component, name, value: String(value) } : []));
  return [
    audit &&
      of('audit', 'apiServer', {
        'audit-policy-file': controlPlaneFile(OWN_FILES.auditPolicy),
        'audit-log-path': AUDIT_LOG,
        'audit-log-maxage': audit.maxAge,
        'audit-log-maxbackup': audit.maxBackups,
        'audit-log-maxsize': audit.maxSize,
      }),
    podSecurityOf(settings) &&
      of('podSecurity', 'apiServer', { 'admission-control-config-file': controlPlaneFile(OWN_FILES.admission) }),
    // Flags, as the file that can replace them has another version in each release.
    oidc &&
      of('oidc', 'apiServer', {
        'oidc-issuer-url': oidc.issuer,
        'oidc-client-id': oidc.clientId,
        'oidc-username-claim': oidc.usernameClaim,
        'oidc-username-prefix': oidc.usernamePrefix,
        'oidc-groups-claim': oidc.groupsClaim,
        'oidc-groups-prefix': oidc.groupsClaim && oidc.groupsPrefix,
        'oidc-ca-file': oidc.ca && controlPlaneFile(OWN_FILES.issuerCa),
      }),
    isHardened &&
      of('hardening', 'apiServer', {
        [KUBELET_CA_FLAG]: CA_CERTIFICATE,
        'service-account-extend-token-expiration': 'false',
      }),
    isHardened && COMPONENTS.flatMap((component) => of('hardening', component, { profiling: 'false' })),
  ].flatMap((flags) => flags || []);
}

export function listIn(config: unknown, component: string, key: 'extraArgs' | 'extraVolumes'): Partial<Flag>[] {
  const listed = valueAt(config, [...component.split('.'), key]);
  return Array.isArray(listed) ? listed.filter(isMapping) : [];
}

/** The names in `kubernetes.files` that a component's flags give, alone or with their folder. */
export function filesNamedBy({ kubeadm, files }: KubernetesSettings, component: string): string[] {
  const values = listIn(kubeadm, component, 'extraArgs').map(({ value }) => value);
  return Object.keys(files).filter((name) => values.includes(name) || values.includes(controlPlaneFile(name)));
}

/** The scheduler's pod has none of the cluster's keys, and the folder holds one, so it gets only its own files. */
function impliedVolumes(settings: KubernetesSettings, component: Component): Mapping[] {
  const volume = (name: string, path: string, more: Mapping): Mapping => ({
    name,
    hostPath: path,
    mountPath: path,
    ...more,
  });
  if (component === 'scheduler') {
    return filesNamedBy(settings, component).map((name, index) =>
      volume(`provision-file-${index}`, controlPlaneFile(name), { readOnly: true, pathType: 'File' }),
    );
  }
  const hasLog = component === 'apiServer' && auditOf(settings);
  return hasLog ? [volume('provision-audit', AUDIT_FOLDER, { pathType: 'DirectoryOrCreate' })] : [];
}

export function kubeadmOverlay(settings: KubernetesSettings): Mapping {
  const withPaths = mapLeaves(settings.kubeadm, (leaf, path) => {
    const isFlag = path.at(-1) === 'value' && path.at(-3) === 'extraArgs';
    return isFlag && typeof leaf === 'string' && Object.hasOwn(settings.files, leaf) ? controlPlaneFile(leaf) : leaf;
  });
  const implied = impliedFlags(settings);
  return COMPONENTS.reduce((overlay, component) => {
    const adding = (key: 'extraArgs' | 'extraVolumes', items: readonly Mapping[]): unknown => {
      const own = listIn(overlay, component, key);
      const added = items.filter((item) => !own.some(({ name }) => name === item['name']));
      return added.length > 0 ? nest([component, key], [...own, ...added]) : undefined;
    };
    const flags = implied.flatMap((one) => (one.component === component ? { name: one.name, value: one.value } : []));
    return [adding('extraArgs', flags), adding('extraVolumes', impliedVolumes(settings, component))].reduce(
      merge,
      overlay,
    );
  }, withPaths) as Mapping;
}

/** Whether the kubelets serve with certificates from the cluster's CA, which provision then has to approve. */
export function wantsSignedKubelets(settings: KubernetesSettings, inventory: Inventory): boolean {
  return (
    settings.kubelet['serverTLSBootstrap'] === true || settings.hardening === 'cis' || !!inventory.get(metricsSettings)
  );
}

export function kubeletOverlay(settings: KubernetesSettings, inventory: Inventory): Mapping {
  return wantsSignedKubelets(settings, inventory)
    ? { ...settings.kubelet, serverTLSBootstrap: true }
    : settings.kubelet;
}
