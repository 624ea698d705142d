// With a bundle, every node has the new images before anything is upgraded: kubeadm moves kube-proxy and CoreDNS on all
// nodes at once, as soon as the control planes are done.
import type { Bundle } from '../../bundle/reader.js';
import { bundleOf } from '../../bundle/settings.js';
import { imageGaps, imagesInContainerd } from '../../cluster/bundled/containerd.js';
import { kubeadmImagesOn } from '../../cluster/bundled/kubeadm.js';
import { provisionCommand } from '../../cluster/diagnosis.js';
import type { NodeImage } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { collect, nodeOf } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import type { FleetReader } from '../../engine/context.js';
import { Blocked, ifReachable, Refusal } from '../../engine/errors.js';
import { task, type Guard } from '../../engine/task.js';
import { merge } from '../../inventory/data.js';
import { isNode, type Host } from '../../inventory/model.js';
import { preparedEtcdImages } from './etcd.js';
import { movesControlPlane, upgradeProgress, type Progress } from './progress.js';

function newImages({ inventory }: FleetReader, bundle: Bundle, { cluster, target }: Progress, host: Host): NodeImage[] {
  return kubeadmImagesOn(host, bundle, merge(cluster?.config, inventory.get(kubernetesSettings).kubeadm), target);
}

export const upgradeImages = task(
  'upgrade-images',
  "Import the upgrade's images from the bundle",
  async (context) => {
    const bundle = await bundleOf(context);
    const progress = bundle && (await upgradeProgress(context));
    if (!progress || !movesControlPlane(progress)) return [];
    const etcd = (await preparedEtcdImages(context)).map((name) => ({ name }));
    return imagesInContainerd(bundle, [...newImages(context, bundle, progress, context.host), ...etcd]);
  },
  // It restarts nothing, so it may run on some hosts alone, ahead of the upgrade.
  HOST_GUARDS,
);

/** The members among `hosts` that lack a new image. One that is down gets them from the `up` after its return. */
async function unprepared(fleet: FleetReader, hosts: readonly Host[]): Promise<string[]> {
  const bundle = await bundleOf(fleet);
  const progress = bundle && (await upgradeProgress(fleet));
  if (!bundle || !progress?.cluster || !movesControlPlane(progress)) return [];
  const { cluster } = progress;
  return collect(
    hosts.filter((host) => isNode(host) && nodeOf(cluster, host)),
    async (host) => {
      const gaps = await ifReachable(imageGaps(fleet.on(host), bundle, newImages(fleet, bundle, progress, host)));
      if (!gaps) fleet.warn(`${host.name} cannot get the new images now; run \`up\` with the bundle when it is back`);
      return gaps && gaps.toImport.length + gaps.lacking.length > 0 ? [host.name] : [];
    },
  );
}

export const othersHaveImages: Guard = async (context) => {
  const { inventory, selected } = context;
  const leftOut = inventory.hosts.filter((host) => !selected.some(({ name }) => name === host.name));
  const names = await unprepared(context, leftOut);
  if (names.length === 0) return [];
  const command = provisionCommand(inventory, 'up', '--tags', 'upgrade-images', '--limit', names.join());
  throw new Refusal(`the upgrade moves kube-proxy on ${names.join(', ')} too, which would lack its image`, {
    hint: `Send the images first, which restarts nothing: ${command}`,
  });
};

/** Whatever the tags, and however the earlier step ended. */
export async function requireImagesEverywhere(fleet: FleetReader): Promise<void> {
  const names = await unprepared(fleet, fleet.selected);
  if (names.length > 0) throw new Blocked(`${names.join(', ')} must have the new images first (upgrade-images)`);
}
