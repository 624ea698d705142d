import { pointedAtApi } from '../../cluster/api-name.js';
import { etcdHealth } from '../../cluster/etcd/health.js';
import { freeEtcdSpace } from '../../cluster/etcd/space.js';
import type { Feature } from '../../cluster/feature.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { task } from '../../engine/task.js';
import { change } from '../../resources/compose.js';
import { controlPlaneJoin } from './control-plane-join.js';
import { availabilityExaminations, availabilityFiles } from './diagnosis.js';
import { ENDPOINT_GUARDS, endpointProblems } from './preflight.js';
import { splitGuard } from './split-guard.js';
import { availabilityStatus, controlPlaneFaults } from './status.js';
import { leaveVirtualIp, oldVirtualIp, resetVirtualIp, virtualIp, VRRP } from './virtual-ip.js';

const apiName = task('api-endpoint', "Point the API's name at the control planes", pointedAtApi, ENDPOINT_GUARDS);

const etcdSpace = task('etcd-space', 'Keep etcd within its quota', async (context) => [
  (await etcdHealth(context))?.alarm === 'NOSPACE' && change(freeEtcdSpace),
]);

export const highAvailability: Feature = {
  tasks: [
    splitGuard,
    { ...virtualIp, guards: ENDPOINT_GUARDS },
    apiName,
    oldVirtualIp,
    leaveVirtualIp,
    etcdSpace,
    controlPlaneJoin,
  ],
  ports: [VRRP],
  preflight: [endpointProblems, controlPlaneFaults],
  cleanUp: resetVirtualIp,
  status: availabilityStatus,
  examinations: availabilityExaminations,
  reportFiles: availabilityFiles,
  artifacts: (inventory) =>
    inventory.get(kubernetesSettings).virtualIp ? [{ kind: 'package', name: 'keepalived' }] : [],
};
