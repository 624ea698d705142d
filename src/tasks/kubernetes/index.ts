import type { Feature } from '../feature.js';
import { adoption } from './adoption.js';
import { clusterImages } from './artifacts.js';
import { firewall } from './firewall.js';
import { kubeadmInit } from './init.js';
import { kubeadmJoin } from './join.js';
import { kubelet } from './kubelet.js';
import { nodeAnswers, nodeReady } from './node-ready.js';
import { nodeSettings } from './node-settings.js';
import { prefetchImages } from './prefetch.js';
import { hasCluster, kubernetesSettings } from './settings.js';
import { clusterStatus } from './status.js';
import { userKubeconfig } from './user-kubeconfig.js';

export const kubernetes: Feature = {
  sections: [kubernetesSettings],
  tasks: [
    adoption,
    firewall,
    kubelet,
    prefetchImages,
    kubeadmInit,
    kubeadmJoin,
    nodeSettings,
    userKubeconfig,
    nodeReady,
    nodeAnswers,
  ],
  status: clusterStatus,
  artifacts: clusterImages,
  nextSteps: (inventory) =>
    hasCluster(inventory)
      ? [{ label: 'kubeconfig', text: `provision kubeconfig ${inventory.file} --output kubeconfig.yml` }]
      : [],
};
