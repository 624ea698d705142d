import { isIPv4 } from 'node:net';
import { namedFact, type Fact } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { linesOf } from './text.js';

/** Prints the route to each address of `routeQuestions`. An address without a route has no line. */
export const ROUTES_TO_STDIN: Script = sh`{ ip -o -force -batch - 2>/dev/null || :; }`;

export function routeQuestions(addresses: readonly string[]): string {
  return addresses.flatMap((address) => (isIPv4(address) ? `route get ${address}\n` : [])).join('');
}

/** The addresses that the host's calls to these peers come from. On a NIC with several, that is the first. */
export function sourceAddresses(peers: readonly string[]): Fact<string[]> {
  const script = sh`${ROUTES_TO_STDIN} | sed -n '/^local /d; s/.* src \([^ ]*\).*/\1/p' | sort -u`;
  return namedFact('source addresses', script, ({ stdout }) => linesOf(stdout), { stdin: routeQuestions(peers) });
}
