import { basename } from 'node:path/posix';
import type { Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { textFiles, type NamedText } from './files.js';

const allFiles = textFiles(sh`/{etc,run,usr/local/lib}/systemd/system/{kubelet,containerd,docker}.service{,.d/*.conf}`);

/** The unit files and drop-ins that take precedence over those in the packages of the runtime and the kubelet. */
export const unitOverrides: Fact<NamedText[]> = { ...allFiles, name: 'overriding unit files' };

/** One unit's files in the order in which systemd applies them, without comments and with continued lines joined. */
export function filesOfUnit(files: readonly NamedText[], unit: string): NamedText[] {
  const order = ({ path }: NamedText): string => (path.endsWith('.conf') ? basename(path) : '');
  const own = files.filter(({ path }) => path.includes(`/${unit}.service`));
  return own
    .filter((file) => own.find((other) => order(other) === order(file)) === file)
    .sort((left, right) => (order(left) < order(right) ? -1 : 1))
    .map(({ path, text }) => ({ path, text: text.replace(/^\s*[#;].*$/gm, '').replaceAll('\\\n', ' ') }));
}

/** The command that these files have the unit run, and the file that says so. */
export function startCommand(files: readonly NamedText[]): NamedText | undefined {
  return files
    .flatMap(({ path, text }) =>
      [...text.matchAll(/^\s*ExecStart[ \t]*=[ \t]*(\S.*)/gm)].map(([, command = '']) => ({ path, text: command })),
    )
    .at(-1);
}

/** The long options in a command line or an environment file, each with its value. */
export function flagsIn(text: string): { name: string; value: string }[] {
  return [...text.matchAll(/(?<![\w-])--([a-z][\w-]*)(?:(?:=| +(?!-))["']?([^\s"']*))?/g)].map(
    ([, name = '', value = '']) => ({ name, value }),
  );
}
