// Takes a release's packages into a bundle. apt's signatures are on the indexes, so those go in unchanged.
import { readFile } from 'node:fs/promises';
import type { Collector } from '../../../bundle/collector.js';
import { OCI_ARCHITECTURES, type BundledRepository } from '../../../bundle/contents.js';
import { InputError } from '../../../inventory/errors.js';
import { closure } from '../../offline/closure.js';
import type { Catalog, CatalogRequest, WantedPackage } from '../../offline/offline.js';
import { Pool } from '../../offline/pool.js';
import { debianName, makersVersion } from '../dpkg.js';
import { binaryKey } from '../keys.js';
import { debianRelease, systemName } from '../releases.js';
import { archivesFor, type Archive } from './archives.js';
import { controlText, entryOf, requestFor, type DebEntry } from './control.js';
import { indexesOf, innerPath, nameOf, type PackageIndex } from './indexes.js';
import { EXCERPT } from './layout.js';
import { DPKG_RULES } from './version.js';

interface Offered extends DebEntry {
  readonly index: PackageIndex;
}

/** What a server may have of the packages that are tied to the exact version of another. Compilers would be gigabytes. */
function mayBeInstalled({ name, control }: Offered): boolean {
  if (/-(dbg|dbgsym|doc|tests?|prof)$/.test(name)) return false;
  const isUsual =
    /^(libc6?-(bin|dev|dev-bin|l10n)$|locales$|lib(pam|nss)-|(lib)?(systemd|udev|curl|ssl)|libstdc\+\+6$)/.test(name);
  return isUsual || ['required', 'important', 'standard'].includes(control['Priority'] ?? '');
}

async function keysOf(collector: Collector, { keyUrl, keyFile, login }: Archive): Promise<BundledRepository['keys']> {
  const url = keyUrl ?? keyFile;
  if (url === undefined) return [];
  const bytes = keyUrl
    ? await collector.bytes(await collector.fetch({ url, login }))
    : await readFile(url).catch((error: Error) => {
        throw new InputError(`cannot read the signing key ${url}: ${error.message}`);
      });
  const key = binaryKey(bytes);
  if (!key) throw new InputError(`${url} is not an OpenPGP public key`);
  return [{ ...(await collector.add(key)), url }];
}

/** One for each component, so that a host is sent only the lists that its packages are in. */
async function repositoryOf(collector: Collector, index: PackageIndex, chosen: Offered[]): Promise<BundledRepository> {
  const { archive, component, files } = index;
  const { id, url, shownAs = url, suite, login } = archive;
  const packages = chosen.map(async ({ name, version, control }) => {
    const { Filename = '', SHA256: sha256, Size, Architecture: architecture = '' } = control;
    if (!sha256) throw new InputError(`${shownAs} gives no SHA-256 for ${name} ${version}`);
    const path = innerPath(Filename, archive);
    // Servers that are S3 buckets read a plus as a space, so apt encodes it too.
    const address = `${url}/${encodeURI(path).replaceAll('+', '%2B')}`;
    return {
      ...(await collector.fetch({ url: address, what: nameOf(archive, path), login, sha256, size: Number(Size) })),
      path,
      name,
      version,
      architecture,
    };
  });
  const [keys, excerpt, fetched] = await Promise.all([
    keysOf(collector, archive),
    collector.add(Buffer.from(controlText(chosen.map(({ control }) => control)))),
    Promise.all(packages),
  ]);
  return {
    id: archive.components.length > 1 ? `${id}-${component}` : id,
    url: shownAs,
    details: { suite, component },
    keys,
    metadata: [...files, { ...excerpt, path: EXCERPT }],
    packages: fetched,
  };
}

export async function aptCatalog(request: CatalogRequest): Promise<Catalog> {
  const { os, architecture, kubernetesMinor, collector } = request;
  const release = debianRelease(os);
  if (!release) throw new InputError(`${os.id}:${os.version} is not supported`);
  const archives = await archivesFor(release, request);
  const lists = await Promise.all(archives.map((one) => indexesOf(collector, one, OCI_ARCHITECTURES[architecture])));
  const indexes = lists.flat();
  const offered = indexes.flatMap((index) =>
    index.controls.map((control): Offered => ({ ...entryOf(control), index })),
  );
  const pool = new Pool(DPKG_RULES, offered);
  const own = ['ca-certificates', 'apparmor', ...(kubernetesMinor === undefined ? [] : release.nodePackages)];

  return {
    newest(wanted) {
      const [best] = pool.candidates(requestFor(wanted));
      return best && makersVersion(best.version);
    },
    async collect(packages) {
      const wanted = [...packages, ...own.map((name): WantedPackage => ({ name }))].map((one) => ({
        ...requestFor({ ...one, name: debianName(one.name) }),
        optional: one.optional,
      }));
      const { chosen, missing } = closure<Offered>({ rules: DPKG_RULES, offered, wanted, mayBeInstalled });
      if (missing.length > 0) {
        throw new InputError(
          `the repositories of ${release.title} on ${architecture} do not offer ${missing.join(', ')}`,
        );
      }
      const repositories = indexes.flatMap((index) => {
        const share = chosen.filter((entry) => entry.index === index);
        return share.length > 0 ? [repositoryOf(collector, index, share)] : [];
      });
      return { os: systemName(release), architecture, repositories: await Promise.all(repositories) };
    },
  };
}
