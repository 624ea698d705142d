// Fetches a repository's signed Release and the lists of packages that it vouches for.
import { posix } from 'node:path';
import type { Collector } from '../../../bundle/collector.js';
import type { BlobRef } from '../../../bundle/contents.js';
import { InputError } from '../../../inventory/errors.js';
import { decompressed } from '../../offline/decompress.js';
import type { Archive } from './archives.js';
import { controlsIn, type Control } from './control.js';

/** `path` starts at the repository's URL. */
export interface RepositoryFile extends BlobRef {
  readonly path: string;
}

export interface PackageIndex {
  readonly archive: Archive;
  /** Empty in a flat repository. */
  readonly component: string;
  /** InRelease, or Release and its signature, and then the list itself. */
  readonly files: readonly RepositoryFile[];
  readonly controls: readonly Control[];
}

/** A path from a repository, which must stay inside its folder on a host. */
export function innerPath(path: string, { url, shownAs = url }: Pick<Archive, 'url' | 'shownAs'>): string {
  const plain = posix.normalize(path);
  if (!/^(\/|\.\.(\/|$))/.test(plain)) return plain;
  throw new InputError(`${shownAs} names the file ${path}, which lies outside it`);
}

export function nameOf({ shownAs }: Archive, path: string): string | undefined {
  return shownAs && `${path} from ${shownAs}`;
}

async function signedRelease(collector: Collector, archive: Archive, folder: string): Promise<RepositoryFile[]> {
  for (const names of [['InRelease'], ['Release', 'Release.gpg']]) {
    const files = await Promise.all(
      names.map(async (name) => {
        const path = innerPath(`${folder}/${name}`, archive);
        const blob = await collector.fetchIfThere({
          url: `${archive.url}/${path}`,
          login: archive.login,
          what: nameOf(archive, path),
        });
        return blob ? [{ ...blob, path }] : [];
      }),
    );
    if (files.flat().length === names.length) return files.flat();
  }
  throw new InputError(`${archive.shownAs ?? archive.url} has no signed Release file for the suite ${archive.suite}`);
}

async function controlsOf(collector: Collector, file: RepositoryFile): Promise<Control[]> {
  const decoder = new TextDecoder();
  const controls: Control[] = [];
  let text = '';
  for await (const chunk of decompressed(file.path, collector.read(file))) {
    text += decoder.decode(chunk, { stream: true });
    const end = text.lastIndexOf('\n\n') + 1;
    for (const control of controlsIn(text.slice(0, end))) controls.push(control);
    text = text.slice(end);
  }
  return [...controls, ...controlsIn(text)];
}

export async function indexesOf(collector: Collector, archive: Archive, architecture: string): Promise<PackageIndex[]> {
  const { url, shownAs = url, suite, login } = archive;
  const isFlat = suite.endsWith('/');
  const folder = isFlat ? `./${suite}` : `dists/${suite}`;
  const signed = await signedRelease(collector, archive, folder);
  const release = signed[0] ? (await collector.bytes(signed[0])).toString() : '';
  const sums = [...release.matchAll(/^ ([0-9a-f]{64}) +(\d+) +(\S+)\s*$/gm)];

  const indexOf = async (component: string): Promise<PackageIndex> => {
    const name = isFlat ? 'Packages' : `${component}/binary-${architecture}/Packages`;
    // A Release also lists forms that are not served, such as Debian's plain one.
    for (const ending of ['.xz', '.gz', '.bz2', '.zst', '']) {
      const [, sha256, size] = sums.find(([, , , listed]) => listed === name + ending) ?? [];
      if (!sha256) continue;
      const path = innerPath(`${folder}/${name}${ending}`, archive);
      // By its hash, a list is the one that this Release means even while the mirror is being updated.
      const byHash = /^Acquire-By-Hash: yes/m.test(release) ? [`${posix.dirname(path)}/by-hash/SHA256/${sha256}`] : [];
      for (const place of [...byHash, path]) {
        const blob = await collector.fetchIfThere({
          url: `${url}/${place}`,
          what: nameOf(archive, path),
          login,
          sha256,
          size: Number(size),
        });
        if (!blob) continue;
        const all = await controlsOf(collector, { ...blob, path });
        const controls = all.filter((control) => [architecture, 'all'].includes(control['Architecture'] ?? ''));
        return { archive, component, files: [...signed, { ...blob, path }], controls };
      }
    }
    throw new InputError(`${shownAs} has no ${name} with a SHA-256 in the suite ${suite}`);
  };
  if (!isFlat && archive.components.length === 0)
    throw new InputError(`the source ${shownAs} ${suite} names no component`);
  return Promise.all((isFlat ? [''] : archive.components).map(indexOf));
}
