import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import type { Resource } from '../../engine/task.js';
import type { Offline } from '../offline/offline.js';
import type { InstallRequest } from '../platform.js';
import { netfilterModules } from './boot.js';
import { installProblems } from './install-check.js';
import { aptPackages, type Supply } from './packages.js';
import { DEBIAN_RELEASES, debianRelease, systemName } from './releases.js';

const nothing = (): Resource => () => Promise.resolve([]);

/** A worker's upgrade orders its packages only at its turn, so what the bundle lacks for that must be found here. */
async function bundledProblems(context: CheckContext, request: InstallRequest, supply: Supply): Promise<string[]> {
  const found = await installProblems(context, { ...request, tryRepositories: false, isOutOfReach: undefined });
  if (found.length > 0 || request.packages.length === 0) return found;
  try {
    await aptPackages({ packages: request.packages, unhold: true }, supply)(context);
    return [];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [[error.message, error.hint].filter(Boolean).join('. ')];
  }
}

export const aptOffline: Offline = {
  systems: DEBIAN_RELEASES.map(systemName).join(', '),
  systemOf(os) {
    const release = debianRelease(os);
    return release && systemName(release);
  },
  catalog: async (request) => (await import('./bundle/catalog.js')).aptCatalog(request),
  fromBundle(bundle) {
    const supply: Supply = async (...request) => (await import('./bundle/supply.js')).bundleSupply(bundle)(...request);
    return {
      packages: (spec) => aptPackages(spec, supply),
      netfilterModules: netfilterModules(supply),
      installProblems: (context, request) => bundledProblems(context, request, supply),
      repairRepositories: nothing,
      dockerRepository: nothing,
      kubernetesRepository: nothing,
      upgradeRepository: nothing,
    };
  },
};
