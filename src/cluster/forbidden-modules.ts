import type { HostReader } from '../engine/context.js';
import { textFiles } from '../facts/files.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { sh } from '../ssh/script.js';

/** These are loaded by name, or for another module, and a blacklist prevents neither. */
const LOADED_ANYWAY = ['overlay', 'nf_conntrack', 'nf_nat'];

const modprobeFiles = { ...textFiles(sh`/{etc,run,usr/lib}/modprobe.d/*.conf`), name: 'modprobe files' };

export interface Ban {
  readonly module: string;
  readonly path: string;
  readonly line: string;
}

/** The lines of modprobe.d that keep any of these modules from loading. */
export async function forbiddenModules({ read }: HostReader, needed: readonly string[]): Promise<Ban[]> {
  const files = await read(modprobeFiles);
  const nameOf = (path: string): string | undefined => path.split('/').at(-1);
  const inForce = files.filter((file) => files.find(({ path }) => nameOf(path) === nameOf(file.path)) === file);
  return inForce.flatMap(({ path, text }) =>
    linesOf(text).flatMap((line) => {
      const [verb, written = '', command = ''] = wordsOf(line);
      const module = written.replaceAll('-', '_');
      const forbids =
        verb === 'install'
          ? /(^|\/)(true|false)$/.test(command)
          : verb === 'blacklist' && !LOADED_ANYWAY.includes(module);
      return forbids && needed.includes(module) ? { module, path, line: line.trim() } : [];
    }),
  );
}
