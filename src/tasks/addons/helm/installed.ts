// The releases in a cluster, read from the Secrets in which Helm keeps them. So a plan needs no Helm.
import { gunzipSync } from 'node:zlib';
import { objectQuery, queryApi } from '../../../cluster/objects/live.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { parseManifests } from '../../../cluster/objects/parse.js';
import type { FleetReader } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import type { Mapping } from '../../../inventory/data.js';
import type { Host } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import { labelOf } from './settings.js';

/** Marks a release as provision's. Helm carries it over to each later revision. */
export const RELEASE_LABEL = 'provision/helm';

interface Stored {
  readonly name: string;
  readonly namespace: string;
  readonly version: number;
  readonly info: { readonly status: string; readonly description?: string };
  readonly chart: {
    readonly metadata: { readonly name: string; readonly version: string };
    readonly templates?: readonly { readonly name: string; readonly data: string | null }[] | null;
  };
  readonly config?: Mapping | null;
  readonly manifest?: string;
}

/** A release's newest revision. */
export interface Installed extends Stored {
  readonly isOurs: boolean;
  /** The Secret that holds it. */
  readonly secret: string;
}

function decode({ metadata, data }: Manifest): Installed {
  try {
    const packed = Buffer.from(Buffer.from(data?.['release'] ?? '', 'base64').toString(), 'base64');
    const stored = JSON.parse(gunzipSync(packed).toString()) as Stored;
    return { ...stored, isOurs: RELEASE_LABEL in (metadata.labels ?? {}), secret: metadata.name };
  } catch {
    // The parser's own message could quote the release's values.
    throw new StepError(`cannot read the Helm release in the Secret ${metadata.namespace}/${metadata.name}`);
  }
}

async function newest(fleet: FleetReader, via: Host, name: string, selector: string): Promise<Installed[]> {
  const query = objectQuery(name, sh`get secrets --all-namespaces -l ${`owner=helm,status!=superseded,${selector}`}`);
  const revisions = (await queryApi(fleet, via, query)).map(decode).sort((a, b) => a.version - b.version);
  return [...new Map(revisions.map((one) => [labelOf(one), one])).values()];
}

/** Those that are provision's, and any of someone else's that has the name of a wanted one. */
export async function installedReleases(
  fleet: FleetReader,
  via: Host,
  wanted: readonly { name: string; namespace: string }[],
): Promise<Installed[]> {
  const ours = await newest(fleet, via, 'Helm releases', RELEASE_LABEL);
  const among = (list: typeof wanted, one: (typeof wanted)[number]): boolean =>
    list.some((other) => labelOf(other) === labelOf(one));
  // A takeover that failed may have been rolled back by hand since, to a revision without the label.
  const sure = ours.filter(({ info }) => info.status === 'deployed');
  const open = [...wanted, ...ours].filter((one) => !among(sure, one));
  if (open.length === 0) return sure;
  const names = new Set(open.map(({ name }) => name));
  const named = await newest(fleet, via, "others' Helm releases", `name in (${[...names].join()})`);
  return [...sure, ...named.filter((one) => among(open, one) && (one.isOurs || among(wanted, one)))];
}

/** What Helm applied. One without a namespace goes into the release's, unless its kind has none. */
export function objectsOf(release: Installed): Manifest[] {
  return parseManifests(release.manifest ?? '', `the Helm release ${labelOf(release)}`, { lenient: true }).map(
    (object) => ({
      ...object,
      metadata: { namespace: release.namespace, ...object.metadata },
    }),
  );
}

export const chartOf = ({ chart: { metadata } }: Installed): string => `${metadata.name} ${metadata.version}`;

export const KEEP_POLICY = 'helm.sh/resource-policy';

/** The objects with which data would go, and which the chart does not have Helm keep. */
export function dataHoldersOf(release: Installed): Manifest[] {
  return objectsOf(release).filter(
    ({ kind, metadata }) =>
      /^(PersistentVolume(Claim)?|Namespace|CustomResourceDefinition)$/.test(kind) &&
      metadata.annotations?.[KEEP_POLICY] !== 'keep',
  );
}
