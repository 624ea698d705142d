import { bundle } from './bundle.js';
import { cordon } from './cordon.js';
import { fleet } from './fleet.js';
import { grow } from './grow.js';
import { install } from './install.js';
import { help, validate } from './offline.js';
import { scale } from './scale.js';
import { unchanged } from './unchanged.js';

// Those without hosts come first, while the machine is idle.
export const CASES = { help, validate, scale, unchanged, install, grow, cordon, fleet, bundle };
