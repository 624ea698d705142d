import type { ApplyContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import type { Change } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { requireCluster } from '../live.js';
import { namedObjects } from '../objects/live.js';
import { nameOf, namesOf, type ObjectRef } from '../objects/object.js';
import { rolloutTimeout } from '../settings/addons.js';
import { evidence, watchSeconds } from './pods.js';
import { readVerdict } from './verdict.js';
import { blocksItsUpdate, progressWatch, type Workload } from './workload.js';

/** How long a fault such as a failing pull may last before the wait gives up early. */
const PATIENCE_SECONDS = 90;
const API_GRACE_SECONDS = 60;

export function rolloutChange(workloads: readonly ObjectRef[]): Change {
  return {
    summary: `wait for ${namesOf(workloads)}`,
    passive: true,
    apply: async (context) => awaitRollout(context, (await requireCluster(context)).via, workloads),
  };
}

export async function awaitRollout(context: ApplyContext, via: Host, workloads: readonly ObjectRef[]): Promise<void> {
  for (const workload of workloads) await awaitOne(context, via, workload);
}

async function awaitOne(context: ApplyContext, via: Host, ref: ObjectRef): Promise<void> {
  const { name, namespace = 'default' } = ref.metadata;
  const limit = context.inventory.get(rolloutTimeout);
  const status = sh`${kubectl} -n ${namespace} rollout status ${ref.kind} ${name}`;
  const start = performance.now();
  const secondsSince = (time: number): number => (performance.now() - time) / 1000;
  const troubledSince = new Map<string, number>();
  const hasAdvanced = progressWatch();
  let advancedAt = start;

  let rolledOut = false;
  const watch = async (): Promise<void> => {
    const script = sh`${status} --timeout=${watchSeconds(secondsSince(start))}s`;
    rolledOut = (await context.on(via).attempt(script, { timeoutSeconds: 90 })).code === 0;
  };

  const probe = async (): Promise<true | string> => {
    if (rolledOut) return true;
    const answer = await context.on(via).read(namedObjects<Workload>([ref]));
    if ('problem' in answer) {
      if (secondsSince(advancedAt) < limit + API_GRACE_SECONDS) return answer.problem;
      throw new StepError(`gave up waiting for ${nameOf(ref)}: ${answer.problem}`);
    }
    const [workload] = answer.value;
    if (!workload) throw new StepError(`${nameOf(ref)} is not in the cluster`);
    if (hasAdvanced(workload)) advancedAt = performance.now();
    const verdict = await readVerdict(context, via, workload);
    if (verdict.done) {
      if (verdict.without.length > 0)
        context.warn(`did not wait for ${nameOf(ref)} on ${verdict.without.join(', ')}: not Ready`);
      return true;
    }
    const { text, trouble } = verdict;
    const pod = trouble?.pod.metadata.name ?? '';
    const inTime = secondsSince(advancedAt) < limit;
    if (inTime && trouble?.lasting && blocksItsUpdate(workload, trouble.pod)) {
      await context.on(via).run(sh`${kubectl} -n ${namespace} delete pod ${pod} --ignore-not-found --wait=false`);
      return text;
    }
    if (trouble?.lasting && !troubledSince.has(pod)) troubledSince.set(pod, performance.now());
    const hopeless = trouble?.lasting && secondsSince(troubledSince.get(pod) ?? start) > PATIENCE_SECONDS;
    if (!hopeless && inTime) return text;
    const hint = hopeless
      ? `Mend the cause and run again. \`kubectl -n ${namespace} describe pod ${pod}\` tells more.`
      : `Gave up after ${limit} s in which no more pods became ready. If it only needs longer, run again or raise addons.timeout.`;
    throw new StepError(text, { output: trouble && (await evidence(context, via, trouble)), hint });
  };
  await watch();
  // The probe keeps the time, as replicas that start in turn each get the whole limit.
  await context.waitFor(nameOf(ref), Infinity, probe, watch);
}
