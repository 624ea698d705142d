import type { Feature } from '../feature.js';
import { softwareArtifacts } from './artifacts.js';
import { conflictingPackages } from './conflicts.js';
import { oldRepositories } from './old-repositories.js';
import { osUpdate } from './os-update.js';
import { installPackages } from './packages.js';
import { repositories } from './repositories.js';

export const software: Feature = {
  tasks: [oldRepositories, repositories, conflictingPackages, osUpdate, installPackages],
  artifacts: softwareArtifacts,
};
