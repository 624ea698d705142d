import { bundleOf } from '../bundle/settings.js';
import type { FleetReader, HostReader } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { osRelease, type OsRelease } from '../facts/system.js';
import { debian } from './debian/index.js';
import { usesDpkg } from './debian/releases.js';
import { aptRepo } from './debian/repo.js';
import { el } from './el/index.js';
import { repo as dnfRepo } from './el/repo.js';
import type { PackagesSpec, Platform, Release, RepoSpec, Versions } from './platform.js';

export type { Catalog, CatalogRequest, Offline, OsName, WantedPackage } from './offline/offline.js';
export { CENTOS_VAULT } from './el/repo-repairs.js';

/** A new OS family is one more folder beside el/, and one more entry here. */
export const PLATFORMS: readonly Platform[] = [el, debian];

export const SUPPORTED = PLATFORMS.map(({ supported }) => supported).join('; ');
export const PACKAGE_SETTINGS = PLATFORMS.map(({ settingsFiles }) => settingsFiles);
export const ARCHITECTURES = ['x86_64', 'aarch64'];

/** An OS that no family supports may still use a family's packages, as Fedora and Mint do, and playbooks work there. */
export function platformOf(os: OsRelease): Platform {
  return PLATFORMS.find((platform) => platform.release(os)) ?? (usesDpkg(os) ? debian : el);
}

/** Undefined for an OS that is not supported. */
export function releaseOf(os: OsRelease): Release | undefined {
  return platformOf(os).release(os);
}

export function hasEnded(os: OsRelease): boolean {
  return platformOf(os).hasEnded(os);
}

/** The host's family, as this run uses it: a bundle takes the place of its repositories. */
export async function hostPlatform(host: HostReader & FleetReader): Promise<Platform> {
  const [os, bundle] = await Promise.all([host.read(osRelease), bundleOf(host)]);
  const family = platformOf(os);
  return bundle ? { ...family, ...family.offline.fromBundle(bundle) } : family;
}

/** Empty on an unsupported OS with no known package manager, so that preflight can refuse it by name. */
export async function installedPackages(host: HostReader): Promise<Versions> {
  const { os, installed } = await packageList(host);
  if (!installed && releaseOf(os)) throw noPackageManager(os);
  return installed ?? new Map();
}

/** Packages that are installed, or not, in one transaction. */
export function packages(spec: PackagesSpec): Resource {
  return async (context) => {
    const [{ os, installed }, platform] = await Promise.all([packageList(context), hostPlatform(context)]);
    if (!installed) throw noPackageManager(os);
    return platform.packages(spec, installed)(context);
  };
}

/** A repository of the user's own, in the form that the host's package manager reads. */
export function repo(spec: RepoSpec): Resource {
  return async (context) => {
    // dnf's file is read beside os-release, so that choosing a family costs its hosts no round trip.
    const forDnf = dnfRepo(spec)(context);
    const [os] = await Promise.all([context.read(osRelease), Promise.allSettled([forDnf])]);
    if (usesDpkg(os)) return aptRepo(spec)(context);
    const options = Object.keys(spec.options ?? {}).filter((name) => name.includes('-'));
    const [key] = [...(['suites', 'components'] as const).filter((name) => spec[name]), ...options];
    if (key === undefined) return forDnf;
    throw new StepError(`the repository ${spec.id} does not fit this host, which uses dnf: \`${key}\` is for apt`, {
      hint: 'If it is meant for other hosts, give its task a `when`, or its play other `hosts`.',
    });
  };
}

/** Every family's list is asked for beside os-release, so that choosing one costs no round trip. */
async function packageList({ read }: HostReader): Promise<{ os: OsRelease; installed?: Versions }> {
  const lists = new Map(PLATFORMS.map((platform) => [platform, read(platform.installed)]));
  const [os] = await Promise.all([read(osRelease), Promise.allSettled(lists.values())]);
  return { os, installed: await lists.get(platformOf(os)) };
}

function noPackageManager({ prettyName }: OsRelease): StepError {
  return new StepError(`this ${prettyName} host has no package manager that provision can use`);
}
