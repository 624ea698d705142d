import { createHash } from 'node:crypto';
import { sh, type Script } from '../ssh/script.js';

const BACKUPS = '/var/lib/provision/backups';
// The digest of what was last written to each path. It decides only whether a backup is worth making.
const WRITTEN = '/var/lib/provision/written';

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

/** Stops if `$target` is no longer what was read, and keeps a copy of it unless it was our own work. */
function backUp(path: string, expected: Buffer): Script {
  const digest = sha256(expected);
  return sh`
    [ "$(sha256sum <"$target")" = ${`${digest}  -`} ] || { echo "$target changed after it was read" >&2; exit 1; }
    if ! grep -qsx ${digest} ${WRITTEN}/${sha256(path)}; then
      copy=${BACKUPS}$target.${digest.slice(0, 12)}
      (umask 077; mkdir -p -- "\${copy%/*}")
      cp -p -- "$target" "$copy"
    fi`;
}

/** Replaces a file with stdin in one rename, through symlinks, keeping its owner, mode, ACL and SELinux label. */
export function replaceFile(path: string, old: Buffer | undefined, content: Buffer, attributes: Attributes): Script {
  const inherit = sh`cp --attributes-only --preserve=all --no-preserve=timestamps${attributes.mode ? ',mode' : []}`;
  return sh`# write ${JSON.stringify(path)}
    target=$(readlink -m -- ${path})
    mkdir -p -- "\${target%/*}/"
    draft=$(mktemp -- "\${target%/*}/.provision.XXXXXX")
    trap 'rm -f -- "$draft"' EXIT
    dd of="$draft" bs=1M conv=fsync status=none
    [ "$(stat -c %s -- "$draft")" = ${content.length} ]
    ${old ? sh`${backUp(path, old)}; ${inherit} -- "$target" "$draft"` : []}
    ${setAttributes(sh`"$draft"`, { ...attributes, mode: attributes.mode ?? (old ? undefined : '0644') })}
    mv -fT -- "$draft" "$target"
    ${old ? [] : sh`[ ! -e /sys/fs/selinux/enforce ] || restorecon -- "$target" || true`}
    (umask 077; mkdir -p ${WRITTEN}; echo ${sha256(content)} >${WRITTEN}/${sha256(path)}) || true`;
}

export function removeFile(path: string, old: Buffer): Script {
  return sh`# remove ${JSON.stringify(path)}
    target=${path}
    ${backUp(path, old)}
    rm -f -- "$target"`;
}
