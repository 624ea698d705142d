import { randomUUID } from 'node:crypto';
import { namedObjects, queryApi } from '../../../cluster/objects/live.js';
import { asStream, type Manifest } from '../../../cluster/objects/object.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { PROBE_LABEL, PROBE_NAMESPACE, probeClient } from '../../../cluster/probes.js';
import { clusterTest } from '../../../cluster/proof.js';
import { troubleOf, type Pod } from '../../../cluster/rollout/pods.js';
import { verifySettings } from '../../../cluster/settings/addons.js';
import type { ApplyContext } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import type { Resource } from '../../../engine/task.js';
import type { Host } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';

export const STORAGE_CLASS = 'local-path';
/** The provisioner gives its helper pod two minutes. */
const POD_SECONDS = 240;
const HINT = 'See `kubectl -n local-path-storage logs deployment/local-path-provisioner`.';

async function runToItsEnd(context: ApplyContext, via: Host, pod: Manifest, fault: string): Promise<void> {
  const { run, attempt } = context.on(via);
  await run(sh`${probeClient} create --validate=false -f - >/dev/null`, { stdin: asStream([pod]) });
  const probe = async (): Promise<true | string> => {
    const [live] = await queryApi(context, via, namedObjects<Pod>([pod]));
    if (!live) throw new StepError('the test pod was removed by something else');
    if (live.status.phase === 'Failed') throw new StepError(fault, { hint: HINT });
    return live.status.phase === 'Succeeded' || `${troubleOf(live).text}\n${HINT}`;
  };
  const watch = sh`${probeClient} wait pod ${pod.metadata.name} --for='jsonpath={.status.phase}'=Succeeded --timeout=15s`;
  await context.waitFor('a pod with a new volume', POD_SECONDS, probe, () => attempt(watch));
}

export const keepsAFile: Resource = clusterTest(
  'a volume keeps a file from one pod to the next',
  async (context, { via }) => {
    const word = randomUUID();
    const [claim, writer, reader] = renderManifests('verify-storage', {
      namespace: PROBE_NAMESPACE,
      storageClass: STORAGE_CLASS,
      image: context.inventory.get(verifySettings).image,
      claim: 'provision-verify-900',
      pods: [
        { name: 'provision-verify-900', script: `echo ${word} >/data/word` },
        { name: 'provision-verify-901', script: `grep -x ${word} /data/word` },
      ],
    }) as [Manifest, Manifest, Manifest];
    const { run } = context.on(via);
    // It also removes what a killed test has left.
    const sweep = sh`${probeClient} delete pods,persistentvolumeclaims -l ${`${PROBE_LABEL}=storage`} --timeout=120s`;
    await run(sweep);
    try {
      await run(sh`${probeClient} create --validate=false -f - >/dev/null`, { stdin: asStream([claim]) });
      await runToItsEnd(context, via, writer, 'a pod cannot write to a new volume');
      await runToItsEnd(context, via, reader, 'a second pod does not find the file that the first wrote to the volume');
    } catch (error) {
      await run(sweep).catch(() => undefined);
      throw error;
    }
    await run(sweep);
  },
);
