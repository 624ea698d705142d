import type { Resource } from '../../engine/task.js';
import type { NamedText } from '../../facts/files.js';
import { osRelease } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';
import { isRewritten, lazily } from '../../resources/compose.js';
import { editLines, MANAGED_NOTE } from '../../resources/file.js';
import type { RepositoryOptions } from '../platform.js';
import { debianRelease } from './releases.js';
import { aptSource, readAhead, sourcePath } from './source.js';
import { sourceFiles, sourcesIn, withoutSources, type Source } from './sources.js';
import { DOCKER, dockerSource, KUBERNETES, kubernetesSource, type Vendor, type VendorSource } from './vendors.js';

/** Google's server still has its cloud SDK under the URL that Kubernetes had, so there the suite decides. */
function isDead(uri: string, { fields }: Source): boolean {
  if (/\/\/apt\.(kubernetes\.io|dockerproject\.org)\b/.test(uri)) return true;
  return uri.includes('//packages.cloud.google.com/apt') && /^kubernetes-\S+$/.test(fields['suites'] ?? '');
}

/** An entry for the same repository with another Signed-By stops all of apt, and one for another minor lets in others. */
function isRival(uri: string, vendor: Vendor, { mirrors }: RepositoryOptions): boolean {
  const mirror = mirrors.deb[vendor.id]?.url.replace(/^https?/, '');
  const atMirror =
    mirror !== undefined &&
    uri.replace(/\/\/[^/]*@/, '//').includes(`${mirror}/${vendor === DOCKER ? 'linux/' : 'core'}`);
  return atMirror || vendor.upstream.test(uri);
}

/** An edit for each file that has a dead source, or a rival of these vendors'. Their own files are replaced whole. */
function repairs(files: readonly NamedText[], vendors: readonly Vendor[], options: RepositoryOptions): Repair[] {
  const replaced = vendors.map(({ id }) => sourcePath(id));
  return files.flatMap(({ path, text }) => {
    const edit = (lines: readonly string[]): string[] =>
      withoutSources(
        path,
        lines,
        (uri, source) => isDead(uri, source) || vendors.some((one) => isRival(uri, one, options)),
      );
    if (replaced.includes(path) || edit(text.split('\n')).join('\n') === text) return [];
    return { path, resource: editLines({ path, hideDiff: true }, edit) };
  });
}

interface Repair {
  readonly path: string;
  readonly resource: Resource;
}

export function repairSources(options: RepositoryOptions): Resource {
  return lazily(async ({ read, host }) => {
    const vendors = options.keepTheirs ? [] : [DOCKER, ...(isNode(host) ? [KUBERNETES] : [])];
    return repairs(await read(sourceFiles), vendors, options).map(({ resource }) => resource);
  });
}

/** The owner's files that have a live source of this vendor's, perhaps on a mirror that the inventory does not name. */
function theirFiles(files: readonly NamedText[], { id, upstream, layout }: Vendor): NamedText[] {
  return files.filter(({ path, text }) => {
    const isNamed = new RegExp(`/${id}(-ce)?\\.(list|sources)$`).test(path);
    const isVendors = (uri: string, { fields }: Source): boolean =>
      isNamed ||
      upstream.test(uri) ||
      layout.test(uri) ||
      (id === 'docker' && uri.includes('/linux/') && fields['components']?.trim() === 'stable');
    const sources = text.includes(MANAGED_NOTE) ? [] : sourcesIn({ path, text });
    return sources.some((source) => source.uris.some((uri) => isVendors(uri, source) && !isDead(uri, source)));
  });
}

/** Docker's or Kubernetes' source. `edit` is for the lines of an owner's file that is kept. */
function managedSource(source: VendorSource, options: RepositoryOptions, edit?: (line: string) => string): Resource {
  const { vendor, uri, suite, components, key } = source;
  return lazily(async (context) => {
    const [files] = await Promise.all([context.read(sourceFiles), readAhead(context, { id: vendor.id, key })]);
    const theirs = options.keepTheirs ? theirFiles(files, vendor) : [];
    if (theirs.length > 0) {
      return theirs.map(({ path }) => edit && editLines({ path, hideDiff: true }, (lines) => lines.map(edit)));
    }
    // Under --tags, no earlier task may have made way.
    const due = repairs(files, [vendor], options);
    const mended = await Promise.all(due.map(({ path }) => isRewritten(context, path)));
    const { username, password } = options.mirrors.deb[vendor.id] ?? {};
    const login = username && password ? { username, password: password.reveal() } : undefined;
    const fields = { Suites: suite, Components: components.join(' ') };
    return [
      ...due.map(({ resource }, index) => !mended[index] && resource),
      aptSource({ id: vendor.id, uri, fields, key, login }),
    ];
  });
}

export function dockerRepository(options: RepositoryOptions): Resource {
  return lazily(async ({ read }) => {
    const release = debianRelease(await read(osRelease));
    return [release && managedSource(dockerSource(release, options.mirrors.deb.docker), options)];
  });
}

export function kubernetesRepository(minor: number, options: RepositoryOptions): Resource {
  return managedSource(kubernetesSource(minor, options.mirrors.deb.kubernetes), options);
}

export function upgradeRepository(minor: number, options: RepositoryOptions): Resource {
  const withMinor = (line: string): string =>
    line.startsWith('#') ? line : line.replace(/(\/core(?::|%3a)?\/stable(?::|%3a)?\/v1\.)\d+\//gi, `$1${minor}/`);
  return managedSource(kubernetesSource(minor, options.mirrors.deb.kubernetes), options, withMinor);
}
