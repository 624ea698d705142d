import type { Bundle } from '../../bundle/reader.js';
import { bundleOf } from '../../bundle/settings.js';
import { kubeadmImagesOn } from '../../cluster/bundled/kubeadm.js';
import type { Artifact, NodeContext, NodeImage } from '../../cluster/feature.js';
import { kubeadmImages } from '../../cluster/kubeadm-images.js';
import { liveCluster } from '../../cluster/live.js';
import { podNetwork } from '../../cluster/networks/index.js';
import { hasCluster, kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { networkPolicySettings } from '../../cluster/settings/network-policy.js';
import { clusterSpec, isInherited } from '../../cluster/spec.js';
import { DEFAULT_VERSION, minorOf, versionIn } from '../../cluster/versions.js';
import { task, type Change } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { criPull } from '../../facts/runtime.js';
import { merge } from '../../inventory/data.js';
import type { Inventory } from '../../inventory/model.js';
import { installedPackages } from '../../platform/index.js';
import { change } from '../../resources/compose.js';
import { lines, sh } from '../../ssh/script.js';

/** The etcd and CoreDNS tags that kubeadm uses at one patch of each minor version. Other patches may differ. */
export const KNOWN_TAGS: Partial<Record<number, { patch: number; etcd: string; coredns: string }>> = {
  31: { patch: 4, etcd: '3.5.15-0', coredns: 'v1.11.3' },
  32: { patch: 3, etcd: '3.5.16-0', coredns: 'v1.11.3' },
  33: { patch: 4, etcd: '3.5.21-0', coredns: 'v1.12.0' },
  34: { patch: 3, etcd: '3.6.5-0', coredns: 'v1.12.1' },
  35: { patch: 0, etcd: '3.6.6-0', coredns: 'v1.13.1' },
  36: { patch: 5, etcd: '3.6.8-0', coredns: 'v1.14.2' },
  37: { patch: 1, etcd: '3.7.0-0', coredns: 'v1.14.6' },
};

const ANY_TAGS = { etcd: '*', coredns: '*' };

export function clusterImages(inventory: Inventory): Artifact[] {
  if (!hasCluster(inventory)) return [];
  const { version = DEFAULT_VERSION, kubeadm } = inventory.get(kubernetesSettings);
  const whole = version.split('.').length === 3;
  const known = KNOWN_TAGS[minorOf(version)];
  const tags = known ?? ANY_TAGS;
  const { controlPlane, proxy, coredns, etcd, pause } = kubeadmImages(kubeadm, whole ? version : `${version}.*`, tags);
  const noted = (note: string | undefined, ...names: string[]): Artifact[] =>
    names.map((name) => ({ kind: 'image', name, note }));
  const exact = version === `1.${minorOf(version)}.${known?.patch}`;
  const mayDiffer = exact ? undefined : '`kubeadm config images list` gives the tag for your patch';
  return [
    ...noted(whole ? undefined : "the repository's newest patch", ...controlPlane, proxy),
    ...noted(mayDiffer, coredns, ...(etcd ? [etcd] : [])),
    ...noted(undefined, pause),
  ];
}

/** A member has run without any that it lacks, so it insists only on those that a changed setting brings. */
export async function clusterImagesOn(context: NodeContext, bundle: Bundle): Promise<NodeImage[]> {
  const { host, inventory, read } = context;
  const [{ joined }, cluster, spec] = await Promise.all([read(membership), liveCluster(context), clusterSpec(context)]);
  const version = versionIn(cluster?.config?.kubernetesVersion) ?? spec.version;
  const stored = cluster?.config ?? { imageRepository: spec.imageRepository };
  const wanted = kubeadmImagesOn(host, bundle, merge(stored, inventory.get(kubernetesSettings).kubeadm), version);
  if (!joined) return wanted;
  const present = cluster ? kubeadmImagesOn(host, bundle, stored, version) : wanted;
  return wanted.map(({ name }) => ({ name, optional: present.some((image) => image.name === name) }));
}

const PULL_SECONDS = 900;

/** Failed pulls are ignored, as the kubelet pulls what is missing and reports its own errors. */
function inBackground(images: readonly string[]): Change {
  // The unit always succeeds, so that none is left behind as failed.
  const script = lines([...images.map((image) => criPull(image, PULL_SECONDS)), sh`true`]);
  return {
    summary: `start to fetch ${images.join(', ')}`,
    passive: true,
    apply: ({ attempt }) => attempt(sh`systemd-run --quiet --unit=provision-prefetch /bin/bash -c ${script.source}`),
  };
}

/** A new node needs these images to become Ready, so it pulls them while it waits for the control plane. */
export const prefetchImages = task('prefetch-images', "Start to fetch the first pods' images", async (context) => {
  const { host, inventory, read } = context;
  const [{ joined }, installed, spec, bundle] = await Promise.all([
    read(membership),
    installedPackages(context),
    clusterSpec(context),
    bundleOf(context),
  ]);
  if (joined || bundle) return [];
  const version = installed.get('kubeadm') ?? spec.version;
  const network = isInherited(spec) ? undefined : podNetwork(inventory);
  const enforcer = network && inventory.get(networkPolicySettings);
  const { controlPlane, proxy, pause } = kubeadmImages({ imageRepository: spec.imageRepository }, version, ANY_TAGS);
  const images = [
    pause,
    proxy,
    // kubeadm pulls one image at a time, so the two work towards each other from both ends of its list.
    ...(host.roles.includes('control-plane') ? controlPlane.toReversed() : []),
    ...(network?.images(inventory.get(network.section)) ?? []),
    ...(enforcer ? [enforcer.image] : []),
  ];
  return [change(inBackground(images))];
});
