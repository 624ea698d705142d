import type { CheckContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { CONTROL_PLANE_LABEL } from '../../facts/nodes.js';
import type { LiveCluster } from '../kubernetes/cluster.js';
import { hasExternalEtcd, memberOf, requireEtcd } from './members.js';
import { outageFault } from './quorum.js';

/** Fails if the cluster would go down with this host, though it has enough control planes not to. */
export async function requireSpareMember(context: CheckContext, cluster: LiveCluster): Promise<void> {
  const planes = cluster.nodes.filter(({ metadata }) => CONTROL_PLANE_LABEL in (metadata.labels ?? {}));
  if (!context.host.roles.includes('control-plane') || planes.length < 2 || hasExternalEtcd(cluster)) return;
  const etcd = await requireEtcd(context);
  const member = memberOf(etcd, context.host);
  const fault = member && outageFault(etcd.members, member);
  if (!fault) return;
  throw new StepError(`this control plane is not disrupted now: ${fault}`, {
    hint: 'Mend what is down first, with `provision up --limit HOST`, or take it out with `provision remove-node`.',
  });
}
