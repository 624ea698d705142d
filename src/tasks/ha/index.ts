import type { Feature } from '../feature.js';
import { kubernetesSettings } from '../kubernetes/settings.js';
import { apiEndpointTask } from './api-endpoint.js';
import { controlPlaneJoin } from './control-plane-join.js';
import { haStatus } from './status.js';
import { oldVirtualIp, virtualIp } from './virtual-ip.js';

export const highAvailability: Feature = {
  tasks: [virtualIp, apiEndpointTask, oldVirtualIp, controlPlaneJoin],
  status: haStatus,
  artifacts: (inventory) =>
    inventory.get(kubernetesSettings).virtualIp ? [{ kind: 'package', name: 'keepalived' }] : [],
};
