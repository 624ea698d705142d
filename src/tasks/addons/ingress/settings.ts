import * as z from 'zod';
import { checkSource, source, type Source } from '../../../cluster/objects/sources.js';
import { image, nodePort } from '../../../cluster/settings/addons.js';
import { metallbSettings } from '../../../cluster/settings/metallb.js';
import { isNode, type Inventory } from '../../../inventory/model.js';
import { section, type Fields, type Findings } from '../../../inventory/section.js';
import { choice, contains, flag, integer, ipv4, toggle } from '../../../inventory/values.js';

const GATEWAY_API = {
  url: 'https://github.com/kubernetes-sigs/gateway-api/releases/download/v1.6.1/standard-install.yaml',
  sha256: '24d931f22abd8e40c973264319ead7cfa09d0fb7716b7ab1ee2ff174cb063a73',
};

export interface IngressSettings {
  readonly serviceType?: 'LoadBalancer' | 'NodePort';
  readonly address?: string;
  readonly httpPort: number;
  readonly httpsPort: number;
  readonly replicas?: number;
  readonly default?: boolean;
  readonly gatewayApi: Source | false;
  readonly image: string;
}

function schema(fields: Fields): z.ZodType<IngressSettings | false> {
  const settings = z.strictObject({
    serviceType: choice(['LoadBalancer', 'NodePort'])
      .optional()
      .describe('LoadBalancer with MetalLB, and NodePort without.'),
    address: ipv4.optional().describe("A fixed address from MetalLB's pool."),
    httpPort: nodePort.default(30_080).describe('The HTTP port on every node.'),
    httpsPort: nodePort.default(30_443).describe('The HTTPS port on every node.'),
    replicas: integer(1, 100).optional().describe('Two, or one in a cluster of one node.'),
    default: flag.optional().describe('Whether it is the default IngressClass. It is, unless the cluster has another.'),
    gatewayApi: z
      .union([z.boolean().transform((on) => on && GATEWAY_API), source(fields)])
      .default(GATEWAY_API)
      .describe("The Gateway API's CRDs: a path, { url, sha256 }, or false to serve Ingresses alone."),
    image: image.default('docker.io/library/traefik:v3.7.11'),
  });
  return toggle(settings, false).describe('Traefik, for Ingress and the Gateway API.');
}

function check(settings: IngressSettings | false, inventory: Inventory, findings: Findings): void {
  if (!settings) return;
  const { address, serviceType, gatewayApi } = settings;
  if (gatewayApi) checkSource(gatewayApi, ['gatewayApi'], findings);
  const pool = inventory.get(metallbSettings);
  if (address && serviceType === 'NodePort')
    findings.error(['address'], 'a NodePort Service has no address of its own');
  else if (address && pool && !pool.addresses.some((range) => contains(range, address)))
    findings.error(['address'], `${address} is not in addons.metallb.addresses`);
  else if (address && !pool && !serviceType) findings.error(['address'], 'it needs addons.metallb, which hands it out');
}

export const ingressSettings = section('addons.ingress', schema, check);

export function serviceTypeOf({ serviceType }: IngressSettings, inventory: Inventory): 'LoadBalancer' | 'NodePort' {
  return serviceType ?? (inventory.get(metallbSettings) ? 'LoadBalancer' : 'NodePort');
}

export function replicasOf({ replicas }: IngressSettings, inventory: Inventory): number {
  return replicas ?? Math.min(2, inventory.hosts.filter(isNode).length);
}
