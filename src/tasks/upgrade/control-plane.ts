import { archiveTools, makeArchive, timeStamp } from '../../cluster/backup/make-archive.js';
import { requireKeysFit } from '../../cluster/encryption/goal.js';
import { keyFileIn, keyFileOf } from '../../cluster/encryption/keys.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import { hostKernelVerdict } from '../../cluster/kernel.js';
import { API_RETRY, REGISTRY_RETRY } from '../../cluster/kubeadm.js';
import { repositoryOptions } from '../../cluster/repositories.js';
import { snapshotFolder } from '../../cluster/settings/backup.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { brokenPods, othersHaveSettled, waitUntilSettled } from '../../cluster/settled.js';
import { staticPods } from '../../cluster/static-pods.js';
import { renewedAdminCopy } from '../../cluster/user-kubeconfig.js';
import { isBehind, minorOf } from '../../cluster/versions.js';
import type { ApplyContext, CheckContext } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { skip, task, type Resource, type Resources } from '../../engine/task.js';
import type { Host } from '../../inventory/model.js';
import { hostPlatform, packages } from '../../platform/index.js';
import { change, group, lazily, withChangeOptions } from '../../resources/compose.js';
import { sh, type Script } from '../../ssh/script.js';
import { requireEtcdPrepared } from './etcd.js';
import { othersHaveImages, requireImagesEverywhere } from './images.js';
import { awaitProgress, movesControlPlane, upgradeProgress, type Progress } from './progress.js';

// kubeadm's check that the cluster can run a Job allows 15 s, which a cluster that has just restarted may miss.
const UPGRADE_RETRY = {
  on: new RegExp(`${API_RETRY.on.source}|${REGISTRY_RETRY.on.source}|ERROR CreateJob`),
  seconds: 240,
};

export const upgradeSnapshot = task('upgrade-snapshot', 'Take a snapshot before the upgrade', async (context) => {
  const progress = await upgradeProgress(context);
  if (!progress || progress.behind.length === 0) return [];
  const { wanted, planes, cluster, behind } = progress;
  // If a pod is upgraded already, an earlier run has taken the snapshot from before the upgrade.
  if (planes.some(({ versions }) => versions.some((version) => !isBehind(version, wanted)))) return [];
  if (cluster && hasExternalEtcd(cluster)) return skip('etcd is external, so its snapshot is yours to take');
  const holder = cluster?.via ?? behind[0]?.host ?? context.host;
  const folder = snapshotFolder(context.inventory);
  if (cluster) await Promise.all(planes.map(({ host }) => warnOfBrokenPods(context, host)));
  return change({
    summary: `save etcd and the keys in ${folder} on ${holder.name}`,
    repeats: true,
    async apply(host) {
      for (const plane of planes) await waitUntilSettled(host, plane.host);
      await host.converge([archiveTools], holder);
      const path = `${folder}/before-${wanted}-${timeStamp(new Date())}.tar.gz`;
      await host.on(holder).job('snapshot', makeArchive(sh`${path}`), { retry: API_RETRY });
    },
  });
});

/** No refusal, as a scheduler or controller manager that has lost its lease is back within seconds. */
async function warnOfBrokenPods(context: CheckContext, host: Host): Promise<void> {
  const pods = (await ifReachable(brokenPods(context, host))) ?? [];
  if (pods.length > 0) context.warn(`the upgrade will not begin until ${host.name} has a working ${pods.join(', ')}`);
}

export const upgradeKubeadm = task('upgrade-kubeadm', 'Upgrade kubeadm', async (context) => {
  const progress = await upgradeProgress(context);
  const own = progress?.planes.find(({ host }) => host.name === context.host.name);
  if (!progress || !own) return [];
  const { wanted, target } = progress;
  const joinsFirst = own.kubeadm === undefined && movesControlPlane(progress);
  if (!joinsFirst && !isBehind(own.kubeadm, wanted)) return [];
  const steps = group([repositoryFor(target), kubernetesPackages(['kubeadm'], target)]);
  return withChangeOptions({ deferred: joinsFirst }, steps);
});

export const upgradeControlPlane = task('upgrade-control-plane', 'Upgrade the control plane', () => lazily(podUpgrade));

function isDue({ wanted, planes, needsApply }: Progress, { name }: Host): boolean {
  const place = planes.findIndex(({ host }) => host.name === name);
  const [from] = planes[place]?.versions ?? [];
  return from === undefined || isBehind(from, wanted) || (needsApply && place === 0);
}

async function podUpgrade(context: CheckContext): Promise<Resources> {
  const progress = await upgradeProgress(context);
  if (!progress) return [];
  const { wanted, target, planes, cluster } = progress;
  const place = planes.findIndex(({ host }) => host.name === context.host.name);
  const [from] = planes[place]?.versions ?? [];
  const due = movesControlPlane(progress) && isDue(progress, context.host);
  // Only the API knows whether kubeadm got to its end. The kubelets come after that, so an old one leaves it open.
  const unsure = !due && !cluster && place === 0 && from !== undefined && isBehind(planes[0]?.kubelet, wanted);
  if (!due && !unsure) return [];
  const what =
    from === undefined || isBehind(from, wanted) ? `upgrade ${from ? `from ${from} ` : ''}` : 'finish the upgrade ';
  return [
    change({
      summary: `control plane ${place + 1} of ${planes.length}: ${what}to ${target}`,
      risk: 'upgrade',
      affects: ['control plane'],
      deferred: from === undefined || unsure,
      repeats: unsure,
      guards: [othersHaveSettled, othersHaveImages],
      apply: (turn) => upgradePods(turn, wanted),
    }),
  ];
}

/** `kubeadm upgrade` ignores the same preflight checks as init and join. */
export async function ignoredChecks(context: CheckContext, version: string): Promise<Script> {
  const verdict = await hostKernelVerdict(context, version);
  const names = [
    ...context.inventory.get(kubernetesSettings).ignorePreflightErrors,
    ...(verdict.fits && verdict.unverified ? ['SystemVerification'] : []),
  ];
  return sh`${names.map((name) => `--ignore-preflight-errors=${name}`)}`;
}

async function upgradePods(context: ApplyContext, wanted: string): Promise<void> {
  const progress = await awaitProgress(context, wanted);
  if (!isDue(progress, context.host)) return;
  await Promise.all([requireEtcdPrepared(context), requireImagesEverywhere(context)]);
  const { needsApply, target, cluster } = progress;
  if (cluster) await requireKeysFit(context, keyFileOf(await context.read(staticPods)), keyFileIn(cluster.config));
  const command = needsApply ? ['apply', `v${target}`, '--yes'] : ['node'];
  await context.job('kubeadm-upgrade', sh`kubeadm upgrade ${command} ${await ignoredChecks(context, target)}`, {
    retry: UPGRADE_RETRY,
    hint: 'kubeadm puts back a pod that does not come up. Mend the cause and run again: the upgrade goes on from here.',
  });
  // kubeadm has renewed admin.conf with the other certificates.
  await context.converge([renewedAdminCopy]);
  await waitUntilSettled(context);
}

/** Each minor has its own repository. */
export function repositoryFor(version: string): Resource {
  return lazily(async (context) => {
    const [platform, options] = await Promise.all([hostPlatform(context), repositoryOptions(context)]);
    return [platform.upgradeRepository(minorOf(version), options)];
  });
}

export function kubernetesPackages(names: readonly string[], version: string): Resource {
  return packages({
    packages: names.map((name) => ({ name, version })),
    unhold: true,
    refresh: true,
    hint: `Check that ${version} has been released, and that a mirror in use has it.`,
  });
}
