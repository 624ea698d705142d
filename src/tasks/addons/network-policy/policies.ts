import { objectQuery, queryApi } from '../../../cluster/objects/live.js';
import type { LiveCluster } from '../../../cluster/live.js';
import { nameOf, namesOf, type Manifest } from '../../../cluster/objects/object.js';
import { isProbe } from '../../../cluster/probes.js';
import type { FleetReader } from '../../../engine/context.js';
import type { Change } from '../../../engine/task.js';
import { consentTo } from '../../../resources/compose.js';
import { sh } from '../../../ssh/script.js';

interface Rule {
  readonly from?: readonly unknown[];
  readonly to?: readonly unknown[];
  readonly ports?: readonly unknown[];
}

export interface Policy extends Manifest {
  readonly spec: {
    readonly podSelector?: {
      readonly matchLabels?: Readonly<Record<string, string>>;
      readonly matchExpressions?: readonly { readonly operator: string }[];
    };
    readonly policyTypes?: readonly string[];
    readonly ingress?: readonly Rule[];
    readonly egress?: readonly Rule[];
  };
}

const allPolicies = objectQuery<Policy>('network policies', sh`get networkpolicies.networking.k8s.io --all-namespaces`);

/** The cluster's NetworkPolicies, without any that a killed test has left. */
export async function usersPolicies(fleet: FleetReader, { via }: LiveCluster): Promise<Policy[]> {
  return (await queryApi(fleet, via, allPolicies)).filter((policy) => !isProbe(policy));
}

function deniesSomething({ spec: { policyTypes = ['Ingress'], ingress = [], egress = [] } }: Policy): boolean {
  const allowsAll = ({ from, to, ports }: Rule): boolean => !from?.length && !to?.length && !ports?.length;
  return policyTypes.some((type) => !(type === 'Ingress' ? ingress : egress).some(allowsAll));
}

/** Policies that were accepted and ignored may well deny traffic that something depends on. */
export async function consentToEnforce(fleet: FleetReader, cluster: LiveCluster): Promise<Change[]> {
  const biting = (await usersPolicies(fleet, cluster)).filter(deniesSomething);
  if (biting.length === 0) return [];
  const summary = `begin to enforce ${namesOf(biting)}, which nothing enforces today`;
  return [consentTo('restrict', summary, { keep: 'addons.networkPolicy: false', affects: biting.map(nameOf) })];
}
