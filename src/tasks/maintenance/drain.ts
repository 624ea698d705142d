import { clusterToCompare } from '../../cluster/api-needed.js';
import { CORDONED, isCordonedByUs, takesPods } from '../../cluster/cordon.js';
import { drain, refuseUnlessSpare } from '../../cluster/disruption.js';
import { DRAINED_ANNOTATION, DRAINED_NOTE, drainedAmong, drainRequest } from '../../cluster/drained.js';
import { lostInDrain } from '../../cluster/empty-dirs.js';
import { apiEndpoint } from '../../cluster/endpoint.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import { HOST_GUARDS, requireNamedNode } from '../../cluster/guards.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { controlPlanes, liveCluster, nodeOf, whyNoApi, type LiveCluster } from '../../cluster/live.js';
import { queryApi } from '../../cluster/objects/live.js';
import { kubeletFault } from '../../cluster/paths/kubelets.js';
import { answeringCluster } from '../../cluster/proof.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import type { Fact } from '../../engine/fact.js';
import { skip, task, type Guard, type Resource, type Wanted } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { apiQuery, kubectl, readiness, type ApiAnswer, type KubeNode } from '../../facts/kubectl.js';
import { unitState } from '../../facts/units.js';
import { hostsWithRole, isNode } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { sh } from '../../ssh/script.js';
import { noRoundNote } from './return.js';

const NOTE_TEXT = 'This host is out of service. `provision uncordon` brings it back.\n';

/** The kind of each pod's controller. A drain leaves the pods of DaemonSets, and static pods, whose owner is the Node. */
function podOwners(node: string): Fact<ApiAnswer<readonly (string | null)[]>> {
  const template =
    '[{{range .items}}"{{range .metadata.ownerReferences}}{{if .controller}}{{.kind}}{{end}}{{end}}",{{end}}null]';
  const selector = `spec.nodeName=${node}`;
  return apiQuery(
    `owners of the pods on ${node}`,
    sh`get pods --all-namespaces --field-selector ${selector} -o go-template --template ${template}`,
  );
}

/** Undefined for a host that has no Node. A member whose API does not answer is refused. */
async function ownNode(context: CheckContext): Promise<{ cluster: LiveCluster; node: KubeNode } | undefined> {
  const { host, read } = context;
  if (!isNode(host)) return undefined;
  const [cluster, { joined }] = await Promise.all([liveCluster(context), read(membership)]);
  if (!cluster && joined) {
    throw new Refusal(`no control plane answers (${whyNoApi(await controlPlanes(context))})`, {
      hint: '`provision doctor` says why.',
    });
  }
  if (cluster) requireNamedNode(host, cluster.nodes);
  const node = cluster && nodeOf(cluster, host);
  return cluster && node && { cluster, node };
}

const clusterCanSpareIt: Guard = async (context) => {
  const { host, inventory, warn } = context;
  const own = await ownNode(context);
  if (!own || !host.roles.includes('control-plane')) return [];
  await refuseUnlessSpare(context, own.cluster);
  const others = hostsWithRole(inventory, 'control-plane').filter(({ name }) => name !== host.name);
  if (others.length > 0 && (await drainedAmong(context, others)).length === others.length) {
    throw new Refusal('every other control plane is drained', { hint: 'Bring one back with `provision uncordon`.' });
  }
  if (others.length < (hasExternalEtcd(own.cluster) ? 1 : 2)) {
    warn('the API is down while this host is off, as only three control planes can do without one; pods keep running');
  } else {
    const { name, address = name } = await apiEndpoint(context);
    if ([host.name, host.address].includes(address)) {
      warn("the nodes lose the API while this host is off, as it is itself the cluster's endpoint; pods keep running");
    }
  }
  return [];
};

/** It runs even if there is nothing left to do, so that a second `drain` tells whether the host can still be spared. */
export const drainCheck = task('drain-check', 'Check that the cluster can do without the host', () => [
  clusterCanSpareIt,
]);

const DRAIN_GUARDS: readonly Guard[] = [...HOST_GUARDS, clusterCanSpareIt];

export const evictPods = task('evict-pods', "Move the host's pods away", evictions, DRAIN_GUARDS);

async function evictions(context: CheckContext): Promise<Wanted> {
  const own = await ownNode(context);
  if (!own) return skip('it has no Node');
  const { cluster, node } = own;
  const { name } = node.metadata;
  const [kubelet, owners, lost] = await Promise.all([
    context.read(unitState('kubelet.service')),
    queryApi(context, cluster.via, podOwners(name)),
    lostInDrain(context, node),
  ]);
  const hasPods = owners.some((kind) => kind !== null && kind !== 'DaemonSet' && kind !== 'Node');
  if (node.spec.unschedulable && !hasPods) return [];
  // A drain would wait in vain for a dead kubelet to end its pods.
  if (!kubelet.active || (readiness(node) !== true && (await kubeletFault(context, cluster.via, name)))) {
    context.warn('its kubelet is down, so it is only cordoned; Kubernetes replaces the pods of a NotReady node');
    return skip('its kubelet is down');
  }
  const stranded = hasPods && !cluster.nodes.some((other) => other !== node && takesPods(other));
  const costs = [lost && `that erases ${lost}`, stranded && 'they stay Pending, as no other node takes pods'];
  return change({
    summary: [`cordon ${name} and evict its pods`, ...costs].filter(Boolean).join('; '),
    risk: 'restart',
    affects: [name],
    // A pod that tolerates the cordon may come back.
    repeats: true,
    apply: (host) => drain(host, cluster, node),
  });
}

/** One request swaps the cordon of a run, which the next `up` would lift, for one that stays. */
function nodeMarked({ via }: LiveCluster, node: KubeNode, drained: boolean): Resource | false {
  const { name, annotations = {} } = node.metadata;
  const isMarked = DRAINED_ANNOTATION in annotations;
  if (!isCordonedByUs(node) && isMarked === drained && (node.spec.unschedulable ?? false) === drained) return false;
  const patch = {
    metadata: { annotations: { [CORDONED]: null, [DRAINED_ANNOTATION]: drained ? 'true' : null } },
    spec: { unschedulable: drained || null },
  };
  const script = sh`${kubectl} patch node ${name} --type=merge -p ${JSON.stringify(patch)}`;
  return change({
    summary: drained ? `keep ${name} cordoned until \`provision uncordon\`` : `let ${name} take pods again`,
    apply: ({ on }) => on(via).run(script, { retry: API_RETRY }),
  });
}

export const markDrained = task(
  'mark-drained',
  'Mark the host as drained',
  async (context) => {
    const own = await ownNode(context);
    return [
      file({ path: DRAINED_NOTE, content: NOTE_TEXT }),
      own && nodeMarked(own.cluster, own.node, true),
      // The round goes on without this host, and could then never take its note away.
      noRoundNote,
    ];
  },
  DRAIN_GUARDS,
);

export const cordonAbsent = task('cordon-absent', 'Cordon a host that is out of reach', async (context) => {
  const { host: name } = drainRequest.requiredBy(context);
  const cluster = await answeringCluster(context);
  const node = nodeOf(cluster, context.inventory.hosts.find((host) => host.name === name) ?? { name });
  if (!node) throw new Refusal(`${name} is out of reach, and has no Node`);
  return [nodeMarked(cluster, node, true)];
});

/** A repair often leaves these stopped. */
export const startServices = task('start-services', 'Start the runtime and the kubelet', async ({ read }) => {
  const [{ joined }, containerd, docker] = await Promise.all([
    read(membership),
    read(unitState('containerd.service')),
    read(unitState('docker.service')),
  ]);
  const names = [containerd.exists && 'containerd', docker.atBoot === 'enabled' && 'docker', joined && 'kubelet'];
  return names.map((name) => name !== false && service({ name, state: 'running' }));
});

export const markInService = task('mark-in-service', 'Put the host back in service', async (context) => {
  const { joined } = await context.read(membership);
  const cluster = await (joined ? clusterToCompare(context) : liveCluster(context));
  const node = cluster && isNode(context.host) ? nodeOf(cluster, context.host) : undefined;
  if (node && !joined) return skip('it was reinstalled, and `provision up` joins it again');
  if (joined && !cluster) return [];
  return [cluster && node && nodeMarked(cluster, node, false), file({ path: DRAINED_NOTE, content: null })];
});
