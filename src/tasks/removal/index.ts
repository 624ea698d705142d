import { task } from '../../engine/task.js';
import type { Feature } from '../feature.js';
import { withoutVirtualIp } from '../ha/virtual-ip.js';
import { ownership } from './ownership.js';
import { deleteNode, drainNode, endpointHandover, removalCheck, removeEtcdMember } from './remove-node.js';
import { resetFirewall } from './reset-firewall.js';
import { resetNetwork } from './reset-network.js';
import { kubeadmReset, resetKubeconfig } from './reset-node.js';

const resetVirtualIp = task('reset-virtual-ip', 'Give up the virtual IP', () => [withoutVirtualIp]);

export const removal: Feature = {
  tasks: [
    ...[removalCheck, endpointHandover, drainNode, removeEtcdMember, deleteNode],
    ...[ownership, resetVirtualIp, resetKubeconfig, resetFirewall, kubeadmReset, resetNetwork],
  ],
};
