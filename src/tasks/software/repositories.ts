import type { CheckContext } from '../../engine/context.js';
import { skip, task, type Resource } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { installedPackages } from '../../facts/packages.js';
import { osRelease } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';
import { MANAGED_NOTE } from '../../resources/file.js';
import { repo, repoPath, type RepoWish } from '../../resources/repo.js';
import { isKeptAsFound } from '../kubernetes/adoption.js';
import { clusterSpec } from '../kubernetes/spec.js';
import { minorOf } from '../kubernetes/versions.js';
import { releaseOf, type Release } from '../os/releases.js';

export const DOCKER_REPO = 'docker-ce-stable';
export const KUBERNETES_REPO = 'kubernetes';

/** The repositories hide these from `dnf update`, so that only provision moves them. */
export const HELD_RUNTIME = ['docker-ce', 'docker-ce-cli', 'docker-ce-rootless-extras', 'containerd.io'];
export const HELD_KUBERNETES = ['kubelet', 'kubeadm', 'kubectl', 'cri-tools', 'kubernetes-cni'];

export function dockerRepo(release: Release): RepoWish {
  const base = 'https://download.docker.com/linux';
  return {
    id: DOCKER_REPO,
    filename: 'docker-ce',
    description: 'Docker CE Stable',
    baseurl: `${base}/${release.dockerRepo}/$basearch/stable`,
    gpgkey: `${base}/${release.dockerRepo.split('/')[0]}/gpg`,
    exclude: HELD_RUNTIME,
  };
}

export function kubernetesRepo(version: string): RepoWish {
  const baseurl = `https://pkgs.k8s.io/core:/stable:/v1.${minorOf(version)}/rpm/`;
  return {
    id: KUBERNETES_REPO,
    description: 'Kubernetes',
    baseurl,
    gpgkey: `${baseurl}repodata/repomd.xml.key`,
    exclude: HELD_KUBERNETES,
  };
}

/** The version of a host's Kubernetes packages. A member keeps its own until the rolling upgrade reaches it. */
export async function hostKubernetesVersion(context: CheckContext): Promise<string> {
  const [{ joined }, installed, spec] = await Promise.all([
    context.read(membership),
    context.read(installedPackages),
    clusterSpec(context),
  ]);
  return (joined ? (installed.get('kubeadm') ?? installed.get('kubelet')) : undefined) ?? spec.version;
}

export const repositories = task('repositories', "Add Docker's and Kubernetes' repositories", async (context) => {
  const [os, kept, version] = await Promise.all([
    context.read(osRelease),
    isKeptAsFound(context),
    isNode(context.host) ? hostKubernetesVersion(context) : undefined,
  ]);
  const release = releaseOf(os);
  if (!release) return skip(`${os.prettyName} is not supported`);
  const resource = kept ? unlessTheirs : repo;
  return [resource(dockerRepo(release)), version !== undefined && resource(kubernetesRepo(version))];
});

/** An adopted node's own file may name a mirror that the inventory knows nothing of. */
function unlessTheirs(wish: RepoWish): Resource {
  return async (context) => {
    const [current, changes] = await Promise.all([
      context.read(fileText(repoPath(wish.filename ?? wish.id))),
      repo(wish)(context),
    ]);
    return current === undefined || current.includes(MANAGED_NOTE) ? changes : [];
  };
}
