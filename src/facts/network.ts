import { namedFact, unreadable, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { smallFact } from './small.js';
import { linesOf, wordsOf } from './text.js';

export interface LocalAddress {
  readonly nic: string;
  readonly address: string;
  /** The address with its prefix length. */
  readonly cidr: string;
}

export const localAddresses: Fact<LocalAddress[]> = smallFact(
  'addresses',
  sh`ip -o -4 address show`,
  (output) => {
    if (output.code !== 0) throw unreadable('addresses', output, 'Install iproute.');
    return linesOf(output.stdout).map((line) => {
      const [, nic = '', , written = ''] = wordsOf(line);
      const [address = '', length = '32'] = written.split('/');
      return { nic, address, cidr: `${address}/${length}` };
    });
  },
  { codes: [0, 127] },
);

export const defaultRouteNic: Fact<string | undefined> = smallFact(
  'default route',
  sh`ip -4 route show default`,
  ({ stdout }) => / dev (\S+)/.exec(stdout)?.[1],
);

/** The IPv4 address that a name has for this host. */
export function resolvedAddress(name: string): Fact<string | undefined> {
  const script = sh`getent ahostsv4 -- ${name}`;
  return namedFact(`address of ${name}`, script, ({ stdout }) => wordsOf(stdout)[0], { codes: [0, 2], slow: true });
}

export interface Listener {
  readonly protocol: string;
  readonly address: string;
  readonly port: number;
  readonly program: string | undefined;
}

export const listeners: Fact<Listener[]> = namedFact('listening ports', sh`ss -lntup`, ({ stdout }) =>
  linesOf(stdout)
    .slice(1)
    .map((line) => {
      const [protocol = '', , , , local = ''] = wordsOf(line);
      const colon = local.lastIndexOf(':');
      const program = /users:\(\("([^"]+)"/.exec(line)?.[1];
      return { protocol, address: local.slice(0, colon), port: Number(local.slice(colon + 1)), program };
    }),
);
