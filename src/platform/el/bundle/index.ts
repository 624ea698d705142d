import type { Bundle } from '../../../bundle/reader.js';
import type { CheckContext } from '../../../engine/context.js';
import { group } from '../../../resources/compose.js';
import type { Offline } from '../../offline/offline.js';
import type { InstallRequest, Platform } from '../../platform.js';
import { netfilterModules } from '../boot.js';
import { dnfPackages, type Installer } from '../dnf.js';
import { settingsProblems } from '../install-check.js';
import { elRelease } from '../releases.js';
import { systemName } from './system.js';

/** An upgrade reaches its packages only after other changes, so they are looked for here, before any. */
async function installProblems(context: CheckContext, bundle: Bundle, request: InstallRequest): Promise<string[]> {
  const found = await settingsProblems(context, request);
  if (request.packages.length === 0) return found;
  const { shareOf } = await import('./share.js');
  const share = await shareOf(context, bundle, { packages: request.packages, unhold: true });
  return 'problem' in share ? [...found, `${share.problem}. ${share.hint}`] : found;
}

/**
 * No repository file is written or mended. One that names a server out of reach would fail the owner's own dnf, and
 * without Docker's and Kubernetes' repositories no update can move their packages.
 */
function fromBundle(bundle: Bundle): Partial<Platform> {
  const installer: Installer = async (context, step) =>
    (await import('./install.js')).bundledStep(context, bundle, step);
  const nothing = (): ReturnType<typeof group> => group([]);
  return {
    packages: (spec, installed) => dnfPackages(spec, installed, installer),
    installProblems: (context, request) => installProblems(context, bundle, request),
    netfilterModules: netfilterModules(installer),
    repairRepositories: nothing,
    dockerRepository: nothing,
    kubernetesRepository: nothing,
    upgradeRepository: nothing,
  };
}

export const offline: Offline = {
  systems: 'centos:7 to centos:10, and rocky, almalinux, rhel or ol with :8 to :10',
  systemOf: (os) => elRelease(os) && systemName(os),
  catalog: async (request) => (await import('./catalog.js')).catalog(request),
  fromBundle,
  forImage: async (bundle, os, names) => (await import('./install.js')).imageInstall(bundle, os, names),
};
