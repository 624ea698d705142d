import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { fromJson } from './documents.js';
import { ETCD_METRICS, MANIFESTS, type ApiAnswer } from './kubectl.js';
import { linesOf } from './text.js';

export const ETCD_PKI = '/etc/kubernetes/pki/etcd';
export const ETCD_MANIFEST = `${MANIFESTS}/etcd.yaml`;
/** Where a control plane puts its API server's manifest when it finds that a restore has left it behind. */
export const FENCED_MANIFEST = '/etc/kubernetes/kube-apiserver.left-behind';

/**
 * curl as this host's etcd member, which both of etcd's ports accept. The peer port offers HTTP/2, but takes it only for
 * gRPC, and the curl of EL7 has no `--http1.1`.
 */
export const curlEtcd: Script = sh`curl -sS --http1.0 --noproxy '*' --connect-timeout 2 --max-time 4 \
  --cacert ${ETCD_PKI}/ca.crt --cert ${ETCD_PKI}/peer.crt --key ${ETCD_PKI}/peer.key`;

/** The value of a flag of this host's etcd. */
export function etcdFlag(name: string): Script {
  return sh`$(sed -n ${`s/^ *- --${name}=//p`} ${ETCD_MANIFEST})`;
}

export interface EtcdPeer {
  /** Its Node's name, or its address if it has never started. */
  readonly name: string;
  readonly address: string;
  /** A learner, which is how kubeadm adds a member, has no vote until it is promoted. */
  readonly voting: boolean;
}

/** What one running member says. It answers without the API, and without a quorum. */
export interface EtcdView {
  /** Its own peer address. */
  readonly address: string;
  /** A restore gives the cluster a new id. */
  readonly clusterId: string;
  readonly members: readonly EtcdPeer[];
  /** It is in touch with a majority, so it answers reads. */
  readonly serves: boolean;
  /** Such as NOSPACE or CORRUPT. */
  readonly alarm: string | undefined;
  /** Its host has stopped its own API server. Only that host can tell. */
  readonly fenced: boolean;
}

/** The peer port is asked for the members, as the client port stays closed after a start without a quorum. */
const askMember = sh`
  echo "peer $peer"
  ${curlEtcd} --fail --include "$peer/members" || exit
  ${curlEtcd} --write-out '\n' "$client/health?exclude=NOSPACE" &&
    ${curlEtcd} "$client/health?serializable=true&exclude=CORRUPT"
  exit 0`;

const hostIn = (url: string): string => new URL(url.split(',')[0] ?? '').hostname;

function parseView({ code, stdout, stderr }: FactOutput): ApiAnswer<EtcdView> {
  const find = (pattern: RegExp): string | undefined => pattern.exec(stdout)?.[1];
  const [peer, clusterId, list] = [/^peer (\S+)/m, /^x-etcd-cluster-id: (\w+)/im, /^(\[.*\])$/m].map(find);
  if (code !== 0 || !peer || !clusterId || !list) return { problem: linesOf(stderr)[0] ?? 'it gave no answer' };
  const listed = fromJson("etcd's members", list) as { name?: string; peerURLs: string[]; isLearner?: boolean }[];
  const members = listed.map(({ name, peerURLs, isLearner }) => {
    const address = hostIn(peerURLs.join());
    return { name: name || address, address, voting: !isLearner };
  });
  return {
    value: {
      address: hostIn(peer),
      clusterId,
      members: members.sort((a, b) => a.name.localeCompare(b.name)),
      serves: find(/"health":"(\w+)"/) === 'true',
      alarm: find(/"reason":"ALARM (\w+)"/),
      fenced: /^fenced$/m.test(stdout),
    },
  };
}

const OPTIONS = { codes: 'any', slow: true, buffered: true } as const;

/** The host's own member. Undefined on a host where none is set up. */
export const ownEtcd: Fact<ApiAnswer<EtcdView> | undefined> = namedFact(
  'etcd member',
  sh`
    [ -e ${ETCD_MANIFEST} ] || { echo none; exit; }
    [ ! -e ${FENCED_MANIFEST} ] || [ -e ${MANIFESTS}/kube-apiserver.yaml ] || echo fenced
    peer=${etcdFlag('initial-advertise-peer-urls')} client=${ETCD_METRICS}
    peer=\${peer%%,*}
    grep -qF "$client" ${ETCD_MANIFEST} || client=https://127.0.0.1:2379
    ${askMember}`,
  (output) => (output.stdout === 'none\n' ? undefined : parseView(output)),
  OPTIONS,
);

/** The member at another address, as a control plane sees it. */
export function etcdAt(address: string): Fact<ApiAnswer<EtcdView>> {
  const script = sh`
    peer=${`https://${address}:2380`} client=${`https://${address}:2379`}
    ${askMember}`;
  return namedFact(`etcd member at ${address}`, script, parseView, OPTIONS);
}
