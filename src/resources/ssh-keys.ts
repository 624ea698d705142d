import type { CheckContext } from '../engine/context.js';
import { Refusal } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { ownLoginKeys } from '../facts/login.js';
import { linesOf } from '../facts/text.js';
import { authorizedKeysOf } from '../facts/users.js';
import { fingerprint } from '../ssh/host-keys.js';
import { sh, type Script } from '../ssh/script.js';
import { BACKUPS, noSelinux, sha256 } from './replace-file.js';

/** The key itself, without its options and comment. */
export const PUBLIC_KEY = /(?:^|\s)(?:ssh|ecdsa|sk)-\S+\s+(AAAA[\w+/=]+)/;

const keyIn = (line: string): string => PUBLIC_KEY.exec(line)?.[1] ?? line;
const isKey = (line: string): boolean => !/^\s*(#|$)/.test(line);
const counted = (lines: readonly string[], word = ''): string =>
  `${lines.length}${word} SSH ${lines.length > 1 ? 'keys' : 'key'}`;

/** What decides who logs in, and how: the options and the key. */
function withoutComment(line: string): string {
  const found = PUBLIC_KEY.exec(line);
  return (found ? line.slice(0, found.index + found[0].length) : line).trim();
}

function fingerprintOf(line: string): string {
  return fingerprint(Buffer.from(keyIn(line), 'base64'));
}

/** The user writes the file, as root would follow a symlink of theirs to anywhere. `write` gets the folder and the file. */
function asUser(name: string, write: Script, before: Script = sh``): Script {
  return sh`
    folder=$(getent passwd -- ${name} | cut -d: -f6)/.ssh
    ${before}
    runuser -u ${name} -- sh -ec ${write.source} sh "$folder" "$folder/authorized_keys"
    ${noSelinux} || restorecon -R -- "$folder" || true`;
}

const APPEND = sh`umask 077; mkdir -p "$1"; [ -z "$(tail -c 1 "$2" 2>/dev/null)" ] || echo >>"$2"; cat >>"$2"`;
const REPLACE = sh`umask 077; file=$(readlink -f "$2"); dd of="$file.provision" conv=fsync status=none; mv -f "$file.provision" "$file"`;

interface KeyEdit {
  readonly present: readonly string[];
  readonly wanted: readonly string[];
  /** The lines that go, some of them only to come back with other options. */
  readonly extra: readonly string[];
}

/** Refuses to remove the key that this run logged in with. Returns what the summary must add about that key. */
async function sparingOwnLogin(
  context: CheckContext,
  name: string,
  { present, wanted, extra }: KeyEdit,
): Promise<string> {
  if (name !== (await context.loginUser())) return '';
  const used = await context.read(ownLoginKeys);
  const stays = (line: string): boolean => wanted.map(keyIn).includes(keyIn(line));
  const own = extra.filter((line) => used?.includes(fingerprintOf(line)));
  if (used ? !own.every(stays) : !present.some(stays)) {
    const which = used ? 'the key that' : 'every key of the account that';
    throw new Refusal(`sshKeys would remove ${which} provision logs in with, as ${name}`, {
      hint: 'List that key too. To retire it, add the new key first, and then run with the new one.',
    });
  }
  if (!used) return '; provision may be logged in with one of them';
  return own.length > 0 ? '; the key that provision logs in with gets other options' : '';
}

/** Lines of a user's authorized_keys. With `exclusive` they are its only keys, each with exactly its options. */
export function sshKeys(
  name: string,
  wanted: readonly string[],
  { exclusive = false, fingerprints = false } = {},
): Resource {
  const diffLine = (sign: string, line: string): string =>
    `${sign}${line}${fingerprints && PUBLIC_KEY.test(line) ? ` (${fingerprintOf(line)})` : ''}\n`;
  const identity = exclusive ? withoutComment : keyIn;
  return async (context) => {
    const text = await context.read(authorizedKeysOf(name));
    const present = linesOf(text).filter(isKey);
    const missing = wanted.filter((line) => !present.map(identity).includes(identity(line)));
    const extra = exclusive ? present.filter((line) => !wanted.map(identity).includes(identity(line))) : [];
    const diff = [...extra.map((line) => diffLine('-', line)), ...missing.map((line) => diffLine('+', line))].join('');
    const adding = `let ${counted(missing, ' more')} log in as ${name}`;
    if (extra.length === 0) {
      const stdin = `${missing.join('\n')}\n`;
      return missing.length > 0
        ? [{ summary: adding, diff, apply: ({ run }) => run(asUser(name, APPEND), { stdin }) }]
        : [];
    }

    const caution = await sparingOwnLogin(context, name, { present, wanted, extra });
    const stdin = [...linesOf(text).filter((line) => !extra.includes(line)), ...missing]
      .map((line) => `${line}\n`)
      .join('');
    const backUp = sh`(umask 077; mkdir -p ${BACKUPS}"$folder"
      runuser -u ${name} -- head -c 1M -- "$folder/authorized_keys" </dev/null >${BACKUPS}"$folder"/authorized_keys.${sha256(text).slice(0, 12)})`;
    return [
      {
        summary: `stop ${counted(extra)} from logging in as ${name}${missing.length > 0 ? `, and ${adding}` : ''}${caution}`,
        diff,
        risk: 'restrict',
        affects: extra.map((line) => `${name} ${withoutComment(line)}`),
        apply: ({ run }) => run(asUser(name, REPLACE, backUp), { stdin }),
      },
    ];
  };
}
