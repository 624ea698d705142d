import { isIPv4 } from 'node:net';
import type * as z from 'zod';
import { isCidr, networkOf } from '../../inventory/addresses.js';
import { checkedText, oneOrList } from '../../inventory/values.js';

export const ANYWHERE = '0.0.0.0/0';
/** The inventory's hosts, the cluster's pods, and the subnet of the address that Db2 listens on. */
export const DEFAULT_CLIENTS: readonly string[] = ['hosts', 'pods', 'subnet'];

export const client: z.ZodType<string> = checkedText((value) => {
  if (value === '0.0.0.0') return `no client has this address; write ${ANYWHERE} to admit anyone`;
  if (DEFAULT_CLIENTS.includes(value) || isIPv4(value)) return false;
  if (!isCidr(value))
    return `"${value}" is not an IPv4 address, a network such as 198.51.100.0/24, or one of ${DEFAULT_CLIENTS.join(', ')}`;
  return networkOf(value) !== value && `"${value}" is not the start of a network; did you mean ${networkOf(value)}?`;
});

export const allowFrom: z.ZodType<string[]> = oneOrList(client)
  .default([...DEFAULT_CLIENTS])
  .describe('Who may connect: addresses, networks, and the words hosts, pods and subnet.');
