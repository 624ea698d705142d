// The filters beside firewalld and ufw, as far as they can be understood with certainty.
import { namedFact, type Fact } from '../engine/fact.js';
import { spanOf } from '../inventory/addresses.js';
import { sh } from '../ssh/script.js';
import { linesOf } from './text.js';

/** The services that load saved iptables rules at boot, each with its file. */
export const SAVED_IPTABLES = { iptables: '/etc/sysconfig/iptables', 'netfilter-persistent': '/etc/iptables/rules.v4' };

export type Span = NonNullable<ReturnType<typeof spanOf>>;

export interface FilterRule {
  /** `other` jumps away, and so may accept. */
  readonly verdict: 'accept' | 'drop' | 'other';
  readonly protocol?: string;
  readonly ports?: readonly (readonly [first: number, last: number])[];
  readonly source?: Span;
  readonly destination?: Span;
  /** It is only for loopback, or for connections that exist already. */
  readonly neverNew?: boolean;
  /** It has a further condition, which a packet may or may not meet. */
  readonly conditional: boolean;
  readonly text: string;
}

export interface FilterChain {
  readonly tool: 'iptables' | 'nftables';
  /** As its tool names it, such as `INPUT` or `inet filter input`. */
  readonly name: string;
  readonly hook: 'input' | 'forward';
  readonly dropsByDefault: boolean;
  readonly rules: readonly FilterRule[];
}

/** Reads a rule by cutting out each part that is understood. What is left over is a further condition. */
function reader(text: string): { take: (part: RegExp) => string | undefined; isSpent: () => boolean } {
  let rest = ` ${text} `;
  return {
    take(part) {
      const found = part.exec(rest);
      rest = rest.replace(part, ' ');
      return found ? (found[1] ?? '') : undefined;
    },
    isSpent: () => rest.trim() === '',
  };
}

function portRanges(list: string | undefined): FilterRule['ports'] {
  return list?.match(/\d+([:-]\d+)?/g)?.map((range) => {
    const [first = 0, last = first] = range.split(/[:-]/).map(Number);
    return [first, last];
  });
}

const namedProtocol = (name: string | undefined): string | undefined => (name === 'all' ? undefined : name);

export function iptablesRule(text: string): FilterRule[] {
  const { take, isSpent } = reader(text.replace(/^-A \S+/, ''));
  take(/ -m comment --comment ("(\\.|[^"\\])*"|\S+) /);
  const target = take(/ -[jg] (\S+) .*/);
  if (target === undefined || /^(LOG|NFLOG|AUDIT|MARK|TCPMSS)$/.test(target)) return [];
  const protocol = namedProtocol(take(/(?<!!) -p ([a-z]\S*) /));
  const ports = portRanges(take(/(?<!!) --dports? ([\d:,]+) /));
  const states = take(/(?<!!) --(?:ct)?state (\S+) /);
  const loopback = take(/(?<!!) -[io] lo /) !== undefined;
  const addresses = [take(/(?<!!) -s (\S+) /), take(/(?<!!) -d (\S+) /)];
  const [source, destination] = addresses.map((address) => spanOf(address ?? ''));
  const isUnread = addresses.some((address) => address && !spanOf(address));
  take(/ -m (tcp|udp|multiport|state|conntrack)(?= )/g);
  const verdict = target === 'ACCEPT' ? 'accept' : /^(DROP|REJECT)$/.test(target) ? 'drop' : 'other';
  const neverNew = loopback || (states !== undefined && !/NEW|DNAT/.test(states));
  const conditional = !isSpent() || isUnread || /DNAT/.test(states ?? '');
  return [{ verdict, protocol, ports, source, destination, neverNew, conditional, text }];
}

/** From what `iptables-save` prints. */
export function iptablesChains(saved: string): FilterChain[] {
  const rows = linesOf(/^\*filter\s*\n(.*?)^COMMIT/ms.exec(saved)?.[1] ?? '').map((row) =>
    row.replace(/^\[\d+:\d+\] /, '').trim(),
  );
  return (['input', 'forward'] as const).flatMap((hook): FilterChain[] => {
    const name = hook.toUpperCase();
    const rules = rows.filter((row) => row.startsWith(`-A ${name} `)).flatMap(iptablesRule);
    const dropsByDefault = rows.some((row) => row.startsWith(`:${name} DROP`));
    // A file that someone wrote by hand may insert rules, whose order is not followed here.
    if (rows.some((row) => row.startsWith('-I '))) return [];
    return [{ tool: 'iptables', name, hook, dropsByDefault, rules }];
  });
}

function nftRule(text: string): FilterRule[] {
  const { take, isSpent } = reader(text);
  take(/ comment "[^"]*" /);
  take(/ counter( packets \d+ bytes \d+)? /);
  take(/ log( prefix "[^"]*")?( level \w+)? /);
  const word = / (vmap|jump|goto|return|queue) /.test(` ${text} `)
    ? 'other'
    : take(/ (accept|drop|reject)( with .*)? $/);
  if (word === undefined) return [];
  const byPort = take(/ ((?:tcp|udp) dport (?:[\d-]+|\{[\d\s,-]+\})) /);
  const protocol =
    byPort?.slice(0, 3) ??
    take(/ (?:ip protocol|ip6 nexthdr|meta l4proto) ([a-z][\w-]*) /) ??
    take(/ (icmp|icmpv6) (?=type)/);
  const states = take(/ ct state ([a-z,]+|\{[a-z, ]+\}|vmap \{.*?\}) /);
  const loopback = take(/ iif(?:name)? "?lo"? /) !== undefined;
  const verdict = word === 'accept' || word === 'other' ? word : 'drop';
  const neverNew = loopback || (states !== undefined && !states.includes('new'));
  return [{ verdict, protocol, ports: portRanges(byPort), neverNew, conditional: !isSpent(), text }];
}

/** From what `nft list ruleset` prints. The chains of firewalld, and those that iptables keeps there, are left out. */
function nftChains(ruleset: string): FilterChain[] {
  return [...ruleset.matchAll(/^table ((?:ip|inet) \S+) \{.*?\n(.*?)^\}/gms)].flatMap(([, table = '', body = '']) => {
    if (table.endsWith(' firewalld') || /^\tflags .*dormant/m.test(body)) return [];
    return [...body.matchAll(/^\tchain (\S+) \{\n(.*?)^\t\}/gms)].flatMap(
      ([, chain = '', text = '']): FilterChain[] => {
        const hook = /\btype filter hook (input|forward)\b/.exec(text)?.[1] as FilterChain['hook'] | undefined;
        if (!hook || (table.startsWith('ip ') && chain === hook.toUpperCase())) return [];
        const rules = linesOf(text.replace(/,\n\s*/g, ', ')).filter((row) => !/^\s*type filter hook/.test(row));
        const dropsByDefault = /\bpolicy drop;/.test(text);
        const name = `${table} ${chain}`;
        return [{ tool: 'nftables', name, hook, dropsByDefault, rules: rules.flatMap((row) => nftRule(row.trim())) }];
      },
    );
  });
}

const DIVIDER = '--- nftables';

/** A tool that is missing or fails adds no chain. The tests of the ports and of the network do not rest on this. */
export const packetFilters: Fact<FilterChain[]> = namedFact(
  'packet filters',
  sh`iptables-save; echo ${DIVIDER}; nft list ruleset`,
  ({ stdout }) => {
    const [saved = '', ruleset = ''] = stdout.split(`${DIVIDER}\n`);
    return [...iptablesChains(saved), ...nftChains(ruleset)];
  },
  { codes: 'any', slow: true },
);
