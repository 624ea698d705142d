import type { Feature } from '../feature.js';
import { proxy } from './proxy.js';
import { registryMirrors } from './registries.js';
import { mirrorSettings, proxySettings } from './settings.js';
import { trustedCa } from './trusted-ca.js';

export const closedNetwork: Feature = {
  sections: [proxySettings, mirrorSettings],
  tasks: [proxy, trustedCa, registryMirrors],
};
