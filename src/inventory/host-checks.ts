import { existsSync } from 'node:fs';
import { isIP, isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { isDnsName, isLoopback } from './addresses.js';
import { addTo } from './data.js';
import { isNode, NODES_GROUP, ROLES, type Host } from './model.js';
import type { Findings } from './section.js';
import type { Source } from './source.js';

const RESERVED = new Map<string, string>([
  ['all', 'the pattern for every host'],
  [NODES_GROUP, 'the group of all cluster nodes'],
  ...ROLES.map((role) => [role, 'a role'] as const),
]);

function nameFault({ name, roles }: Host, format: Source['format']): string | false {
  // An Ansible inventory may list machines that have nothing to do with us, under any name.
  if (format === 'ansible' && roles.length === 0) return false;
  if (name.includes('_')) return `a host name cannot contain "_"; use "${name.replaceAll('_', '-')}"`;
  if (name.length > 63) return 'a host name has at most 63 characters';
  if (!isDnsName(name)) return 'a host name has only letters, digits, "-" and ".", with a letter or digit at each end';
  const isLocalhost = /^localhost(\.|$)/i.test(name);
  return (
    roles.length > 0 &&
    isLocalhost &&
    'a host with a role needs a name of its own, such as node1, in place of localhost'
  );
}

function checkNames(hosts: readonly Host[], format: Source['format'], findings: Findings): void {
  const members = new Map<string, Host[]>();
  for (const host of hosts) for (const group of host.groups) addTo(members, group, host);
  for (const host of hosts) {
    const fault = nameFault(host, format);
    if (fault) findings.error([host.name], fault);
    const group = members.get(host.name);
    const ownGroup = format === 'ansible' && group?.length === 1 && group[0] === host;
    const other = RESERVED.get(host.name) ?? (group && !ownGroup && 'a group');
    if (other) {
      const advice = `rename the host, to "${host.name}-1" for example, and keep its address`;
      findings.error([host.name], `"${host.name}" is also ${other}, so it is ambiguous in patterns; ${advice}`);
    }
  }
  for (const [group, meaning] of RESERVED) {
    const listed = members.get(group) ?? [];
    const builtIn = hosts.filter((host) =>
      group === NODES_GROUP ? isNode(host) : host.roles.some((role) => role === group),
    );
    // In an Ansible inventory, such a group is how hosts get the role.
    if (!listed[0] || (format === 'ansible' && isDeepStrictEqual(listed, builtIn))) continue;
    const fault = `the group "${group}" is ambiguous in patterns, as the name already means ${meaning}`;
    findings.error([listed[0].name, 'groups'], `${fault}; rename the group`);
  }
}

function checkAddresses(hosts: readonly Host[], findings: Findings): void {
  const owners = new Map<string, Host>();
  for (const host of hosts) {
    const path = [host.name, 'address'];
    if (isNode(host) && !host.discoverAddress && isIPv6(host.address)) {
      findings.error(path, 'a cluster node needs an IPv4 address; an IPv6 address for SSH goes in ssh.host');
    } else if (isNode(host) && isLoopback(host.address) && (!host.discoverAddress || !isIP(host.address))) {
      const advice = 'a forwarded SSH port goes in ssh.host and ssh.port';
      findings.error(path, `other nodes cannot reach a loopback address; ${advice}`);
    }
    // Hosts may share a forwarding address if their ports or jump hosts differ, unless a role needs that address.
    const { ssh } = host;
    const route = host.discoverAddress || host.roles.length === 0 ? [ssh.host, ssh.port ?? 22, ssh.jump] : [];
    const identity = [host.address, ...route].join(' ').toLowerCase();
    const owner = owners.get(identity) ?? owners.get(host.address);
    if (owner) findings.error(path, `duplicate address: ${host.address} is also the address of ${owner.name}`);
    else owners.set(identity, host);
  }
}

function checkKeyFiles(hosts: readonly Host[], findings: Findings): void {
  const users = new Map(hosts.toReversed().map((host) => [host.ssh.key, host.name]));
  for (const [key, name] of users) {
    if (key !== undefined && !existsSync(key))
      findings.warn([name, 'ssh', 'key'], `the key file ${key} does not exist`);
  }
}

function checkLocalHosts(hosts: readonly Host[], findings: Findings): void {
  const [first, second] = hosts.filter(({ ssh }) => ssh.client === 'local');
  if (!first || !second) return;
  const fault = `${first.name} and ${second.name} cannot both be the machine that provision runs on`;
  findings.error([second.name, 'ssh', 'client'], `${fault}; set this for one host only`);
}

/** Rules that hold between hosts. Paths start at the host's name. */
export function checkHosts(hosts: readonly Host[], format: Source['format'], findings: Findings): void {
  checkNames(hosts, format, findings);
  checkAddresses(hosts, findings);
  checkLocalHosts(hosts, findings);
  checkKeyFiles(
    hosts.filter(({ ssh }) => ssh.client !== 'local'),
    findings,
  );
  for (const host of hosts.filter((other) => !isNode(other))) {
    const key = host.taints.length > 0 ? 'taints' : Object.keys(host.labels).length > 0 && 'labels';
    if (key && format === 'native')
      findings.warn([host.name, key], 'this has no effect, as the host is not a cluster node');
  }
}

/** Rules that need every host to have been read. */
export function checkRoles(hosts: readonly Host[], findings: Findings): void {
  const worker = hosts.find(isNode);
  if (!worker || hosts.some((host) => host.roles.includes('control-plane'))) return;
  findings.error(
    [worker.name, 'roles'],
    'there are workers but no control plane; give one host the role control-plane',
  );
}
