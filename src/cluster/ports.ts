import type { Resource } from '../engine/task.js';
import type { Listener } from '../facts/network.js';
import type { Host, Inventory } from '../inventory/model.js';
import { withChangeOptions } from '../resources/compose.js';
import { firewallRules, type FirewallSpec } from '../resources/firewall.js';

/** The firewall's address sets. */
export const NODES = 'provision-nodes';
export const CONTROL_PLANES = 'provision-control-planes';

/** A port that a feature listens on. Preflight checks that it is free, `up` opens it, and `reset` closes it. */
export interface Port {
  /** Such as `6443/tcp` or `2379-2380/tcp`, or a whole IP protocol such as `vrrp`. */
  readonly port: string;
  readonly from: 'anywhere' | typeof NODES | typeof CONTROL_PLANES | 'this-host';
  readonly purpose: string;
  /** Every node by default. */
  readonly on?: 'control-plane';
  /** The nodes that a cluster cannot do without as callers. All that `from` admits by default. */
  readonly neededBy?: 'control-plane';
  /** Whether the inventory switches it on. Always by default. */
  readonly when?: (inventory: Inventory) => boolean;
  /** Its feature opens and closes it, at its own point in a run, so the firewall's tasks leave it alone. */
  readonly separate?: true;
}

/** Fixed ports, and those that the inventory lists. */
export type DeclaredPorts = readonly (Port | ((inventory: Inventory) => Port[]))[];

export function withoutSeparate(declared: DeclaredPorts): DeclaredPorts {
  return declared.filter((port) => typeof port === 'function' || !port.separate);
}

/** The ports that a host with these roles may ever have, whatever is switched on today. */
export function possiblePortsOn({ roles }: Pick<Host, 'roles'>, declared: DeclaredPorts, inventory: Inventory): Port[] {
  const ports = declared.flatMap((port) => (typeof port === 'function' ? port(inventory) : port));
  return ports.filter(({ on }) => !on || roles.includes(on));
}

/** The ports that a host with these roles listens on. */
export function portsOn(host: Pick<Host, 'roles'>, declared: DeclaredPorts, inventory: Inventory): Port[] {
  return possiblePortsOn(host, declared, inventory).filter(({ when }) => when?.(inventory) ?? true);
}

/** Each single port of a range. A whole IP protocol has none. */
export function numbersOf({ port }: Port): { port: number; protocol: 'tcp' | 'udp' }[] {
  const [, first, last = first, protocol] = /^(\d+)(?:-(\d+))?\/(\w+)$/.exec(port) ?? [];
  if (protocol !== 'tcp' && protocol !== 'udp') return [];
  const length = Number(last) - Number(first) + 1;
  return Array.from({ length }, (_, index) => ({ port: Number(first) + index, protocol }));
}

export function covers(declared: Port, listener: Listener): boolean {
  return numbersOf(declared).some(({ port, protocol }) => port === listener.port && protocol === listener.protocol);
}

export function rulesFor(ports: readonly Port[]): FirewallSpec {
  const open = ports.filter(({ from }) => from === 'anywhere');
  return {
    publicPorts: Object.fromEntries(open.map(({ port, purpose }) => [port, purpose])),
    peerSet: NODES,
    peerPorts: ports
      .filter(({ from }) => from === NODES || from === CONTROL_PLANES)
      .map(({ port, from }) => (port.includes('/') ? { port, from } : { protocol: port, from })),
  };
}

export function closed(ports: readonly Port[]): Resource {
  return withChangeOptions({ risk: 'remove' }, firewallRules({ ...rulesFor(ports), state: 'absent' }));
}
