import { posix } from 'node:path';
import { wantedTaints } from '../../../cluster/kubeadm-config.js';
import { nodeOf } from '../../../cluster/live.js';
import type { ClusterView } from '../../../cluster/objects/live.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { isNode, type Host, type Inventory } from '../../../inventory/model.js';
import { partsOf, type DseSettings, type Part } from './settings.js';

const HOSTNAME_LABEL = 'kubernetes.io/hostname';

interface NodeTerm {
  readonly matchExpressions?: readonly { readonly values?: readonly string[] }[];
}

interface PersistentVolume extends Manifest {
  readonly spec: {
    readonly local?: { readonly path: string };
    readonly nodeAffinity?: { readonly required?: { readonly nodeSelectorTerms: readonly NodeTerm[] } };
  };
  readonly status?: { readonly phase?: string };
}

/** One replica's data. */
export interface Volume {
  readonly part: Part;
  readonly index: number;
  /** Also the name of the replica's pod. */
  readonly name: string;
  readonly path: string;
  /** Its node's hostname label. */
  readonly node: string;
  readonly live: PersistentVolume | undefined;
}

/** The hosts that take ordinary pods. */
export function dataHosts(inventory: Inventory): Host[] {
  return inventory.hosts.filter(
    (host) => isNode(host) && wantedTaints(inventory, host).every(({ effect }) => effect === 'PreferNoSchedule'),
  );
}

export function hostnameOf(host: Host, view: ClusterView | undefined): string {
  return (view && nodeOf(view, host)?.metadata.labels?.[HOSTNAME_LABEL]) ?? host.name;
}

/** The volumes that the cluster has for a part, in order, with those of replicas that are no longer wanted. */
export function liveVolumes(part: Part, view: ClusterView | undefined): Volume[] {
  const existing = (view?.owned ?? []).filter(({ kind }) => kind === 'PersistentVolume') as PersistentVolume[];
  const volumes = existing.flatMap((live) => {
    const { name } = live.metadata;
    const [, owner, index] = /^(.*)-(\d+)$/.exec(name) ?? [];
    const node = live.spec.nodeAffinity?.required?.nodeSelectorTerms[0]?.matchExpressions?.[0]?.values?.[0] ?? '';
    return owner === part.name
      ? { part, index: Number(index), name, live, node, path: live.spec.local?.path ?? '' }
      : [];
  });
  return volumes.sort((a, b) => a.index - b.index);
}

/**
 * A volume that exists stays where its data is, whatever the inventory says now. A new one goes to the node with the
 * fewest of its ring, and then with the fewest of all.
 */
export function placeVolumes(settings: DseSettings, inventory: Inventory, view: ClusterView | undefined): Volume[] {
  const volumes = partsOf(settings, inventory).flatMap((part) => {
    const existing = liveVolumes(part, view);
    return Array.from({ length: part.replicas }, (_, index) => {
      const name = `${part.name}-${index}`;
      const fresh = { part, index, name, live: undefined, node: '', path: posix.join(settings.dataDir, name) };
      return { ...(existing.find((volume) => volume.index === index) ?? fresh) };
    });
  });
  for (const volume of volumes.filter(({ node }) => !node)) {
    const on = (node: string): Volume[] => volumes.filter((other) => other.node === node);
    const ofRingOn = (node: string): Volume[] => on(node).filter(({ part }) => part === volume.part);
    const [best = ''] = dataHosts(inventory)
      .filter(({ name }) => volume.part.nodes?.includes(name) ?? true)
      .map((host) => hostnameOf(host, view))
      .sort((a, b) => ofRingOn(a).length - ofRingOn(b).length || on(a).length - on(b).length);
    volume.node = best;
  }
  return volumes;
}
