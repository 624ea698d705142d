// Chooses and fetches the packages of one OS release for a bundle.
import type { BundledSystem } from '../../../bundle/contents.js';
import { InputError } from '../../../inventory/errors.js';
import { closure } from '../../offline/closure.js';
import { capabilitiesIn, type Resolution } from '../../offline/entry.js';
import type { Catalog, CatalogRequest, WantedPackage } from '../../offline/offline.js';
import { Pool } from '../../offline/pool.js';
import { HELD_KUBERNETES, HELD_RUNTIME } from '../../platform.js';
import { elRelease } from '../releases.js';
import { moduleFilter } from './modules.js';
import { entryOf, fileNameOf, requestFor, type RpmEntry } from './package.js';
import type { Listed } from './read-repodata.js';
import { Repository } from './repository.js';
import { pointRelease, sourcesOf, type Source } from './sources.js';
import { systemName } from './system.js';
import { parseEvr, rpmRules } from './version.js';

type Offer = RpmEntry<Listed>;

const KERNEL_MODULES = /^kernel(-uek)?-modules/;
const NETFILTER_MODULES = /^kernel(-uek)?-modules-extra(-netfilter)?$/;
const MOST_POINT_RELEASES = 11;

const FOR_DEVELOPERS = /-(devel|static|headers|docs?|tests?|source|debug\w*|benchtests)$|^(gcc|cpp|java)(-|$)|^perl$/;
const RARE_KERNELS = /^kernel-(uek-)?(debug|rt|64k|zfcpdump)|^kernel-uek64k/;
/** Db2's own installer asks for the 32-bit versions of these. */
const COMMON_32_BIT = ['glibc', 'libgcc', 'libstdc++'];

function mayBeInstalled({ header: { name, arch } }: Offer, image = false): boolean {
  if (image && /^glibc-(all-langpacks|langpack-(?!en$))/.test(name)) return false;
  return arch === 'i686' ? COMMON_32_BIT.includes(name) : !FOR_DEVELOPERS.test(name) && !RARE_KERNELS.test(name);
}

async function repositoriesOf(request: CatalogRequest, needsModules: boolean): Promise<Repository[]> {
  const { architecture, collector } = request;
  const architectures = ['noarch', architecture, ...(architecture === 'x86_64' ? ['i686'] : [])];
  const sources = (await sourcesOf(request)).filter(({ kind }) => needsModules || kind !== 'kernels');
  for (let minor = 0; needsModules && minor < MOST_POINT_RELEASES; minor++) {
    const source = pointRelease(request, minor);
    if (!source || !(await new Repository(source, collector).exists())) break;
    sources.push(source);
  }
  const load = (source: Source): Promise<Repository> =>
    new Repository(source, collector).load(({ name, arch }) => {
      if (source.kind === 'kernels' && !KERNEL_MODULES.test(name)) return false;
      return architectures.includes(arch) && (source.kind === 'vendor' || !isVendors(name));
    });
  return Promise.all(sources.map(load));
}

/** Oracle and EPEL have builds of their own under some of these names. */
const isVendors = (name: string): boolean => HELD_RUNTIME.includes(name) || HELD_KUBERNETES.includes(name);

/** Each package once, from the first repository that has it. */
function offersOf(repositories: readonly Repository[], isShown: (listed: Listed) => boolean): Offer[] {
  const offers = new Map<string, Offer>();
  for (const { source, packages } of repositories) {
    for (const listed of packages) {
      const id = fileNameOf(listed);
      if (offers.has(id) || (source.kind !== 'vendor' && !isShown(listed))) continue;
      // Docker recommends its own plugins. What the OS recommends would double the bundle, and nothing here needs it.
      if (source.kind !== 'vendor') listed.recommends = [];
      const entry = entryOf(listed);
      // A host has its kernel, so nothing brings another one with its firmware.
      const isKernels = entry.coexists || KERNEL_MODULES.test(listed.name);
      offers.set(id, { ...entry, ...(isKernels && { needs: [] }) });
    }
  }
  return [...offers.values()];
}

/**
 * Which kernel a host runs is not known here, so the bundle has the netfilter modules of each. Those need the other
 * modules, which are large and which most hosts have, so these come only for a repository's first and last kernel.
 */
function kernelModulesIn({ packages }: Repository): Listed[] {
  const ends = ['kernel-modules', 'kernel-uek-modules'].flatMap((name) =>
    packages
      .filter((listed) => listed.name === name)
      .sort((left, right) => rpmRules.compare(left.evr, right.evr))
      .filter((_, index, all) => index === 0 || index === all.length - 1),
  );
  return [...packages.filter(({ name }) => NETFILTER_MODULES.test(name)), ...ends];
}

function unlistedFiles(offered: readonly Offer[]): Set<string> {
  const listed = new Set(offered.flatMap(({ provides }) => provides.map(({ name }) => name)));
  const needed = offered.flatMap(({ needs }) => needs.flatMap(capabilitiesIn).map(({ name }) => name));
  return new Set(needed.filter((name) => name.startsWith('/') && !listed.has(name)));
}

export async function catalog(request: CatalogRequest): Promise<Catalog> {
  const { os, architecture, kubernetesMinor, image } = request;
  const release = image ? undefined : elRelease(os);
  const needsModules = release?.modulesAreExtra ?? false;
  const repositories = await repositoriesOf(request, needsModules);
  const isShown = moduleFilter(await Promise.all(repositories.map((repository) => repository.modules())));
  let offered = offersOf(repositories, isShown);

  const choose = (packages: readonly WantedPackage[]): Resolution<Offer> =>
    closure({
      rules: rpmRules,
      offered,
      wanted: packages.map((item) => ({ ...requestFor(item, offered), optional: item.optional })),
      mayBeInstalled: (offer) => mayBeInstalled(offer, image),
    });

  async function collect(asked: readonly WantedPackage[]): Promise<BundledSystem> {
    const forNodes = kubernetesMinor === undefined ? [] : (release?.nodePackages ?? []);
    const modules = needsModules ? repositories.flatMap(kernelModulesIn) : [];
    const wanted: WantedPackage[] = [...asked, ...[...forNodes, ...modules.map(fileNameOf)].map((name) => ({ name }))];
    let { chosen, missing } = choose(wanted);
    if (missing.some((lack) => lack.startsWith('/'))) {
      const paths = unlistedFiles(offered);
      await Promise.all(repositories.map((repository) => repository.addFiles(paths)));
      offered = offersOf(repositories, isShown);
      ({ chosen, missing } = choose(wanted));
    }
    const system = systemName(os, image);
    if (missing.length > 0) {
      const ids = repositories.map(({ source }) => source.id).join(', ');
      throw new InputError(`the repositories of ${system} on ${architecture} (${ids}) lack ${missing.join(', ')}`);
    }
    const taken = new Set(chosen.map(({ header }) => header));
    const bundled = repositories.flatMap((repository) => {
      const packages = repository.packages.filter((listed) => taken.has(listed));
      return packages.length > 0 ? [repository.bundled(packages)] : [];
    });
    return { os: system, architecture, repositories: await Promise.all(bundled) };
  }

  let pool: Pool<Offer> | undefined;
  return {
    collect,
    newest(wanted) {
      const [best] = (pool ??= new Pool(rpmRules, offered)).candidates(requestFor(wanted, [...pool.entries]));
      return best && parseEvr(best.version).version;
    },
  };
}
