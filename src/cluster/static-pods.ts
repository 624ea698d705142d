import { namedFact, type Fact } from '../engine/fact.js';
import { NO_FILE } from '../facts/files.js';
import { MANIFESTS } from '../facts/kubectl.js';
import { sh, type Script } from '../ssh/script.js';

export const KUBERNETES_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export const STATIC_PODS = ['etcd', ...KUBERNETES_PODS] as const;
export type StaticPod = (typeof STATIC_PODS)[number];

export function manifestPath(pod: StaticPod): string {
  return `${MANIFESTS}/${pod}.yaml`;
}

/** What a static pod's manifest has the kubelet run. */
export interface PodCommand {
  readonly image: string;
  /** Each as `--name=value`. */
  readonly flags: readonly string[];
}

export type StaticPods = Partial<Record<StaticPod, PodCommand>>;

export function parseStaticPods(text: string): StaticPods {
  const pods = STATIC_PODS.flatMap((pod): [StaticPod, PodCommand][] => {
    const prefix = `${manifestPath(pod)}:`;
    const own = text.split('\n').flatMap((line) => (line.startsWith(prefix) ? line.slice(prefix.length).trim() : []));
    const image = own.map((line) => /image: *["']?([^\s"']+)/.exec(line)?.[1]).find(Boolean);
    const flags = own.flatMap((line) => /^- (--.*)/.exec(line)?.[1] ?? []);
    return image ? [[pod, { image, flags }]] : [];
  });
  return Object.fromEntries(pods);
}

/** Empty on a worker. */
export const staticPods: Fact<StaticPods> = namedFact(
  'static pods',
  sh`grep -HE '^[ -]*image: |^ *- --' ${STATIC_PODS.map(manifestPath)}`,
  ({ stdout }) => parseStaticPods(stdout),
  { codes: [0, 1], absent: NO_FILE },
);

export function flagValues(pod: PodCommand | undefined, name: string): string[] {
  const prefix = `--${name}=`;
  return pod?.flags.flatMap((flag) => (flag.startsWith(prefix) ? flag.slice(prefix.length) : [])) ?? [];
}

// Pods are stopped through containerd: that needs no API, and unlike moving a manifest away it cannot outlast a power cut.
// Each kill has a time limit, as `ctr` would wait for ever on a stuck shim.
const FUNCTIONS = sh`
  running() {
    local pod tasks
    tasks=$(ctr -n k8s.io tasks ls)
    for pod; do
      ctr -n k8s.io containers ls -q \
        "labels.\"io.kubernetes.container.name\"==$pod,labels.\"io.kubernetes.pod.name\"~=^$pod-,labels.\"io.kubernetes.pod.namespace\"==kube-system"
    done | while read -r id; do if grep -q "^$id .*RUNNING" <<<"$tasks"; then echo "$id"; fi; done
  }
  stop() {
    local id signal ids
    ids=$(running "$@")
    for signal in TERM KILL KILL KILL; do
      for id in $ids; do timeout 10 ctr -n k8s.io tasks kill -s "SIG$signal" "$id" 2>/dev/null || true; done
      for _ in {1..10}; do
        [ -n "$ids" ] && grep -qxF "$ids" <<<"$(running "$@")" || return 0
        sleep 0.5
      done
    done
    echo "these containers do not stop: $ids" >&2
    return 1
  }`;

/** Prints a line for each pod: its name, and the ids of its containers that run. */
export function listContainers(pods: readonly StaticPod[]): Script {
  return sh`${FUNCTIONS}
    ctr version >/dev/null
    for pod in ${pods}; do echo "$pod $(running "$pod" | paste -sd ' ')"; done`;
}

/** The pods stay down only while the kubelet is stopped. */
export function stopPods(pods: readonly StaticPod[]): Script {
  return sh`${FUNCTIONS}
    stop ${pods}`;
}

/** Ends once the kubelet has started each of them again. */
export function restartPods(pods: readonly StaticPod[]): Script {
  return sh`${stopPods(pods)}
    for pod in ${pods}; do
      echo "waiting for $pod to start"
      for _ in {1..360}; do [ -z "$(running "$pod")" ] || continue 2; sleep 1; done
      echo "the kubelet has not started $pod again" >&2
      exit 1
    done`;
}
