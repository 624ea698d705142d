// How a host's apt is shown a part of a bundle, and nothing else.
import { posix } from 'node:path';
import type { BlobRef, BundledPackage, BundledRepository } from '../../../bundle/contents.js';
import { stagedPath, STAGING } from '../../../bundle/send.js';
import { lines, sh, type Script } from '../../../ssh/script.js';
import { innerPath } from './indexes.js';

/** Among a repository's metadata: the entries of the packages that the bundle holds. Only provision reads it. */
export const EXCERPT = 'provision/Packages';

export const FOLDER = `${STAGING}/apt`;
export const APT_CONFIG = `${FOLDER}/apt.conf`;

export interface Share {
  readonly repository: BundledRepository;
  readonly packages: readonly BundledPackage[];
}

// A bundle is used long after it was made, so only the index's signature counts and not its last day. The hooks of
// `update` would ask Ubuntu's servers, and rebuild the host's catalogues from these lists.
const SETTINGS = `Dir::Etc::SourceList "/dev/null";
Dir::Etc::SourceParts "${FOLDER}/sources";
Dir::State::Lists "${FOLDER}/lists";
Dir::Cache::pkgcache "${FOLDER}/pkgcache.bin";
Dir::Cache::srcpkgcache "${FOLDER}/srcpkgcache.bin";
Acquire::Check-Valid-Until "false";
Acquire::AllowInsecureRepositories "false";
APT::Get::AllowUnauthenticated "false";
APT::Default-Release "";
APT::Install-Recommends "false";
APT::Install-Suggests "false";
APT::Sandbox::User "root";
#clear APT::Update;
`;

const signedFiles = ({ metadata }: BundledRepository): BundledRepository['metadata'] =>
  metadata.filter(({ path }) => path !== EXCERPT);

export function blobsIn(shares: readonly Share[]): BlobRef[] {
  return shares.flatMap(({ repository, packages }) => [...repository.keys, ...signedFiles(repository), ...packages]);
}

/** Lays the staged files out as repositories. `osKeyring` is the host's own, for those that come without a key. */
export function layOut(shares: readonly Share[], architecture: string, osKeyring: string): Script {
  const repositories = shares.map(({ repository, packages }) => {
    const { id, details, keys } = repository;
    const name = id.replace(/[^\w.-]|^\./g, '_');
    const top = `${FOLDER}/pool/${name}`;
    const links = [...signedFiles(repository), ...packages].map((file) => {
      const path = `${top}/${innerPath(file.path, repository)}`;
      return sh`place ${stagedPath(file)} ${posix.dirname(path)} ${path}`;
    });
    const fields = {
      Types: 'deb',
      URIs: `file:${top}`,
      Suites: details['suite'],
      Components: details['component'],
      Architectures: architecture,
      Targets: 'Packages',
      'By-Hash': 'no',
      'Signed-By': keys.length > 0 ? `${top}.gpg` : osKeyring,
    };
    const stanza = Object.entries(fields).flatMap(([field, value]) =>
      value ? `${field}: ${value.replace(/\s/g, '')}` : [],
    );
    return sh`
      ${lines(links)}
      ${keys.length > 0 ? sh`cat ${keys.map(stagedPath)} >${`${top}.gpg`}` : []}
      printf '%s\n' ${stanza} >${`${FOLDER}/sources/${name}.sources`}`;
  });
  return sh`
    place() { [ -d "$2" ] || mkdir -p "$2"; ln -f "$1" "$3"; }
    rm -rf ${FOLDER}
    mkdir -p ${FOLDER}/{sources,lists/partial}
    printf %s ${SETTINGS} >${APT_CONFIG}
    ${lines(repositories)}`;
}
