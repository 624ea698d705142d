// What an OS family does for a bundle. The work is behind promises, so that a run without a bundle loads none of it.
import type { Collector } from '../../bundle/collector.js';
import type { Architecture, BlobRef, BundledSystem } from '../../bundle/contents.js';
import type { Bundle } from '../../bundle/reader.js';
import type { OsRelease } from '../../facts/system.js';
import type { Script } from '../../ssh/script.js';
import type { Package, Platform, RepositoryOptions } from '../platform.js';

/** From `--os NAME:RELEASE`: `rocky:9.5` has the id `rocky`, the version `9.5` and the major 9. */
export type OsName = Pick<OsRelease, 'id' | 'version' | 'major'>;

export interface Offline {
  /** The names that `--os` takes, as a message lists them. */
  readonly systems: string;
  /** The name under which a bundle keeps an OS's packages, such as `rocky:9`. Undefined for another family's OS. */
  readonly systemOf: (os: OsName) => string | undefined;
  /** Reads the lists of the repositories that such a host would use. */
  readonly catalog: (request: CatalogRequest) => Promise<Catalog>;
  /** What takes the place of the family's own parts in a run with a bundle. */
  readonly fromBundle: (bundle: Bundle) => Partial<Platform>;
  /** For a container of an image with this OS. Left out by a family of which provision builds no image. */
  readonly forImage?: (bundle: Bundle, os: OsName, names: readonly string[]) => Promise<ImageInstall>;
}

export interface CatalogRequest {
  readonly os: OsName;
  readonly architecture: Architecture;
  /** Left out if the inventory has no nodes. */
  readonly kubernetesMinor?: number;
  /** It is for `forImage` and not for hosts, so it has only the OS's own packages, under a name of its own. */
  readonly image?: boolean;
  readonly mirrors: RepositoryOptions['mirrors'];
  readonly collector: Collector;
}

export interface Catalog {
  /** The newest version on offer that meets the package's, as its makers number it: `1.34` gives `1.34.3`. */
  readonly newest: (wanted: Package) => string | undefined;
  /**
   * Fetches the packages, all that they need, the signing keys, and what the release itself needs for the runtime and
   * for a node. It throws an InputError that lists what is not on offer.
   */
  readonly collect: (wanted: readonly WantedPackage[]) => Promise<BundledSystem>;
}

export interface WantedPackage extends Package {
  /** Only some releases have it. */
  readonly optional?: boolean;
}

export interface ImageInstall {
  /** What the bundle lacks. */
  readonly missing: readonly string[];
  /** To be laid out under one folder. */
  readonly files: readonly { readonly path: string; readonly blob: BlobRef }[];
  /** Run in the container, where that folder is mounted. It uses no other repository, and checks the signatures. */
  readonly install: (folder: string) => Script;
}
