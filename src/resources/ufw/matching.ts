// Which traffic a rule of the `ufw` command is for.
import ipaddr from 'ipaddr.js';
import type { IncomingRule, Service } from '../../facts/ufw-user.js';

/** Traffic from one network of one address family. */
export interface Traffic extends Service {
  readonly source: string;
}

export const ANYWHERE = { ipv4: '0.0.0.0/0', ipv6: '::/0' };

export const isAnywhere = (network: string): boolean => network.endsWith('/0');

function networkOf(text: string): [address: ipaddr.IPv4 | ipaddr.IPv6, bits: number] {
  if (text.includes('/')) return ipaddr.parseCIDR(text);
  const address = ipaddr.parse(text);
  return [address, address.kind() === 'ipv4' ? 32 : 128];
}

/** Whether an address or a network holds all of another. One with a mask that has gaps holds none. */
export function holds(outer: string, inner: string): boolean {
  if (![outer, inner].every((text) => ipaddr.isValid(text) || ipaddr.isValidCIDR(text))) return false;
  const [[whole, bits], [part, partBits]] = [networkOf(outer), networkOf(inner)];
  return whole.kind() === part.kind() && bits <= partBits && part.match(whole, bits);
}

function rangesOf(ports: string): (readonly [first: number, last: number])[] {
  return (ports === 'any' ? '1:65535' : ports).split(',').map((range) => {
    const [first = 0, last = first] = range.split(':').map(Number);
    return [first, last];
  });
}

function holdsPorts(outer: string, inner: string): boolean {
  return rangesOf(inner).every(([from, to]) => rangesOf(outer).some(([first, last]) => first <= from && to <= last));
}

export function covers(outer: Traffic, inner: Traffic): boolean {
  const hasProtocol = outer.protocol === 'any' || outer.protocol === inner.protocol;
  return hasProtocol && holdsPorts(outer.ports, inner.ports) && holds(outer.source, inner.source);
}

export const isPlain = ({ conditional, destination }: IncomingRule): boolean => !conditional && isAnywhere(destination);
export const admits = ({ action }: IncomingRule): boolean => action === 'allow' || action === 'limit';

/** It names the same source, and the same profile or none. */
export function isAlike(rule: IncomingRule, traffic: Traffic): boolean {
  const hasSource = holds(rule.source, traffic.source) && holds(traffic.source, rule.source);
  return isPlain(rule) && rule.app === traffic.app && hasSource;
}

/** ufw takes it for the same rule whatever its action and its comment, and would overwrite it. */
export function isSame(rule: IncomingRule, traffic: Traffic): boolean {
  return isAlike(rule, traffic) && covers(rule, traffic) && covers(traffic, rule);
}

/** The rule that settles what happens to all of this traffic. */
export function decidingRule(rules: readonly IncomingRule[], traffic: Traffic): IncomingRule | undefined {
  return rules.find((rule) => isPlain(rule) && covers(rule, traffic));
}
