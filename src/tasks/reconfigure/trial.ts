// The kubelet and the static pods take new files on trial: if one does not come up, the files that worked are put back.
// A trial is one job. Its copies and its last part are on disk, so the next run can end one that a power cut stopped.
import { containerFunctions, lastWords } from '../../cluster/pod-programs.js';
import { manifestPath, stopPods, type StaticPod } from '../../cluster/static-pods.js';
import type { ApplyContext } from '../../engine/context.js';
import { KUBELET_CONFIG } from '../../facts/kubeadm.js';
import { kubectl } from '../../facts/kubectl.js';
import { complaintsSince } from '../../facts/units.js';
import { lines, sh, type Script } from '../../ssh/script.js';

/** A backup leaves this folder out, and a reset empties it. */
export const WORK_FOLDER = '/etc/kubernetes/tmp/provision';
export const TRIALS = `${WORK_FOLDER}/trials`;

/** Waits are counted in looks, a second apart, so a busy host gets more time. This many may show no sign of a start. */
const LOOKS_IN_VAIN = 30;
/** As long as kubeadm's startup probes allow. */
const LOOKS_WHILE_STARTING = 240;

/** The kubelet opens this once its CPU, memory and container managers have started. The path does not follow `--root-dir`. */
const DEVICE_MANAGER_SOCKET = '/var/lib/kubelet/device-plugins/kubelet.sock';

type Component = StaticPod | 'kubelet';

interface Trial {
  readonly name: Component;
  /** Defines `comes_up URL`, `last_words`, `halt` and `resume`. */
  readonly functions: Script;
  /** The health check under the new files, and under those that worked. Empty for none. */
  readonly urls: readonly [onTrial: string, working: string];
}

function fileFunctions(name: Component): Script {
  return sh`trial=${TRIALS}/${name}
    digest() { sha256sum 2>/dev/null <"$1" | cut -c -64 || true; }
    # The kubelet ignores a manifest whose name starts with a dot.
    replace() {
      local target draft
      target=$(readlink -f "$1"); draft=\${target%/*}/.\${target##*/}.provision
      cp -a "$target" "$draft" && cat "$2" >"$draft" && sync "$draft" && mv "$draft" "$target"
    }
    # A file that has been edited since its trial began is its owner's, and is not put back.
    still_on_trial() { local sum path; [ -s "$1" ] && read -r sum path <"$1" && [ "$(digest "$path")" = "$sum" ]; }
    keep() {
      local path=$1 working=$2 new=$3 entry
      entry=$trial/$(sha256sum <<<"$path" | cut -c -16)
      still_on_trial "$entry.file" || cp "$working" "$entry.working"
      echo "$(digest "$new") $path" >"$entry.file"
      sync "$entry".* "$trial" ${TRIALS}
    }`;
}

/** The last part of a trial. It fails unless the component has come up with the new files. */
function verdict({ name, functions, urls }: Trial): Script {
  return sh`${fileFunctions(name)}
    ${functions}
    since=\${since-$(date -d '-10 minutes' '+%F %T')}
    resume
    if comes_up ${urls[0]}; then rm -rf "$trial"; exit 0; fi
    last_words
    entries=()
    for entry in "$trial"/*.file; do ! still_on_trial "$entry" || entries+=("$entry"); done
    [ \${#entries[@]} -gt 0 ] || { rm -rf "$trial"; exit 1; }
    for entry in "\${entries[@]}"; do
      read -r _ path <"$entry"
      case $path in ${name === 'kubelet' ? KUBELET_CONFIG : manifestPath(name)}) aside= ;; *) aside=$path.rejected; cp -p "$path" "$aside" ;; esac
      replace "$path" "\${entry%.file}.working"
      echo "The earlier $path is back\${aside:+, and the new one is $aside}."
    done
    unset before old_pod
    halt || true
    resume
    if comes_up ${urls[1]}; then echo ${`${name} runs again.`}; else echo ${`${name} does not come up now either.`}; fi
    rm -rf "$trial"
    exit 1`;
}

function runTrial(context: ApplyContext, trial: Trial, begin: Script, failure: string): Promise<string> {
  const script = sh`# restart ${trial.name}, and put back what worked if it does not come up
    ${fileFunctions(trial.name)}
    ${trial.functions}
    install -d -m 700 ${WORK_FOLDER} "$trial"
    printf '%s\n' ${verdict(trial).source} >"$trial/verdict.sh"
    sync "$trial/verdict.sh"
    since=$(date '+%F %T')
    export since
    ${begin}
    exec bash -euo pipefail "$trial/verdict.sh"`;
  return context.job(`${trial.name}-settings`, script, { failure, hint: 'Correct what it names, and run again.' });
}

/** Ends the trials that were cut short. It prints what had to be put back and why. */
export const endTrials: Script = sh`# end the trial of new settings
  for trial in ${TRIALS}/*; do [ ! -s "$trial/verdict.sh" ] || bash -euo pipefail "$trial/verdict.sh" || true; done
  rm -rf ${TRIALS}`;

function replaced(path: string, text: string): Script {
  return sh`printf %s ${text} >"$trial/new"
    keep ${path} ${path} "$trial/new"
    replace ${path} "$trial/new"`;
}

export interface KubeletTrial {
  readonly config: string;
  readonly urls: Trial['urls'];
  /** The files that would keep it from starting under other settings. */
  readonly stateFiles: readonly string[];
}

export function tryKubelet(context: ApplyContext, { config, urls, stateFiles }: KubeletTrial): Promise<string> {
  // The kubelet answers its health check before it starts the managers that refuse some settings, on a busy host long before.
  const functions = sh`
    halt() { systemctl stop kubelet; rm -f ${stateFiles}; }
    resume() { systemctl reset-failed kubelet 2>/dev/null || true; systemctl start kubelet; }
    last_words() { ${complaintsSince('kubelet.service')} | grep -vF 'connection refused' | tail -n 3 | cut -c -700 || true; }
    comes_up() {
      local pid good=0 vain=0
      pid=$(systemctl show -p MainPID kubelet)
      for _ in {1..${LOOKS_WHILE_STARTING}}; do
        sleep 1
        [ "$pid" != MainPID=0 ] && [ "$(systemctl show -p MainPID kubelet)" = "$pid" ] || return 1
        if [ -n "$1" ] && ! curl -fs -m 2 --noproxy '*' -o /dev/null "$1"; then
          [ $((++vain)) -lt ${LOOKS_IN_VAIN} ] || return 1
        elif grep -qF ${DEVICE_MANAGER_SOCKET} /proc/net/unix; then
          [ $((++good)) -lt 3 ] || return 0
        fi
      done
      return 1
    }`;
  const begin = sh`halt
    trap resume EXIT
    ${replaced(KUBELET_CONFIG, config)}`;
  const failure = 'the kubelet does not come up with its new settings';
  return runTrial(context, { name: 'kubelet', functions, urls }, begin, failure);
}

export interface PodTrial {
  readonly pod: StaticPod;
  /** Undefined if only files that it reads have changed. */
  readonly manifest?: string;
  readonly urls: Trial['urls'];
  /** The files that it reads and that have changed, each with the place of the copy that it runs with. */
  readonly files: readonly { readonly path: string; readonly copy: string }[];
}

/** The controller manager starts its controllers, which may refuse a setting, once its predecessor's lease has run out. */
const steadySeconds = (pod: StaticPod): number => (pod === 'kube-controller-manager' ? 22 : 2);

/** `$before` has the containers from before the restart, and `$old_pod` the uid of the pod whose manifest was replaced. */
function podFunctions(pod: StaticPod): Script {
  const serves = sh`${kubectl} --request-timeout=5s get --raw '/api/v1/nodes?limit=1' >/dev/null 2>&1`;
  // etcd listens for its peers long before it answers a probe.
  const listensElsewhere = pod === 'etcd' ? sh`false` : sh`grep -qF "pid=$pid," <<<"$(ss -ltnp)"`;
  // The kubelet tells the API of a pod before it starts it, and an API server without its etcd takes a minute to say no.
  const patience = pod === 'etcd' ? LOOKS_WHILE_STARTING - LOOKS_IN_VAIN : LOOKS_IN_VAIN;
  const unblock = sh`if [ "$vain" = 3 ] && [ -z "$started" ]; then { ${stopPods(['kube-apiserver'])}
    } || true; fi`;
  return sh`${containerFunctions(pod)}
    halt() { ${stopPods([pod])}
    }
    resume() { systemctl start kubelet; }
    last_words() { ${lastWords(pod)}; echo "\${finding-}"; }
    kubelet_said() { grep -qE "$2" <<<"$(journalctl --no-pager -q -o cat --since "$1" _SYSTEMD_UNIT=kubelet.service)"; }
    comes_up() {
      local id pid code seen known started='' steady='' steady_since vain=0 nudged='' begun new
      known=\${before-$(containers)} begun=$(date -d '+1 second' '+%F %T')
      new=\${old_pod:+'labels."io.kubernetes.pod.uid"!='$old_pod}
      for _ in {1..${LOOKS_WHILE_STARTING}}; do
        sleep 1
        seen=$({ echo "$started"; containers "$new"; } | sort -u | grep . | grep -vxF "\${known:-none}")
        [ "$seen" = "$started" ] || started=$seen vain=0
        read -r id pid <<<"$(process "$new")"
        if [ -z "$id" ]; then
          finding=${`${pod} is not running.`} vain=$((vain + 1))
          ${pod === 'etcd' ? unblock : []}
          # Its second container has ended too.
          [ "$(grep -c . <<<"$started")" -lt 2 ] || [ $vain -lt 3 ] || return 1
          if [ -n "$new" ] && kubelet_said "$since" ${`Could not process manifest file.*${pod}`}; then return 1; fi
          # The kubelet holds back a container that has crashed lately, and can overlook a pod that returns after a boot.
          if [ -z "$started$nudged" ] &&
            { [ $vain -ge ${patience / 2} ] || kubelet_said "$begun" ${`back-off .* failed container=${pod} `}; }; then
            systemctl restart kubelet; nudged=yes vain=0
          fi
          # A manifest that differs only in its layout makes no new pod.
          if [ $vain -ge ${patience} ] && [ -n "$new" ] && [ -z "$started" ] && [ -n "$(process)" ]; then new='' vain=0; fi
        else
          code=200
          [ -z "$1" ] || code=$(curl -sk -m 3 --noproxy '*' -o /dev/null -w '%{http_code}' "$1")
          finding="Its health check $1 answers with $code."
          if [ "$code" = 200 ] && { [ -z "$1" ] || ${pod === 'kube-apiserver' ? serves : sh`true`}; }; then
            [ "$steady" = "$id" ] || steady=$id steady_since=$SECONDS
            [ $((SECONDS - steady_since)) -lt ${steadySeconds(pod)} ] || return 0
            vain=0
          else
            case $code in
              200) finding='It does not serve the administrator.' vain=$((vain + 1)) ;;
              40[0134]) vain=$((vain + 1)) ;;
              000) finding="Nothing answers its health check $1."; if ${listensElsewhere}; then vain=$((vain + 1)); else vain=0; fi ;;
              *) vain=0 ;;
            esac
          fi
        fi
        [ $vain -lt ${patience} ] || return 1
      done
      return 1
    }`;
}

export function tryPod(context: ApplyContext, { pod, manifest, urls, files }: PodTrial): Promise<string> {
  // The pause lets the kubelet read the manifest, or it would start the old pod's container again.
  const newManifest = (text: string): Script => sh`
    read -r id _ <<<"$(process)"
    [ -z "$id" ] || old_pod=$(ctr -n k8s.io containers info "$id" | sed -n 's/^ *"io.kubernetes.pod.uid": "\([^"]*\)".*/\1/p')
    export old_pod
    ${replaced(manifestPath(pod), text)}
    sleep 1`;
  const begin = sh`before=$(containers)
    export before
    ${lines(files.map(({ path, copy }) => sh`[ ! -e ${copy} ] || keep ${path} ${copy} ${path}`))}
    ${manifest === undefined ? [] : newManifest(manifest)}
    halt || true`;
  const cause = manifest === undefined ? `the changed ${files.map(({ path }) => path).join(', ')}` : 'its new settings';
  const failure = `${pod} does not come up with ${cause}`;
  return runTrial(context, { name: pod, functions: podFunctions(pod), urls }, begin, failure);
}
