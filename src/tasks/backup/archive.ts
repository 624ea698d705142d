import type { Bytes } from '../../cluster/archives/encryption.js';
import type { ArchiveTarget } from '../../cluster/archives/fetch.js';
import { checkSums, inspectArchive, scanTar, type ArchiveSource, type Measured } from '../../cluster/archives/read.js';
import {
  ABOUT,
  CLUSTER_CONFIG,
  FILES,
  FORMAT_VERSION,
  KUBELET_SETTINGS,
  SHARED_KEYS,
  SNAPSHOT,
  SUMS,
} from '../../cluster/backup/format.js';
import { versionIn } from '../../cluster/versions.js';
import { Parameter } from '../../engine/context.js';
import type { ClusterConfiguration } from '../../facts/cluster-objects.js';
import { fromYaml } from '../../facts/documents.js';
import { caHashOf, OWNER_FILE } from '../../facts/kubeadm.js';
import type { Mapping } from '../../inventory/data.js';

const OWNER = OWNER_FILE.replace('/etc/kubernetes', FILES);
const TEXTS = [ABOUT, SUMS, OWNER, CLUSTER_CONFIG, KUBELET_SETTINGS, `${FILES}/pki/ca.crt`];
// The key of a CA may be kept outside the cluster.
const NEEDED_KEYS = SHARED_KEYS.filter((key) => !/ca\.key$/.test(key));
const NEEDED = [SNAPSHOT, CLUSTER_CONFIG, KUBELET_SETTINGS, ...NEEDED_KEYS];

/** What an archive says of its cluster. */
interface Described extends Measured {
  readonly unpackedBytes: number;
  readonly created: string;
  readonly caHash: string;
  /** provision built or adopted its cluster. */
  readonly isOurs: boolean;
  /** provision built it, and did not adopt it. */
  readonly wasBuilt: boolean;
  readonly kubernetesVersion: string;
  readonly config: ClusterConfiguration;
  readonly kubelet: Mapping;
}

/** An archive that has been read to its end, and found whole. */
export type Archive = ArchiveSource & Described;

export async function openArchive(file: string, identities?: readonly string[]): Promise<Archive> {
  return { file, identities, ...(await inspectArchive({ file, identities }, describeArchive)) };
}

export async function describeArchive(bytes: Bytes): Promise<Described> {
  const contents = await scanTar(bytes, { gzip: true, texts: TEXTS });
  const { size, sha256, unpackedBytes, digests, texts } = contents;
  const text = (name: string): string => texts.get(name) ?? '';
  const document = (name: string): unknown => fromYaml(`its ${name}`, text(name));
  const about = (document(ABOUT) ?? {}) as { version?: unknown; created?: unknown };
  if (typeof about.version !== 'number') throw new Error(`it has no ${ABOUT}, so provision did not make it`);
  if (about.version > FORMAT_VERSION) {
    const formats = `it has format ${about.version}, and this provision reads up to ${FORMAT_VERSION}`;
    throw new Error(`${formats}; use a newer one`);
  }
  checkSums(contents, SUMS, NEEDED);

  const config = document(CLUSTER_CONFIG) as ClusterConfiguration | null;
  const kubernetesVersion = versionIn(config?.kubernetesVersion);
  if (!config || !kubernetesVersion) throw new Error(`its ${CLUSTER_CONFIG} names no Kubernetes version`);
  const caHash = caHashOf(text(`${FILES}/pki/ca.crt`));
  const kubelet = document(KUBELET_SETTINGS) as Mapping;
  const isOurs = digests.has(OWNER);
  const wasBuilt = /"origin": *"built"/.test(text(OWNER));
  return {
    size,
    sha256,
    unpackedBytes,
    created: String(about.created),
    caHash,
    isOurs,
    wasBuilt,
    kubernetesVersion,
    config,
    kubelet,
  };
}

/** The file that `backup` creates. */
export const backupFile = new Parameter<ArchiveTarget>('backup');

export const archiveToRestore = new Parameter<Archive>('restore');
