import { chmod, copyFile, mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cached, contents } from '../build/cache.js';
import { signingKey } from '../build/rpm.js';
import { asset } from '../paths.js';
import { $ } from '../shell.js';

export interface Deb {
  name: string;
  version: string;
  /** Further fields of the control file, such as Depends. */
  fields?: Record<string, string>;
  /** Where each program goes, and its path in the cache. */
  programs?: Record<string, string>;
  /** Text by path. Those that begin with #! can be run. */
  files?: Record<string, string>;
  /** By default, all of `files` that lie in etc/. */
  conffiles?: string[];
  /** The bodies of its maintainer scripts. */
  scripts?: Partial<Record<'preinst' | 'postinst' | 'prerm' | 'postrm', string>>;
}

const stanza = (fields: Record<string, string>): string =>
  Object.entries(fields)
    .map(([key, value]) => `${key}: ${value}\n`)
    .join('');

/** A folder with one built package. It is not compressed, which saves CPU here and on each host. */
export function deb(definition: Deb): Promise<string> {
  const { name, version, fields, programs = {}, files = {}, scripts = {} } = definition;
  const conffiles = definition.conffiles ?? Object.keys(files).filter((path) => path.startsWith('etc/'));
  const texts = {
    ...files,
    ...Object.fromEntries(
      Object.entries(scripts).map(([script, body]) => [`DEBIAN/${script}`, `#!/bin/sh\nset -e\n${body}\n`]),
    ),
    ...(conffiles.length > 0 && { 'DEBIAN/conffiles': conffiles.map((path) => `/${path}\n`).join('') }),
    'DEBIAN/control': stanza({
      Package: name,
      Version: version,
      Architecture: 'amd64',
      Maintainer: 'provision lab <lab@lab.test>',
      Priority: 'optional',
      Description: 'Packed for the lab',
      ...fields,
    }),
  };
  return cached(`deb-${name}`, [texts, programs], async (folder) => {
    const root = join(folder, 'root');
    const place = async (path: string, mode: number, write: (file: string) => Promise<void>): Promise<void> => {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await write(join(root, path));
      await chmod(join(root, path), mode);
    };
    for (const [path, source] of Object.entries(programs)) await place(path, 0o755, (file) => copyFile(source, file));
    for (const [path, text] of Object.entries(texts)) {
      await place(path, text.startsWith('#!') ? 0o755 : 0o644, (file) => writeFile(file, text));
    }
    await $`chmod -R go=u-w ${root} && dpkg-deb --build -Znone ${root} ${folder}`;
    await rm(root, { recursive: true });
  });
}

/** A package with one script, which prints its version. The definition may add to it. */
export function sampleDeb({ name, version, fields, files, ...rest }: Deb): Promise<string> {
  return deb({
    name,
    version,
    fields: { Architecture: 'all', ...fields },
    files: { [`usr/bin/${name}`]: `#!/bin/sh\necho '${version}'\n`, ...files },
    ...rest,
  });
}

export interface AptLayout {
  /** `/` makes a flat repository. */
  suite: string;
  /** The first gets the packages. */
  components?: string[];
  /** Further fields of the Release file, such as Origin. */
  release?: Record<string, string>;
}

/** A signed repository of the packages in the given folders. Its key is `Release.key`. */
export async function aptRepository(
  name: string,
  { suite, components = [], release }: AptLayout,
  packages: Promise<string>[],
): Promise<string> {
  const script = asset('scripts', 'build-apt-repo.sh');
  const [key, ...folders] = await Promise.all([signingKey(), ...packages]);
  const fields = { Architectures: 'amd64', ...(suite !== '/' && { Suite: suite, Components: components.join(' ') }) };
  const layout = [suite, components.join(' '), stanza({ ...fields, ...release })];
  return cached(
    `apt-${name}`,
    [contents(script), key, layout, folders],
    (folder) => $`${script} ${folder} ${key} ${layout} ${folders}`,
  );
}
