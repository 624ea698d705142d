import type { Feature } from '../feature.js';
import { clusterDns } from './cluster-dns/index.js';
import { dashboard } from './dashboard/index.js';
import { flannel } from './flannel/index.js';

export const addons: readonly Feature[] = [flannel, clusterDns, dashboard];
