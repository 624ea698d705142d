// Mends a node's settings without the API, which a wrong setting may have taken down.
import { liveCluster } from '../../cluster/live.js';
import { having, namesOf } from '../../cluster/overlays/difference.js';
import { keyOf, unflatten } from '../../cluster/overlays/leaves.js';
import { madeIn, type Pending } from '../../cluster/overlays/notes.js';
import { overlayOf } from '../../cluster/overlays/parts.js';
import { reconcile } from '../../cluster/overlays/reconcile.js';
import { staticPods, type StaticPod } from '../../cluster/static-pods.js';
import { versionIn } from '../../cluster/versions.js';
import type { ApplyContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { task, type Resource } from '../../engine/task.js';
import { fromYaml } from '../../facts/documents.js';
import { fileText, NO_FILE } from '../../facts/files.js';
import { KUBELET_CONFIG } from '../../facts/kubeadm.js';
import { smallFact } from '../../facts/small.js';
import { linesOf } from '../../facts/text.js';
import { unitState } from '../../facts/units.js';
import type { Mapping } from '../../inventory/data.js';
import { sh } from '../../ssh/script.js';
import { configCopy, readConfigCopy } from './config-copy.js';
import { restartWith } from './kubelet.js';
import { readManifest } from './manifests.js';
import { podsTaking, switchPod, wantedManifest, type Rollout } from './switch-pods.js';
import { endTrials, TRIALS } from './trial.js';

const openTrials = smallFact('trials of settings', sh`ls ${TRIALS}`, ({ stdout }) => linesOf(stdout), {
  absent: NO_FILE,
});

/** It needs no consent, as it restarts only what does not come up. */
const interruptedTrials: Resource = async ({ read }) => {
  const names = await read(openTrials);
  if (names.length === 0) return [];
  return [
    {
      summary: `put back the earlier settings of ${names.join(', ')}, unless it runs with those that an interrupted run left`,
      async apply({ job, warn }) {
        const words = (await job('settings-trials', endTrials)).trim();
        if (words) warn(`an interrupted run left settings that do not work:\n${words}`);
      },
    },
  ];
};

/** A setting that once worked can come to stop the kubelet, and with it the API. Its change cannot wait for the usual roll. */
const kubeletThatIsDown: Resource = async (context) => {
  const { read } = context;
  const [text, unit, cluster, copy] = await Promise.all([
    read(fileText(KUBELET_CONFIG)),
    read(unitState('kubelet.service')),
    liveCluster(context),
    context.host.roles.includes('control-plane') ? readConfigCopy(context) : undefined,
  ]);
  const made = (cluster ? madeIn(cluster) : copy?.made)?.kubelet ?? [];
  if (text === undefined || made.length === 0 || (unit.active && cluster)) return [];
  const own = fromYaml(KUBELET_CONFIG, text) as Mapping;
  const { live, next, changed } = reconcile(own, overlayOf(context.inventory, 'kubelet'), made);
  const due = changed
    .filter((path) => made.some((one) => keyOf(one.path) === keyOf(path)))
    .map((path): Pending => ({ part: 'kubelet', path }));
  return due.length > 0 ? [await restartWith(live, next, due)] : [];
};

/** Without the API, flags that were put into a manifest by hand are found by writing it for the old config. */
async function requireNoHandEdits(context: ApplyContext, pod: StaticPod, old: Rollout, next: Rollout): Promise<void> {
  const written = [await wantedManifest(context, pod, old), await wantedManifest(context, pod, next)];
  const lost = (await readManifest(context, pod)).flags
    // A member that has joined lists its peers, which etcd reads only at its first start.
    .filter((flag) => !flag.startsWith('--initial-cluster') && !written.some(({ flags }) => flags.includes(flag)))
    .map((flag) => flag.replace(/=.*/s, ''));
  if (lost.length === 0) return;
  throw new StepError(`kubeadm would undo flags that were put into ${pod} by hand: ${lost.join(', ')}`, {
    hint: 'Add them to the extraArgs in kubernetes.kubeadm, with any volume that they need, or take them out.',
  });
}

/** Gives etcd and the API server the inventory's changed settings. The cluster's config follows once the API is back. */
const settingsWithoutApi: Resource = async (context) => {
  if (!context.host.roles.includes('control-plane')) return [];
  const [copy, pods, cluster] = await Promise.all([
    readConfigCopy(context),
    context.read(staticPods),
    liveCluster(context),
  ]);
  const version = versionIn(pods['kube-apiserver']?.image);
  if (!copy || !version || cluster) return [];
  const { next, changed, made } = reconcile(
    copy.config,
    overlayOf(context.inventory, 'kubeadm', copy.config),
    copy.made.kubeadm,
  );
  const settings = changed.map((path): Pending => ({ part: 'kubeadm', path }));
  const isVital = (pod: StaticPod): boolean => pod === 'etcd' || pod === 'kube-apiserver';
  const due = having(settings, 'pods').filter((one) => podsTaking([one], pods).some(isVital));
  if (due.length === 0) return [];
  const affected = podsTaking(due, pods).filter(isVital);
  // The copy may be from before an upgrade.
  const rolloutOf = (config: Mapping): Rollout => ({
    config: { ...config, kubernetesVersion: `v${version}` },
    nodeName: copy.nodeName,
    due,
  });
  const [old, wanted] = [rolloutOf(copy.config), rolloutOf(unflatten(next))];
  return [
    {
      summary: `restart ${affected.join(' and ')} with the changed ${namesOf(due)}, as the API does not answer`,
      risk: 'restart',
      affects: ['control plane'],
      async apply(host) {
        for (const pod of affected) await requireNoHandEdits(host, pod, old, wanted);
        // etcd is not healthy before enough of its peers have had their turn, nor is an API server.
        for (const pod of affected) await switchPod(host, pod, wanted, { probe: false });
        await host.converge([configCopy({ ...copy, config: wanted.config, made: { ...copy.made, kubeadm: made } })]);
      },
    },
  ];
};

export const recoverSettings = task('recover-settings', 'Mend settings that keep a node down', () => [
  interruptedTrials,
  kubeletThatIsDown,
  settingsWithoutApi,
]);
