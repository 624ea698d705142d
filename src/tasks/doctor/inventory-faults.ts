import { otherNameFault } from '../../cluster/cluster-name.js';
import { findContradictions } from '../../cluster/contradictions.js';
import type { ClusterExamination, Finding } from '../../cluster/diagnosis.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';

const CORRECT_IT = 'Correct the inventory first. The other findings go by what it says, so they may be wrong.';

export const inventoryFaults: ClusterExamination = {
  subject: 'the inventory',
  on: 'cluster',
  when: hasCluster,
  async examine(fleet) {
    const [misnamed, contradictions] = await Promise.all([otherNameFault(fleet), findContradictions(fleet)]);
    if (misnamed) return [{ area: 'inventory', summary: misnamed.message, advice: misnamed.hint ?? CORRECT_IT }];
    return contradictions.map((summary): Finding => ({ area: 'inventory', summary, advice: CORRECT_IT }));
  },
};
