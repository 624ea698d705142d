import { isIPv4, isIPv6 } from 'node:net';
import { task, type Resource } from '../../engine/task.js';
import { wordsOf } from '../../facts/text.js';
import { block } from '../../resources/block.js';
import { commentedOut } from '../../resources/file.js';
import { apiEndpoint } from '../kubernetes/endpoint.js';
import { hasCluster } from '../kubernetes/settings.js';
import { isProvisioned } from './address.js';

export const hostsFile = task('hosts-file', 'List the hosts in /etc/hosts', async (context) => {
  const hosts = context.inventory.hosts.filter((host) => isProvisioned(host) && isIPv4(host.address));
  const addresses = new Map(hosts.map((host) => [host.name.toLowerCase(), host.address]));
  const endpoint = hasCluster(context.inventory) ? await apiEndpoint(context) : undefined;
  if (endpoint?.address) addresses.set(endpoint.name, endpoint.address);
  return [hostsBlock('/etc/hosts', addresses)];
});

export function hostsBlock(path: string, addresses: ReadonlyMap<string, string>): Resource {
  const content = [...addresses].map(([name, address]) => `${address} ${name}\n`).join('');
  return block({ path, name: 'hosts', content, otherLines: (line) => withoutConflicts(line, addresses) });
}

/** Takes our names off a line that gives them another address, such as the 127.0.1.1 of installers and Vagrant. */
export function withoutConflicts(line: string, addresses: ReadonlyMap<string, string>): string {
  const [, entry = '', rest = ''] = /^([^#]*?)(\s*(?:#.*)?)$/s.exec(line) ?? [];
  const [address = '', ...names] = wordsOf(entry);
  if (isIPv6(address) && address !== '::1') return line;
  const kept = names.filter((name) => (addresses.get(name.toLowerCase()) ?? address) === address);
  if (kept.length === names.length) return line;
  return kept.length > 0 ? `${address} ${kept.join(' ')}${rest}` : commentedOut(line);
}
