import type { Resource } from '../../engine/task.js';
import { fileState, textFiles } from '../../facts/files.js';
import { kernel, osRelease } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';
import { lazily } from '../../resources/compose.js';
import { editLines, MANAGED_NOTE } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';
import {
  HELD_KUBERNETES,
  HELD_RUNTIME,
  type Mirror,
  type Release,
  type RepoSpec,
  type RepositoryOptions,
} from '../platform.js';
import { isInVault } from './releases.js';
import { repo, repoPath } from './repo.js';
import { CENTOS_VAULT, repairRepos, type Repairs } from './repo-repairs.js';

export const DOCKER_REPO = 'docker-ce-stable';
export const KUBERNETES_REPO = 'kubernetes';
export const DOCKER_SERVER = 'https://download.docker.com';
export const KUBERNETES_SERVER = 'https://pkgs.k8s.io';
const DOCKER_REPO_FILE = 'docker-ce';

export const repoFiles = { ...textFiles(sh`/etc/yum.repos.d/*.repo`), name: 'repository files' };

export function dockerRepo(release: Release): RepoSpec {
  const base = `${DOCKER_SERVER}/linux`;
  return {
    id: DOCKER_REPO,
    filename: DOCKER_REPO_FILE,
    description: 'Docker CE Stable',
    baseurl: `${base}/${release.dockerRepo}/$basearch/stable`,
    gpgkey: `${base}/${release.dockerRepo.split('/')[0]}/gpg`,
    exclude: HELD_RUNTIME,
  };
}

export function kubernetesRepo(minor: number): RepoSpec {
  const baseurl = `${KUBERNETES_SERVER}/core:/stable:/v1.${minor}/rpm/`;
  return {
    id: KUBERNETES_REPO,
    description: 'Kubernetes',
    baseurl,
    gpgkey: `${baseurl}repodata/repomd.xml.key`,
    exclude: HELD_KUBERNETES,
  };
}

/** Docker's or Kubernetes' repository, from its mirror if there is one. `theirs` edits a file that is kept. */
export function managedRepo(
  upstream: RepoSpec,
  { mirrors, keepTheirs }: RepositoryOptions,
  theirs?: Resource,
): Resource {
  return lazily(async ({ read }) => {
    const current = await read(fileState(repoPath(upstream.filename ?? upstream.id)));
    if (keepTheirs && current && !current.content.includes(MANAGED_NOTE)) return [theirs];
    const spec = throughMirror(upstream, mirrors.rpm[upstream.id === DOCKER_REPO ? 'docker' : 'kubernetes']);
    // Without this, a mirror that is down would look like a package that does not exist.
    return [repo({ ...spec, options: { skip_if_unavailable: '0', ...spec.options } })];
  });
}

/** The mirror's URL takes the place of upstream's host. */
export function mirrorUrl(url: string, mirror: Mirror | undefined): string {
  return mirror ? url.replace(/^https:\/\/[^/]+/, () => mirror.url) : url;
}

function throughMirror(spec: RepoSpec, mirror: Mirror | undefined): RepoSpec {
  if (!mirror) return spec;
  return {
    ...spec,
    baseurl: mirrorUrl(spec.baseurl, mirror),
    gpgkey: spec.gpgkey && mirrorUrl(spec.gpgkey, mirror),
    options: { username: mirror.username, password: mirror.password?.reveal() },
    secret: mirror.password !== undefined,
  };
}

export function withMinor(line: string, minor: number): string {
  return /^\s*(baseurl|gpgkey)\s*=/.test(line) ? line.replace(/\/v1\.\d+\//g, `/v1.${minor}/`) : line;
}

export function upgradeRepository(minor: number, options: RepositoryOptions): Resource {
  const path = repoPath(KUBERNETES_REPO);
  const moved = editLines({ path, hideDiff: true }, (lines) => lines.map((line) => withMinor(line, minor)));
  return managedRepo(kubernetesRepo(minor), options, moved);
}

export function repairRepositories({ mirrors, keepTheirs }: RepositoryOptions): Resource {
  return lazily(async ({ read, host }) => {
    const [files, os, { architecture }] = await Promise.all([read(repoFiles), read(osRelease), read(kernel)]);
    const url = mirrors.rpm.centosVault ?? CENTOS_VAULT;
    const repairs: Repairs = {
      supersede: keepTheirs ? [] : [DOCKER_REPO, KUBERNETES_REPO],
      vault: isInVault(os) ? { url, altarch: os.major === 7 && architecture !== 'x86_64' } : undefined,
    };
    const repair = (lines: readonly string[]): string[] => repairRepos(lines, repairs);
    const replaced = keepTheirs ? [] : [DOCKER_REPO_FILE, ...(isNode(host) ? [KUBERNETES_REPO] : [])].map(repoPath);
    return files
      .filter(({ path, text }) => !replaced.includes(path) && repair(text.split('\n')).join('\n') !== text)
      .map(({ path }) => editLines({ path, hideDiff: true }, repair));
  });
}
