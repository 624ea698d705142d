// The owner's rules in ufw come before the cluster's, so one of them can shut the cluster out.
import type { Check } from '../../cluster/guards.js';
import { podNetwork } from '../../cluster/networks/index.js';
import { nodeSources } from '../../cluster/paths/sources.js';
import { CONTROL_PLANES, numbersOf, portsOn, type DeclaredPorts, type Port } from '../../cluster/ports.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { iptablesRule, type FilterRule } from '../../facts/packet-filters.js';
import { UFW_SYSCTLS, ufwOf, type Hook, type Ufw } from '../../facts/ufw.js';
import { addTo } from '../../inventory/data.js';
import { isCidr, spanOf } from '../../inventory/addresses.js';
import { isNode, type Host } from '../../inventory/model.js';
import { isOurs } from '../../resources/ufw/chains.js';
import { isMember } from './node-paths.js';
import { dropOf, type Packet } from './verdicts.js';

const MOST_NAMES = 4;
/** The last of the lines of `ufw limit`, which is the one without further conditions. */
const LIMIT = / -j ufw-user-limit-accept\b/;
/** ufw's own rules that only log or count, or that no packet for one of the host's addresses meets. */
const NO_VERDICT = / -j ufw-(not-local|(user-)?logging-\w+|user-limit)( |$)| --dst-type BROADCAST /;

interface Need {
  readonly hook: Hook;
  readonly text: string;
  /** One for each address that the caller may use. */
  readonly packets: readonly Packet[];
}

function ownersRules({ before, user, after }: Ufw, hook: Hook): FilterRule[] {
  const inChain = (lines: readonly string[], stage: string): string[] =>
    lines.filter((line) => line.startsWith(`-A ufw-${stage}-${hook} `) && !isOurs(line) && !NO_VERDICT.test(line));
  // A file that someone wrote by hand may insert rules, whose order is not followed here.
  if ([...before, ...after].some((line) => line.startsWith('-I ') && / -j ACCEPT\b/.test(line))) return [];
  return [...inChain(before, 'before'), ...inChain(user, 'user'), ...inChain(after, 'after')]
    .flatMap(iptablesRule)
    .map((rule) => (LIMIT.test(rule.text) ? { ...rule, verdict: 'drop' } : rule));
}

function kindsOf(port: Port): Packet[] {
  return port.port.includes('/') ? numbersOf(port) : [{ protocol: port.port }];
}

function isCaller({ roles }: Host, { from, neededBy }: Port): boolean {
  if (from === 'this-host') return false;
  return roles.includes('control-plane') || (from !== CONTROL_PLANES && neededBy !== 'control-plane');
}

async function needsOf(context: CheckContext, ports: DeclaredPorts): Promise<Need[]> {
  const { host, inventory } = context;
  const [sources, { podCidr }] = await Promise.all([nodeSources(context), clusterSpec(context)]);
  const calls = (hook: Hook, from: Host, to: Host): Need[] =>
    portsOn(to, ports, inventory)
      .filter((port) => isCaller(from, port))
      .flatMap((port) => {
        const text = `${port.port} ${hook === 'input' ? `from ${from.name}` : `to ${to.name}`}`;
        const addresses = [...new Set([from.address, ...(sources.get(from.address) ?? [])])].map(spanOf);
        const destination = spanOf(to.address);
        return kindsOf(port).map((kind) => ({
          hook,
          text,
          packets: addresses.map((source) => ({ ...kind, source, destination })),
        }));
      });
  const peers = inventory.hosts.filter((peer) => isNode(peer) && peer.name !== host.name);
  const betweenNodes = peers.flatMap((peer) => [...calls('input', peer, host), ...calls('output', host, peer)]);
  // Other networks than Flannel put their own rules ahead of ufw's.
  const range = podNetwork(inventory) && podCidr.split(',').find(isCidr);
  if (!range) return betweenNodes;

  const [pods, own] = [spanOf(range), spanOf(host.address)];
  const open = portsOn(host, ports, inventory).filter(({ from }) => from === 'anywhere');
  return [
    ...betweenNodes,
    ...open.map((port): Need => {
      const packets = kindsOf(port).map((kind) => ({ ...kind, source: pods, destination: own }));
      return { hook: 'input', text: `${port.port} from pods (${range})`, packets };
    }),
    { hook: 'output', text: `traffic to pods (${range})`, packets: [{ destination: pods }] },
    { hook: 'forward', text: `traffic between pods (${range})`, packets: [{ source: pods, destination: pods }] },
  ];
}

/** Each rule that is certain to stop some of the cluster's traffic, with that traffic. */
async function denials(context: CheckContext, ufw: Ufw, ports: DeclaredPorts): Promise<Map<FilterRule, string[]>> {
  const rules = {
    input: ownersRules(ufw, 'input'),
    output: ownersRules(ufw, 'output'),
    forward: ownersRules(ufw, 'forward'),
  };
  const found = new Map<FilterRule, string[]>();
  if (!Object.values(rules).some((chain) => chain.some((rule) => rule.verdict === 'drop' && !rule.neverNew)))
    return found;
  for (const { hook, text, packets } of await needsOf(context, ports)) {
    const drops = packets.map((packet) => dropOf(rules[hook], packet));
    if (drops.every((drop) => typeof drop === 'object') && drops[0]) addTo(found, drops[0], text);
  }
  return found;
}

function listed(texts: readonly string[]): string {
  const names = [...new Set(texts)];
  const more = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : '';
  return names.slice(0, MOST_NAMES).join(', ') + more;
}

/** Refuses a new node whose ufw is certain to block the cluster. A member only hears of it. */
export function ufwProblems(ports: DeclaredPorts): Check {
  return async (context) => {
    const { host, warn } = context;
    const ufw = isNode(host) ? await ufwOf(context) : undefined;
    if (!ufw?.isOn) return [];
    const [found, member] = await Promise.all([denials(context, ufw, ports), isMember(context, host)]);
    const cure = 'provision never overrides your rules, so delete it, or allow that traffic with `ufw prepend`';
    const problems = ufw.stopsForwarding
      ? [`${UFW_SYSCTLS} sets ip_forward to 0, which cuts the pods off whenever ufw starts; remove that line`]
      : [];
    for (const [{ text }, traffic] of found) {
      if (LIMIT.test(text)) warn(`ufw limits ${listed(traffic)} to five connections in 30 s, by \`${text}\`; ${cure}`);
      else problems.push(`ufw denies ${listed(traffic)}, by \`${text}\`; ${cure}`);
    }
    if (member) {
      for (const problem of problems) warn(problem);
      return [];
    }
    if (ufw.deniesByDefault.output) {
      warn(
        "ufw denies outgoing traffic by default, and provision allows only the cluster's own; " +
          'your rules must let the host reach DNS, its time servers, the package repositories and the registries',
      );
    }
    return problems;
  };
}
