import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkout } from './paths.js';

const UPSTREAM = join(checkout, '../shared/upstream/gateway-api-standard-v1.6.1.yaml');
const KINDS = {
  GatewayClass: 'gatewayclasses',
  Gateway: 'gateways',
  HTTPRoute: 'httproutes',
  GRPCRoute: 'grpcroutes',
  TLSRoute: 'tlsroutes',
  ReferenceGrant: 'referencegrants',
  BackendTLSPolicy: 'backendtlspolicies',
};

/** A stand-in for the Gateway API's CRDs, which checks no field and fills in no default. */
export function gatewayApiStandIn(folder: string): string {
  const group = 'gateway.networking.k8s.io';
  const version = (name: string): object => ({
    name,
    served: true,
    storage: name === 'v1',
    subresources: { status: {} },
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  });
  const items = Object.entries(KINDS).map(([kind, plural]) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in' } },
    spec: {
      group,
      scope: kind === 'GatewayClass' ? 'Cluster' : 'Namespaced',
      names: { kind, plural },
      versions: ['v1', 'v1beta1'].map(version),
    },
  }));
  const file = join(folder, 'gateway-api.json');
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  return file;
}

/** Upstream's file if it is at hand. */
export const gatewayApi = (folder: string): string => (existsSync(UPSTREAM) ? UPSTREAM : gatewayApiStandIn(folder));
