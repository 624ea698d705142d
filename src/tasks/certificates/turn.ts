// How the timers of several control planes take turns, with no run of provision to order them.
import { API_PORT } from '../../cluster/settings/endpoint.js';
import { TIMER_SECONDS } from '../../cluster/timer.js';
import { CONTROL_PLANE_LABEL, kubectl } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';

const LEASE = 'provision-certificates';
const LEASE_FIELDS = 'jsonpath={.metadata.resourceVersion} {.spec.renewTime} {.spec.holderIdentity}';
const LEASE_FORM = JSON.stringify({
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { name: LEASE, resourceVersion: '%s' },
  spec: { holderIdentity: '%s', renewTime: '%s', leaseDurationSeconds: TIMER_SECONDS },
});
const ADDRESSES = 'jsonpath={.items[*].status.addresses[?(@.type=="InternalIP")].address}';

/**
 * The turn is a Lease, which the API lets only one host create or replace. One whose holder has died is taken over
 * once systemd would have ended that holder's script. `within SECONDS COMMAND` repeats a command until it succeeds.
 */
export function turnFunctions({ name, address }: Host): Script {
  return sh`
  kube() { timeout 30 ${kubectl} --request-timeout=10s -n kube-system "$@"; }
  api_is_ready() { kube "$@" get --raw /readyz &>/dev/null; }
  within() {
    local end=$((SECONDS + $1))
    until "\${@:2}"; do ((SECONDS < end)) || return 1; sleep 3; done
  }
  take_turn() {
    local found version since holder age verb=create
    found=$(kube get lease ${LEASE} --ignore-not-found -o ${LEASE_FIELDS}) || return
    read -r version since holder <<<"$found"
    if [ -n "$version" ]; then
      verb=replace age=$(($(date +%s) - $(date -d "$since" +%s)))
      [ "$holder" = ${name} ] || ((\${age#-} > ${TIMER_SECONDS})) || return 1
    fi
    printf ${LEASE_FORM} "$version" ${name} "$(date -u +%FT%T.000000Z)" | kube "$verb" --validate=false -f - >/dev/null
  }
  end_turn() { within 60 kube delete lease ${LEASE} --ignore-not-found --wait=false >/dev/null; }
  # It also succeeds where there is no other control plane, as no waiting would then avoid the gap.
  another_api_is_ready() {
    local all other code=0
    all=$(kube get nodes -l ${CONTROL_PLANE_LABEL} -o ${ADDRESSES}) || return
    for other in $all; do
      [[ $other != ${address} && $other != *:* ]] || continue
      ! api_is_ready --server "https://$other:"${API_PORT} || return 0
      code=1
    done
    return $code
  }`;
}
