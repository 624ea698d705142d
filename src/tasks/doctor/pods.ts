import { causesAnywhere, causesOn, type ClusterExamination, type Finding } from '../../cluster/diagnosis.js';
import { nodeOf as nodeOfHost, requireCluster, type LiveCluster } from '../../cluster/live.js';
import { namedObjects, queryApi } from '../../cluster/objects/live.js';
import type { ObjectRef } from '../../cluster/objects/object.js';
import { evidence, isReady, nodeOf, troubleOf, type Pod, type Trouble } from '../../cluster/rollout/pods.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import type { FleetReader } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { kubectl, readiness } from '../../facts/kubectl.js';
import { clockMs } from '../../facts/system.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { valueAt } from '../../inventory/data.js';
import { sh } from '../../ssh/script.js';
import { pullCure } from './pulls.js';

const MOST_PODS = 50;
/** Each costs a kubectl process on the control plane. */
const MOST_WITH_EVIDENCE = 8;
const START_MS = 120_000;

const isSystem = ({ metadata }: ObjectRef): boolean => metadata.namespace?.startsWith('kube-') ?? false;

/** The cluster's own pods come first. The table is read, as all the pods of a large cluster are too much JSON. */
const unreadyPods: Fact<ObjectRef[]> = namedFact(
  'unready pods',
  sh`${kubectl} --request-timeout=30s get pods --all-namespaces --no-headers \
    --field-selector status.phase!=Succeeded,status.phase!=Failed`,
  ({ stdout }) =>
    linesOf(stdout)
      .map(wordsOf)
      .filter(([, , ready = '', status]) => !/^(\d+)\/\1$/.test(ready) && status !== 'Terminating')
      .map(([namespace, name = '']) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name } }))
      .sort((left, right) => Number(isSystem(right)) - Number(isSystem(left))),
  { slow: true, timeoutSeconds: 120 },
);

/** The kubelet's copy of a static pod in the API lags behind, and the pod itself is examined on its host. */
function isControlPlanePod({ metadata }: Pod): boolean {
  return metadata.namespace === 'kube-system' && metadata.labels?.['tier'] === 'control-plane';
}

function unreadySince(pod: Pod): number {
  const ready = pod.status.conditions?.find(({ type }) => type === 'Ready');
  return Date.parse(String(valueAt(ready, ['lastTransitionTime']) ?? valueAt(pod, ['metadata', 'creationTimestamp'])));
}

/** A trouble's text starts with the pod's name and node. */
function complaintOf({ text }: Trouble): string {
  return text.replace(/^pod \S+( on \S+)? /, '');
}

async function findingOf(fleet: FleetReader, cluster: LiveCluster, pod: Pod, wantsEvidence: boolean): Promise<Finding> {
  const { inventory } = fleet;
  const node = cluster.nodes.find(({ metadata }) => metadata.name === nodeOf(pod));
  const host = node && (inventory.hosts.find((one) => nodeOfHost(cluster, one) === node)?.name ?? node.metadata.name);
  const trouble = troubleOf(pod);
  const name = `${pod.metadata.namespace}/${pod.metadata.name}`;
  // Asking for a log on a node that is down would only wait.
  const asks = wantsEvidence && node !== undefined && readiness(node) === true;
  const [more, now] = await Promise.all([
    asks ? evidence(fleet, cluster.via, trouble) : '',
    fleet.on(cluster.via).read(clockMs),
  ]);
  const [what = '', detail] = complaintOf(trouble).split(/: (.*)/s);
  const words = [...new Set([detail ?? [], linesOf(more).slice(-5)].flat())];
  const follows = [
    ...causesOn(host, 'host', 'disk', 'containerd', 'certificate', 'kubelet', 'node'),
    ...causesAnywhere('etcd', 'control-plane'),
  ];

  const sandbox = trouble.lasting ? undefined : /failed to (?:get sandbox|pull) image "([^"]+)"/.exec(more)?.[1];
  const image = /^cannot pull (\S+)/.exec(what)?.[1] ?? sandbox;
  if (image) {
    const { because, ...cure } = pullCure(inventory, host, words.join('\n'));
    const summary = `${image} cannot be pulled${because ? `, as ${because}` : ''}`;
    const said = words.findLast((line) => /failed to/i.test(line)) ?? words[0] ?? what;
    const causes = causesOn(host, 'host', 'disk', 'clock', 'containerd');
    return { area: 'image', host, summary, evidence: [`the pod ${name} needs it`, said], ...cure, follows: causes };
  }
  const young = !trouble.lasting && now - unreadySince(pod) < START_MS;
  const show = trouble.crashed ? 'logs --previous' : 'describe pod';
  return {
    area: 'workload',
    host,
    summary: `the pod ${name} ${what}`,
    evidence: words,
    advice: young
      ? 'It has been so for less than two minutes, and may only need time.'
      : `Mend what the message names. \`kubectl -n ${pod.metadata.namespace} ${show} ${pod.metadata.name}\` shows more.`,
    warning: young,
    follows: [...follows, ...causesOn(host, 'path', 'pod-network'), ...(isSystem(pod) ? [] : causesAnywhere('dns'))],
  };
}

export const pods: ClusterExamination = {
  subject: 'the pods and their images',
  on: 'cluster',
  when: hasCluster,
  async examine(fleet) {
    const cluster = await requireCluster(fleet);
    const unready = await fleet.on(cluster.via).read(unreadyPods);
    if (unready.length === 0) return [];
    const found = await queryApi(fleet, cluster.via, namedObjects<Pod>(unready.slice(0, MOST_PODS)));
    const troubled = found.filter((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp && !isControlPlanePod(pod));
    const findings = await Promise.all(
      troubled.map((pod, index) => findingOf(fleet, cluster, pod, index < MOST_WITH_EVIDENCE)),
    );
    if (unready.length <= MOST_PODS) return findings;
    const summary = `${unready.length - MOST_PODS} more pods are not ready, and were not examined`;
    const follows = [...findings.flatMap((finding) => finding.follows ?? []), ...causesAnywhere('image', 'workload')];
    return [
      ...findings,
      { area: 'workload', summary, advice: '`kubectl get pods --all-namespaces` lists them.', follows },
    ];
  },
};
