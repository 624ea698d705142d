import type { Host } from '../../inventory/model.js';
import type { MemberHealth } from './health.js';
import { quorumOf } from './quorum.js';
import { describeClusters, type Sighting } from './split.js';

export interface EtcdFault {
  /** `left-behind` is a split in which it is plain which cluster counts. */
  readonly kind: 'split' | 'left-behind' | 'quorum' | 'alarm' | 'member';
  /** The hosts that it is about. */
  readonly hosts: readonly string[];
  readonly problem: string;
  /** Whole sentences. */
  readonly cure: string;
}

export const QUORUM_CURE =
  "If most control planes are lost for good, `provision backup` saves a survivor's data. " +
  'Then take the lost ones out of the inventory, and run `provision restore`.';

export const SPACE_CURE =
  'Delete objects that you do not need, or raise --quota-backend-bytes in /etc/kubernetes/manifests/etcd.yaml ' +
  'on each control plane and in kubernetes.kubeadm.';

const namesOf = (some: readonly { readonly name: string }[]): string[] => some.map(({ name }) => name);

export function describeFault({ problem, cure }: EtcdFault): string {
  return `${problem}. ${cure}`;
}

export function splitFaults(
  leftBehind: readonly Sighting[],
  rest: readonly Sighting[],
  planes: readonly Host[],
): EtcdFault[] {
  const clusters = describeClusters([...rest, ...leftBehind]);
  if (new Set(rest.map(({ view }) => view.clusterId)).size > 1) {
    const cure =
      'If a restore was interrupted, run it again. Otherwise take a `provision backup --limit HOST` of the cluster ' +
      'that you want to keep, and `provision restore` it onto all control planes.';
    return [{ kind: 'split', hosts: namesOf(rest), problem: `etcd is split into the clusters ${clusters}`, cure }];
  }
  if (leftBehind.length === 0) return [];
  const hosts = namesOf(leftBehind);
  const problem = `etcd is split, as a restore left ${hosts.join(', ')} behind with the old data (cluster ${clusters})`;
  const unlisted = hosts.filter((name) => !namesOf(planes).includes(name));
  const rejoin = '`provision up --allow remove` joins such a host again, and keeps its old data.';
  const first =
    rest.length === 0
      ? 'Start the restored control planes. Then '
      : unlisted.length > 0 && `Switch ${unlisted.join(', ')} off for good, or put each back into the inventory: `;
  return [{ kind: 'left-behind', hosts, problem, cure: `${first || ''}${rejoin}` }];
}

export function alarmFaults(alarm: string | undefined, members: readonly MemberHealth[]): EtcdFault[] {
  if (alarm === undefined) return [];
  const [problem, cure] =
    alarm === 'NOSPACE'
      ? [
          'etcd is over its quota (alarm NOSPACE), so the cluster takes no writes',
          '`provision up` compacts and defragments it, and clears the alarm.',
        ]
      : [`etcd has raised the alarm ${alarm}`, '`provision restore` brings back a backup from before it.'];
  return [{ kind: 'alarm', hosts: namesOf(members), problem, cure }];
}

/** What is wrong with a member, if anything. */
export function memberTrouble({ name, voting, runs, healthy }: MemberHealth): string | undefined {
  if (!voting) return `${name} has not finished joining`;
  if (healthy) return undefined;
  return runs ? `${name} is cut off from the others` : `${name} is down`;
}

const CUT_OFF_CURE = 'Check that 2380/tcp is open between the control planes.';

export function memberFaults(members: readonly MemberHealth[]): EtcdFault[] {
  const voters = members.filter(({ voting }) => voting);
  if (voters.length > 1 && !voters.some(({ healthy }) => healthy)) {
    const down = namesOf(voters.filter(({ runs }) => !runs));
    const [running, needed] = [voters.length - down.length, quorumOf(voters.length)];
    const count = `${running} of ${voters.length} members run`;
    const [why, first] =
      running < needed
        ? [`${count}, and ${needed} are needed (down: ${down.join(', ')})`, 'Start the members that are down.']
        : [`${count}, but they have no leader`, CUT_OFF_CURE];
    const hosts = running < needed ? down : namesOf(voters);
    return [{ kind: 'quorum', hosts, problem: `etcd has lost its quorum: ${why}`, cure: `${first} ${QUORUM_CURE}` }];
  }
  return members.flatMap((member): EtcdFault[] => {
    const trouble = voters.length === 1 && member.voting ? undefined : memberTrouble(member);
    const cure = !member.voting
      ? '`provision up` joins it anew.'
      : member.runs
        ? CUT_OFF_CURE
        : 'Start its host and kubelet, or take it out with `provision remove-node`.';
    return trouble ? [{ kind: 'member', hosts: [member.name], problem: `the etcd member ${trouble}`, cure }] : [];
  });
}

/** For members that are set up, of which none answers. */
export function silenceFault(silent: readonly { readonly name: string; readonly problem: string }[]): EtcdFault[] {
  if (silent.length === 0) return [];
  const reasons = silent.map(({ name, problem }) => `${name}: ${problem}`).join('; ');
  const problem = `etcd has no quorum, as no member answers (${reasons})`;
  const cure = "Check the kubelet, and etcd's log in /var/log/pods. If the data is lost, run `provision restore`.";
  return [{ kind: 'quorum', hosts: namesOf(silent), problem, cure }];
}
