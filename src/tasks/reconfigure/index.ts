import type { Feature } from '../../cluster/feature.js';
import { clusterSettings } from './cluster-settings.js';
import { controlPlaneSettings } from './control-plane.js';
import { kubeletServing, kubeletSettings } from './kubelet.js';
import { recoverSettings } from './recover.js';

export const reconfigure: Feature = {
  tasks: [recoverSettings, kubeletServing, clusterSettings, controlPlaneSettings, kubeletSettings],
};
