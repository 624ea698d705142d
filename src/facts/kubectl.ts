import { namedFact, type Fact, type FactOptions, type FactOutput } from '../engine/fact.js';
import type { Taint } from '../inventory/model.js';
import { sh, type Script } from '../ssh/script.js';
import { fromJson } from './documents.js';

export const ADMIN_CONF = '/etc/kubernetes/admin.conf';
export const MANIFESTS = '/etc/kubernetes/manifests';

/** The `address:port` of a control plane's own API server. */
export const ownApiServer: Script = sh`$(sed -n 's/.*advertise-address.endpoint: //p' ${MANIFESTS}/kube-apiserver.yaml)`;

// shellcheck disable=SC2086 (the address is a command substitution, inside the quotes)
/** kubectl on a control plane, as the administrator. It asks that host's own API server, so it needs no other to be up. */
export const kubectl: Script = sh`kubectl --kubeconfig ${ADMIN_CONF} --cache-dir /var/cache/provision/kubectl --server "https://${ownApiServer}"`;

export type ApiAnswer<T> = { readonly value: T } | { readonly problem: string };

/** Where kubeadm has etcd tell its health, to this host alone. */
export const ETCD_METRICS = 'http://127.0.0.1:2381';
export const ETCD_HEALTH = `${ETCD_METRICS}/health?exclude=NOSPACE`;

/**
 * Defines `ask_etcd`, which sets `$etcd` to `closed`, `leaderless` or `other`. It runs before every query and once a second
 * under keepalived, so bash asks by itself: starting curl would cost far more.
 */
export const ASK_ETCD: Script = sh`
ask_etcd() {
  local health=
  etcd=closed
  {
    etcd=other
    echo -en 'GET /health?exclude=NOSPACE HTTP/1.0\r\n\r\n' >&3
    read -r -t 1 -d '' health <&3
  } 2>/dev/null 3<>/dev/tcp/127.0.0.1/2381
  [[ $health != *'RAFT NO LEADER'* ]] || etcd=leaderless
}`;

/**
 * An API server whose etcd is away accepts requests and lets them hang, so etcd is asked first. An election gets three
 * seconds. Any other answer, or none, leaves the verdict to kubectl.
 */
const requireOwnEtcd = sh`
  ${ASK_ETCD}
  if grep -qs -e '--etcd-servers=https://127.0.0.1:2379$' ${MANIFESTS}/kube-apiserver.yaml; then
    for tries in 3 2 1 0; do
      ask_etcd
      case $etcd in
        leaderless) fault='its etcd member has no quorum' ;;
        closed) fault='its etcd member does not run'; grep -qsF ${ETCD_METRICS} ${MANIFESTS}/etcd.yaml || break ;;
        *) break ;;
      esac
      [ $tries != 0 ] || { echo "$fault" >&2; exit 1; }
      sleep 1
    done
  fi`;

const TIMED_OUT = 124;

/** kubectl otherwise spends a fifth of a short query on collecting garbage. The limit keeps a long answer in bounds. */
const FEWER_COLLECTIONS = sh`export GOGC=400 GOMEMLIMIT=400MiB`;

/** The JSON that a read-only kubectl command prints, or why it printed none. Free on a host that is no control plane. */
export function apiQuery<T>(name: string, words: Script, options: FactOptions = {}): Fact<ApiAnswer<T>> {
  // kubectl's own limit is for each request, and it makes many of a server that hangs. A server that still answers
  // /readyz is only slow, so it is asked again with more time.
  // shellcheck disable=SC2086 (the address is a command substitution, inside the quotes)
  const script = sh`
    [ -e ${MANIFESTS}/kube-apiserver.yaml ] || { echo 'no API server is set up here' >&2; exit 1; }
    ${requireOwnEtcd}
    input=$(cat)
    ${FEWER_COLLECTIONS}
    ask() { answer=$(printf %s "$input" | timeout --foreground "$1" ${kubectl} --request-timeout=60s ${words}); }
    ask "\${api_limit:-8}"; code=$?
    if [ $code = ${TIMED_OUT} ]; then
      case $(curl -sk -o /dev/null -w '%{http_code}' --noproxy '*' --max-time 7 "https://${ownApiServer}/readyz") in
        200 | 40?) ask 120; code=$? ;;
      esac
    fi
    printf %s "$answer"
    exit $code`;
  return namedFact(name, script, parseAnswer<T>, {
    codes: 'any',
    slow: true,
    buffered: true,
    timeoutSeconds: 240,
    ...options,
  });
}

/** Whether the API server is there but took too long, as a busy one does. */
export function isTimeout(problem: string | undefined): boolean {
  return /timed? ?out|deadline exceeded|time allotted/i.test(problem ?? '');
}

/** The same query with a longer limit. It is only ever a second try, so that one hung server does not slow every read. */
export function withLongTimeout<T>(query: Fact<ApiAnswer<T>>): Fact<ApiAnswer<T>> {
  // kubectl gives a TLS handshake 10 s whatever it is told, so curl does the waiting for a server that stalls.
  // shellcheck disable=SC2086 (the address is a command substitution, inside the quotes)
  const script = sh`
    curl -sk -o /dev/null --noproxy '*' --max-time 30 "https://${ownApiServer}/livez"
    [ $? != 28 ] || exit ${TIMED_OUT}
    api_limit=30
    ${query.script}`;
  return { ...query, script };
}

function parseAnswer<T>({ code, stdout, stderr }: FactOutput): ApiAnswer<T> {
  if (code === TIMED_OUT) return { problem: 'its API server timed out' };
  if (code !== 0) return { problem: stderr.trim().split('\n').at(-1) || `kubectl ended with exit code ${code}` };
  // With --ignore-not-found, kubectl prints nothing at all for an empty list.
  return { value: fromJson("kubectl's answer", stdout || '{"items":[]}') as T };
}

export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly uid?: string;
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
}

export interface KubeList<T> {
  readonly items: readonly T[];
}

export const CONTROL_PLANE_LABEL = 'node-role.kubernetes.io/control-plane';

export interface KubeNode extends KubeObject {
  readonly spec: { readonly taints?: readonly Taint[]; readonly unschedulable?: boolean; readonly podCIDR?: string };
  readonly status: {
    readonly addresses?: readonly { readonly type: string; readonly address: string }[];
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
    readonly nodeInfo: {
      readonly bootID: string;
      readonly kubeletVersion: string;
      readonly containerRuntimeVersion: string;
    };
  };
}

export const nodeList: Fact<ApiAnswer<KubeList<KubeNode>>> = apiQuery('nodes', sh`get --raw /api/v1/nodes`);

export function internalAddress(node: KubeNode): string | undefined {
  return node.status.addresses?.find(({ type }) => type === 'InternalIP')?.address;
}

/** True, or why not. */
export function readiness(node: KubeNode): true | string {
  const condition = node.status.conditions?.find(({ type }) => type === 'Ready');
  return condition?.status === 'True' || (condition?.message ?? 'its kubelet has not reported yet');
}
