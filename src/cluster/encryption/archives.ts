// An archive holds the keys of its day, as a part of /etc/kubernetes.
import type { ApplyContext, FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { FENCED_MANIFEST } from '../../facts/etcd.js';
import { fileState } from '../../facts/files.js';
import { editLines, file } from '../../resources/file.js';
import { sh, type Script } from '../../ssh/script.js';
import { manifestPath } from '../static-pods.js';
import { apiServers } from './goal.js';
import { ENCRYPTION_FLAGS, KEY_FILE, KEY_FLAG, keyFile, keyFileIn, led, PLAIN, readKeyFile } from './keys.js';

const API_MANIFEST = manifestPath('kube-apiserver');
const keyFileBelow = (copy: string): string => KEY_FILE.replace('/etc/kubernetes', copy);

/** Goes before the snapshot. An archive whose Secrets nobody could read must not pass for a backup. */
export const noteKeys: Script = sh`
  keys_digest() { [ ! -e "$1" ] || sha256sum <"$1"; }
  if [ ! -s ${KEY_FILE} ] && grep -qsF -e ${`--${KEY_FLAG.name}=${KEY_FILE}`} ${API_MANIFEST}; then
    echo ${`${KEY_FILE} is gone, and no Secret can be read without it`} >&2; exit 1
  fi
  keys_at_start=$(keys_digest ${KEY_FILE})`;

/** Goes after the copy of /etc/kubernetes, as a rotation may have dropped a key that the snapshot needs. */
export function requireSameKeys(copy: string): Script {
  return sh`[ "$(keys_digest ${keyFileBelow(copy)})" = "$keys_at_start" ] ||
    { echo 'the encryption keys changed during the snapshot; take another' >&2; exit 1; }`;
}

/** A control plane that is not wiped keeps its manifest, so it must be able to read what the archive's config wrote. */
export async function requireSameEncryption(fleet: FleetReader, config: unknown): Promise<void> {
  const needed = keyFileIn(config);
  if (needed === undefined) return;
  const fits = (uses?: string): boolean =>
    needed === KEY_FILE ? !uses || uses === KEY_FILE : !!uses && uses !== KEY_FILE;
  const unfit = (await apiServers(fleet)).filter(({ uses }) => !fits(uses));
  if (unfit.length === 0) return;
  const names = unfit.map(({ host }) => host.name).join(', ');
  throw new Refusal(`the backup's Secrets need the encryption config ${needed}, which ${names} does not use`, {
    hint: "On hosts that `provision reset` has erased, a restore sets the API server up as it was at the backup's time.",
  });
}

function withFlags(lines: readonly string[]): readonly string[] {
  if (lines.some((line) => line.includes(`- --${KEY_FLAG.name}=`))) return lines;
  return lines.flatMap((line) => {
    const indent = /^( *)- kube-apiserver$/.exec(line)?.[1];
    return indent === undefined
      ? line
      : [line, ...ENCRYPTION_FLAGS.map(({ name, value }) => `${indent}- --${name}=${value}`)];
  });
}

interface Restore {
  /** kubeadm's config in the archive. */
  readonly config: unknown;
  /** Where the archive's copy of /etc/kubernetes was unpacked. */
  readonly files: string;
  /** etcd's data folder. */
  readonly data: string;
}

/**
 * Lets a stopped control plane read the archive's Secrets. Its present keys stay too, so that the next `up` goes on to
 * the newest and a retired key does not come back for good. The data that is set aside gets a copy of them.
 */
export async function restoreKeys(context: ApplyContext, { config, files, data }: Restore): Promise<void> {
  const [present, archived, verbatim] = await Promise.all([
    readKeyFile(context, context),
    readKeyFile(context, context, keyFileBelow(files)),
    context.read(fileState(keyFileBelow(files))),
  ]);
  const isNeeded = keyFileIn(config) === KEY_FILE;
  if (present.state === 'missing' && !isNeeded) return;
  await context.run(sh`# keep the keys with the data that they belong to
    copy=${data}/member/encryption.yaml
    [ ! -e ${KEY_FILE} ] || [ ! -d ${data}/member ] || [ -e "$copy" ] || cp -p ${KEY_FILE} "$copy"`);
  const keys = isNeeded ? archived.keys : ([PLAIN] as const);
  await context.converge([
    keys
      ? (present.state !== 'edited' || isNeeded) && keyFile(led(keys[0], [...keys, ...(present.keys ?? [])]))
      : verbatim && file({ path: KEY_FILE, content: verbatim.content, secret: true }),
    ...(isNeeded ? [API_MANIFEST, FENCED_MANIFEST] : []).map((path) => editLines({ path, hideDiff: true }, withFlags)),
  ]);
}
