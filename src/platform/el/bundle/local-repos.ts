// A bundle's repositories in a folder of a host or a container, which is all that dnf is then told of.
import type { BlobRef, BundledRepository } from '../../../bundle/contents.js';
import { sh, type Script } from '../../../ssh/script.js';

const PREFIX = 'bundle-';

/** These ask a server, or rewrite the host's repository files, whenever dnf starts. */
const NETWORK_PLUGINS = [
  ...['subscription-manager', 'product-id', 'upload-profile', 'search-disabled-repos', 'enabled_repos_upload'],
  ...['package_upload', 'tracer_upload', 'amazon-id', 'rhui-lb', 'rhnplugin', 'spacewalk', 'ulninfo', 'fastestmirror'],
];

export function keyFiles({ id, keys }: BundledRepository): { path: string; blob: BlobRef }[] {
  return keys.map((blob, index) => ({ path: `${id}/key-${index}.asc`, blob }));
}

/**
 * Writes a repository file into `folder`. The metadata is provision's and has no signature, but every package has its
 * maker's. `module_hotfixes` lets EL8 take a module's packages without the module.
 */
export function repoFileScript(repositories: readonly BundledRepository[], source: string, folder: string): Script {
  const sections = repositories.flatMap((repository) => [
    `[${PREFIX}${repository.id}]`,
    `name=${repository.id} in the bundle`,
    `baseurl=file://${source}/${repository.id}`,
    `gpgkey=${keyFiles(repository)
      .map(({ path }) => `file://${source}/${path}`)
      .join(' ')}`,
    ...['enabled=1', 'gpgcheck=1', 'repo_gpgcheck=0', 'skip_if_unavailable=0', 'module_hotfixes=1'],
  ]);
  return sh`mkdir -p ${folder} && printf '%s\n' ${sections} >${folder}/bundle.repo`;
}

/** For yum 3 and dnf 4 alike. A repository in dnf.conf itself is read whatever `reposdir` says, hence `disablerepo`. */
export function localOptions(folder: string, hasRepositories = true): string[] {
  return [
    `--setopt=reposdir=${folder}`,
    `--setopt=cachedir=${folder}/cache`,
    '--disablerepo=*',
    ...(hasRepositories ? [`--enablerepo=${PREFIX}*`] : []),
    `--disableplugin=${NETWORK_PLUGINS.join()}`,
  ];
}
