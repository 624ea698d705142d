import { isIPv4 } from 'node:net';
import type * as z from 'zod';
import { isDnsName, isLoopback, isPlaceholder } from '../../inventory/addresses.js';
import { hostsWithRole, type Inventory } from '../../inventory/model.js';
import type { SectionFindings } from '../../inventory/section.js';
import { checkedText, contains } from '../../inventory/values.js';
import type { KubernetesSettings } from './kubernetes.js';

export const API_PORT = 6443;

export function splitEndpoint(text: string): { name: string; port: number } {
  const [name = '', port = API_PORT] = text.toLowerCase().split(':');
  return { name, port: Number(port) };
}

/** `host` or `host:port`. */
export const endpointText: z.ZodType<string> = checkedText((value) => {
  if (value.includes('/')) return `"${value}" is a URL; give only its host and port, such as lb.example.com:6443`;
  const { name, port } = splitEndpoint(value);
  if (isPlaceholder(name)) return `"${value}" is a placeholder; put the real address here`;
  const named = isIPv4(name) || (isDnsName(name) && !/^[\d.]+$/.test(name));
  if (!named || !/^[^:]+(:\d+)?$/.test(value))
    return `"${value}" is not an IPv4 address or a DNS name, with or without :PORT`;
  if (isLoopback(name)) return `"${value}" would lead each node to itself; give the load balancer's address`;
  return (port < 1 || port > 65535) && `the port of "${value}" must be from 1 to 65535`;
});

export function checkEndpoint(settings: KubernetesSettings, inventory: Inventory, findings: SectionFindings): void {
  const { endpoint, virtualIp } = settings;
  const planes = hostsWithRole(inventory, 'control-plane');
  const [count, last] = [planes.length, planes.at(-1)];
  if (last && count % 2 === 0) {
    findings.warnOfRoles(
      last,
      `${count} control planes survive no more failures than ${count - 1}; etcd wants an odd number`,
    );
  }
  if (last && count > 1 && endpoint === undefined && virtualIp === undefined) {
    const risk = 'the nodes will all talk to one control plane, and lose the API with it';
    findings.warnOfRoles(last, `${risk}; set kubernetes.virtualIp or kubernetes.endpoint`);
  }
  if (virtualIp === undefined) return;

  const owner = inventory.hosts.find(({ address }) => address === virtualIp);
  if (owner) findings.error(['virtualIp'], `${virtualIp} is the address of ${owner.name}; choose one that is free`);
  for (const key of ['podCidr', 'serviceCidr'] as const) {
    if (contains(settings[key] ?? '', virtualIp)) findings.error(['virtualIp'], `${virtualIp} is in kubernetes.${key}`);
  }
  const { name, port } = splitEndpoint(endpoint ?? virtualIp);
  if (port !== API_PORT || (isIPv4(name) && name !== virtualIp)) {
    findings.error(['endpoint'], `beside virtualIp, this can only be a DNS name for ${virtualIp}, on port ${API_PORT}`);
  }
}
