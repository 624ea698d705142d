import { kubectl, readiness, type KubeNode } from '../facts/kubectl.js';
import { sh, type Script } from '../ssh/script.js';

// It is set in the same request as the cordon, so a run that dies leaves a cordon that the next knows as ours.
export const CORDONED = 'provision/cordoned';

export function setCordon(node: KubeNode, on: boolean): Script {
  const patch = { metadata: { annotations: { [CORDONED]: on ? 'true' : null } }, spec: { unschedulable: on || null } };
  return sh`${kubectl} patch node ${node.metadata.name} --type=merge -p ${JSON.stringify(patch)}`;
}

export function isCordonedByUs(node: KubeNode): boolean {
  return node.metadata.annotations?.[CORDONED] !== undefined;
}

export function takesPods(node: KubeNode): boolean {
  const repels = node.spec.taints?.some(({ effect }) => effect !== 'PreferNoSchedule');
  return readiness(node) === true && !node.spec.unschedulable && !repels;
}
