import { valueAt } from '../inventory/data.js';
import { pauseTag } from './versions.js';

/** The tags that a release of kubeadm has built in. */
export interface OwnTags {
  readonly etcd: string;
  readonly coredns: string;
}

export interface KubeadmImages {
  /** The API server, the controller manager and the scheduler. */
  readonly controlPlane: readonly string[];
  readonly proxy: string;
  readonly coredns: string;
  /** Undefined with an external etcd. */
  readonly etcd: string | undefined;
  readonly pause: string;
}

const REGISTRY = 'registry.k8s.io';

/** What `kubeadm config images list` prints for a ClusterConfiguration, or for the inventory's overlay of one. */
export function kubeadmImages(config: unknown, version: string, tags: OwnTags): KubeadmImages {
  const text = (...path: string[]): string | undefined => {
    const value = valueAt(config, path);
    return typeof value === 'string' && value !== '' ? value : undefined;
  };
  const repository = text('imageRepository') ?? REGISTRY;
  const dnsRepository = text('dns', 'imageRepository') ?? repository;
  // CoreDNS has a folder of its own only in the default registry.
  const coredns = dnsRepository === REGISTRY ? `${REGISTRY}/coredns/coredns` : `${dnsRepository}/coredns`;
  const etcd = `${text('etcd', 'local', 'imageRepository') ?? repository}/etcd`;
  const own = (name: string): string => `${repository}/${name}:v${version}`;
  return {
    controlPlane: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(own),
    proxy: own('kube-proxy'),
    coredns: `${coredns}:${text('dns', 'imageTag') ?? tags.coredns}`,
    etcd: valueAt(config, ['etcd', 'external'])
      ? undefined
      : `${etcd}:${text('etcd', 'local', 'imageTag') ?? tags.etcd}`,
    pause: `${repository}/pause:${pauseTag(version)}`,
  };
}
