// What `status` would miss if it trusted the API, which keeps calling a Node Ready while its controllers are down.
import type { Finding, HostExamination } from '../../cluster/diagnosis.js';
import type { StatusItem } from '../../cluster/feature.js';
import { collect } from '../../cluster/live.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { controlPlanePods } from './control-plane.js';
import { disks } from './disk.js';
import { isSetUp } from './hosts.js';
import { kubelet } from './kubelet.js';
import { missingParts } from './missing-parts.js';
import { containerd, docker } from './runtime.js';
import { failedItem } from './status-faults.js';

const ON_HOSTS: readonly HostExamination[] = [disks, containerd, docker, kubelet, controlPlanePods];

function itemOf({ area, host, summary, warning }: Finding, fleet: FleetReader): StatusItem {
  return { kind: area, name: host ?? fleet.inventory.name, state: warning ? 'warning' : 'failed', detail: summary };
}

/** Only what is wrong is listed. A host that is out of reach, or not set up, has an item already. */
export function faultItems(fleet: FleetReader): Promise<StatusItem[]> {
  const looks = fleet.selected.flatMap((host) =>
    ON_HOSTS.filter(({ on }) => on(host, fleet.inventory)).map(({ subject, examine }) => ({
      name: `${subject} on ${host.name}`,
      look: async () => ((await isSetUp(fleet.on(host))) ? examine({ ...fleet, ...fleet.on(host) }) : []),
    })),
  );
  return collect([...looks, { name: 'the pod network', look: () => missingParts(fleet) }], async ({ name, look }) => {
    try {
      return ((await ifReachable(look())) ?? []).map((finding) => itemOf(finding, fleet));
    } catch (error) {
      return [failedItem('check', name, error)];
    }
  });
}
