import { readFileSync } from 'node:fs';
import { normalize } from 'node:path/posix';
import { StepError } from '../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import { packagePath } from '../package-root.js';
import { lines, sh, trusted, type Script } from '../ssh/script.js';

/** The path is of the wrong file type, or leads through a link that root must not follow. */
export class UnusablePath extends StepError {}

/** The exit codes of paths.sh. */
export const MISSING = 3;
const UNUSABLE = 4;

/** The file that `openFile` opened, even if its name has been given to another file since. */
export const OPEN_FILE = '/proc/self/fd/9';

const library = readFileSync(packagePath('templates/shell/paths.sh'), 'utf8');

/** The functions of paths.sh. Its comments are left out, as every file that is read or written sends them along. */
export const pathFunctions: Script = trusted(library.replace(/^#.*\n/gm, '').trim());

/**
 * Opens a regular file as OPEN_FILE. `$details` gets a line of `stat` for its folder, one for the file, and one for
 * each folder above. In a folder that others can write to, the name may be a hard link, or be swapped as it is opened.
 */
export function openFile(path: string): Script {
  return sh`${pathFunctions}
    walk ${path}
    [ -e "./$name" ] || stop ${MISSING} "$target is not there"
    [ -f "./$name" ] || stop ${UNUSABLE} "$target is not a regular file"
    exec 9<"./$name" || exit 1
    set --; above=\${PWD%/*}
    while [ -n "$above" ]; do set -- "$@" "$above"; above=\${above%/*}; done
    details=$(stat -L -c %u:%a:%g:%s:%U:%G -- . ${OPEN_FILE} "$@") || exit 1
    if ! only_root_writes "$details"; then
      links=$(stat -L -c %h:%u ${OPEN_FILE})
      [[ $links == 1:* || ($links == *:"\${details%%:*}" && $links != *:0) ]] ||
        stop ${UNUSABLE} "$target is a hard link that another user than root could have made"
      [ "$(readlink ${OPEN_FILE})" = "$target" ] || stop ${UNUSABLE} "$target was replaced while it was in use"
    fi`;
}

/** Whether `path` lies somewhere in `folder`, by their names alone. */
export function isBelow(path: string, folder: string): boolean {
  const start = `${folder.replace(/\/+$/, '')}/`;
  return path.startsWith(start) && path !== start;
}

/** The path without `.`, `..` and spare slashes. */
export function tidyPath(path: string): string {
  return normalize(path).replace(/(?<=.)\/$/, '');
}

/** A fact whose script uses `pathFunctions`. It is undefined if the path is not there. */
export function pathFact<T>(name: string, script: Script, parse: (output: Buffer) => T): Fact<T | undefined> {
  const parseOutput = ({ code, bytes, stderr }: FactOutput): T | undefined => {
    if (code !== UNUSABLE) return code === MISSING ? undefined : parse(bytes);
    const hint = stderr.includes('could have made') ? 'Give the real path, or remove the link.' : undefined;
    throw new UnusablePath(stderr.trim(), { hint });
  };
  const titled = lines([sh`# read ${JSON.stringify(name)}`, script]);
  return namedFact(name, titled, parseOutput, { codes: [0, MISSING, UNUSABLE] });
}
