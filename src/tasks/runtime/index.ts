import { images, type Feature } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { chosenPauseImage, containerd, pauseImagesOn } from './containerd.js';
import { docker } from './docker.js';

export const runtime: Feature = {
  sections: [runtimeSettings],
  guards: HOST_GUARDS,
  tasks: [containerd, docker],
  nodeImages: pauseImagesOn,
  artifacts: (inventory) => images(...[chosenPauseImage(inventory) ?? []].flat()),
};
