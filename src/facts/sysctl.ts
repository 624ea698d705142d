import { basename } from 'node:path/posix';
import { fact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { wordsOf } from './text.js';

/** Dots and slashes trade places, unless the key is already written as a path. */
export function sysctlPath(key: string): string {
  const written = /^[^.]*\//.test(key) ? key : key.replace(/[./]/g, (mark) => (mark === '.' ? '/' : '.'));
  return `/proc/sys/${written}`;
}

export function liveSysctl(key: string): Fact<string | undefined> {
  return fact(sh`read -r value <${sysctlPath(key)} && echo "$value"`, ({ code, stdout }) =>
    code === 0 ? wordsOf(stdout).join(' ') : undefined,
  );
}

export function parseSysctlLine(line: string): { path: string; value: string } | undefined {
  const [, key, value = ''] = /^\s*-?([^\s#;=]+)\s*=(.*)/.exec(line) ?? [];
  return key === undefined ? undefined : { path: sysctlPath(key), value: wordsOf(value).join(' ') };
}

export interface SysctlFile {
  readonly path: string;
  /** Its place in the order of application. */
  readonly name: string;
  readonly text: string;
}

// `sysctl --system` and tuned read /etc/sysctl.conf after all the rest, whatever link to it there is.
const LAST = '\u{10ffff}';

/** The files that apply at boot. Of two with one name, the one in the earlier folder hides the other. */
export const sysctlFiles: Fact<SysctlFile[]> = fact(
  sh`
    for file in {/etc,/run,/usr/local/lib,/usr/lib}/sysctl.d/*.conf /etc/sysctl.conf; do
      [ -e "$file" ] || continue
      [ "$file" != /etc/sysctl.conf ] && [ "$file" -ef /etc/sysctl.conf ] && continue
      IFS= read -r -d '' text <"$file"
      printf '%s\n%s\0' "$file" "$text"
    done`,
  ({ stdout }) => {
    const files = [...stdout.matchAll(/(.+)\n([^\0]*)\0/g)].map(([, path = '', text = '']) => ({
      path,
      text,
      name: path === '/etc/sysctl.conf' ? LAST : basename(path),
    }));
    return files.filter((file) => files.find(({ name }) => name === file.name) === file);
  },
);
