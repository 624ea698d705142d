// What a chain of rules is certain to do with a packet.
import type { FilterRule, Span } from '../../facts/packet-filters.js';

/** The first packet of a connection. Without a protocol, it stands for all that pods send. */
export interface Packet {
  readonly protocol?: string;
  readonly port?: number;
  readonly source?: Span;
  readonly destination?: Span;
}

type Match = 'yes' | 'no' | 'maybe';

function meetsAddress(wanted: Span | undefined, span: Span | undefined): Match {
  if (!wanted) return 'yes';
  if (!span) return 'maybe';
  if (wanted.first <= span.first && span.last <= wanted.last) return 'yes';
  return wanted.first <= span.last && span.first <= wanted.last ? 'maybe' : 'no';
}

function meetsPort({ protocol, ports }: FilterRule, { protocol: used, port = 0 }: Packet): Match {
  // Pods call any port, so a rule for some ports neither opens the way nor closes it.
  if (!used) return ports || (protocol && protocol !== 'tcp') ? 'no' : protocol ? 'maybe' : 'yes';
  if (protocol && protocol !== used) return 'no';
  return !ports || ports.some(([first, last]) => first <= port && port <= last) ? 'yes' : 'no';
}

function meets(rule: FilterRule, packet: Packet): Match {
  const from = rule.neverNew ? 'no' : meetsAddress(rule.source, packet.source);
  if (from === 'no') return 'no';
  const matches = [from, meetsPort(rule, packet), meetsAddress(rule.destination, packet.destination)];
  return matches.includes('no') ? 'no' : rule.conditional || matches.includes('maybe') ? 'maybe' : 'yes';
}

/** The rule that is certain to drop the packet, or `policy` if none takes it. Undefined if any might let it pass. */
export function dropOf(rules: readonly FilterRule[], packet: Packet): FilterRule | 'policy' | undefined {
  for (const rule of rules) {
    const match = meets(rule, packet);
    if (match !== 'no' && rule.verdict !== 'drop') return undefined;
    if (match === 'yes') return rule;
  }
  return 'policy';
}
