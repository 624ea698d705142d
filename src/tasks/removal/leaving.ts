import { QUORUM_CURE } from '../../cluster/etcd/faults.js';
import {
  hasExternalEtcd,
  memberOf,
  memberOfHost,
  requireEtcd,
  type Etcd,
  type EtcdMember,
} from '../../cluster/etcd/members.js';
import { requireNamedNode } from '../../cluster/guards.js';
import { controlPlanes, nodeOf, whyNoApi, type LiveCluster } from '../../cluster/live.js';
import { Parameter, type FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { CONTROL_PLANE_LABEL, internalAddress, type KubeNode } from '../../facts/kubectl.js';
import type { Host, Inventory } from '../../inventory/model.js';

/** The name of the host to remove, which may be in no inventory. */
export const leavingHost = new Parameter<string>('remove-node');

/** The group by which remove-node.yml picks that host. */
const LEAVING = 'provision_leaving';

/** The inventory as the removal sees it. The host counts as a worker, so that nothing uses its API server. */
export function withLeaving(inventory: Inventory, name: string): Inventory {
  const leave = (host: Host): Host => ({ ...host, roles: ['worker'], groups: [...host.groups, LEAVING] });
  return {
    ...inventory,
    hosts: inventory.hosts.map((host) => (host.name === name ? leave(host) : host)),
    groups: new Map([...(inventory.groups ?? []), [LEAVING, [name]]]),
  };
}

/** What the cluster still has of the host. */
export interface Leaving {
  readonly name: string;
  readonly address: string | undefined;
  readonly host: Host | undefined;
  readonly cluster: LiveCluster;
  readonly node: KubeNode | undefined;
  readonly etcd: Etcd | undefined;
  readonly member: EtcdMember | undefined;
}

export async function leaving(fleet: FleetReader): Promise<Leaving> {
  const name = leavingHost.requiredBy(fleet);
  const planes = await controlPlanes(fleet);
  if (planes.every(({ membership }) => membership && !membership.controlPlane)) {
    throw new Refusal(`${name} cannot be removed, as none of the other hosts with the role control-plane is one`, {
      hint: 'Check the roles and addresses in the inventory.',
    });
  }
  const cluster = planes.find(({ api }) => api)?.api;
  if (!cluster) {
    throw new Refusal(`${name} cannot be removed while no other control plane answers (${whyNoApi(planes)})`, {
      hint: QUORUM_CURE,
    });
  }
  const host = fleet.inventory.hosts.find((listed) => listed.name === name);
  if (host) requireNamedNode(host, cluster.nodes);
  const node = host ? nodeOf(cluster, host) : cluster.nodes.find(({ metadata }) => metadata.name === name);
  const address = (node && internalAddress(node)) ?? host?.address;
  // A control plane that died while joining is a member with no label, or with no Node at all.
  const plainWorker =
    node?.metadata.labels?.['node-role.kubernetes.io/worker'] !== undefined &&
    !(CONTROL_PLANE_LABEL in node.metadata.labels);
  const etcd = plainWorker || hasExternalEtcd(cluster) ? undefined : await requireEtcd(fleet);
  const own = { name, address };
  // With neither a Node nor a host by this name, only a member of the same name can be meant.
  const member = etcd && ((node ?? host) ? memberOfHost(fleet, cluster, etcd, own) : memberOf(etcd, own, etcd.members));
  return { name, address: address ?? member?.address, host, cluster, node, etcd, member };
}
