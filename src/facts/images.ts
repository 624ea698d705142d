import { namedFact, type Fact } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { requireDocker } from './docker-containers.js';
import { linesOf, wordsOf } from './text.js';
import { requireActive, STOPPED } from './units.js';

/** containerd's client, in the kubelet's namespace. */
export const ctr: Script = sh`ctr -n k8s.io`;

export interface StoredImage {
  /** Of its manifest or its index, without `sha256:`. */
  readonly sha256: string;
  /** Each as `KEY=VALUE`. */
  readonly labels: readonly string[];
}

const hexOf = (digest: string): string => digest.replace('sha256:', '');

/** The kubelet's images by their full names. Undefined while containerd is stopped or not installed. */
export const containerdImages: Fact<ReadonlyMap<string, StoredImage> | undefined> = namedFact(
  "containerd's images",
  sh`${requireActive('containerd.service')}; ${ctr} images list`,
  ({ code, stdout }) => {
    if (code === STOPPED) return undefined;
    const rows = linesOf(stdout).slice(1).map(wordsOf);
    return new Map(
      rows.map(([name = '', , digest = '', ...rest]) => [
        name,
        { sha256: hexOf(digest), labels: rest.join(',').split(',') },
      ]),
    );
  },
  { codes: [0, STOPPED], slow: true },
);

/** The checksums of the layers, configs and manifests that the kubelet's images are made of. */
export const containerdBlobs: Fact<ReadonlySet<string>> = namedFact(
  "containerd's content",
  sh`${requireActive('containerd.service')}; ${ctr} content list -q`,
  ({ stdout }) => new Set(linesOf(stdout).map(hexOf)),
  { codes: [0, STOPPED], slow: true },
);

export interface DockerLayers {
  /** Docker's own store: the unpacked layers of each image, lowest first. It shares one only with all that lie below. */
  readonly stacks: readonly (readonly string[])[];
  /** Where Docker leaves its images to containerd: the checksums of what that holds. */
  readonly blobs: ReadonlySet<string>;
}

/** Empty while Docker is stopped. A containerd that cannot be asked only costs sending what it may have. */
export const dockerLayers: Fact<DockerLayers> = namedFact(
  "Docker's layers",
  sh`${requireDocker}
    driver=$(docker info --format '{{.DriverStatus}}') || exit
    if [[ $driver = *io.containerd.snapshotter* ]]; then
      ctr -n moby content list -q 2>/dev/null | sed 's/^/blob /'
    else
      set -o pipefail
      docker image ls -q | xargs -r docker image inspect --format 'stack {{join .RootFS.Layers " "}}'
    fi`,
  ({ stdout }) => {
    const rows = linesOf(stdout).map(wordsOf);
    const of = (kind: string): string[][] =>
      rows.flatMap(([first, ...rest]) => (first === kind ? [rest.map(hexOf)] : []));
    return { stacks: of('stack'), blobs: new Set(of('blob').flat()) };
  },
  { codes: [0, STOPPED], slow: true },
);
