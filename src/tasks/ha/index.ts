import type { Feature } from '../feature.js';
import { controlPlaneJoin } from './control-plane-join.js';

export const highAvailability: Feature = { tasks: [controlPlaneJoin] };
