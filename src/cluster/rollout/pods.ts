import type { FleetReader } from '../../engine/context.js';
import { namedFact } from '../../engine/fact.js';
import { kubectl } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';
import { objectQuery, type ObjectsFact } from '../objects/live.js';
import type { Manifest } from '../objects/object.js';
import type { Workload } from './workload.js';

interface ContainerStatus {
  readonly name: string;
  readonly image: string;
  readonly ready: boolean;
  readonly state?: {
    readonly waiting?: { readonly reason?: string; readonly message?: string };
    readonly terminated?: { readonly exitCode: number };
  };
  readonly lastState?: { readonly terminated?: { readonly exitCode: number; readonly reason?: string } };
}

interface NodeTerm {
  readonly matchFields?: readonly { readonly operator: string; readonly values: readonly string[] }[];
}

interface NodeAffinity {
  readonly requiredDuringSchedulingIgnoredDuringExecution?: { readonly nodeSelectorTerms: readonly NodeTerm[] };
}

export interface Pod extends Manifest {
  readonly spec: { readonly nodeName?: string; readonly affinity?: { readonly nodeAffinity?: NodeAffinity } };
  readonly status: {
    readonly phase?: string;
    readonly podIP?: string;
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
    readonly initContainerStatuses?: readonly ContainerStatus[];
    readonly containerStatuses?: readonly ContainerStatus[];
  };
}

export function podsOf({ metadata, spec }: Workload): ObjectsFact<Pod> {
  const selector = Object.entries(spec.selector.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  const query = sh`get pods -n ${metadata.namespace ?? 'default'} -l ${selector.join()}`;
  return objectQuery(`pods of ${metadata.name}`, query);
}

export const dnsPods: ObjectsFact<Pod> = objectQuery(
  'pods of coredns',
  sh`get pods -n kube-system -l k8s-app=kube-dns`,
);

/** A DaemonSet's pod names its node in its affinity, as the old pod on a dead node may keep it from being scheduled. */
export function nodeOf({ spec }: Pod): string | undefined {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return spec.nodeName ?? terms?.[0]?.matchFields?.find(({ operator }) => operator === 'In')?.values[0];
}

export function isReady({ metadata, status }: Pod): boolean {
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  return !metadata.deletionTimestamp && ready?.status === 'True';
}

/**
 * How long to watch before the pods are looked at again. A watch ends as soon as they are ready, whereas each look
 * starts kubectl anew and takes CPU from them, so looks get rarer as the wait gets longer.
 */
export function watchSeconds(waitedSeconds: number): number {
  return Math.round(Math.min(Math.max(waitedSeconds / 4, 5), 30));
}

export interface Trouble {
  readonly pod: Pod;
  readonly text: string;
  /** More waiting is unlikely to help. */
  readonly lasting: boolean;
  /** The container whose log tells why. */
  readonly crashed?: string;
}

/** Why a pod is not ready, as far as its status tells. */
export function troubleOf(pod: Pod): Trouble {
  const { metadata, spec, status } = pod;
  const says = (text: string, lasting: boolean, crashed?: string): Trouble => {
    const place = spec.nodeName ? ` on ${spec.nodeName}` : '';
    return { pod, text: `pod ${metadata.name}${place} ${text}`, lasting, crashed };
  };
  if (metadata.deletionTimestamp) return says('is stopping', false);
  const unscheduled = status.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) return says(`is Pending: ${unscheduled.message ?? 'no node takes it'}`, true);
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  for (const { name, image, state, lastState } of containers.filter(({ ready }) => !ready)) {
    const { reason = '', message = reason } = state?.waiting ?? {};
    if (/Image/.test(reason)) return says(`cannot pull ${image}: ${message}`, true);
    if (/^(Create|Run)Container/.test(reason)) return says(`cannot start ${name}: ${message}`, true);
    const ended = lastState?.terminated;
    if (ended && (reason === 'CrashLoopBackOff' || state?.terminated)) {
      const cause = ended.reason === 'OOMKilled' ? 'out of memory' : `exit code ${ended.exitCode}`;
      return says(`keeps crashing: ${name} ended with ${cause}`, true, name);
    }
  }
  return says(status.phase === 'Running' ? 'runs but is not ready' : 'is starting', false);
}

/** A crashed container's last lines, or else the warnings about the pod. */
export function evidence(fleet: FleetReader, via: Host, { pod: { metadata }, crashed }: Trouble): Promise<string> {
  const client = sh`${kubectl} --request-timeout=15s -n ${metadata.namespace ?? 'default'}`;
  const logs = (container: string): Script => sh`${client} logs ${metadata.name} -c ${container} --tail=15`;
  const about = `involvedObject.name=${metadata.name},type=Warning`;
  const script = crashed
    ? sh`log=$(${logs(crashed)}); if [ -n "$log" ]; then echo "$log"; else ${logs(crashed)} --previous; fi`
    : sh`${client} get events --field-selector ${about} --no-headers -o custom-columns=:.message | tail -n 5`;
  // This only adds detail to an error, which a failure here must not replace.
  const options = { codes: 'any', slow: true } as const;
  return fleet.on(via).read(namedFact(`log of pod ${metadata.name}`, script, ({ stdout }) => stdout.trim(), options));
}
