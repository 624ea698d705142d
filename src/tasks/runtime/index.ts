import type { Feature } from '../feature.js';
import { containerd } from './containerd.js';
import { docker } from './docker.js';
import { runtimeSettings } from './settings.js';

export const runtime: Feature = { sections: [runtimeSettings], tasks: [containerd, docker] };
