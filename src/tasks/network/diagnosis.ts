// What `doctor` looks at. It may only read, so it calls from the hosts themselves, to the pods that are there: CoreDNS's.
import {
  causesAnywhere,
  causesOn,
  hostCommand,
  provisionCommand,
  type Examination,
  type Finding,
} from '../../cluster/diagnosis.js';
import { collect, nodeOf, requireCluster, type LiveCluster } from '../../cluster/live.js';
import { podNetwork } from '../../cluster/networks/index.js';
import { queryApi } from '../../cluster/objects/live.js';
import { FILTER_HINT, hintFor } from '../../cluster/paths/hints.js';
import { blockedPaths, dnsFault } from '../../cluster/paths/index.js';
import { nodesAtHand } from '../../cluster/paths/sources.js';
import { describePath, type TriedPath } from '../../cluster/paths/try.js';
import type { DeclaredPorts } from '../../cluster/ports.js';
import { dnsPods, evidence, isReady, troubleOf, type Pod } from '../../cluster/rollout/pods.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { tcpCall } from '../../facts/calls.js';
import { readiness } from '../../facts/kubectl.js';
import { linesOf } from '../../facts/text.js';
import type { Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { isMember } from './node-paths.js';

const CALL = { seconds: 4 };
const DNS_PORT = 53;

function members(fleet: FleetReader): Promise<Host[]> {
  return collect(nodesAtHand(fleet), async (host) => ((await isMember(fleet, host)) ? [host] : []));
}

async function examinePaths(fleet: FleetReader, ports: DeclaredPorts): Promise<Finding[]> {
  const byTarget = new Map<string, TriedPath[]>();
  for (const path of await blockedPaths(fleet, await fleet.once(members), ports)) {
    byTarget.set(path.to.name, [...(byTarget.get(path.to.name) ?? []), path]);
  }
  return [...byTarget].map(([host, paths]): Finding => {
    const names = [...new Set(paths.map(({ port, protocol }) => `${port}/${protocol}`))].join(', ');
    const callers = [...new Set(paths.map(({ from }) => from.name))].join(', ');
    return {
      area: 'path',
      host,
      summary: `traffic from ${callers} to its ${names} is blocked`,
      evidence: paths.map(describePath),
      advice: `\`provision up\` puts back the rules in the firewall. If it finds none missing, another filter is in the way. ${FILTER_HINT}`,
      command: provisionCommand(fleet.inventory, 'up', '--tags', 'firewall'),
    };
  });
}

interface Callers {
  readonly cluster: LiveCluster;
  readonly hosts: readonly Host[];
  readonly pods: readonly Pod[];
}

/** Undefined where there is no cluster. A node that is not Ready has a finding of its own. */
async function callers(fleet: FleetReader): Promise<Callers | undefined> {
  const all = await fleet.once(members);
  if (all.length === 0) return undefined;
  const cluster = await requireCluster(fleet);
  const hosts = all.filter((host) => {
    const node = nodeOf(cluster, host);
    return node && readiness(node) === true;
  });
  return { cluster, hosts, pods: await queryApi(fleet, cluster.via, dnsPods) };
}

async function examinePodNetwork(fleet: FleetReader): Promise<Finding[]> {
  const found = await fleet.once(callers);
  // Another network's policies may forbid a host's calls to pods.
  if (!found || !podNetwork(fleet.inventory)) return [];
  const { cluster, hosts, pods } = found;
  const targets = hosts.flatMap((on) => {
    const pod = pods.find((one) => isReady(one) && one.spec.nodeName === nodeOf(cluster, on)?.metadata.name);
    return pod?.status.podIP ? [{ on, address: pod.status.podIP }] : [];
  });
  return collect(hosts, async (host): Promise<Finding[]> => {
    const others = targets.filter(({ on }) => on !== host).slice(0, 2);
    const failed = await collect(others, async ({ on, address }) => {
      const answer = await ifReachable(fleet.on(host).read(tcpCall(address, DNS_PORT, CALL)));
      return typeof answer === 'string' ? [{ on, text: `CoreDNS's pod on ${on.name} (${address}): ${answer}` }] : [];
    });
    if (failed.length === 0) return [];
    return [
      {
        area: 'pod-network',
        host: host.name,
        summary: `it cannot reach pods on ${failed.map(({ on }) => on.name).join(', ')}`,
        evidence: failed.map(({ text }) => text),
        advice: `${podNetwork(fleet.inventory)?.hints.pods} Check that its pods run on both nodes, and that no rule drops forwarded packets.`,
        command: provisionCommand(fleet.inventory, 'up'),
        follows: [host, ...failed.map(({ on }) => on)].flatMap(({ name }) =>
          causesOn(name, 'containerd', 'kubelet', 'path', 'node', 'image'),
        ),
      },
    ];
  });
}

async function examineDns(fleet: FleetReader): Promise<Finding[]> {
  const found = await fleet.once(callers);
  if (!found?.cluster.hasCoreDns) return [];
  const { cluster, hosts, pods } = found;
  const { inventory } = fleet;
  const follows = causesAnywhere('containerd', 'kubelet', 'path', 'control-plane', 'node', 'image', 'pod-network');
  if (!pods.some(isReady)) {
    const troubles = pods.map(troubleOf);
    const log = troubles[0] ? linesOf(await evidence(fleet, cluster.via, troubles[0])) : [];
    const scale = sh`kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system scale deployment coredns --replicas 2`;
    return [
      pods.length > 0
        ? {
            area: 'dns',
            summary: 'no pod of CoreDNS is ready',
            evidence: [...troubles.map(({ text }) => text), ...log],
            advice: "Mend what its log names, in the ConfigMap kube-system/coredns or in the nodes' resolv.conf.",
            command: provisionCommand(inventory, 'up'),
            follows,
          }
        : {
            area: 'dns',
            summary: 'CoreDNS has no pod',
            evidence: ['kube-system has no pod with the label k8s-app=kube-dns'],
            advice: 'Give its Deployment replicas again.',
            command: hostCommand(inventory, cluster.via.name, scale),
            follows: causesAnywhere('control-plane'),
          },
    ];
  }
  const faults = await collect(podNetwork(inventory) ? hosts : [], async (host) => {
    const fault = await ifReachable(dnsFault(fleet, host, CALL));
    return fault ? [{ host, fault }] : [];
  });
  if (faults.length === 0) return [];
  const summary = `the cluster's DNS does not work from ${faults.map(({ host }) => host.name).join(', ')}`;
  const advice = `${hintFor('dns', inventory)} If it logs no fault, look at kube-proxy and at the Service kube-dns. ${hintFor('service', inventory)}`;
  const command = provisionCommand(inventory, 'verify');
  return [{ area: 'dns', summary, evidence: faults.map(({ fault }) => fault), advice, command, follows }];
}

export function networkExaminations(ports: DeclaredPorts): Examination[] {
  return [
    { subject: 'the ports between nodes', on: 'cluster', examine: (fleet) => examinePaths(fleet, ports) },
    { subject: 'the pod network', on: 'cluster', examine: examinePodNetwork },
    { subject: 'DNS', on: 'cluster', examine: examineDns },
  ];
}
