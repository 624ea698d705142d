import type { ApplyContext, FleetReader } from '../../engine/context.js';
import { ifReachable, Refusal, StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { ETCD_PKI, type EtcdPeer } from '../../facts/etcd.js';
import { internalAddress, kubectl, type ApiAnswer, type KubeNode } from '../../facts/kubectl.js';
import { linesOf } from '../../facts/text.js';
import type { Host } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';
import { API_RETRY } from '../kubeadm.js';
import { controlPlanes, nodeOf, type LiveCluster } from '../live.js';
import { QUORUM_CURE } from './faults.js';

/** Runs a program in a control plane's etcd pod. The image has no shell, so the words go to the program as they are. */
export function inEtcdPod(nodeName: string): Script {
  return sh`${kubectl} -n kube-system exec ${`etcd-${nodeName}`} --`;
}

/** etcdctl, talking to that control plane's own member. Its paths are the pod's, where /var/lib/etcd is the host's. */
export function etcdctl(nodeName: string): Script {
  const identity = [
    `--cacert=${ETCD_PKI}/ca.crt`,
    `--cert=${ETCD_PKI}/healthcheck-client.crt`,
    `--key=${ETCD_PKI}/healthcheck-client.key`,
  ];
  return sh`${inEtcdPod(nodeName)} etcdctl --endpoints=https://127.0.0.1:2379 ${identity}`;
}

export interface EtcdMember extends EtcdPeer {
  /** In hex, as etcdctl takes it. */
  readonly id: string;
  readonly healthy: boolean;
}

export interface Etcd {
  /** The control plane that answered, and the name of its Node, for `etcdctl`. */
  readonly via: Host;
  readonly nodeName: string;
  readonly members: readonly EtcdMember[];
}

/** The plain listing is read because the JSON one has ids that are too large for a JavaScript number. */
export function parseMembers(listing: string, health: string): EtcdMember[] {
  const reports = JSON.parse(health) as { endpoint: string; health: boolean; error?: string }[];
  // etcdctl calls every member unhealthy while etcd is over its quota, though they all vote.
  const up = reports.filter(({ health, error = '' }) => health || /^Active Alarm\(s\): (NOSPACE ?)+$/.test(error));
  return linesOf(listing).map((line) => {
    const [id = '', , name, peerUrls = '', clientUrls = '', learner] = line.trim().split(', ');
    const address = new URL(peerUrls.split(',')[0] ?? '').hostname;
    const healthy = up.some((report) => clientUrls.split(',').includes(report.endpoint));
    return { id, name: name || address, address, voting: learner !== 'true', healthy };
  });
}

function memberList(nodeName: string): Fact<ApiAnswer<EtcdMember[]>> {
  // `endpoint health` prints its report and then fails, if any member is down.
  const script = sh`
    timeout 30 ${etcdctl(nodeName)} member list || exit
    echo ---
    timeout 30 ${etcdctl(nodeName)} endpoint health --cluster --write-out=json`;
  return namedFact(
    'etcd members',
    script,
    ({ stdout, stderr }) => {
      const [listing = '', health = ''] = stdout.split('---\n');
      if (!health.startsWith('[')) return { problem: linesOf(stderr).at(-1) ?? 'etcdctl gave no answer' };
      return { value: parseMembers(listing, health) };
    },
    { codes: 'any', slow: true, timeoutSeconds: 90 },
  );
}

/** An adopted cluster may keep its data on other machines, which are not ours to manage. */
export function hasExternalEtcd({ config }: LiveCluster): boolean {
  return (config?.['etcd'] as { external?: unknown } | undefined)?.external !== undefined;
}

/** etcd's members and their health, from the first control plane that can tell, other than `avoid`. */
export async function readEtcd(fleet: FleetReader, avoid?: Host): Promise<ApiAnswer<Etcd>> {
  const problems: string[] = [];
  for (const { host, api, problem } of await controlPlanes(fleet)) {
    if (host.name === avoid?.name) continue;
    const nodeName = (api && nodeOf(api, host)?.metadata.name) ?? host.name;
    const answer = api && (await ifReachable(fleet.on(host).read(memberList(nodeName))));
    if (answer && 'value' in answer) return { value: { via: host, nodeName, members: answer.value } };
    problems.push(`${host.name}: ${answer?.problem ?? problem ?? 'it is out of reach'}`);
  }
  return { problem: problems.join('; ') || 'there is no control plane to ask' };
}

export async function requireEtcd(fleet: FleetReader, avoid?: Host): Promise<Etcd> {
  const answer = await readEtcd(fleet, avoid);
  if ('value' in answer) return answer.value;
  throw new StepError(`cannot list etcd's members (${answer.problem})`, { hint: QUORUM_CURE });
}

/** What a host may be known by in etcd: kubeadm names a member after its Node. */
export interface Identity {
  readonly name: string;
  readonly address: string | undefined;
}

export function identityOf(node: KubeNode): Identity {
  return { name: node.metadata.name, address: internalAddress(node) };
}

export function isMemberOf(member: EtcdPeer, { name, address }: Identity): boolean {
  return member.name === name || member.address === address;
}

/**
 * A control plane's member. It has none only if every member belongs to one of `others`. Where that cannot be told,
 * this refuses, as a member that is overlooked would not count toward the quorum.
 */
export function memberOf(
  { members }: Pick<Etcd, 'members'>,
  own: Identity,
  others: readonly Identity[],
): EtcdMember | undefined {
  const matches = members.filter((member) => isMemberOf(member, own));
  const unclaimed = members.filter((member) => !others.some((other) => isMemberOf(member, other)));
  const candidates = matches.length > 0 ? matches : unclaimed;
  if (matches.length === 1 || candidates.length === 0) return matches[0];
  const listed = candidates.map(({ name, address }) => `${name} at ${address}`).join(', ');
  throw new Refusal(`cannot tell which etcd member, if any, is that of ${own.name}: it could be ${listed}`, {
    hint: "A member is known by its Node's name or address. `provision remove-node NAME` removes one whose host is gone.",
  });
}

/** The member of a host of the inventory, or of a Node that the inventory lacks. */
export function memberOfHost(
  fleet: FleetReader,
  cluster: LiveCluster,
  etcd: Etcd,
  own: Identity,
): EtcdMember | undefined {
  const node = nodeOf(cluster, own);
  const others = [
    ...cluster.nodes.filter((other) => other !== node).map(identityOf),
    ...fleet.inventory.hosts.filter(({ name }) => name !== own.name),
  ];
  return memberOf(etcd, node ? identityOf(node) : own, others);
}

export async function removeMember(context: ApplyContext, etcd: Etcd, member: EtcdMember): Promise<void> {
  // A try whose answer was lost in an election may still have removed it.
  await context.on(etcd.via).run(
    sh`
      said=$(${etcdctl(etcd.nodeName)} member remove ${member.id} 2>&1) || [[ $said == *'member not found'* ]] ||
        { echo "$said" >&2; exit 1; }`,
    { retry: { ...API_RETRY, on: new RegExp(`${API_RETRY.on.source}|deadline exceeded`) } },
  );
}
