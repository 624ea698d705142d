import { basename } from 'node:path/posix';
import type { Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { NO_FILE, textFiles, type NamedText } from './files.js';
import { smallFact } from './small.js';
import { wordsOf } from './text.js';

/** Dots and slashes trade places, unless the key is already written as a path. */
export function sysctlPath(key: string): string {
  const written = /^[^.]*\//.test(key) ? key : key.replace(/[./]/g, (mark) => (mark === '.' ? '/' : '.'));
  return `/proc/sys/${written}`;
}

export function liveSysctl(key: string): Fact<string | undefined> {
  return smallFact(
    `sysctl ${key}`,
    sh`read -r value <${sysctlPath(key)} && echo "$value"`,
    ({ code, stdout }) => (code === 0 ? wordsOf(stdout).join(' ') : undefined),
    { absent: NO_FILE },
  );
}

export function parseSysctlLine(line: string): { path: string; value: string } | undefined {
  const [, key, value = ''] = /^\s*-?([^\s#;=]+)\s*=(.*)/.exec(line) ?? [];
  return key === undefined ? undefined : { path: sysctlPath(key), value: wordsOf(value).join(' ') };
}

export interface SysctlFile extends NamedText {
  /** Its place in the order of application. */
  readonly name: string;
}

// `sysctl --system` and tuned read /etc/sysctl.conf after all the rest, whatever link to it there is.
const LAST = '\u{10ffff}';

const allFiles = textFiles(sh`/{etc,run,usr/local/lib,usr/lib}/sysctl.d/*.conf /etc/sysctl.conf`);

/** The files that apply at boot. Of two with one name, the one in the earlier folder hides the other. */
export const sysctlFiles: Fact<SysctlFile[]> = {
  ...allFiles,
  name: 'sysctl files',
  parse(output) {
    const files = allFiles
      .parse(output)
      .map((file) => ({ ...file, name: file.path === '/etc/sysctl.conf' ? LAST : basename(file.path) }));
    return files.filter((file) => files.find(({ name }) => name === file.name) === file);
  },
};
