import type { Feature } from '../feature.js';
import { bridgeNetfilter } from './bridge-netfilter.js';
import { extraModules } from './extra-modules.js';
import { hostname } from './hostname.js';
import { hostsFile } from './hosts-file.js';
import { networkManager } from './network-manager.js';
import { rebootIfNeeded } from './reboot.js';
import { selinux } from './selinux.js';
import { osSettings } from './settings.js';
import { swap } from './swap.js';
import { timeSync } from './time-sync.js';

export const os: Feature = {
  sections: [osSettings],
  tasks: [hostname, hostsFile, selinux, bridgeNetfilter, swap, rebootIfNeeded, extraModules, networkManager, timeSync],
};
