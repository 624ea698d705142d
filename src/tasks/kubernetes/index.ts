import { clusterIsOurs } from '../../cluster/adoption.js';
import { nameOnHosts, otherNameFault } from '../../cluster/cluster-name.js';
import { findContradictions } from '../../cluster/contradictions.js';
import { clusterName } from '../../cluster/endpoint.js';
import type { Feature, StatusItem } from '../../cluster/feature.js';
import { controlPlanes, nodeOf, unlistedNodes } from '../../cluster/live.js';
import { clusterProblems, membershipProblems } from '../../cluster/membership.js';
import { CONTROL_PLANES, NODES, type Port } from '../../cluster/ports.js';
import { API_PORT } from '../../cluster/settings/endpoint.js';
import { hasCluster, kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { FleetReader } from '../../engine/context.js';
import { task } from '../../engine/task.js';
import { internalAddress, readiness, type KubeNode } from '../../facts/kubectl.js';
import { isNode, type Inventory } from '../../inventory/model.js';
import { clusterImages, clusterImagesOn, prefetchImages } from './images.js';
import { kubeadmInit, kubeadmJoin } from './kubeadm.js';
import { resetKubeconfig, userKubeconfig } from './kubeconfig.js';
import { fileModes, kubelet, nodeAnswers, nodeReady } from './kubelet.js';
import { nodeSettings } from './node-settings.js';

/** Every task's guards ask for consent to adopt. This task only makes that a step of its own, ahead of the others. */
const adoption = task('adoption', 'Take over a cluster that was built by other means', () => [clusterIsOurs], []);

// Preflight checks that all of these are free, and the firewall opens those that other hosts use.
const PORTS: readonly Port[] = [
  { port: `${API_PORT}/tcp`, from: 'anywhere', on: 'control-plane', purpose: 'the Kubernetes API' },
  { port: '10250/tcp', from: NODES, neededBy: 'control-plane', purpose: 'the kubelet' },
  { port: '2379-2380/tcp', from: CONTROL_PLANES, on: 'control-plane', purpose: 'etcd' },
  { port: '10248/tcp', from: 'this-host', purpose: "the kubelet's health check" },
  { port: '10256/tcp', from: 'this-host', purpose: "kube-proxy's health check" },
  { port: '10257/tcp', from: 'this-host', on: 'control-plane', purpose: 'the controller manager' },
  { port: '10259/tcp', from: 'this-host', on: 'control-plane', purpose: 'the scheduler' },
];

function networkPorts(inventory: Inventory): Port[] {
  return inventory
    .get(kubernetesSettings)
    .networkPorts.map((port) => ({ port, from: NODES, purpose: 'your pod network' }));
}

const setUpTasks = [adoption, kubelet, prefetchImages, kubeadmInit, kubeadmJoin, nodeSettings, userKubeconfig];

export const kubernetes: Feature = {
  sections: [kubernetesSettings],
  tasks: [...setUpTasks, fileModes, nodeReady, nodeAnswers],
  ports: [...PORTS, networkPorts],
  preflight: [membershipProblems, clusterProblems],
  cleanUp: resetKubeconfig,
  status: clusterStatus,
  artifacts: clusterImages,
  nodeImages: clusterImagesOn,
  nextSteps: (inventory) =>
    hasCluster(inventory)
      ? [{ label: 'kubeconfig', text: `provision kubeconfig ${inventory.file} --output kubeconfig.yml` }]
      : [],
};

async function clusterStatus(fleet: FleetReader): Promise<StatusItem[]> {
  const { inventory } = fleet;
  if (!hasCluster(inventory)) return [];
  const [planes, spec, ownName, misnamed, contradictions] = await Promise.all([
    controlPlanes(fleet),
    clusterSpec(fleet),
    nameOnHosts(fleet),
    otherNameFault(fleet),
    findContradictions(fleet),
  ]);
  const cluster = planes.find(({ api }) => api)?.api;
  const apis = planes.map(({ host, problem }): StatusItem => {
    const state = problem === undefined ? 'ok' : 'failed';
    return { kind: 'api', name: host.name, state, detail: problem ?? 'answers' };
  });
  const name = ownName ?? clusterName(inventory);
  if (misnamed)
    return [{ kind: 'cluster', name, state: 'failed', detail: `${misnamed.message}. ${misnamed.hint}` }, ...apis];
  if (!cluster) {
    const bare = spec.origin === 'new' && planes.every(({ membership }) => membership);
    const detail = bare ? (contradictions[0] ?? 'not built yet: run `provision up`') : 'no API server answers';
    return [{ kind: 'cluster', name, state: 'failed', detail }, ...apis];
  }

  const foreign = spec.origin === 'foreign' ? '; not built by provision, so `up` needs --allow adopt' : '';
  const detail = `Kubernetes ${spec.version}, pods ${spec.podCidr}, services ${spec.serviceCidr}${foreign}`;
  const nodes = fleet.selected.filter(isNode).map((host): StatusItem => {
    const node = nodeOf(cluster, host);
    if (!node) return { kind: 'node', name: host.name, state: 'failed', detail: 'has not joined' };
    const item = nodeStatus(node);
    return item.name === host.name ? item : { ...item, detail: `${item.detail}; the inventory calls it ${host.name}` };
  });
  const unlisted = unlistedNodes(inventory, cluster).map((node): StatusItem => {
    const item = nodeStatus(node);
    return { ...item, state: 'warning', detail: `not in the inventory; ${item.detail}` };
  });
  const doubts = contradictions.map((text): StatusItem => ({
    kind: 'inventory',
    name: inventory.name,
    state: 'warning',
    detail: text,
  }));
  return [{ kind: 'cluster', name, state: 'ok', detail }, ...doubts, ...apis, ...nodes, ...unlisted];
}

function nodeStatus(node: KubeNode): StatusItem {
  const ready = readiness(node);
  const { kubeletVersion, containerRuntimeVersion } = node.status.nodeInfo;
  const words = [
    ready === true ? 'Ready' : `NotReady (${ready})`,
    node.spec.unschedulable && 'cordoned',
    internalAddress(node),
    kubeletVersion,
    containerRuntimeVersion.replace('://', ' '),
  ];
  const state = ready !== true ? 'failed' : node.spec.unschedulable ? 'warning' : 'ok';
  return { kind: 'node', name: node.metadata.name, state, detail: words.filter(Boolean).join(', ') };
}
