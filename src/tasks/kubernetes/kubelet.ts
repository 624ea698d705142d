import { task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { editLines } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { kubernetesSettings } from './settings.js';
import { clusterSpec } from './spec.js';
import { minorOf } from './versions.js';

/** From 1.35 on the kubelet dies of this flag, which old guides put into its arguments. */
export function withoutRemovedFlags(line: string): string {
  return line.trimStart().startsWith('#') ? line : line.replace(/ ?--pod-infra-container-image[= ][^\s"']+/g, '');
}

export const kubelet = task('kubelet', 'Start the kubelet at boot', async (context) => {
  const [{ joined }, spec] = await Promise.all([context.read(membership), clusterSpec(context)]);
  const version = context.inventory.get(kubernetesSettings).version ?? spec.version;
  return [
    minorOf(version) >= 35 && editLines({ path: '/etc/sysconfig/kubelet' }, (lines) => lines.map(withoutRemovedFlags)),
    // Until kubeadm gives it a config the kubelet only crashes, so on a new host it is enabled and no more.
    service({ name: 'kubelet', enabled: true, state: joined ? 'running' : undefined }),
  ];
});
