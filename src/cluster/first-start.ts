// kubeadm init waits for minutes on a component that refuses its settings, and does not say what that component said.
import type { ApplyContext } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import { complaintsSince } from '../facts/units.js';
import { lines, sh, type Script } from '../ssh/script.js';
import { containerFunctions, extraFlags, flagComplaint, lastWords, onlyParsed, settingOf } from './pod-programs.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import { STATIC_PODS } from './static-pods.js';

/** Has each program that the inventory gives flags judge them, in the image that was pulled for this config. */
export async function requireKnownFlags({ inventory, attempt }: ApplyContext, configPath: string): Promise<void> {
  for (const pod of STATIC_PODS) {
    const flags = extraFlags(inventory.get(kubernetesSettings).kubeadm, pod);
    if (flags.length === 0) continue;
    const { code, stdout } = await attempt(sh`# have ${pod} judge its flags
      image=$(kubeadm config images list --config ${configPath} 2>/dev/null | grep -F ${`/${pod}:`}) &&
        ctr -n k8s.io run --rm "$image" "provision-verdict-$$-$RANDOM" ${pod} ${onlyParsed(flags)} </dev/null 2>&1`);
    const output = code === 0 ? undefined : flagComplaint(stdout.toString());
    if (output)
      throw new StepError(`${pod} rejects its flags`, { output, hint: `Correct ${settingOf(pod, 'extraArgs')}.` });
  }
}

/** If the script fails, it ends with the last words of the kubelet or of the first static pod that has died. */
export function withLastWords(script: Script): Script {
  const ofPods = STATIC_PODS.map(
    (pod) => sh`${containerFunctions(pod)}
      if [ -n "$(containers)" ] && [ -z "$(process)" ]; then echo ${`${pod} is not running:`}; ${lastWords(pod)}; exit 1; fi`,
  );
  return sh`${script} || {
    since=$(date -d '-5 minutes' '+%F %T')
    if [ "$(systemctl show -p SubState kubelet)" = SubState=auto-restart ]; then
      echo 'The kubelet is not running:'; ${complaintsSince('kubelet.service')} | tail -n 1; exit 1
    fi
    ${lines(ofPods)}
    exit 1; }`;
}
