// The cluster's rules in ufw, saved and running, without a reload. They come after all of the owner's.
import { isIPv4 } from 'node:net';
import type { CheckContext } from '../../engine/context.js';
import type { Change, Resource } from '../../engine/task.js';
import { AFTER_RULES, ufwOf, type Hook, type Ufw } from '../../facts/ufw.js';
import { isCidr } from '../../inventory/addresses.js';
import { sh } from '../../ssh/script.js';
import { followsAWrite } from '../compose.js';
import { editLines } from '../file.js';
import type { FirewallSpec, PeerPort } from '../firewall.js';
import { chainOf, isOurs, keyOf, reachedRules, replacement, rulesIn, withRules } from './chains.js';

/** Rules that a plan names as one. */
interface Allowance {
  readonly text: string;
  readonly rules: readonly string[];
  readonly exposes?: string;
}

/** kube-proxy marks the packets that it masquerades, as those to a NodePort or a load balancer are. */
const FOR_A_SERVICE = '-m conntrack --ctstate DNAT -m mark --mark 0x4000/0x4000';

function rule(hook: Hook, match: string, comment: string, target = 'ACCEPT'): string {
  return `-A provision-${hook} ${match} -m comment --comment "${comment}" -j ${target}`;
}

/** An address set is two chains: one for the packets from its members, and one for those to them. */
const outward = (set: string): string => set.replace(/^provision-/, 'provision-to-');

function portMatch(port: string): string {
  const [number = '', protocol = ''] = port.split('/');
  return `-p ${protocol} --dport ${number.replace('-', ':')}`;
}

function betweenPeers(peer: PeerPort): Allowance {
  const name = 'port' in peer ? peer.port : peer.protocol;
  // A minimal host has no /etc/protocols.
  const match = 'port' in peer ? portMatch(name) : `-p ${name === 'vrrp' ? 112 : name}`;
  const text = `${name} from ${peer.from}`;
  const { from } = peer;
  return {
    text,
    rules: [rule('input', match, text, from), rule('output', match, `${name} to ${from}`, outward(from))],
  };
}

function trusting(range: string): Allowance {
  const text = `everything from ${range}`;
  const from = (['input', 'forward'] as const).map((hook) => rule(hook, `-s ${range}`, text));
  return { text, rules: [...from, rule('output', `-d ${range}`, `everything to ${range}`)] };
}

/** Flannel accepts all packets for pods in a later rule, so those from elsewhere are put to ufw's policy first. */
function othersToPods(range: string): string {
  return rule('forward', `-d ${range}`, `others to ${range}`, 'ufw-skip-to-policy-forward');
}

function toPods(range: string, nodes: string): Allowance {
  const rules = [
    rule('forward', `-d ${range} -m conntrack --ctstate DNAT`, `Services and host ports to ${range}`),
    rule('forward', `-d ${range}`, `${nodes} to ${range}`, nodes),
    ...(['input', 'forward'] as const).map((hook) => rule(hook, FOR_A_SERVICE, 'Services to host networks')),
    othersToPods(range),
  ];
  return { text: `Services and nodes to ${range}`, rules };
}

function allowances(spec: FirewallSpec, address: string): Allowance[] {
  const { publicPorts = {}, peerPorts = [], trustedSources = [], podRanges = [], calls = [], peerSet } = spec;
  return [
    ...Object.entries(publicPorts).map(([port, use]): Allowance => {
      const text = `${port} from anywhere`;
      return { text, rules: [rule('input', portMatch(port), text)], exposes: `${address}:${port} (${use})` };
    }),
    ...peerPorts.map(betweenPeers),
    ...calls.map(({ port, to }): Allowance => {
      const text = `${port} to ${to ?? 'anywhere'}`;
      const match = portMatch(port);
      if (to && isIPv4(to)) return { text, rules: [rule('output', `-d ${to} ${match}`, text)] };
      return { text, rules: [rule('output', match, text, to && outward(to))] };
    }),
    ...trustedSources.filter(isCidr).map(trusting),
    ...(peerSet ? podRanges.filter(isCidr).map((range) => toPods(range, peerSet)) : []),
  ];
}

export const placeOf = ({ isActive }: Ufw): string => (isActive ? 'ufw' : 'the saved rules of ufw, which is inactive');

/** Tells whether a rule is saved and, where ufw is active, running too. */
function inForce({ after, live, isActive }: Ufw): (rule: string) => boolean {
  const [saved, running] = [new Set(reachedRules(after)), new Set(reachedRules(live).map(keyOf))];
  return (one) => saved.has(one) && (!isActive || running.has(keyOf(one)));
}

function rulesAnywhere({ after, live, isActive }: Ufw): string[] {
  return [...rulesIn(after), ...(isActive ? rulesIn(live) : [])];
}

const diffOf = (sign: string, rules: readonly string[]): string => rules.map((one) => `${sign}${one}\n`).join('');

/** The kernel takes the rules before they are saved, as a rule that it refuses would keep ufw from starting. */
function rewrite(isDropped: (rule: string) => boolean, added: readonly string[]): Change['apply'] {
  return async (host) => {
    const ufw = await ufwOf(host);
    if (!ufw) return;
    const kept = (old: readonly string[], newer: readonly string[]): string[] => {
      const replaced = new Set(newer.map(keyOf));
      return rulesIn(old).filter((one) => !isDropped(one) && !replaced.has(keyOf(one)));
    };
    const rules = [...new Set([...kept(ufw.after, added), ...added])];
    // If the file has been overwritten, the rules that other tasks are yet to save again must go on running.
    const running = ufw.isActive ? [...kept(ufw.live, rules), ...rules] : [];
    // `ufw disable` leaves provision's chains in the kernel, where nothing leads to them.
    if (ufw.isActive || (rules.length === 0 && ufw.live.some(isOurs))) {
      await host.run(sh`iptables-restore --wait --noflush`, { stdin: replacement(ufw.live, running) });
    }
    await host.converge([editLines({ path: AFTER_RULES }, (lines) => withRules(lines, rules))]);
  };
}

function allow(ufw: Ufw, wanted: readonly Allowance[]): Change[] {
  const isInForce = inForce(ufw);
  const due = wanted.filter(({ rules }) => !rules.every(isInForce));
  if (due.length === 0) return [];
  const added = due.flatMap(({ rules }) => rules);
  // A file that cannot take them fails the plan.
  withRules(ufw.after, added);
  return [
    {
      summary: `allow ${due.map(({ text }) => text).join(', ')} in ${placeOf(ufw)}`,
      diff: diffOf('+', added),
      exposes: ufw.isOn ? due.flatMap(({ exposes }) => exposes ?? []) : [],
      apply: rewrite(() => false, added),
    },
  ];
}

function stopAllowing(ufw: Ufw, unwanted: readonly Allowance[]): Change[] {
  const there = new Set(rulesAnywhere(ufw).map(keyOf));
  const due = unwanted.filter(({ rules }) => rules.some((one) => there.has(keyOf(one))));
  if (due.length === 0) return [];
  const removed = due.flatMap(({ rules }) => rules);
  const keys = new Set(removed.map(keyOf));
  return [
    {
      summary: `stop allowing ${due.map(({ text }) => text).join(', ')} in ${placeOf(ufw)}`,
      diff: diffOf('-', removed),
      apply: rewrite((one) => keys.has(keyOf(one)), []),
    },
  ];
}

function withUfw(changes: (ufw: Ufw, context: CheckContext) => Change[] | Promise<Change[]>): Resource {
  return async (context) => {
    const ufw = await ufwOf(context);
    return ufw ? changes(ufw, context) : [];
  };
}

export function ufwRules(spec: FirewallSpec): Resource {
  return withUfw(async (ufw, context) => {
    const named = allowances(spec, context.host.address);
    if (spec.state === 'absent') return stopAllowing(ufw, named);
    const unset = spec.peerPorts?.find(({ from }) => !ufwSetEntries(ufw, from, 'after'));
    if (unset && ufw.isOn && !(await followsAWrite(context))) {
      context.warn(
        `${unset.from} is empty in ufw, so its rules admit nobody; \`provision up\` fills it with os.firewall: managed`,
      );
    }
    return allow(ufw, named);
  });
}

/** Whether these rules would close the way that others have to pods today. */
export function closesWayToPods(ufw: Ufw, { podRanges = [] }: FirewallSpec): boolean {
  const there = new Set([...rulesIn(ufw.after), ...rulesIn(ufw.live)].map(keyOf));
  const isNew = (range: string): boolean => !there.has(keyOf(othersToPods(range)));
  return ufw.isActive && ufw.deniesByDefault.forward && podRanges.filter(isCidr).some(isNew);
}

function entryRules(set: string, address: string): string[] {
  return [`-A ${set} -s ${address}/32 -j ACCEPT`, `-A ${outward(set)} -d ${address}/32 -j ACCEPT`];
}

function entriesIn(rules: readonly string[], set: string): string[] {
  const own = rules.filter((one) => [set, outward(set)].includes(chainOf(one)));
  return [...new Set(own.flatMap((one) => / -[sd] ([\d.]+)\/32 /.exec(one)?.[1] ?? []))];
}

/** Undefined if there is no such set. */
export function ufwSetEntries(ufw: Ufw, set: string, where: 'live' | 'after'): string[] | undefined {
  const entries = entriesIn(rulesIn(ufw[where]), set);
  return entries.length > 0 ? entries : undefined;
}

export function ufwSets(sets: Readonly<Record<string, readonly string[]>>): Resource {
  return withUfw((ufw) => {
    const [isInForce, there] = [inForce(ufw), rulesAnywhere(ufw)];
    return Object.entries(sets).flatMap(([set, addresses]): Change[] => {
      const missing = addresses.filter((address) => !entryRules(set, address).every(isInForce));
      const stale = entriesIn(there, set).filter((address) => !addresses.includes(address));
      const steps = [
        ...(missing.length > 0 ? [`add ${missing.join(', ')} to ${set}`] : []),
        ...(stale.length > 0 ? [`remove ${stale.join(', ')} from ${set}`] : []),
      ];
      const apply = rewrite(
        (one) => [set, outward(set)].includes(chainOf(one)),
        addresses.flatMap((address) => entryRules(set, address)),
      );
      return steps.length > 0 ? [{ summary: `${steps.join(' and ')} in ${placeOf(ufw)}`, apply }] : [];
    });
  });
}

export const withoutUfwRules: Resource = withUfw((ufw) => {
  if (![...ufw.after, ...ufw.live].some(isOurs)) return [];
  const diff = diffOf('-', rulesIn(ufw.after));
  return [{ summary: `remove the cluster's rules from ${placeOf(ufw)}`, diff, apply: rewrite(() => true, []) }];
});
