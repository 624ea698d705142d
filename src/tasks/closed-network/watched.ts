import { PROXY_ENVIRONMENT } from '../../facts/packages.js';
import { proxyDropIn } from './proxy.js';
import { CA_ANCHOR } from './trusted-ca.js';

/** What a runtime reads only as it starts, whether or not the inventory has a proxy or a CA today. */
export function networkFiles(unit: 'containerd' | 'docker'): string[] {
  return [PROXY_ENVIRONMENT, proxyDropIn(unit), CA_ANCHOR];
}
