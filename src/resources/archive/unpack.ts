// The script that puts an archive's items in place. Each file is written and checked aside, and then renamed.
import { basename, dirname, join } from 'node:path/posix';
import { openFile } from '../../facts/paths.js';
import type { TreeItem } from '../../facts/tree.js';
import { addTo } from '../../inventory/data.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import { BACKUPS, noSelinux, setAttributes, sha256, WRITTEN, type Attributes } from '../replace-file.js';
import type { Item } from './layout.js';
import { readMembers, type Listing } from './members.js';

/** An item that the folder lacks, or has in another form. */
export interface Due extends Item {
  readonly path: string;
  readonly now?: TreeItem;
}

export interface Unpacking extends Pick<Attributes, 'owner' | 'group'> {
  /** The archive's path on the host. */
  readonly archive: string;
  /** It was sent for this alone, and loses its name as soon as it is open. */
  readonly isCopy: boolean;
  readonly folder: string;
  readonly listing: Listing;
  readonly due: readonly Due[];
}

const DRAFTS = '.provision.unpack';

/**
 * `into DIRECTORY` enters a directory of the folder. `put NAME DRAFT OLD NEW RECORD` renames a draft to a name there,
 * after a backup as for any file. The drafts are reached by a descriptor, as the folder's owner could move them.
 */
const FUNCTIONS = sh`
  into() { walk "$root/$1/."; [[ $PWD/ == "$root"/* ]] || stop 4 "$root/$1 leads out of $root"; }
  put() {
    local last='' copy=${BACKUPS}\${PWD%/}/$1.\${3:0:12}
    if [ -f "./$1" ] && [ ! -L "./$1" ]; then
      [ -n "$3" ] || stop 1 "$PWD/$1 appeared after its folder was read"
      [ ! -e ${WRITTEN}/"$5" ] || read -r last <${WRITTEN}/"$5" || true
      [[ $3 == "$last" || $3 == "$4" ]] || { mkdir -p -- "\${copy%/*}"; cp -pP -- "./$1" "$copy"; }
    fi
    mv -fT -- "/proc/self/fd/7/$2" "./$1"
    [ -z "$4" ] || echo "$4" >${WRITTEN}/"$5"
  }`;

/** A file that is replaced keeps its owner and group, unless others are given. */
function attributeCommands({ due, owner, group }: Unpacking): Script[] {
  const alike = new Map<string, number[]>();
  for (const [draft, { type, mode, now }] of due.entries()) {
    const old = now?.type === 'file' ? now : undefined;
    if (type === 'file')
      addTo(alike, JSON.stringify({ mode, owner: owner ?? old?.uid, group: group ?? old?.gid }), draft);
  }
  return [...alike].flatMap(([attributes, drafts]) =>
    Array.from({ length: Math.ceil(drafts.length / 5000) }, (_, batch) =>
      setAttributes(sh`${drafts.slice(batch * 5000, (batch + 1) * 5000)}`, JSON.parse(attributes) as Attributes),
    ),
  );
}

/** Makes each file and symlink in the working directory, under its number in `due`. */
function makeDrafts(unpacking: Unpacking): Script {
  const { listing, due } = unpacking;
  const firstDrafts = new Map<number, number>();
  const links = due.flatMap(({ member, target }, draft) => {
    if (member === undefined) return target === undefined ? [] : sh`ln -sT -- ${target} ${draft}`;
    const first = firstDrafts.get(member);
    if (first === undefined) firstDrafts.set(member, draft);
    return first === undefined ? [] : sh`ln ${first} ${draft}`;
  });
  const sums = [...firstDrafts.values()].map((draft) => `${due[draft]?.sha256}  ${draft}`);
  const files = sh`${readMembers(listing, (index, print) => firstDrafts.has(index) && sh`${print} >${firstDrafts.get(index) ?? ''}`)}
    printf '%s\n' ${sums} | sha256sum --check --status || stop 1 'the archive is not the one that was read'`;
  return lines([...(sums.length > 0 ? [files] : []), ...links, ...attributeCommands(unpacking)]);
}

export function unpackScript(unpacking: Unpacking): Script {
  const { archive, isCopy, folder, due, owner, group } = unpacking;
  const placing = due.map(({ path, type, mode, sha256: digest = '', now }, draft) => {
    const [above, name] = [dirname(path), basename(path)];
    if (type !== 'directory') {
      return sh`into ${above}; put ${name} ${draft} ${now?.sha256 ?? ''} ${digest} ${sha256(join(folder, path))}`;
    }
    return sh`${now ? [] : sh`into ${above}; mkdir -m ${mode} -- ${`./${name}`}`}
      into ${path} ${setAttributes(sh`.`, { owner, group })}`;
  });
  const added = due.map(({ path }) => `./${path}`);
  return sh`# unpack into ${JSON.stringify(folder)}
    ${openFile(archive)}
    ${isCopy ? sh`rm -- "./$name"` : []}
    ${FUNCTIONS}
    walk ${`${folder}/.`} create
    root=\${PWD%/}
    umask 077
    mkdir -p ${WRITTEN}
    rm -rf --one-file-system ${DRAFTS}
    mkdir ${DRAFTS}
    enter ${DRAFTS}
    only_root_writes "$(stat -c %u:%a .)" || stop 1 "cannot make a folder of root's own in $root"
    exec 7<.
    trap 'find /proc/self/fd/7/ -mindepth 1 -delete; rmdir -- "$root"/${DRAFTS}' EXIT
    ${makeDrafts(unpacking)}
    sync -f . 2>/dev/null || sync
    ${lines(placing)}
    into .
    ${noSelinux} || printf '%s\0' ${added} | xargs -0 restorecon -- || true`;
}
