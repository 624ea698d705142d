import { parseImage } from '../../bundle/names.js';
import type { Bundle } from '../../bundle/reader.js';
import type { Host } from '../../inventory/model.js';
import type { NodeImage } from '../feature.js';
import { kubeadmImages } from '../kubeadm-images.js';

const UNKNOWN = '*';

/**
 * The images that kubeadm has a host run under a ClusterConfiguration. Only a bundle of that very version knows the tags
 * of etcd and CoreDNS, so with another they are left out.
 */
export function kubeadmImagesOn(host: Host, bundle: Bundle, config: unknown, version: string): NodeImage[] {
  const { kubernetes } = bundle.contents;
  const known = kubernetes?.version === version ? kubernetes.images.map(parseImage) : [];
  const tagOf = (name: string): string =>
    known.find(({ repository }) => repository.split('/').at(-1) === name)?.tag ?? UNKNOWN;
  const tags = { etcd: tagOf('etcd'), coredns: tagOf('coredns') };
  const { controlPlane, etcd, proxy, coredns, pause } = kubeadmImages(config, version, tags);
  const own = host.roles.includes('control-plane') ? [...controlPlane, ...(etcd ? [etcd] : [])] : [];
  return [pause, ...own, proxy, coredns].filter((name) => !name.endsWith(UNKNOWN)).map((name) => ({ name }));
}

export const ifBundled = (images: readonly NodeImage[]): NodeImage[] =>
  images.map(({ name }) => ({ name, optional: true }));
