// Real bundles whose images are a few bytes each, for tests of what a run decides.
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll } from 'vitest';
import { Bundle } from '../../../src/bundle/reader.js';
import { writeBundle } from '../../../src/bundle/writer.js';
import { prints } from '../../support/fake-host.js';

export const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');

export const K8S = 'registry.k8s.io';
export const ADDONS = [
  'ghcr.io/flannel-io/flannel:v0.28.9',
  'ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3',
  `${K8S}/networking/kube-network-policies:v1.1.0`,
  'docker.io/library/busybox:1.37.0',
];

export const kubeadmImagesOf = (version: string) => [
  ...['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'].map(
    (name) => `${K8S}/${name}:v${version}`,
  ),
  `${K8S}/coredns/coredns:v1.12.1`,
  `${K8S}/etcd:3.6.5-0`,
  `${K8S}/pause:3.10.1`,
];

/** Every image has this layer, and one of its own that unpacks to `UNPACKED_MB`. */
export const SHARED_LAYER = gzipSync('base');
export const UNPACKED_MB = 4;

interface Holds {
  version?: string;
  images?: string[];
  without?: RegExp;
  files?: Record<string, string>;
  releases?: { name: string; images: string[] }[];
}

/** Call it once in a test file. */
export function useBundles() {
  const folder = mkdtempSync(join(tmpdir(), 'provision-bundles-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  let count = 0;
  return async ({ version = '1.34.3', images = [], without, files = {}, releases = [] }: Holds = {}) => {
    const contents = new Map<string, Buffer>();
    const blob = (data: string | Buffer, mediaType = '') => {
      contents.set(sha256(data), Buffer.from(data));
      return { sha256: sha256(data), size: Buffer.byteLength(data), mediaType };
    };
    const image = (name: string) => {
      const own = gzipSync(Buffer.alloc(UNPACKED_MB * 2 ** 20, name), { level: 1 });
      const layers = [SHARED_LAYER, own].map((layer) => blob(layer, 'application/vnd.oci.image.layer.v1.tar+gzip'));
      const config = blob(JSON.stringify({ rootfs: { diff_ids: ['base', name].map((id) => `sha256:${sha256(id)}`) } }));
      const manifest = blob(`manifest of ${name}`, 'application/vnd.oci.image.manifest.v1+json');
      const root = blob(`index of ${name}`, 'application/vnd.oci.image.index.v1+json');
      return { name, root, platforms: [{ architecture: 'x86_64' as const, indexes: [], manifest, config, layers }] };
    };
    const kubernetes = { version, images: kubeadmImagesOf(version) };
    const holdings = {
      kubernetes,
      releases,
      systems: [],
      images: [...kubernetes.images, ...ADDONS, ...images].filter((name) => !without?.test(name)).map(image),
      files: Object.entries(files).map(([url, text]) => ({ url, ...blob(text) })),
      charts: [],
    };
    const path = join(folder, `${++count}.bundle`);
    await writeBundle(path, holdings, '0.1.0', (wanted) => [contents.get(wanted.sha256)]);
    return Bundle.open(path);
  };
}

export const PINNED = 'io.cri-containerd.image=managed,io.cri-containerd.pinned=pinned,provision/pinned=true';

/** What `ctr images list` prints. Each image has its labels, and the digest of what `of` names. */
export function holding(names: string[], { labels = PINNED, of = 'manifest' } = {}) {
  const rows = names.map((name) => `${name} TYPE sha256:${sha256(`${of} of ${name}`)} 1.2 MiB linux/amd64 ${labels}`);
  return { "containerd's images": prints(['REF TYPE DIGEST SIZE PLATFORMS LABELS', ...rows, ''].join('\n')) };
}
