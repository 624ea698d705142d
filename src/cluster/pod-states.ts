import { namedFact, type Fact } from '../engine/fact.js';
import { fromJson } from '../facts/documents.js';
import { kubectl, type ApiAnswer, type KubeList, type KubeObject } from '../facts/kubectl.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { sh } from '../ssh/script.js';
import { listContainers, STATIC_PODS, type StaticPod } from './static-pods.js';

/** A static pod as the kubelet that runs now sees it. */
export interface PodState {
  readonly image: string | undefined;
  /** Why it does not work. Undefined if it does. */
  readonly fault: string | undefined;
}

export type PodStates = Partial<Record<StaticPod, PodState>>;

interface ContainerStatus {
  readonly name: string;
  readonly ready: boolean;
  readonly containerID?: string;
  readonly state?: { readonly waiting?: { readonly reason?: string } };
}

interface Pod extends KubeObject {
  readonly spec: { readonly containers: readonly { readonly name: string; readonly image: string }[] };
  readonly status?: { readonly containerStatuses?: readonly ContainerStatus[] };
}

function faultOf(status: ContainerStatus | undefined, running: readonly string[]): string | undefined {
  const own = status?.containerID?.replace(/^.*\/\//, '') ?? '';
  // The pod's probes go to ports of the host, so a container of the earlier kubelet's pod could be what answers them.
  if (running.some((id) => id !== own)) return 'is being replaced';
  const reason = status?.state?.waiting?.reason;
  if (running.length === 0) return `is not running${reason ? ` (${reason})` : ''}`;
  return status?.ready ? undefined : 'is not ready';
}

/** `containers` has a line for each static pod: its name, and the ids of its containers that run. */
export function parsePodStates(nodeName: string, containers: string, podList: string): PodStates {
  const running = new Map(linesOf(containers).map((line) => [wordsOf(line)[0], wordsOf(line).slice(1)]));
  const { items } = fromJson("the kubelet's list of pods", podList) as Partial<KubeList<Pod>>;
  const states = STATIC_PODS.flatMap((name): [StaticPod, PodState][] => {
    const pod = items?.find(
      ({ metadata }) => metadata.namespace === 'kube-system' && metadata.name === `${name}-${nodeName}`,
    );
    if (!pod) return [];
    const image = pod.spec.containers.find((container) => container.name === name)?.image;
    const status = pod.status?.containerStatuses?.find((container) => container.name === name);
    return [[name, { image, fault: faultOf(status, running.get(name) ?? []) }]];
  });
  return Object.fromEntries(states);
}

/**
 * The kubelet is asked, as the API's own copies of static pods stay Ready while a new kubelet replaces the pods.
 * The question goes through the host's own API server. That shows that it authorises requests, which /readyz does not.
 */
export function podStates(nodeName: string): Fact<ApiAnswer<PodStates>> {
  const ask = sh`${kubectl} --request-timeout=10s get --raw`;
  const script = sh`
    set -e
    pods=$(${ask} ${`/api/v1/nodes/${nodeName}/proxy/pods`})
    ${listContainers(STATIC_PODS)}
    ${ask} /readyz >/dev/null
    printf -- '---\n%s\n' "$pods"`;
  return namedFact(
    'states of the static pods',
    script,
    ({ code, stdout, stderr }) => {
      if (code !== 0) return { problem: linesOf(stderr).at(-1)?.slice(0, 300) ?? `exit code ${code}` };
      const cut = stdout.indexOf('---\n');
      return { value: parsePodStates(nodeName, stdout.slice(0, cut), stdout.slice(cut + 4)) };
    },
    { codes: 'any', slow: true, timeoutSeconds: 120 },
  );
}
