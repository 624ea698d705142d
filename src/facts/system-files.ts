// Where only root can change the way to a file, it needs none of the care of paths.sh, and one `stat` serves for all.
import type { Fact, Shortcut } from '../engine/fact.js';
import type { CommandResult } from '../ssh/connection.js';
import { sh } from '../ssh/script.js';
import { MISSING } from './paths.js';
import { linesOf } from './text.js';

/** Elsewhere, folders so often belong to a user that trying would only cost a round trip. */
const SYSTEM_PATH = /^\/(etc|root|usr|var\/lib\/(kubelet|provision))(\/\.?[\w@+-][\w@+.-]*)+$/;
/** A keyring has NUL bytes, which the shell's `read` cannot hold. */
const BINARY = /\.gpg$/;

const [TYPE_BITS, FOLDER, REGULAR, OTHERS_WRITE] = [0o170000, 0o040000, 0o100000, 0o022];

interface Entry {
  readonly type: number;
  readonly onlyRootWrites: boolean;
  readonly size: number;
  /** As `openFile` prints it. */
  readonly details: string;
}

/** The nearest first, and without `/`. */
function foldersAbove(path: string): string[] {
  const folder = path.slice(0, path.lastIndexOf('/'));
  return folder ? [folder, ...foldersAbove(folder)] : [];
}

function parseEntry(line: string): [path: string, Entry] {
  const [, path = '', raw = '', details = ''] = /^(\S+) (\w+) (.*)/.exec(line) ?? [];
  const [mode, [uid, , , size]] = [parseInt(raw, 16), details.split(':')];
  const onlyRootWrites = uid === '0' && (mode & OTHERS_WRITE) === 0;
  return [path, { type: mode & TYPE_BITS, onlyRootWrites, size: Number(size), details }];
}

/** `reading` is a word and a newline before the file's content, in latin1. */
function answerFor(path: string, reading: string, entries: ReadonlyMap<string, Entry>): CommandResult | undefined {
  const answer = (code: number, stdout: Buffer): CommandResult => ({ code, stdout, stderr: '', timedOut: false });
  const [file, folders] = [entries.get(path), foldersAbove(path).map((folder) => entries.get(folder))];
  const isRoots = (folder?: Entry): folder is Entry => folder?.type === FOLDER && folder.onlyRootWrites;
  const [word = ''] = reading.split('\n', 1);
  if (word === 'missing') {
    const isPlain = !file && folders.at(-1) && folders.every((folder) => !folder || isRoots(folder));
    return isPlain ? answer(MISSING, Buffer.alloc(0)) : undefined;
  }
  const content = Buffer.from(reading.slice(word.length + 1), 'latin1');
  if (!word || file?.type !== REGULAR || file.size !== content.length || !folders.every(isRoots)) return undefined;
  const details = folders.toSpliced(1, 0, file).map((entry) => entry.details);
  const header = [...details, ...(word === 'locked' ? [word] : []), '', ''].join('\n');
  return answer(0, Buffer.concat([Buffer.from(header), content]));
}

const SYSTEM_FILES: Shortcut = {
  // `read` succeeds at a NUL or at its limit, and leaves its variable unset after an error. `stat` fails for what is missing.
  script: (paths) => sh`
    for file in ${paths}; do
      unset text
      if [ -L "$file" ]; then :
      elif [ ! -e "$file" ]; then echo missing
      elif [ -f "$file" ]; then
        if [ -w "$file" ]; then word=writable; else word=locked; fi
        if [ ! -s "$file" ]; then echo $word
        elif ! IFS= read -r -d '' -n 65536 text <"$file" && [ "\${text+set}" ]; then printf '%s\n%s' $word "$text"; fi
      fi
      printf '\0'
    done
    exec stat -c '%n %f %u:%a:%g:%s:%U:%G' -- ${[...new Set(paths.flatMap(foldersAbove))]} ${paths}`,
  answers({ code, stdout }, paths) {
    const parts = stdout.toString('latin1').split('\0');
    if (code > 1 || parts.length !== paths.length + 1) return [];
    const entries = new Map(linesOf(stdout.toString('utf8', stdout.lastIndexOf(0) + 1)).map(parseEntry));
    return paths.map((path, place) => answerFor(path, parts[place] ?? '', entries));
  },
};

/** The shortcut for `fileState`, if the path is worth a try. */
export function systemFileShortcut(path: string): Fact<unknown>['shortcut'] {
  return SYSTEM_PATH.test(path) && !BINARY.test(path) ? { way: SYSTEM_FILES, subject: path } : undefined;
}
