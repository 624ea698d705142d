// IBM's installation tarball, on this machine.
import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { constants, gunzipSync } from 'node:zlib';
import { installerVersion } from './installer-version.js';

const SAMPLE_BYTES = 2 ** 16;
const TAR_BLOCK = 512;
const FOLDERS = ['expc', 'server_dec', 'server'];
const PACKAGES = 'binutils file ksh libaio libstdc++.i686 libxml2 numactl-libs pam.i686 procps-ng which'.split(' ');
const EL8_PACKAGES = [...PACKAGES, 'hostname', 'libnsl', 'tar'];

export const CENTOS_7 = 'quay.io/centos/centos:7';

export interface Layout {
  readonly release: string;
  readonly baseImage: string;
  /** The base's OS, as `--os` names it. */
  readonly os: string;
  readonly packages: readonly string[];
  /** The cluster manager that db2_install is told to leave out. */
  readonly without: 'NOTSAMP' | 'NOPCMK';
}

export const LAYOUTS: readonly Layout[] = [
  { release: '11.1', baseImage: CENTOS_7, os: 'centos:7', packages: PACKAGES, without: 'NOTSAMP' },
  {
    release: '11.5',
    baseImage: 'quay.io/rockylinux/rockylinux:8',
    os: 'rocky:8',
    packages: EL8_PACKAGES,
    without: 'NOTSAMP',
  },
  {
    release: '12.1',
    baseImage: 'quay.io/rockylinux/rockylinux:9',
    os: 'rocky:9',
    packages: [...EL8_PACKAGES, 'libxcrypt-compat'],
    without: 'NOPCMK',
  },
];

export interface Installer {
  readonly path: string;
  readonly size: number;
  /** The folder that it unpacks to. */
  readonly folder: string;
  /** Such as 11.5.9.0. It may have as few as two parts. */
  readonly version?: string;
  /** Undefined for a release that is not known, of which no new instance is made. */
  readonly layout?: Layout;
  /**
   * Tells one tarball from another without reading a gigabyte on every run: a digest of its size and its two ends.
   * A gzip file ends with the CRC-32 of all that it holds, so a change anywhere shows there.
   */
  readonly fingerprint: string;
}

function readEnds(path: string): { size: number; head: Buffer; tail: Buffer } {
  const file = openSync(path, 'r');
  try {
    const { size } = fstatSync(file);
    const readAt = (position: number): Buffer => {
      const bytes = Buffer.alloc(SAMPLE_BYTES);
      return bytes.subarray(0, readSync(file, bytes, 0, SAMPLE_BYTES, position));
    };
    return { size, head: readAt(0), tail: readAt(Math.max(0, size - SAMPLE_BYTES)) };
  } finally {
    closeSync(file);
  }
}

/** The first part of each name among the archive's first blocks. */
function topFolders(head: Buffer): string[] {
  let start: Buffer;
  try {
    start = gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH });
  } catch {
    throw new Error('this is not a .tar.gz file');
  }
  return Array.from({ length: 16 }, (_, block) => {
    const name = start.toString('latin1', block * TAR_BLOCK, block * TAR_BLOCK + 100);
    return /^(?:\.\/)?(\w+)\//.exec(name)?.[1] ?? '';
  });
}

/** Throws if the file cannot be read, or is not one of IBM's tarballs. */
export function inspectInstaller(path: string): Installer {
  const { size, head, tail } = readEnds(path);
  const folder = topFolders(head).find((name) => FOLDERS.includes(name));
  if (!folder) throw new Error(`this is not IBM's installer, which unpacks to one of ${FOLDERS.join('/, ')}/`);
  const fingerprint = createHash('sha256').update(`${size}\n`).update(head).update(tail).digest('hex').slice(0, 16);
  const version = installerVersion(path, folder, fingerprint);
  const layout = LAYOUTS.find(({ release }) => `${version ?? ''}.`.startsWith(`${release}.`));
  return { path, size, folder, version, layout, fingerprint };
}

/** Why an installer has no layout, and the way out. */
export function unknownRelease({ version, folder }: Installer): string {
  const known = LAYOUTS.map(({ release }) => release).join(', ');
  if (version) return `db2.installer holds Db2 ${version}, and provision builds only ${known}: use db2.image`;
  const wayOut = "give the file IBM's name for it, such as v11.5.9_linuxx64_server_dec.tar.gz";
  return `cannot tell which Db2 db2.installer holds, as it has no ${folder}/db2/spec: ${wayOut}`;
}
