// The programs in the static pods: the flags that a config gives them, and what they say when they refuse to run.
import { linesOf } from '../facts/text.js';
import { valueAt } from '../inventory/data.js';
import { sh, type Script } from '../ssh/script.js';
import { STATIC_PODS, type StaticPod } from './static-pods.js';

/** Where kubeadm's ClusterConfiguration keeps each pod's settings. */
export const SECTION_OF: Record<StaticPod, readonly string[]> = {
  etcd: ['etcd', 'local'],
  'kube-apiserver': ['apiServer'],
  'kube-controller-manager': ['controllerManager'],
  'kube-scheduler': ['scheduler'],
};

/** The pod that a setting of the ClusterConfiguration belongs to. Undefined for one of the whole cluster. */
export function podOf(path: readonly string[]): StaticPod | undefined {
  return STATIC_PODS.find((pod) => SECTION_OF[pod][0] === path[0]);
}

/** A key of a pod's settings, as the inventory spells it. */
export function settingOf(pod: StaticPod, key: string): string {
  return ['kubernetes.kubeadm', ...SECTION_OF[pod], key].join('.');
}

/** A pod's `extraArgs`, each as `--name=value`. */
export function extraFlags(config: unknown, pod: StaticPod): string[] {
  const listed = valueAt(config, [...SECTION_OF[pod], 'extraArgs']);
  const flags = Array.isArray(listed) ? (listed as { name: string; value?: string }[]) : [];
  return flags.map(({ name, value = '' }) => `--${name}=${value}`);
}

/** Each of the programs parses all its flags before it prints its version, and then starts nothing. */
export function onlyParsed(flags: readonly string[]): string[] {
  return [...flags, '--version'];
}

/** The complaint about a flag, without the usage text around it. Undefined if the program failed for another reason. */
export function flagComplaint(output: string): string | undefined {
  const complaint = /^Error: |"command failed"|^flag provided but not defined|^invalid (boolean )?value /;
  return linesOf(output).find((line) => complaint.test(line));
}

/** Defines `containers` (the ids of all the pod's containers, under any further filter) and `process` (`ID PID` of the one that runs). */
export function containerFunctions(pod: StaticPod): Script {
  const label = (key: string): string => `labels."io.kubernetes.${key}"`;
  const filter = `${label('container.name')}==${pod},${label('pod.name')}~=^${pod}-,${label('pod.namespace')}==kube-system`;
  return sh`
    containers() { timeout 20 ctr -n k8s.io containers ls -q ${filter}"\${1:+,$1}"; }
    process() {
      local ids tasks
      ids=$(containers "\${1-}") && tasks=$(timeout 20 ctr -n k8s.io tasks ls) || return
      awk -v ids="\${ids//$'\n'/ }" '$3 == "RUNNING" && index(ids, $1) { print $1, $2; exit }' <<<"$tasks"
    }`;
}

/** Prints the errors in the pod's newest log that was written since the time in `$since`, or else what the kubelet said of the pod. */
export function lastWords(pod: StaticPod): Script {
  return sh`{
    log=$(find /var/log/pods -path ${`/var/log/pods/kube-system_${pod}-*/${pod}/*.log`} -size +0 -newermt "$since" \
      -printf '%T@ %p\n' 2>/dev/null | sort -n | tail -n 1 | cut -d ' ' -f 2-) || true
    { [ -n "$log" ] && cut -d ' ' -f 4- "$log" |
      grep -E '^([EF][0-9]{4} |Error|panic|flag provided|invalid )|"level":"(error|fatal|panic)"|"error":' | tail -n 3; } ||
      journalctl --no-pager -q -o cat --since "$since" _SYSTEMD_UNIT=kubelet.service | grep -E ${`^[EW][0-9]{4} .*${pod}`} |
      grep -vF 'connection refused' | tail -n 3 || true
  } | cut -c -700`;
}
