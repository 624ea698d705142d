// etcd rolls to 3.7 safely only from 3.6.11 on, and Kubernetes 1.36 may have brought an earlier patch.
import type { Artifact } from '../../cluster/feature.js';
import { pullImages, scratchConfig } from '../../cluster/kubeadm.js';
import { phaseConfig } from '../../cluster/kubeadm-config.js';
import { liveCluster, nodeOf, readOnEach } from '../../cluster/live.js';
import { difference } from '../../cluster/overlays/difference.js';
import { flatten } from '../../cluster/overlays/leaves.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { awaitCluster, othersHaveSettled, waitUntilSettled } from '../../cluster/settled.js';
import { manifestPath, staticPods } from '../../cluster/static-pods.js';
import { ETCD_3_7_MINOR, isBehind, minorOf, versionIn } from '../../cluster/versions.js';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { Blocked, StepError } from '../../engine/errors.js';
import { task } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { MANIFESTS } from '../../facts/kubectl.js';
import { merge, nest, valueAt } from '../../inventory/data.js';
import { hostsWithRole, type Host, type Inventory } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { bringsEtcd37 } from './etcd-arguments.js';

const FLOOR = '3.6.11';
const TAG = `${FLOOR}-0`;

/** The members that must take a later patch first. A single member has no mixed versions to get through. */
async function earlyMembers(fleet: FleetReader): Promise<{ host: Host; image: string }[]> {
  const { version, kubeadm } = fleet.inventory.get(kubernetesSettings);
  if (version === undefined || minorOf(version) < ETCD_3_7_MINOR) return [];
  const [cluster, planes] = await Promise.all([
    liveCluster(fleet),
    readOnEach(fleet, hostsWithRole(fleet.inventory, 'control-plane'), staticPods),
  ]);
  const settings = cluster ? (await difference(fleet, cluster)).kubeadm.next : flatten(kubeadm);
  if (planes.length < 2 || !bringsEtcd37(settings, version)) return [];
  return planes.flatMap(({ host, value: { etcd } }) => {
    const running = versionIn(etcd?.image);
    return etcd && running?.startsWith('3.6.') && isBehind(running, FLOOR) ? [{ host, image: etcd.image }] : [];
  });
}

/** The image that `upgrade-etcd` will give this host. */
export async function preparedEtcdImages(context: CheckContext): Promise<string[]> {
  const own = (await earlyMembers(context)).filter(({ host }) => host.name === context.host.name);
  return own.map(({ image }) => image.replace(/(\betcd):.*/, `$1:${TAG}`));
}

export const upgradeEtcd = task('upgrade-etcd', 'Prepare etcd for its next minor version', async (context) => {
  const early = await earlyMembers(context);
  const own = early.find(({ host }) => host.name === context.host.name);
  // A control plane that joins in this run starts with the patch that the others have now.
  const joinsFirst = !own && early.length > 0 && !(await context.read(staticPods)).etcd;
  if (!own && !joinsFirst) return [];
  return change({
    summary: `upgrade its etcd ${own ? `from ${versionIn(own.image)} ` : ''}to ${FLOOR}, as 3.7 needs that first`,
    risk: 'upgrade',
    affects: ['etcd'],
    deferred: joinsFirst,
    guards: [othersHaveSettled],
    apply: (turn) => switchEtcdImage(turn, TAG),
  });
});

/** Only the manifest changes. A tag in kubeadm's config would keep etcd on that version through the upgrade. */
export async function switchEtcdImage(context: ApplyContext, tag: string): Promise<void> {
  const path = manifestPath('etcd');
  const [cluster, before] = await Promise.all([awaitCluster(context), context.read(fileText(path))]);
  if (before === undefined) throw new StepError(`there is no ${path}`);
  const config = merge(cluster.config, nest(['etcd', 'local', 'imageTag'], tag));
  const nodeName = nodeOf(cluster, context.host)?.metadata.name ?? context.host.name;
  await pullImages(context, await scratchConfig(context, 'etcd', phaseConfig(context.host, nodeName, [config])));

  // The kubelet ignores a file whose name begins with a dot.
  const next = `${MANIFESTS}/.etcd.new`;
  const write = (stdin: string): Promise<string> =>
    context.run(sh`umask 077; cat >${next}; sync ${next}; mv ${next} ${path}`, { stdin });
  await write(before.replace(/^([ -]*image: \S*\betcd):[^\s"']+/m, `$1:${tag}`));
  try {
    await waitUntilSettled(context);
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    await write(before);
    throw new StepError(error.message, { hint: 'etcd has its earlier image back. Mend the cause, and run again.' });
  }
}

/** Whatever the tags, and however an earlier step ended, no member goes to 3.7 beside one that is too early. */
export async function requireEtcdPrepared(fleet: FleetReader): Promise<void> {
  const names = (await earlyMembers(fleet)).map(({ host }) => host.name);
  if (names.length > 0) throw new Blocked(`etcd must be ${FLOOR} or later on ${names.join(', ')} first (upgrade-etcd)`);
}

export function etcdArtifacts(inventory: Inventory): Artifact[] {
  const { version, kubeadm } = inventory.get(kubernetesSettings);
  if (!version || minorOf(version) !== ETCD_3_7_MINOR || hostsWithRole(inventory, 'control-plane').length < 2)
    return [];
  const custom = valueAt(kubeadm, ['etcd', 'local', 'imageRepository']) ?? kubeadm['imageRepository'];
  const name = `${typeof custom === 'string' ? custom : 'registry.k8s.io'}/etcd:${TAG}`;
  return [{ kind: 'image', name, note: `only for an upgrade from an etcd before ${FLOOR}` }];
}
