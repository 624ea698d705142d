// The timer that renews a control plane's certificates when nobody runs provision.
import { clusterToCompare } from '../../cluster/api-needed.js';
import { KUBELET_CERTIFICATE } from '../../cluster/certificates.js';
import { notNamed } from '../../cluster/defaults.js';
import { KUBEADM_API, phaseConfig } from '../../cluster/kubeadm-config.js';
import { API_PORT } from '../../cluster/settings/endpoint.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import { manifestPath, restartPods } from '../../cluster/static-pods.js';
import { timer, timerApplies, withoutTimer } from '../../cluster/timer.js';
import { holdOffRuns } from '../../engine/jobs.js';
import { skip, task } from '../../engine/task.js';
import type { Host } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';
import { installKubeletCertificate, renewFiles, RESTART_DUE, SAVED } from './files.js';
import { RENEWAL_KEY, renewalPolicy, type Policy } from './policy.js';
import { turnFunctions } from './turn.js';

export const TIMER = 'certificates';
const CONFIG = '/run/provision-certificates.yaml';

const EXPIRIES =
  'jsonpath={range .certificateAuthorities[*]}ca {.name} {.expirationDate}{"\\n"}{end}' +
  '{range .certificates[*]}leaf {.expirationDate} by={.caName} external={.externallyManaged}{"\\n"}{end}';
/** As `dueAmong`, it passes over those that a renewal would not help. It fails on a list that has no date at all. */
const FIRST_EXPIRY = `
  $1 == "ca" { end["by=" $2] = $3 }
  $1 == "leaf" && $2 ~ /^[0-9]/ {
    seen = 1
    if ($4 != "external=true" && !($3 in end && $2 >= end[$3]) && (!first || $2 < first)) first = $2
  }
  END { print first ? first : "9999-01-01"; exit !seen }`;

/** A kubelet renews its own, unless its host was off meanwhile. It then cannot start, and nor can the static pods. */
const KUBELET_FUNCTIONS = sh`
  kubelet_has_expired() {
    [ -e /etc/kubernetes/pki/ca.key ] && [[ $(openssl x509 -checkend 0 -noout -in ${KUBELET_CERTIFICATE} 2>/dev/null) == *'will expire'* ]]
  }
  renew_kubelet() {
    local name
    name=$(openssl x509 -noout -subject -nameopt multiline -in ${KUBELET_CERTIFICATE} | sed -n 's/^ *commonName *= //p')
    kubeadm kubeconfig user --config ${CONFIG} --org system:nodes --client-name "$name" |
      sed -En 's/^ *client-(certificate|key)-data: //p' | base64 -d | { ${installKubeletCertificate}; }
    echo "renewed the kubelet's certificate"
  }`;

/** A keepalived that restarts hands the address over, and does not take it back. */
function handOver(virtualIp: string): Script {
  return sh`if [ -n "$(ip -o -4 address show to ${virtualIp})" ] && another_api_is_ready; then
      systemctl try-restart keepalived
      within 20 api_is_ready --server ${`https://${virtualIp}:${API_PORT}`} || true
    fi`;
}

/**
 * etcd reads its certificates anew for each connection, so it is never restarted and the quorum is never at stake. In
 * the last third of the time that is left, the script no longer waits for a better moment.
 */
function renewalScript(host: Host, { validSeconds, dueSeconds, algorithm }: Policy, virtualIp?: string): Script {
  const settings = { certificateValidityPeriod: `${validSeconds}s`, encryptionAlgorithm: algorithm };
  const config = phaseConfig(host, host.name, [{ apiVersion: KUBEADM_API, kind: 'ClusterConfiguration', ...settings }]);
  return sh`umask 077
${renewFiles}
${KUBELET_FUNCTIONS}
${turnFunctions(host)}
later() { echo "the renewal is put off, as $1"; exit 0; }
is_urgent() { ((expires - $(date +%s) < ${Math.floor(dueSeconds / 3)})); }
renew_once() {
  if $due; then renew_files ${CONFIG}; fi
  echo "$expires" >${RESTART_DUE}
  due=false
}

[ -e ${manifestPath('kube-apiserver')} ] || exit 0
printf '%skubernetesVersion: %s\n' ${config} "$(kubeadm version -o short)" >${CONFIG}
# A renewal that was cut short may have left files that do not work, so it counts as an expiry.
due=true expires=0
if [ ! -d ${SAVED} ]; then
  first=$(kubeadm certs check-expiration --config ${CONFIG} -o ${EXPIRIES} | awk ${FIRST_EXPIRY})
  expires=$(date -d "$first" +%s)
  ((expires - $(date +%s) < ${dueSeconds})) || due=false
fi
$due || [ -e ${RESTART_DUE} ] || kubelet_has_expired || exit 0

${holdOffRuns(TIMER)} || later 'a run of provision is at work'
if kubelet_has_expired; then renew_kubelet; fi
$due || [ -e ${RESTART_DUE} ] || exit 0
if [ -s ${RESTART_DUE} ] && ! $due; then expires=$(<${RESTART_DUE}); fi
has_expired=false patience=120
if ((expires <= $(date +%s))); then has_expired=true patience=0; renew_once; fi
systemctl is-active --quiet kubelet || later 'the kubelet does not run, and would not start the pods again'

has_turn=false
if within $patience api_is_ready; then
  within 600 take_turn || later 'another control plane has the turn'
  has_turn=true
  another_api_is_ready || is_urgent || { end_turn; later 'no other API server is ready'; }
else
  is_urgent || later 'the API server here is not ready'
fi
renew_once
${virtualIp ? handOver(virtualIp) : []}
# A kubelet that starts anew forgets the back-off of the pods that crashed on expired certificates.
if $has_expired && ! $has_turn; then systemctl restart kubelet; fi
${restartPods(['kube-apiserver'])}
is_back=true
within 300 api_is_ready || is_back=false
${restartPods(['kube-controller-manager', 'kube-scheduler'])}
rm -f ${RESTART_DUE}
# The turn is kept until it runs out, so that no other control plane follows at once.
$is_back || { echo 'the API server is not ready after the renewal' >&2; exit 1; }
if $has_turn; then end_turn; fi
echo 'renewed the certificates'`;
}

export const certificateTimer = task('certificate-timer', 'Renew the certificates by a timer', async (context) => {
  const { inventory, host } = context;
  const { renewCertificates, virtualIp } = inventory.get(kubernetesSettings);
  if (!renewCertificates) return withoutTimer(TIMER);
  const [applies, spec] = await Promise.all([
    timerApplies(context, context, TIMER, [RENEWAL_KEY]),
    clusterSpec(context),
  ]);
  if (!applies) return skip(notNamed(RENEWAL_KEY));
  const cluster = await clusterToCompare(context);
  if (!cluster && spec.origin !== 'new') return [];
  const policy = renewalPolicy(inventory, cluster);
  const pause = Math.min(600, Math.max(10, Math.floor(policy.dueSeconds / 10)));
  return timer(TIMER, {
    description: "Renewal of the control plane's certificates, if it is due",
    when: { OnActiveSec: Math.min(60, pause), OnUnitInactiveSec: pause },
    script: renewalScript(host, policy, virtualIp),
  });
});

export const resetCertificateTimer = task('reset-certificate-timer', 'Renew no more certificates', () =>
  withoutTimer(TIMER),
);
