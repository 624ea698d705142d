import { hostsWithRole, type Inventory } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import type { NextStep } from '../../feature.js';
import { kubernetesSettings } from '../../kubernetes/settings.js';

/** A NodePort answers on every node, so the virtual IP, or else the first control plane, stands for all. */
export function anyNodeAddress(inventory: Inventory): string {
  return inventory.get(kubernetesSettings).virtualIp ?? hostsWithRole(inventory, 'control-plane')[0]?.address ?? '';
}

export function loginUrl(nodePort: number, inventory: Inventory): string {
  return `https://${anyNodeAddress(inventory)}:${nodePort}/`;
}

export function loginSteps(label: string, nodePort: number, inventory: Inventory): NextStep[] {
  const command = sh`provision token ${inventory.file}`.source;
  return [{ label, text: `${loginUrl(nodePort, inventory)} (log in with: ${command})` }];
}
