import { StepError } from '../engine/errors.js';
import { fact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { linesOf, wordsOf } from './text.js';

export interface LocalAddress {
  readonly nic: string;
  readonly address: string;
  /** The address with its prefix length. */
  readonly cidr: string;
}

export const localAddresses: Fact<LocalAddress[]> = fact(sh`ip -o -4 address show`, ({ code, stdout, stderr }) => {
  if (code !== 0) throw new StepError('cannot list the addresses', { output: stderr, hint: 'Install iproute.' });
  return linesOf(stdout).map((line) => {
    const [, nic = '', , written = ''] = wordsOf(line);
    const [address = '', length = '32'] = written.split('/');
    return { nic, address, cidr: `${address}/${length}` };
  });
});

export const defaultRouteNic: Fact<string | undefined> = fact(
  sh`ip -4 route show default`,
  ({ stdout }) => / dev (\S+)/.exec(stdout)?.[1],
);

/** The IPv4 address that a name has for this host. */
export function resolvedAddress(name: string): Fact<string | undefined> {
  return fact(sh`getent ahostsv4 -- ${name}`, ({ stdout }) => wordsOf(stdout)[0], { slow: true });
}

export interface Listener {
  readonly protocol: string;
  readonly address: string;
  readonly port: number;
  readonly program: string | undefined;
}

export const listeners: Fact<Listener[]> = fact(sh`ss -lntup`, ({ stdout }) =>
  linesOf(stdout)
    .slice(1)
    .map((line) => {
      const [protocol = '', , , , local = ''] = wordsOf(line);
      const colon = local.lastIndexOf(':');
      const program = /users:\(\("([^"]+)"/.exec(line)?.[1];
      return { protocol, address: local.slice(0, colon), port: Number(local.slice(colon + 1)), program };
    }),
);
