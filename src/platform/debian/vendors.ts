// Docker's and Kubernetes' repositories. The files are where their makers' guides put them, so that an entry which an
// administrator adds by those guides has the same Signed-By, and does not stop apt.
import { HELD_KUBERNETES, HELD_RUNTIME, type Mirror } from '../platform.js';
import type { Key } from './keys.js';
import type { DebianRelease } from './releases.js';

export interface Vendor {
  /** The name of its file, and its key in `mirrors.deb`. */
  readonly id: 'docker' | 'kubernetes';
  readonly server: string;
  /** The packages that only provision moves. */
  readonly held: readonly string[];
  /** Its own servers, and its layout on any server. */
  readonly upstream: RegExp;
  readonly layout: RegExp;
}

export const DOCKER: Vendor = {
  id: 'docker',
  server: 'https://download.docker.com',
  held: HELD_RUNTIME,
  upstream: /download\.docker\.com\/linux\//,
  // Many mirrors of the OS itself end in /linux/debian too.
  layout: /docker[^/]*\/linux\/(debian|ubuntu)\/?$/,
};

export const KUBERNETES: Vendor = {
  id: 'kubernetes',
  server: 'https://pkgs.k8s.io',
  held: HELD_KUBERNETES,
  upstream: /(pkgs\.k8s\.io|pkgs\.kubernetes\.io|packages\.k8s\.io)\/(.*\/)?core(:|%3a)/i,
  layout: /\/core(:|%3a)?\/stable(:|%3a)?\/v1\.\d+\/deb\/?$/i,
};

export const VENDORS = [DOCKER, KUBERNETES];
export const HELD = VENDORS.flatMap(({ held }) => held);

export function vendorsOf(names: readonly string[]): Vendor[] {
  return VENDORS.filter(({ held }) => held.some((name) => names.includes(name)));
}

export interface VendorSource {
  readonly vendor: Vendor;
  readonly uri: string;
  readonly suite: string;
  readonly components: readonly string[];
  readonly key: Key;
}

/** A mirror's URL takes the place of upstream's host. */
export function dockerSource({ id, codename }: DebianRelease, mirror?: Mirror): VendorSource {
  const uri = `${mirror?.url ?? DOCKER.server}/linux/${id}`;
  const key = { url: `${uri}/gpg`, path: '/etc/apt/keyrings/docker.asc' };
  return { vendor: DOCKER, uri, suite: codename, components: ['stable'], key };
}

export function kubernetesSource(minor: number, mirror?: Mirror): VendorSource {
  const uri = `${mirror?.url ?? KUBERNETES.server}/core:/stable:/v1.${minor}/deb/`;
  const key = { url: `${uri}Release.key`, path: '/etc/apt/keyrings/kubernetes-apt-keyring.gpg' };
  return { vendor: KUBERNETES, uri, suite: '/', components: [], key };
}
