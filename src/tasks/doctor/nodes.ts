import {
  causesAnywhere,
  causesOn,
  hostCommand,
  provisionCommand,
  type ClusterExamination,
  type Finding,
} from '../../cluster/diagnosis.js';
import { collect, nodeOf, requireCluster, unlistedNodes, type LiveCluster } from '../../cluster/live.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { ADMIN_CONF, readiness, type KubeNode } from '../../facts/kubectl.js';
import { isNode, type Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { examinedHosts } from './hosts.js';
import { complaintsOf } from './logs.js';
import { restart } from './services.js';

const PRESSURES: Readonly<Partial<Record<string, { lacks: string; advice: string }>>> = {
  DiskPressure: {
    lacks: 'disk space',
    advice: 'Free space for /var/lib/kubelet and /var/lib/containerd. The kubelet takes pods again five minutes later.',
  },
  MemoryPressure: { lacks: 'memory', advice: 'Stop what uses the most memory, set limits on the pods, or add memory.' },
  PIDPressure: { lacks: 'process ids', advice: 'Stop what starts so many processes or threads.' },
};

async function notReady(fleet: FleetReader, host: Host, reason: string): Promise<Finding> {
  const { inventory } = fleet;
  const about = { host: host.name, evidence: [reason] };
  const follows = [
    ...causesOn(host.name, 'host', 'disk', 'clock', 'containerd', 'certificate', 'kubelet', 'path'),
    ...causesAnywhere('etcd', 'control-plane'),
  ];
  if (/cni|network ?plugin/i.test(reason)) {
    return {
      ...about,
      area: 'pod-network',
      summary: 'the node is NotReady, as it has no pod network',
      advice:
        "`provision up` puts back what is missing of Flannel. Its pod writes the node's CNI config each time it starts.",
      command: provisionCommand(inventory, 'up'),
      follows: [...follows, ...causesOn(host.name, 'image', 'pod-network')],
    };
  }
  const complaints = (await ifReachable(fleet.on(host).read(complaintsOf('kubelet.service')))) ?? [];
  return {
    ...about,
    area: 'node',
    summary: 'the node is NotReady',
    evidence: [reason, ...complaints],
    advice: 'If the node has just started, give it a minute. Otherwise mend what the kubelet names, and restart it.',
    command: hostCommand(inventory, host.name, restart('kubelet')),
    follows,
  };
}

function pressures(host: Host, node: KubeNode): Finding[] {
  return (node.status.conditions ?? []).flatMap(({ type, status, message }): Finding[] => {
    const pressure = status === 'True' ? PRESSURES[type] : undefined;
    if (!pressure) return [];
    const summary = `the node is short of ${pressure.lacks}, and evicts pods`;
    const follows = type === 'DiskPressure' ? causesOn(host.name, 'disk') : [];
    return [
      { area: 'node', host: host.name, summary, evidence: [`${type}: ${message}`], advice: pressure.advice, follows },
    ];
  });
}

async function nodeFindings(fleet: FleetReader, cluster: LiveCluster, host: Host): Promise<Finding[]> {
  const { inventory } = fleet;
  const about = { area: 'node', host: host.name } as const;
  const node = nodeOf(cluster, host);
  if (!node) {
    return [
      {
        ...about,
        summary: 'the cluster has no Node for the host',
        evidence: [`no Node has the name ${host.name} or the address ${host.address}`],
        advice: '`provision up` joins the host, or says why it cannot.',
        command: provisionCommand(inventory, 'up'),
        follows: causesOn(host.name, 'host', 'disk', 'containerd', 'certificate', 'kubelet', 'path'),
      },
    ];
  }
  const ready = readiness(node);
  const findings = [...pressures(host, node), ...(ready === true ? [] : [await notReady(fleet, host, ready)])];
  if (!node.spec.unschedulable) return findings;
  const uncordon = sh`kubectl --kubeconfig ${ADMIN_CONF} uncordon ${node.metadata.name}`;
  const cure = {
    advice: 'Lift the cordon once the work on the node is done.',
    command: hostCommand(inventory, cluster.via.name, uncordon),
  };
  return [...findings, { ...about, summary: 'the node is cordoned, and gets no new pods', ...cure, warning: true }];
}

export const nodes: ClusterExamination = {
  subject: 'the Nodes',
  on: 'cluster',
  async examine(fleet) {
    const cluster = await requireCluster(fleet);
    const unlisted = unlistedNodes(fleet.inventory, cluster).map((node): Finding => ({
      area: 'node',
      host: node.metadata.name,
      summary: `the Node is ${readiness(node) === true ? 'Ready' : 'NotReady'}, but not in the inventory, so its host was not examined`,
      advice: 'Add it to the inventory, or take it out of the cluster with `provision remove-node`.',
      warning: true,
    }));
    const listed = await collect(examinedHosts(fleet).filter(isNode), (host) => nodeFindings(fleet, cluster, host));
    return [...listed, ...unlisted];
  },
  when: hasCluster,
};
