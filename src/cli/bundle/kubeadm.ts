// The images that one patch of kubeadm pulls. Their tags are built into it, and differ between patches.
import { kubeadmImages, type OwnTags } from '../../cluster/kubeadm-images.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { minorOf } from '../../cluster/versions.js';
import { failureOf, StepError } from '../../engine/errors.js';
import { KNOWN_TAGS } from '../../tasks/kubernetes/images.js';
import type { Making } from './sources.js';

type Tags = OwnTags & { readonly pause?: string };

const constantsUrl = (version: string): string =>
  `https://raw.githubusercontent.com/kubernetes/kubernetes/v${version}/cmd/kubeadm/app/constants/constants.go`;

/** kubeadm takes etcd's tag from its table by minor, which need not agree with its `DefaultEtcdVersion`. */
export function tagsInSource(source: string, minor: number): Tags | undefined {
  const constant = (name: string): string | undefined =>
    new RegExp(`^\\s*${name} += "([\\w.-]+)"`, 'm').exec(source)?.[1];
  const table = /^\s*(?:var )?SupportedEtcdVersion += map\[uint8\]string\{([^}]*)\}/m.exec(source)?.[1] ?? '';
  const rows = [...table.matchAll(/^\s*(\d+): +"([\w.-]+)"/gm)].filter(([, key]) => Number(key) <= minor);
  const etcd = rows.sort(([, a], [, b]) => Number(a) - Number(b)).at(-1)?.[2] ?? constant('DefaultEtcdVersion');
  const coredns = constant('CoreDNSVersion');
  return etcd && coredns ? { etcd, coredns, pause: constant('PauseVersion') } : undefined;
}

async function tagsOf({ downloads, inventory }: Making, version: string): Promise<Tags> {
  const known = KNOWN_TAGS[minorOf(version)];
  if (version === `1.${minorOf(version)}.${known?.patch}`) return known as OwnTags;
  const unknown = { etcd: '*', coredns: '*' };
  const { etcd, coredns } = kubeadmImages(inventory.get(kubernetesSettings).kubeadm, version, unknown);
  if (![etcd, coredns].some((name) => name?.endsWith('*'))) return unknown;

  const url = constantsUrl(version);
  try {
    const tags = tagsInSource((await downloads.bytes(await downloads.fetch({ url }))).toString(), minorOf(version));
    if (!tags) throw new Error(`${url} does not name them`);
    return tags;
  } catch (error) {
    const settings = 'kubernetes.kubeadm.etcd.local.imageTag and kubernetes.kubeadm.dns.imageTag';
    const whole = known ? `, or use Kubernetes 1.${minorOf(version)}.${known.patch}, whose tags provision knows` : '';
    throw new StepError(`cannot tell which etcd and CoreDNS kubeadm ${version} uses: ${failureOf(error).message}`, {
      hint: `Set ${settings} to the tags that \`kubeadm config images list\` prints${whole}.`,
    });
  }
}

export async function imagesOfKubeadm(making: Making, version: string): Promise<string[]> {
  const tags = await tagsOf(making, version);
  const config = making.inventory.get(kubernetesSettings).kubeadm;
  const { controlPlane, proxy, coredns, etcd, pause } = kubeadmImages(config, version, tags);
  const ownPause = tags.pause ? pause.replace(/[^:]*$/, tags.pause) : pause;
  return [...new Set([...controlPlane, proxy, coredns, ...(etcd ? [etcd] : []), pause, ownPause])];
}
