import type { CheckContext, HostReader, HostWriter } from '../engine/context.js';
import type { Fact } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import type { OsRelease } from '../facts/system.js';
import type { Secret } from '../inventory/secret.js';
import type { Script } from '../ssh/script.js';
import type { Offline } from './offline/offline.js';

/** Proxy variables for the programs that download. The root shell itself has none. */
export const PROXY_ENVIRONMENT = '/etc/provision/proxy.env';

/** OS updates leave these alone, so that only provision moves them. Their makers name them alike for every family. */
export const HELD_RUNTIME = ['docker-ce', 'docker-ce-cli', 'docker-ce-rootless-extras', 'containerd.io'];
export const HELD_KUBERNETES = ['kubelet', 'kubeadm', 'kubectl', 'cri-tools', 'kubernetes-cni'];

/** All that differs between OS families. What can be seen on any host, such as its firewall, is not here. */
export interface Platform {
  /** The supported releases, as a message lists them. */
  readonly supported: string;
  /** Undefined for an OS that this family does not support. */
  readonly release: (os: OsRelease) => Release | undefined;
  /** Whether the release gets no more security fixes. */
  readonly hasEnded: (os: OsRelease) => boolean;

  /** Undefined on a host without this family's package manager. */
  readonly installed: Fact<Versions | undefined>;
  readonly packages: (spec: PackagesSpec, installed: Versions) => Resource;
  /** The packages that must go before Docker's can be installed. */
  readonly dockerConflicts: (installed: Versions) => string[];
  /** What in the host's settings and repositories would fail an install: a sentence each, with the way out. */
  readonly installProblems: (context: CheckContext, request: InstallRequest) => Promise<string[]>;
  /** What `update` would change. Neither touches the held packages. */
  readonly updates: (scope: UpdateScope) => Fact<Updates>;
  readonly update: (host: HostWriter, scope: UpdateScope) => Promise<unknown>;
  /** Puts the packages that `update` would install into the package manager's cache. */
  readonly downloadUpdates: (host: HostWriter, scope: UpdateScope) => Promise<unknown>;
  /** The pending updates of which their repositories do not say whether they are security fixes. */
  readonly unratedUpdates: (host: HostReader) => Promise<Unrated>;

  /** Shell patterns for the package manager's settings, which may name servers and hold logins. */
  readonly settingsFiles: Script;
  /** Prints the versions of the packages that matter to a cluster, for a report. */
  readonly packageReport: Script;

  /** Disables the host's repositories that are gone, or that would hide ours. */
  readonly repairRepositories: (options: RepositoryOptions) => Resource;
  readonly dockerRepository: (release: Release, options: RepositoryOptions) => Resource;
  readonly kubernetesRepository: (minor: number, options: RepositoryOptions) => Resource;
  /** As `kubernetesRepository`, but a file that is kept moves to that minor too. */
  readonly upgradeRepository: (minor: number, options: RepositoryOptions) => Resource;
  readonly dockerDownloads: Downloads;
  readonly kubernetesDownloads: (minor: number) => Downloads;

  readonly offline: Offline;

  /** Whether an update of this package takes effect only at boot. */
  readonly needsReboot: (name: string) => boolean;
  /** The packages of that kind that are newer than the last boot. */
  readonly updatedSinceBoot: Fact<string[]>;
  readonly bootArgument: (argument: string) => Resource;
  /** Whether its hosts come with SELinux. */
  readonly usesSelinux: boolean;
  /** What it takes, besides SELinux's config file, to boot without it. */
  readonly bootWithoutSelinux: Resource;
  /** Installs br_netfilter and the iptables matches, where the kernel's own package lacks them. */
  readonly netfilterModules: Resource;

  /** The package with the trust store, where a host may lack it. */
  readonly caPackage?: string;
  /** Where our CA certificates go, the bundles that programs read, and what makes the bundles. */
  readonly caFile: string;
  readonly caBundles: readonly string[];
  readonly rebuildCaBundles: Script;
  /** The file with the kubelet's extra flags. */
  readonly kubeletEnvironment: string;
  readonly chronyService: string;
}

export interface Release {
  /** Under https://download.docker.com/linux/. */
  readonly dockerRepo: string;
  /** What that repository installs today, for a plan made before it is installed. */
  readonly containerdMajor: 1 | 2;
  /** What the kubelet, kube-proxy and the pod network need from the OS. */
  readonly nodePackages: readonly string[];
}

/** Each package's version as its makers number it, without epoch or release. */
export type Versions = ReadonlyMap<string, string>;

export interface UpdateScope {
  /** Ask the repositories, however new the cached lists are. */
  readonly refresh?: boolean;
  readonly securityOnly?: boolean;
}

export type Updates =
  | {
      readonly names: readonly string[];
      /** Those that have an update too, which the package manager will not install. */
      readonly keptBack?: readonly string[];
    }
  | { readonly problem: string };

export interface Unrated {
  readonly repositories: readonly string[];
  readonly names: readonly string[];
  /** They are, or may be, the OS's own, and not only a vendor's. */
  readonly concernsOs: boolean;
  /** The way out, if they are the OS's. */
  readonly hint?: string;
}

export interface Package {
  readonly name: string;
  /** A whole version, or its first parts: `1.34` is met by any 1.34.x. */
  readonly version?: string;
}

export interface PackagesSpec {
  readonly packages: readonly (string | Package)[];
  readonly state?: 'present' | 'absent';
  /** Install the documentation too, on a host that is set to leave it out. */
  readonly docs?: boolean;
  /** The held packages may be installed or moved. */
  readonly unhold?: boolean;
  /** It is an adopted node, so packages that are not installed or moved now get no hold. */
  readonly keepTheirs?: boolean;
  /** The cached list of Kubernetes' packages may be older than the wanted version. */
  readonly refresh?: boolean;
  /** What to suggest if the transaction fails. */
  readonly hint?: string;
}

export interface InstallRequest {
  /** What is due from Docker's and Kubernetes' repositories, and from the OS's own. */
  readonly packages: readonly Package[];
  readonly osPackages: readonly string[];
  readonly options: RepositoryOptions;
  /** Whether the host's own repositories should answer already. */
  readonly tryRepositories: boolean;
  /** Whether the host fails to connect to a URL's server. Left out where downloads go through provision's proxy. */
  readonly isOutOfReach?: (url: string) => Promise<boolean>;
  /** An update and a reboot come first, so the running kernel's modules need not be on offer. */
  readonly getsNewKernel: boolean;
}

export interface Mirror {
  readonly url: string;
  readonly username?: string;
  readonly password?: Secret;
}

export interface FamilyMirrors {
  readonly docker?: Mirror;
  readonly kubernetes?: Mirror;
  /** For an OS release such as `rhel:9`, the file on this machine that lists where a bundle gets its packages. */
  readonly os?: Readonly<Record<string, string>>;
}

/** A repository of the user's own. A key that is for one family alone fails the step on a host of another. */
export interface RepoSpec {
  readonly id: string;
  readonly baseurl: string;
  readonly description?: string;
  readonly gpgkey?: string;
  /** On by default. */
  readonly gpgcheck?: boolean;
  readonly enabled?: boolean;
  /** For dnf: packages that installs and updates do not see. */
  readonly exclude?: readonly string[];
  /** For apt. A suite that ends in `/` is a flat repository, which has no components. */
  readonly suites?: readonly string[];
  readonly components?: readonly string[];
  /** More settings, by the package manager's names for them. */
  readonly options?: Readonly<Record<string, string | undefined>>;
  /** The file's name, without its ending. The id by default. */
  readonly filename?: string;
  readonly secret?: boolean;
  readonly hideDiff?: boolean;
}

export interface RepositoryOptions {
  /** The inventory's `mirrors`, where each family has a key. */
  readonly mirrors: {
    readonly rpm: FamilyMirrors & { readonly centosVault?: string };
    readonly deb: FamilyMirrors;
  };
  /** Files that are not ours stay, as an adopted node's may name a mirror that the inventory does not. */
  readonly keepTheirs: boolean;
}

/** What a closed network must offer, for all of a family's releases. */
export interface Downloads {
  readonly repositories: readonly { readonly url: string; readonly key?: string; readonly note: string }[];
  readonly osPackages: readonly string[];
}

export function meetsVersion(installed: string, wanted: string | undefined): boolean {
  return wanted === undefined || installed === wanted || installed.startsWith(`${wanted}.`);
}
