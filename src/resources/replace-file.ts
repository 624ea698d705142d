import { createHash } from 'node:crypto';
import { basename } from 'node:path/posix';
import type { HostWriter, RunOptions } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import { OPEN_FILE, openFile, pathFunctions } from '../facts/paths.js';
import { checkedScript, sh, type Script } from '../ssh/script.js';

export const BACKUPS = '/var/lib/provision/backups';
// The digest of what was last written to each path. It decides only whether a backup is worth making.
export const WRITTEN = '/var/lib/provision/written';
const DRAFT_LINKS = '/run/provision/drafts';
const NOT_ACCEPTED = 'validate did not accept the draft';

export const UNLOCK_HINT =
  'If `lsattr` shows "i" or "a" on it, someone locked it on purpose, and `chattr -ia` unlocks it. Otherwise see how it is mounted.';

/** For a command that copies or reads a file of any size. */
export const LONG_WRITE: RunOptions = { timeoutSeconds: 3600 };

export interface Attributes {
  /** Octal digits. */
  readonly mode?: string;
  readonly owner?: string;
  readonly group?: string;
}

export function sha256(content: Buffer | string): string {
  return createHash('sha256').update(content).digest('hex');
}

export function setAttributes(target: Script, { mode, owner, group }: Attributes): Script {
  const ownership = `${owner ?? ''}${group === undefined ? '' : `:${group}`}`;
  // chown clears the setuid bit, so it comes first. chmod clears a directory's setgid bit only given five digits.
  return sh`
    ${ownership ? sh`chown -- ${ownership} ${target}` : []}
    ${mode ? sh`chmod -- ${mode.padStart(5, '0')} ${target}` : []}`;
}

/** Opens the file, stops if it is no longer what was read, and keeps a copy of it unless provision wrote that content. */
export function backUp(path: string, digest: string): Script {
  return sh`${openFile(path)}
    [ "$(sha256sum <&9)" = ${`${digest}  -`} ] || stop 1 "$target changed after it was read"
    if ! grep -qsx ${digest} ${WRITTEN}/${sha256(path)}; then
      copy=${BACKUPS}$target.${digest.slice(0, 12)}
      (umask 077; mkdir -p -- "\${copy%/*}")
      cp -p -- ${OPEN_FILE} "$copy"
    fi`;
}

export const noSelinux = sh`[ ! -e /sys/fs/selinux/enforce ]`;

// cp would take the SELinux label from the link in /proc, and not from the file.
const inheritAttributes = sh`
  cp --attributes-only --preserve=all --no-preserve=timestamps,context -- ${OPEN_FILE} "$draft"
  ${noSelinux} || chcon --reference=${OPEN_FILE} -- "$draft" 2>/dev/null || true`;

export interface WriteOptions extends Attributes {
  /** It must accept the new content before that is put in place. `%s` stands for the draft, and `%%s` for `%s`. */
  readonly validate?: Script;
  /** It holds a secret: no diff is shown, and the mode is 0600 unless one is given. */
  readonly secret?: boolean;
}

export interface Replacement extends WriteOptions {
  readonly path: string;
  /** The SHA-256 of the file that is there. */
  readonly old: string | undefined;
  readonly sha256: string;
  /** The new bytes, or a file of root's on the host, which is used up. */
  readonly from: Buffer | { readonly staged: string };
}

/** A name that needs no quotes, and keeps the ending by which a program may tell the format. */
const draftName = (path: string): string => basename(path).replace(/^\W|[^\w.@-]/g, '_');

/** The command gets the draft by a path that is the same however it is quoted, and that no other user can redirect. */
function validation(path: string, validate: Script): Script {
  const link = `${DRAFT_LINKS}/${sha256(path).slice(0, 16)}`;
  const draft = `${link}/${draftName(path)}`;
  const command = checkedScript('validate', validate).source.replace(/%?%s/g, (mark) => (mark === '%s' ? draft : '%s'));
  return sh`(umask 077; mkdir -p ${DRAFT_LINKS})
    ln -sfT "/proc/$BASHPID/cwd" ${link}
    (cd /; exec bash -euo pipefail -c ${command}) </dev/null >&2 && code=0 || code=$?
    rm -f ${link}
    [ "$code" = 0 ] || stop 1 ${`\n${NOT_ACCEPTED}`}`;
}

/**
 * Replaces a file in one rename, keeping its owner, mode, ACL and SELinux label. The draft lies in a folder of root's
 * own, as the owner of the file's folder could otherwise swap it for a link before chown.
 */
export async function replaceFile(host: Pick<HostWriter, 'run'>, replacement: Replacement): Promise<void> {
  const { path, old, from, mode, owner, group, validate, secret } = replacement;
  const fill =
    'staged' in from
      ? sh`mv -T -- ${from.staged} "$draft"; sync -- "$draft"`
      : sh`(umask 077; exec dd of="$draft" bs=1M conv=fsync status=none)
    [ "$(stat -c %s -- "$draft")" = ${from.length} ]`;
  const script = sh`# write ${JSON.stringify(path)}
    ${old ? backUp(path, old) : sh`${pathFunctions}; walk ${path} create`}
    drafts=$(mktemp -d .provision.XXXXXX)
    enter "$drafts"
    only_root_writes "$(stat -c %u:%a .)" || stop 1 "cannot make a folder of root's own beside $target"
    draft=${validate ? draftName(path) : 'draft'}
    trap 'rm -f -- "$draft"; rmdir -- "../$drafts" || true' EXIT
    ${fill}
    ${old ? inheritAttributes : []}
    ${setAttributes(sh`"$draft"`, { owner, group, mode: mode ?? (old ? undefined : '0644') })}
    ${validate ? validation(path, validate) : []}
    mv -fT -- "$draft" "../$name" || stop 1 ${`cannot replace ${path}. ${UNLOCK_HINT}`}
    ${old ? [] : sh`${noSelinux} || restorecon -- "$target" || true`}
    (umask 077; mkdir -p ${WRITTEN}; echo ${replacement.sha256} >${WRITTEN}/${sha256(path)}) || true`;
  try {
    await host.run(script, 'staged' in from ? LONG_WRITE : { stdin: from });
  } catch (error) {
    if (!(error instanceof StepError) || !error.output?.endsWith(NOT_ACCEPTED)) throw error;
    throw new StepError(`validate did not accept the new content of ${path}, so the file is left as it was`, {
      output: secret ? undefined : error.output.slice(0, -NOT_ACCEPTED.length).trimEnd(),
      hint: secret ? 'What the command said is not shown, as it may quote the secret.' : undefined,
    });
  }
}

/** Of a symlink, only the link is removed. */
export function removePath(path: string, flags: readonly string[], before: Script = pathFunctions): Script {
  return sh`# remove ${JSON.stringify(path)}
    ${before}
    walk ${path} keep
    rm ${flags} -- "./$name"`;
}

export function removeFile(path: string, old: string): Script {
  return removePath(path, ['-f'], backUp(path, old));
}
