// The cluster's rules, in whichever firewall a host has. A host with firewalld and ufw gets them in both, as a packet
// has to pass both.
import type { HostReader } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { ufwOf } from '../facts/ufw.js';
import { group, lazily } from './compose.js';
import { firewalldIsOn, setEntries } from './firewall-zones.js';
import { firewalldRules, firewalldSets } from './firewalld.js';
import { ufwRules, ufwSetEntries, ufwSets } from './ufw/cluster-rules.js';

/** A port such as `2379-2380/tcp`, or a whole IP protocol such as `vrrp`, and the address set that may reach it. */
export type PeerPort = ({ readonly port: string } | { readonly protocol: string }) & { readonly from: string };

export interface FirewallSpec {
  /** Open to all, each with what listens there. */
  readonly publicPorts?: Readonly<Record<string, string>>;
  /** The address set of all nodes. It gets the public ports in a zone whose other sources the owner means to block. */
  readonly peerSet?: string;
  readonly peerPorts?: readonly PeerPort[];
  readonly trustedSources?: readonly string[];
  /** For ufw, which also filters what Services forward to pods. */
  readonly podRanges?: readonly string[];
  /** For ufw, which may filter outgoing traffic: the calls beside those to `peerPorts`, to a set, an address or all. */
  readonly calls?: readonly { readonly port: string; readonly to?: string }[];
  /** The addresses that the other nodes' traffic comes from. Those in the inventory by default. */
  readonly peers?: readonly string[];
  readonly state?: 'present' | 'absent';
}

/** Rules that it does not name are left alone. */
export function firewallRules(spec: FirewallSpec): Resource {
  return group([firewalldRules(spec), ufwRules(spec)]);
}

/** Named sets of IPv4 addresses, so that a new peer changes one entry and no rule. */
export function addressSets(sets: Readonly<Record<string, readonly string[]>>): Resource {
  return group([lazily(async (context) => [(await firewalldIsOn(context)) && firewalldSets(sets)]), ufwSets(sets)]);
}

/** Whether a firewall filters now, or will after the next boot. */
export async function hasFirewallOn(reader: HostReader): Promise<boolean> {
  const [firewalld, ufw] = await Promise.all([firewalldIsOn(reader), ufwOf(reader)]);
  return firewalld || ufw?.isOn === true;
}

/** The addresses that provision has put in a set, in any of the host's firewalls. */
export async function knownEntries(reader: HostReader, set: string): Promise<string[]> {
  const [ofFirewalld = [], ufw] = await Promise.all([setEntries(reader, set), ufwOf(reader)]);
  return [...new Set([...ofFirewalld, ...((ufw && ufwSetEntries(ufw, set, 'after')) ?? [])])];
}

/** The addresses of a set that every firewall which is on admits. Undefined if none of them has the set. */
export async function admittedEntries(reader: HostReader, set: string): Promise<string[] | undefined> {
  const [ofFirewalld, ufw] = await Promise.all([setEntries(reader, set), ufwOf(reader)]);
  const ofUfw = ufw?.isOn ? ufwSetEntries(ufw, set, ufw.isActive ? 'live' : 'after') : undefined;
  return ofFirewalld?.filter((address) => ofUfw?.includes(address) ?? true) ?? ofUfw;
}
