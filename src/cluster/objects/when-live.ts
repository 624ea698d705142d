import type { CheckContext } from '../../engine/context.js';
import type { Change, Resource } from '../../engine/task.js';
import { requireCluster } from '../live.js';
import { clusterSpec } from '../spec.js';
import { clusterView, type ClusterView } from './live.js';

/**
 * A check that must come before an add-on's objects are applied, and has no call in a cluster that is yet to be built.
 * While the API is down it is put off as those objects are, so that they cannot overtake it.
 */
export function withLiveCluster(
  check: (context: CheckContext, view: ClusterView) => Promise<readonly Change[]>,
): Resource {
  const resource: Resource = async (context) => {
    const [view, { origin }] = await Promise.all([clusterView(context), clusterSpec(context)]);
    if (view) return check(context, view);
    if (origin === 'new') return [];
    const apply: Change['apply'] = async (turn) => {
      await requireCluster(turn);
      await turn.converge([resource]);
    };
    return [{ summary: 'check what it would affect once the API server answers', passive: true, apply }];
  };
  return resource;
}
