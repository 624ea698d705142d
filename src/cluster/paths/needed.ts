import type { Host, Inventory } from '../../inventory/model.js';
import { CONTROL_PLANES, numbersOf, portsOn, type DeclaredPorts, type Port } from '../ports.js';

/** One port that one node must reach on another. */
export interface Path {
  readonly from: Host;
  readonly to: Host;
  readonly port: number;
  readonly protocol: 'tcp' | 'udp';
  readonly declared: Port;
}

const isControlPlane = ({ roles }: Host): boolean => roles.includes('control-plane');

/**
 * The paths between these nodes. A worker is paired with the control planes and with its two neighbours in the list,
 * so their number grows linearly.
 */
export function neededPaths(nodes: readonly Host[], ports: DeclaredPorts, inventory: Inventory): Path[] {
  const planes = nodes.filter(isControlPlane);
  const workers = nodes.filter((node) => !isControlPlane(node));
  const callers = (to: Host, { from, neededBy }: Port): readonly Host[] => {
    if (from === 'this-host') return [];
    if (from === CONTROL_PLANES || neededBy === 'control-plane') return planes;
    if (isControlPlane(to)) return nodes;
    const place = workers.indexOf(to);
    const neighbours = [place - 1, (place + 1) % workers.length].flatMap((index) => workers.at(index) ?? []);
    return [...planes, ...new Set(neighbours)];
  };
  return nodes.flatMap((to) =>
    portsOn(to, ports, inventory).flatMap((declared) => {
      const others = callers(to, declared).filter((from) => from !== to);
      return numbersOf(declared).flatMap((number) => others.map((from) => ({ from, to, ...number, declared })));
    }),
  );
}
