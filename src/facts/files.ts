import { StepError } from '../engine/errors.js';
import type { Fact, FactOutput } from '../engine/fact.js';
import { getOrAdd } from '../inventory/data.js';
import { sh, type Script } from '../ssh/script.js';
import { OPEN_FILE, openFile, pathFact } from './paths.js';
import { smallFact } from './small.js';
import { systemFileShortcut } from './system-files.js';
import { linesOf } from './text.js';

export const LARGEST_FILE_MB = 32;

/** How programs say that a path does not exist. Unlike `[ -e ]`, this tells it from one that cannot be read. */
export const NO_FILE = /: (No such file or directory|Not a directory)$/;

export interface FileState {
  /** Four octal digits. */
  readonly mode: string;
  readonly owner: string;
  readonly group: string;
  readonly uid: string;
  readonly gid: string;
  /** A folder above it keeps other users out. */
  readonly inClosedFolder?: boolean;
  /** Not even root can write to it: it is immutable, or on a read-only file system. */
  readonly locked?: boolean;
  readonly content: Buffer;
}

/** A file of any size, by its checksum in place of its content. */
export interface FileDigest extends Omit<FileState, 'content'> {
  readonly size: number;
  readonly sha256: string;
}

/** The file is too large for `fileState`. */
export class FileTooLarge extends StepError {}

/** For a fact that reads files of any size to their end. */
export const LONG_READ = { slow: true, timeoutSeconds: 1800 };

/** Starts a long read, which would otherwise wait out all its time for a file server that is down. */
export function requireAnswer(path: string): Script {
  return sh`timeout -s KILL 20 stat -f -- ${path} >/dev/null 2>&1
    (($? < 124)) || { echo ${`the file system of ${path} did not answer within 20 s`} >&2; exit 1; }`;
}

/**
 * Prints a short text without starting a program, which would cost more than all the rest of a fact. `read` succeeds at a
 * NUL or at its limit, and leaves its variable unset after an error. Those cases, and /proc, are left to `otherwise`.
 */
function printShort(path: string, otherwise: Script): Script {
  return sh`{
    unset text
    if [ -s ${path} ] && ! IFS= read -r -d '' -n 16384 text 2>/dev/null && [ "\${text+set}" ]; then printf %s "$text"
    else ${otherwise}; fi
  } <${path}`;
}

/** Prints a file's details, and leaves its size in `$size`. */
function describeFile(path: string): Script {
  return sh`${openFile(path)}
    [ -w "./$name" ] || details+=$'\nlocked'
    printf '%s\n\n' "$details"
    size=\${details#*$'\n'*:*:*:}; size=\${size%%:*}`;
}

/** Splits the output into what `describeFile` printed and the rest. */
function parseDetails(bytes: Buffer): [state: Omit<FileState, 'content'>, size: number, rest: Buffer] {
  const headerEnd = bytes.indexOf('\n\n');
  const details = linesOf(bytes.toString('utf8', 0, headerEnd)).map((line) => line.split(':'));
  const [uid = '', mode = '', gid = '', size, owner = '', group = ''] = details[1] ?? [];
  const inClosedFolder = details.toSpliced(1, 1).some(([, folderMode = '']) => /[0246]$/.test(folderMode));
  const locked = details.at(-1)?.[0] === 'locked';
  const state = { mode: mode.padStart(4, '0'), owner, group, uid, gid, inClosedFolder, locked };
  return [state, Number(size), bytes.subarray(headerEnd + 2)];
}

/** The script takes kilobytes, and every host keeps it as the key of its reading, so they share one. */
const fileFacts = new Map<string, Fact<FileState | undefined>>();

/** A regular file, seen through root's symlinks. */
export function fileState(path: string): Fact<FileState | undefined> {
  return getOrAdd(fileFacts, path, () => ({ ...newFileState(path), shortcut: systemFileShortcut(path) }));
}

function newFileState(path: string): Fact<FileState | undefined> {
  const limit = LARGEST_FILE_MB * 2 ** 20;
  const script = sh`${describeFile(path)}
    ((size > ${limit})) || ${printShort(OPEN_FILE, sh`head -c ${limit} <&9`)}`;
  return pathFact(`file ${path}`, script, (bytes) => {
    const [state, size, content] = parseDetails(bytes);
    if (size > limit) throw new FileTooLarge(`${path} is over ${LARGEST_FILE_MB} MB`);
    return { ...state, content };
  });
}

/** As `fileState`. A file that grows meanwhile is read up to the size that it had. Those in /proc have the size 0. */
export function fileDigest(path: string): Fact<FileDigest | undefined> {
  const script = sh`${requireAnswer(path)}
    ${describeFile(path)}
    set -o pipefail
    if ((size > 0)); then head -c "$size"; else cat; fi <&9 | sha256sum`;
  const parse = (bytes: Buffer): FileDigest => {
    const [state, size, rest] = parseDetails(bytes);
    return { ...state, size, sha256: rest.toString('utf8', 0, 64) };
  };
  return { ...pathFact(`checksum of ${path}`, script, parse), ...LONG_READ };
}

/** Other users cannot read the file, so its content may be secret. */
export function isPrivate({ inClosedFolder, mode }: Omit<FileState, 'content'>): boolean {
  return inClosedFolder === true || /[0-3]$/.test(mode);
}

export function fileText(path: string): Fact<string | undefined> {
  const script = sh`
    [ -f ${path} ] || [ ! -e ${path} ] || { echo 'not a regular file' >&2; exit 1; }
    ${printShort(path, sh`cat -- ${path}`)}`;
  const parse = ({ code, stdout }: FactOutput): string | undefined => (code === 0 ? stdout : undefined);
  return smallFact(`text of ${path}`, script, parse, { absent: NO_FILE });
}

/** What the text of a file says. A file that is missing counts as empty. */
export function parsedFile<T>(name: string, path: string, parse: (text: string) => T): Fact<T> {
  const script = printShort(path, sh`cat -- ${path}`);
  return smallFact(name, script, ({ stdout }) => parse(stdout), { absent: NO_FILE });
}

export function pathExists(path: string): Fact<boolean> {
  const script = sh`[ -e ${path} ] || true <${path}`;
  return smallFact(`path ${path}`, script, ({ code }) => code === 0, { absent: NO_FILE });
}

export interface NamedText {
  readonly path: string;
  readonly text: string;
}

/** Every file that some shell patterns match, in their order. */
export function textFiles(patterns: Script): Fact<NamedText[]> {
  const script = sh`
    for file in ${patterns}; do
      [ -e "$file" ] || continue
      # read fails at the end of a file too, but only an error leaves its variable unset.
      unset text; IFS= read -r -d '' text <"$file"; [ "\${text+set}" ] || exit 1
      printf '%s\n%s\0' "$file" "$text"
    done`;
  const parse = ({ stdout }: FactOutput): NamedText[] =>
    [...stdout.matchAll(/(.+)\n([^\0]*)\0/g)].map(([, path = '', text = '']) => ({ path, text }));
  return smallFact(`files ${patterns.source}`, script, parse);
}
