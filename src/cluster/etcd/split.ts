import type { EtcdView } from '../../facts/etcd.js';

/** A running etcd member, and the host that it runs on. */
export interface Sighting {
  readonly name: string;
  /** The CA of the host's cluster. Members under different CAs were never one cluster. */
  readonly caHash: string | undefined;
  readonly view: EtcdView;
}

export function lists(view: EtcdView, { address }: Pick<EtcdView, 'address'>): boolean {
  return view.members.some((member) => member.address === address);
}

/**
 * Whether a restore has gone on without this member. It then still counts on a host which has since taken another
 * cluster id, and whose cluster does not know it.
 */
export function isLeftBehind({ view, caHash }: Sighting, all: readonly Sighting[]): boolean {
  const rivals = all.filter((other) => other.caHash === caHash && other.view.clusterId !== view.clusterId);
  return view.fenced || rivals.some((rival) => lists(view, rival.view) && !lists(rival.view, view));
}

/** Each etcd cluster with its hosts, for a message. */
export function describeClusters(sightings: readonly Sighting[]): string {
  const ids = [...new Set(sightings.map(({ view }) => view.clusterId))];
  const hostsOf = (id: string): string[] => sightings.flatMap(({ name, view }) => (view.clusterId === id ? name : []));
  return ids.map((id) => `${id} on ${hostsOf(id).join(', ')}`).join('; ');
}
