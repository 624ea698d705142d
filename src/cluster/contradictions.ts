// Edits of the inventory that a running cluster cannot follow. All else that a plan would show comes from the same
// mistake, and --limit would only spread it to the other hosts, so they refuse the whole run.
import type { FleetReader } from '../engine/context.js';
import { WrongInventory } from '../engine/errors.js';
import { membership, type Membership } from '../facts/kubeadm.js';
import { CONTROL_PLANE_LABEL, internalAddress, readiness, type KubeNode } from '../facts/kubectl.js';
import { isNode, type Host } from '../inventory/model.js';
import { listed, problems } from './guards.js';
import { requireVariablesMet } from './kubespray.js';
import { liveCluster, nodeOf, type LiveCluster } from './live.js';
import { clusterSpec, wantedSettings, type ClusterSpec } from './spec.js';

interface Listing {
  readonly host: Host;
  readonly node: KubeNode | undefined;
  /** Undefined for a host that is out of reach, or outside the run. */
  readonly own: Membership | undefined;
}

const CHANGE_ROLE = 'To change its role, take it out with `provision remove-node`, and add it again';

function addressFault({ host, node, own }: Listing, cluster: LiveCluster): string | false {
  const address = node && internalAddress(node);
  if (!node || !address || address === host.address) return false;
  // A Node that is down may be a machine that this host replaces.
  if (!own?.joined && readiness(node) !== true) return false;
  const holder = cluster.nodes.find((other) => internalAddress(other) === host.address);
  const whose = holder ? `, which belongs to ${holder.metadata.name}` : '';
  return `the Node ${node.metadata.name} has the address ${address}, not ${host.address}${whose}; a member cannot change it`;
}

function roleFault({ host, node, own }: Listing, hasSpare: boolean): string | false {
  const isPlane = own ? own.controlPlane : CONTROL_PLANE_LABEL in (node?.metadata.labels ?? {});
  if (host.roles.includes('control-plane')) {
    const isWorker = own?.joined === true && !isPlane && node !== undefined;
    return (
      isWorker && `${host.name} has joined as a worker, but the inventory makes it a control plane. ${CHANGE_ROLE}`
    );
  }
  const fault = `${host.name} (${host.address}) is a control plane, but the inventory does not give it that role`;
  return isPlane && (hasSpare ? `${fault}. ${CHANGE_ROLE}` : fault);
}

function rangeFaults(fleet: FleetReader, spec: ClusterSpec): (string | false)[] {
  const settings = wantedSettings(fleet);
  return (['podCidr', 'serviceCidr'] as const).map(
    (key) =>
      settings[key] !== undefined &&
      settings[key] !== spec[key] &&
      `kubernetes.${key} is ${settings[key]}, but the cluster has ${spec[key]}, which cannot change while it lives`,
  );
}

export async function findContradictions(fleet: FleetReader): Promise<string[]> {
  const hosts = fleet.inventory.hosts.filter(isNode);
  const inRun = new Set(fleet.selected.map(({ name }) => name));
  // A host that cannot be read says so in its own steps.
  const membershipOf = async (host: Host): Promise<Membership | undefined> =>
    inRun.has(host.name) || host.roles.includes('control-plane')
      ? fleet
          .on(host)
          .read(membership)
          .catch(() => undefined)
      : undefined;
  const [spec, cluster, memberships] = await Promise.all([
    clusterSpec(fleet),
    liveCluster(fleet),
    Promise.all(hosts.map(membershipOf)),
  ]);
  const faults = hosts.map((host, index) => {
    const own = memberships[index];
    // Another cluster's member has a refusal of its own.
    if (own?.caHash && spec.caHash && own.caHash !== spec.caHash) return false;
    const listing = { host, own, node: cluster && nodeOf(cluster, host) };
    return (cluster && addressFault(listing, cluster)) || roleFault(listing, cluster !== undefined);
  });
  return problems(...faults, ...(spec.origin === 'new' ? [] : rangeFaults(fleet, spec)));
}

export async function requireNoContradiction(fleet: FleetReader): Promise<void> {
  const [found] = await Promise.all([fleet.once(findContradictions), fleet.once(requireVariablesMet)]);
  if (found.length > 0) throw new WrongInventory(listed(found), { hint: 'Correct the inventory, and run again.' });
}
