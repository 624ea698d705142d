import type { ClusterExamination } from '../../cluster/diagnosis.js';
import type { Feature } from '../../cluster/feature.js';
import { requireCluster } from '../../cluster/live.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import { certificates } from './certificates.js';
import { clock } from './clock.js';
import { apiServer, controlPlanePods } from './control-plane.js';
import { disks } from './disk.js';
import { apiName, hostSetUp } from './hosts.js';
import { inventoryFaults } from './inventory-faults.js';
import { kubelet } from './kubelet.js';
import { missingParts } from './missing-parts.js';
import { nodes } from './nodes.js';
import { pods } from './pods.js';
import { reportFiles } from './report/files.js';
import { containerd, docker } from './runtime.js';
import { faultItems } from './status.js';

const systemParts: ClusterExamination = {
  subject: "the cluster's own parts",
  on: 'cluster',
  when: hasCluster,
  examine: (fleet) => requireCluster(fleet).then(() => missingParts(fleet)),
};

export const doctor: Feature = {
  tasks: [],
  examinations: [
    ...[hostSetUp, disks, clock, containerd, docker, certificates, kubelet, apiName, controlPlanePods, apiServer],
    ...[inventoryFaults, nodes, systemParts, pods],
  ],
  reportFiles,
  status: faultItems,
};
