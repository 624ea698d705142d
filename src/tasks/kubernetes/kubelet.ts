import { task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { service } from '../../resources/service.js';

// Until kubeadm gives it a config the kubelet only crashes, so on a new host it is enabled and no more.
export const kubelet = task('kubelet', 'Start the kubelet at boot', async ({ read }) => [
  service({ name: 'kubelet', enabled: true, state: (await read(membership)).joined ? 'running' : undefined }),
]);
