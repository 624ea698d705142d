import type { Feature } from '../feature.js';
import { osUpdate } from './os-update.js';
import { installPackages } from './packages.js';
import { repositories } from './repositories.js';

export const software: Feature = { tasks: [repositories, osUpdate, installPackages] };
