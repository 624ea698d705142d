import type { Update } from './difference.js';
import { nameOf, type Manifest } from './object.js';

const FIXED_ADDRESS = 'metallb.io/loadBalancerIPs';

export interface Service extends Manifest {
  readonly spec?: {
    readonly type?: string;
    readonly clusterIP?: string;
    readonly externalIPs?: readonly string[];
    readonly ports?: readonly { readonly port: number; readonly nodePort?: number; readonly protocol?: string }[];
  };
  readonly status?: { readonly loadBalancer?: { readonly ingress?: readonly { readonly ip?: string }[] } };
}

export function balancerAddress({ status }: Service): string | undefined {
  return status?.loadBalancer?.ingress?.[0]?.ip;
}

function entrances(object: Manifest | undefined): string[] {
  if (object?.kind !== 'Service') return [];
  const { spec: { type, ports = [], externalIPs = [] } = {}, metadata } = object as Service;
  const balancer = metadata.annotations?.[FIXED_ADDRESS] ?? 'a load balancer address';
  return ports.flatMap(({ port, nodePort, protocol = 'TCP' }) => {
    const at = (address: string, number: number): string => `${address}:${number}/${protocol.toLowerCase()}`;
    return [
      ...externalIPs.map((address) => at(address, port)),
      ...(type === 'LoadBalancer' ? [at(balancer, port)] : []),
      ...(nodePort ? [at('every node', nodePort)] : []),
      ...(type === 'NodePort' && !nodePort ? [`a free ${protocol} port on every node`] : []),
    ];
  });
}

/** What an update makes reachable from outside the cluster. */
export function exposures({ wanted, live, result }: Update): string[] {
  const open = entrances(live);
  return entrances(result ?? wanted)
    .filter((entrance) => !open.includes(entrance))
    .map((entrance) => `${entrance} (${nameOf(wanted)})`);
}
