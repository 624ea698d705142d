import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { smallFact } from './small.js';
import { linesOf, wordsOf } from './text.js';

export interface Route {
  /** `unicast` leads somewhere. The others are `blackhole`, `unreachable`, `prohibit` and `throw`. */
  readonly type: string;
  /** As a CIDR. */
  readonly to: string;
  /** Empty for a network that is on the link itself. */
  readonly gateways: readonly string[];
  readonly nic: string | undefined;
  readonly table: string;
}

function valuesOf(words: readonly string[], key: string): string[] {
  return words.filter((_, index) => words[index - 1] === key);
}

function asCidr(written = 'all'): string {
  if (written === 'default' || written === 'all') return '0.0.0.0/0';
  return written.includes('/') ? written : `${written}/32`;
}

/** The IPv4 routes of every table, without those to the host's own addresses. */
export const routes: Fact<Route[]> = smallFact('routes', sh`ip -o -4 route show table all`, ({ stdout }) =>
  linesOf(stdout)
    .map((line): Route => {
      const words = wordsOf(line);
      const [type = '', to] = /^(default|\d)/.test(line) ? ['unicast', ...words] : words;
      const [table = 'main'] = valuesOf(words, 'table');
      return { type, to: asCidr(to), gateways: valuesOf(words, 'via'), nic: valuesOf(words, 'dev')[0], table };
    })
    .filter(({ type }) => !['local', 'broadcast', 'multicast', 'anycast'].includes(type)),
);

export interface RoutingRule {
  readonly priority: number;
  readonly from: string;
  readonly to: string;
  readonly table: string;
}

const NARROWING = ['fwmark', 'iif', 'oif', 'uidrange', 'ipproto', 'sport', 'dport', 'tos', 'dsfield'];

/** The rules that choose a table for ordinary traffic by its addresses, in their order. */
export const routingRules: Fact<RoutingRule[]> = smallFact('routing rules', sh`ip -4 rule show`, ({ stdout }) =>
  linesOf(stdout)
    .map(wordsOf)
    .flatMap((words) => {
      const [table] = valuesOf(words, 'lookup');
      // `not fwmark`, as VPNs write it, matches all ordinary traffic.
      if (!table || words.includes('not') !== words.some((word) => NARROWING.includes(word))) return [];
      const [from, to] = [asCidr(valuesOf(words, 'from')[0]), asCidr(valuesOf(words, 'to')[0])];
      return { priority: parseInt(words[0] ?? ''), from, to, table };
    }),
);

export interface Connection {
  /** The address at the other end. */
  readonly peer: string;
  readonly program: string | undefined;
}

/** The open TCP connections over IPv4. This run's own login is among them, as the host sees it. */
export const connections: Fact<Connection[]> = namedFact('connections', sh`ss -ntp state established`, ({ stdout }) =>
  linesOf(stdout).flatMap((line) => {
    const peer = /^\[?(?:::ffff:)?(\d+\.\d+\.\d+\.\d+)\]?(%\S+)?:\d+$/.exec(wordsOf(line)[3] ?? '')?.[1];
    return peer ? { peer, program: /users:\(\("([^"]+)"/.exec(line)?.[1] } : [];
  }),
);
