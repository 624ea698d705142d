// Overlays that contradict `hardening`, `audit` and their like are refused offline.
import type { Inventory } from '../../inventory/model.js';
import type { Findings } from '../../inventory/section.js';
import { CIS_FLAGS, CIS_SETTINGS } from '../cis.js';
import { SECTION_OF } from '../pod-programs.js';
import type { KubernetesSettings } from '../settings/kubernetes.js';
import { valueAt } from '../../inventory/data.js';
import { filesNamedBy, impliedFlags, listIn, wantsSignedKubelets } from './implied.js';

export function checkImplied(settings: KubernetesSettings, inventory: Inventory, findings: Findings): void {
  const refuse = (component: string, name: string, fault: (value: string) => string | false): void => {
    for (const [index, flag] of listIn(settings.kubeadm, component, 'extraArgs').entries()) {
      const message = flag.name === name && fault(String(flag.value));
      if (message) findings.error(['kubeadm', ...component.split('.'), 'extraArgs', index], message);
    }
  };
  for (const { component, name, value, by } of impliedFlags(settings))
    refuse(component, name, (written) => written !== value && `take ${name} out, as kubernetes.${by} sets it`);
  if (settings.oidc)
    refuse('apiServer', 'authentication-config', () => 'the API server takes either this file or kubernetes.oidc');

  const [forEtcd] = filesNamedBy(settings, 'etcd.local');
  if (forEtcd)
    findings.error(['files', forEtcd], 'etcd cannot read these files, as kubeadm gives its pod no further volume');

  if (settings.kubelet['serverTLSBootstrap'] === false && wantsSignedKubelets(settings, inventory)) {
    const by = settings.hardening === 'cis' ? 'kubernetes.hardening' : 'addons.metrics';
    findings.error(['kubelet', 'serverTLSBootstrap'], `${by} needs kubelet certificates that can be checked`);
  }
  if (settings.hardening !== 'cis') return;
  const breaks = (id: string): string => `this breaks item ${id} of the CIS benchmark, which \`hardening: cis\` meets`;
  // kubeadm puts Node and RBAC in front of any further authorization mode.
  for (const { id, pod, name, holds } of CIS_FLAGS.filter(({ id }) => !['1.2.7', '1.2.8'].includes(id)))
    refuse(SECTION_OF[pod].join('.'), name, (value) => !holds(value) && breaks(id));
  for (const { id, part, path, holds } of CIS_SETTINGS) {
    const value = valueAt(settings[part], path);
    if (value !== undefined && !holds(value)) findings.error([part, ...path], breaks(id));
  }
}
