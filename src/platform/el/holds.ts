import picomatch from 'picomatch';
import { textFiles, type NamedText } from '../../facts/files.js';
import { linesOf } from '../../facts/text.js';
import { sh } from '../../ssh/script.js';
import { meetsVersion, type Package } from '../platform.js';

export const dnfSettings = {
  ...textFiles(sh`/etc/{dnf/dnf,yum}.conf /etc/{dnf/plugins,yum/pluginconf.d}/versionlock.{conf,list}`),
  name: 'package manager settings',
};

/** Whether the owner's `exclude=` or version locks hide packages that are due. They are the owner's to lift. */
export function holdProblems(files: readonly NamedText[], due: readonly Package[]): string[] {
  // Where dnf is, yum's paths are links to its own, so the first of each kind counts.
  const first = (pattern: RegExp): NamedText | undefined => files.find(({ path }) => pattern.test(path));
  const [main, plugin, list] = [first(/(dnf|yum)\.conf$/), first(/versionlock\.conf$/), first(/\.list$/)];
  const locking = plugin && !/^\s*enabled\s*=\s*(0|false|no)/im.test(plugin.text);
  return [...(main ? excluded(main, due) : []), ...(list && locking ? locked(list, due) : [])];
}

function excluded({ path, text }: NamedText, due: readonly Package[]): string[] {
  const main = /^\[main\]([^]*?)(?=^\[|(?![^]))/m.exec(text)?.[1] ?? '';
  if (/^disable_?excludes\s*=.*\b(all|main)\b/m.test(main)) return [];
  const patterns = [...main.matchAll(/^exclude(?:pkgs)?[ \t]*=(.*(?:\n[ \t]+\S.*)*)/gm)].flatMap(([, list = '']) =>
    list.split(/[\s,]+/).filter(Boolean),
  );
  const names = due.map(({ name }) => name).filter((name) => patterns.some((glob) => picomatch.isMatch(name, glob)));
  if (names.length === 0) return [];
  return [
    `exclude= in ${path} hides ${names.join(', ')}; take that out, as provision's own repository files keep updates ` +
      'away from these packages',
  ];
}

function locked({ path, text }: NamedText, due: readonly Package[]): string[] {
  // dnf writes NAME-EPOCH:VERSION-RELEASE.*, and yum EPOCH:NAME-VERSION-RELEASE.*.
  const locks = linesOf(text).flatMap((line) => {
    const [, name, version] = /^(?:\d+:)?(\w[\w.+-]*?)-(?:\d+:)?(\d[^-]*)(?:-[^-]+)?$/.exec(line.trim()) ?? [];
    return name && version ? { name, version } : [];
  });
  return due.flatMap(({ name, version }) => {
    const held = locks.filter((lock) => lock.name === name).map((lock) => lock.version);
    const allows = (lock: string): boolean => meetsVersion(lock, version) || picomatch.isMatch(version ?? '', lock);
    if (held.length === 0 || held.some(allows)) return [];
    return `${path} locks ${name} at ${held.join(', ')}, and ${version} is due; run \`yum versionlock delete ${name}\``;
  });
}
