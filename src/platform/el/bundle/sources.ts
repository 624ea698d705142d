// Where a bundle's packages come from.
import type { Download } from '../../../bundle/collector.js';
import { InputError } from '../../../inventory/errors.js';
import type { CatalogRequest } from '../../offline/offline.js';
import { elRelease } from '../releases.js';
import type { RepoSpec } from '../../platform.js';
import { dockerRepo, kubernetesRepo, mirrorUrl } from '../repositories.js';
import { sourcesIn } from './repo-file.js';

export interface Source extends Pick<Download, 'login' | 'tls'> {
  readonly id: string;
  readonly url: string;
  readonly keys: readonly string[];
  /** What the bundle and messages may say of a URL that could hold a token. */
  readonly shownAs?: string;
  /** `vendor`: Docker's or Kubernetes'. `kernels`: it is read only for the modules of kernels that hosts may still run. */
  readonly kind?: 'vendor' | 'kernels';
}

const CENTOS_KEYS = 'https://www.centos.org/keys';

/** Undefined for an OS whose repositories are not public. */
function publicSources({ os: { id, major }, architecture, mirrors }: CatalogRequest): Source[] | undefined {
  const pair = (base: string, key: string): Source[] =>
    ['BaseOS', 'AppStream'].map((name) => ({
      id: name.toLowerCase(),
      url: `${base}/${name}/${architecture}/os`,
      keys: [key],
    }));
  const vault = mirrors.rpm.centosVault ?? 'https://vault.centos.org';
  if (id === 'centos' && major === 7) {
    const [folder, keyEnds] = architecture === 'x86_64' ? ['centos', ['']] : ['altarch', ['', `-${architecture}`]];
    const url = (name: string): string => `${vault}/${folder}/7/${name}/${architecture}`;
    const keys = keyEnds.map((end) => `${url('os')}/RPM-GPG-KEY-CentOS-7${end}`);
    return ['os', 'updates', 'extras'].map((name) => ({ id: name, url: url(name), keys }));
  }
  if (id === 'centos') {
    const base = major === 8 ? `${vault}/centos` : 'https://mirror.stream.centos.org';
    return pair(`${base}/${major}-stream`, `${CENTOS_KEYS}/RPM-GPG-KEY-CentOS-Official${major > 9 ? '-SHA256' : ''}`);
  }
  if (id === 'rocky') {
    const base = 'https://dl.rockylinux.org/pub/rocky';
    return pair(`${base}/${major}`, `${base}/RPM-GPG-KEY-Rocky-${major}`);
  }
  if (id === 'almalinux') {
    const base = 'https://repo.almalinux.org/almalinux';
    return pair(`${base}/${major}`, `${base}/RPM-GPG-KEY-AlmaLinux${major > 8 ? `-${major}` : ''}`);
  }
  if (id !== 'ol') return undefined;
  const oracle = (name: string, folder: string): Source => ({
    id: name,
    url: `https://yum.oracle.com/repo/OracleLinux/OL${major}/${folder}/${architecture}`,
    keys: [`https://yum.oracle.com/RPM-GPG-KEY-oracle-ol${major}`],
  });
  const uek: Source[] = major === 10 ? [{ ...oracle('uek', 'UEKR8'), kind: 'kernels' }] : [];
  return [oracle('baseos', 'baseos/latest'), oracle('appstream', 'appstream'), ...uek];
}

const VAULTS: Readonly<Partial<Record<string, string>>> = {
  rocky: 'https://dl.rockylinux.org/vault/rocky',
  almalinux: 'https://vault.almalinux.org',
};

/** Rocky and AlmaLinux move a point release, with its kernels, to a vault once the next is out. It may not be there yet. */
export function pointRelease(request: CatalogRequest, minor: number): Source | undefined {
  const { os, architecture, mirrors } = request;
  const [vault, [baseos] = []] = [VAULTS[os.id], publicSources(request)];
  if (!vault || !baseos || mirrors.rpm.os?.[`${os.id}:${os.major}`]) return undefined;
  const url = `${vault}/${os.major}.${minor}/BaseOS/${architecture}/os`;
  return { id: `baseos-${os.major}.${minor}`, url, keys: baseos.keys, kind: 'kernels' };
}

async function osSources(request: CatalogRequest): Promise<Source[]> {
  const system = `${request.os.id}:${request.os.major}`;
  const file = request.mirrors.rpm.os?.[system];
  const sources = file ? await sourcesIn(file, request) : publicSources(request);
  if (sources) return sources;
  throw new InputError(
    `the repositories of ${system} are not public, so the inventory must name a .repo file that has them. On a ` +
      `registered host of that release, that is: mirrors: { rpm: { os: { "${system}": /etc/yum.repos.d/redhat.repo } } }`,
  );
}

export async function sourcesOf(request: CatalogRequest): Promise<Source[]> {
  const { os, architecture, kubernetesMinor, image, mirrors } = request;
  const vendor = ({ id, baseurl, gpgkey = '' }: RepoSpec, key: 'docker' | 'kubernetes'): Source => {
    const login = mirrors.rpm[key];
    const url = mirrorUrl(baseurl, login).replace('$basearch', architecture).replace(/\/$/, '');
    return { id, url, keys: [mirrorUrl(gpgkey, login)], login, kind: 'vendor' };
  };
  const release = elRelease(os);
  const vendors = [
    ...(release && !image ? [vendor(dockerRepo(release), 'docker')] : []),
    ...(kubernetesMinor !== undefined && !image ? [vendor(kubernetesRepo(kubernetesMinor), 'kubernetes')] : []),
  ];
  // A host's own file may have sections for these too, which give way here as they do there.
  return [...vendors, ...(await osSources(request)).filter(({ id }) => !vendors.some((other) => other.id === id))];
}
