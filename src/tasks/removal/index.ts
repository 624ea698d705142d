import { currentApiAddress, pointedAtApi } from '../../cluster/api-name.js';
import { drain, withDrainedDown } from '../../cluster/disruption.js';
import { lostInDrain } from '../../cluster/empty-dirs.js';
import { apiEndpoint } from '../../cluster/endpoint.js';
import { removeMember } from '../../cluster/etcd/members.js';
import { removalFault } from '../../cluster/etcd/quorum.js';
import type { Feature } from '../../cluster/feature.js';
import { CLUSTER_GUARDS, judgedOnce, nodeIsOurs, RESET_GUARDS } from '../../cluster/guards.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { nodeOf, type LiveCluster } from '../../cluster/live.js';
import { kubeletFault } from '../../cluster/paths/kubelets.js';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { ifReachable, Refusal } from '../../engine/errors.js';
import { task, type Guard, type Resources } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { kubectl, readiness, type KubeNode } from '../../facts/kubectl.js';
import { isNode } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { leaving, type Leaving } from './leaving.js';
import { requireNoLocalVolumes } from './local-volumes.js';
import { kubeadmReset, resetNetwork } from './reset.js';

async function requireQuorum(fleet: FleetReader, { name, cluster, etcd, member }: Leaving): Promise<void> {
  const fault = etcd && member && removalFault((await withDrainedDown(fleet, cluster, etcd, name)).members, member);
  if (!fault) return;
  const hint = 'Bring back what is down or drained, or remove that first.';
  throw new Refusal(`removing ${name} would break etcd's quorum: ${fault}`, { hint });
}

const nodeCanLeave: Guard = async (context) => {
  const [target, endpoint] = await Promise.all([leaving(context), apiEndpoint(context)]);
  const { name, address, cluster, node } = target;
  const owner = context.inventory.hosts.find(
    (host) => host.name !== name && isNode(host) && node && nodeOf(cluster, host) === node,
  );
  if (owner) {
    const hint = 'Remove it by that name.';
    throw new Refusal(`the Node ${node?.metadata.name} is the host ${owner.name} of the inventory`, { hint });
  }
  await requireQuorum(context, target);
  if ([name, address].includes(endpoint.address ?? endpoint.name)) {
    throw new Refusal(`the cluster's endpoint is ${name} itself, so every node would lose the API`, {
      hint: endpoint.address
        ? 'Change kubernetes.endpoint and run `provision up` first.'
        : 'kubeadm cannot change an endpoint.',
    });
  }
  await requireNoLocalVolumes(context, target);
  return [];
};

async function leavingAddress(fleet: FleetReader): Promise<string | undefined> {
  return (await leaving(fleet)).address;
}

const endpointHandover = task('endpoint-handover', "Point the API's name away from the node", handOver);

async function handOver(context: CheckContext): Promise<Resources> {
  // If the cluster cannot be read, removal-check reports that, so it is not repeated for each node.
  const leavesFrom = context.once(leavingAddress).catch(() => undefined);
  const [address, current] = await Promise.all([leavesFrom, currentApiAddress(context)]);
  const { address: next } = await apiEndpoint(context);
  // A node that points at `next` already is checked too, as an interrupted run may not have updated its pods.
  return current !== undefined && [address, next].includes(current) ? pointedAtApi(context) : [];
}

const drainNode = task('drain', "Move the node's pods away", async (context) => {
  const { cluster, node } = await leaving(context);
  if (!node || readiness(node) !== true) return [];
  const lost = await lostInDrain(context, node);
  return change({
    summary: `drain ${node.metadata.name}${lost ? `, which erases ${lost}` : ''}`,
    affects: [node.metadata.name],
    risk: 'remove',
    repeats: true,
    async apply(host) {
      // A host that has just died is Ready for most of a minute, and a drain would wait for ever for its pods to end.
      if (!(await kubeletFault(host, cluster.via, node.metadata.name))) await drain(host, cluster, node);
      else host.warn(`the kubelet of ${node.metadata.name} does not answer, so its pods go with its Node, undrained`);
    },
  });
});

const removeEtcdMember = task('etcd-member', 'Take the node out of etcd', async (context) => {
  const { etcd, member } = await leaving(context);
  if (!etcd || !member) return [];
  return change({
    summary: `remove the etcd member ${member.name}`,
    risk: 'remove',
    async apply(host) {
      // The drain took time, and another member may have gone down in it.
      await requireQuorum(host, await leaving(host));
      await removeMember(host, etcd, member);
      await host.waitFor('etcd to have a leader', 60, () =>
        leaving(host).then(
          () => true,
          (error: Error) => error.message,
        ),
      );
    },
  });
});

/** Whether the host had a kubelet's credentials when the run began. With those it registers its Node at every start. */
async function canRegister(fleet: FleetReader): Promise<boolean> {
  const { host } = await leaving(fleet);
  return (host && (await ifReachable(fleet.on(host).read(membership)))?.joined) ?? false;
}

function deletion(context: ApplyContext, { via }: LiveCluster, { metadata }: KubeNode): Promise<string> {
  return context.on(via).run(sh`${kubectl} delete node --ignore-not-found ${metadata.name}`, { retry: API_RETRY });
}

const deleteNode = task('delete-node', 'Delete the Node', async (context) => {
  const [{ name, cluster, node }, mayReturn] = await Promise.all([leaving(context), context.once(canRegister)]);
  if (node) {
    const summary = `delete the Node ${node.metadata.name}`;
    return change({ summary, risk: 'remove', affects: [name], apply: (host) => deletion(host, cluster, node) });
  }
  if (!mayReturn) return [];
  return change({
    summary: `delete the Node ${name}, if its kubelet has registered it again`,
    affects: [name],
    risk: 'remove',
    repeats: true,
    async apply(host) {
      const now = await leaving(host);
      if (now.node) await deletion(host, now.cluster, now.node);
    },
  });
});

const ownership = task('ownership', 'Check whose node it is', () => [nodeIsOurs], []);
const removalCheck = task('removal-check', 'Check that the cluster can do without the node', () => [nodeCanLeave]);

export const removal: Feature = {
  guards: [...CLUSTER_GUARDS, judgedOnce(nodeCanLeave)],
  tasks: [
    ...[removalCheck, endpointHandover, drainNode, removeEtcdMember, deleteNode, ownership],
    ...[kubeadmReset, resetNetwork].map((one) => ({ ...one, guards: RESET_GUARDS })),
  ],
};
