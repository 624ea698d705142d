import type { CheckContext } from '../engine/context.js';
import { controlPlanes, whyNoApi, type LiveCluster } from './live.js';

/**
 * The cluster, for a check that compares something with the API. If there is a cluster and no API server answers, the
 * check is marked as incomplete, so that its finding nothing to do does not count. A cluster yet to be built is no fault.
 */
export async function clusterToCompare(context: CheckContext): Promise<LiveCluster | undefined> {
  const planes = await controlPlanes(context);
  const cluster = planes.find(({ api }) => api)?.api;
  const mayExist = planes.some(
    ({ membership }) => !membership || (membership.controlPlane && !membership.unfinishedInit),
  );
  if (!cluster && mayExist) context.cannotTell(`the API does not answer (${whyNoApi(planes)})`);
  return cluster;
}
