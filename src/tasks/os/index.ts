import type { Feature } from '../feature.js';
import { bridgeNetfilter } from './bridge-netfilter.js';
import { hostname } from './hostname.js';
import { hostsFile } from './hosts-file.js';
import { selinux } from './selinux.js';
import { osSettings } from './settings.js';
import { swap } from './swap.js';

export const os: Feature = {
  sections: [osSettings],
  tasks: [hostname, hostsFile, selinux, bridgeNetfilter, swap],
};
