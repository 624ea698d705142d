import { randomUUID } from 'node:crypto';
import { bundleOf } from '../../bundle/settings.js';
import { pointedAtApi } from '../../cluster/api-name.js';
import { sendArchive } from '../../cluster/archives/send.js';
import { FILES, SNAPSHOT, SUMS } from '../../cluster/backup/format.js';
import { archiveTools, etcdTools, ownEtcdImage, TRANSIT } from '../../cluster/backup/make-archive.js';
import { imagesInContainerd } from '../../cluster/bundled/containerd.js';
import { ifBundled, kubeadmImagesOn } from '../../cluster/bundled/kubeadm.js';
import { restoreKeys } from '../../cluster/encryption/archives.js';
import { waitForApi } from '../../cluster/health.js';
import { pullImages } from '../../cluster/kubeadm.js';
import { manifestPath, STATIC_PODS, stopPods } from '../../cluster/static-pods.js';
import type { ApplyContext } from '../../engine/context.js';
import { task, type Resource, type Write } from '../../engine/task.js';
import { FENCED_MANIFEST } from '../../facts/etcd.js';
import { containerdImages } from '../../facts/images.js';
import { membership } from '../../facts/kubeadm.js';
import { valueAt } from '../../inventory/data.js';
import { hostsWithRole } from '../../inventory/model.js';
import { change, lazily } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { archiveToRestore, type Archive } from './archive.js';
import { archiveConfig, finishRebuild, isWiped, rebuild, UNPACKED } from './rebuild.js';

const INCOMING = `${TRANSIT}/restore.tar.gz`;
const OLD_DATA = '/var/lib/provision/backups';
const REVISIONS_PER_MS = 10;
/** For a snapshot whose revision is ahead of the clock. */
const FALLBACK_BUMP = 1_000_000_000;

/** Every step of a restore is done each time, so one that was cut short is finished by running it again. */
function everyTime(found: Write): Resource {
  return change({ ...found, repeats: true });
}

function dataFolder({ config }: Archive): string {
  return (valueAt(config, ['etcd', 'local', 'dataDir']) as string | undefined) ?? '/var/lib/etcd';
}

/** A new token gives the etcd members new ids, so that no member with old data can join them. */
function clusterToken(): string {
  return randomUUID();
}

/**
 * Clients ignore changes whose revision they have seen before, and the split guard knows the restored cluster by its
 * higher revision. One that follows the clock is also above that of an earlier restore of the same archive.
 */
function firstRevision(): number {
  return Date.now() * REVISIONS_PER_MS;
}

/** The restored cluster runs the backup's kube-proxy and CoreDNS, which may be a minor version older than today's. */
export const restoreImages = task('restore-images', "Import the backup's images from the bundle", async (context) => {
  const { config, kubernetesVersion } = archiveToRestore.requiredBy(context);
  const bundle = await bundleOf(context);
  if (!bundle || !(await context.read(membership)).joined || !(await context.read(containerdImages))) return [];
  return imagesInContainerd(bundle, ifBundled(kubeadmImagesOn(context.host, bundle, config, kubernetesVersion)));
});

export const restorePrepare = task('restore-prepare', 'Unpack the backup beside the data', (context) => {
  const archive = archiveToRestore.requiredBy(context);
  const summary = `send ${archive.file}, and make an etcd member of its snapshot`;
  const apply = async (host: ApplyContext): Promise<void> => {
    await upload(host, archive);
    await makeMember(host, archive);
  };
  return [archiveTools, everyTime({ summary, apply })];
});

async function upload(context: ApplyContext, archive: Archive): Promise<void> {
  await context.run(sh`umask 077; rm -rf ${UNPACKED}; mkdir -p ${UNPACKED}`);
  await sendArchive(context, archive, INCOMING, archive.unpackedBytes);
  const script = sh`# unpack the backup
      tar -C ${UNPACKED} -xzpf ${INCOMING}
      rm ${INCOMING}
      cd ${UNPACKED}; sha256sum --check --quiet ${SUMS}`;
  await context.job('restore', script);
}

/** Restores the snapshot inside etcd's data folder, which may be a disk of its own, so that the swap is a rename. */
async function makeMember(context: ApplyContext, archive: Archive): Promise<void> {
  const { host, inventory } = context;
  const peerUrl = (address: string): string => `https://${address}:2380`;
  const members = hostsWithRole(inventory, 'control-plane').map(({ name, address }) => `${name}=${peerUrl(address)}`);
  let image = ownEtcdImage;
  if (await isWiped(context)) {
    const config = await archiveConfig(context, archive);
    await pullImages(context, config);
    image = sh`$(kubeadm config images list --config ${config} | grep /etcd:)`;
  }
  const script = sh`# make an etcd member of the snapshot
      work=${dataFolder(archive)}/restored image=${image}
      ${etcdTools}
      rm -rf "$work"; install -d -m 700 ${dataFolder(archive)} "$work"
      mv ${UNPACKED}/${SNAPSHOT} "$work"
      revision=$(etcdutl snapshot status /work/${SNAPSHOT} --write-out=fields | sed -n 's/^"Revision" : //p')
      bump=$((${context.once(firstRevision)} - revision))
      ((bump > 0)) || bump=${FALLBACK_BUMP}
      etcdutl snapshot restore /work/${SNAPSHOT} --data-dir /work/data --name ${host.name} \
        --initial-advertise-peer-urls ${peerUrl(host.address)} --initial-cluster ${members.join()} \
        --initial-cluster-token ${context.once(clusterToken)} --bump-revision "$bump" --mark-compacted ||
        { rm -rf "$work" ${UNPACKED}; exit 1; }
      rm "$work"/${SNAPSHOT}`;
  await context.job('restore', script);
}

export const restoreStop = task('restore-stop', 'Stop the control plane', () => [
  everyTime({
    risk: 'remove',
    summary: "stop the kubelet and the control plane's pods; other pods run on",
    apply: ({ job }) => job('restore', sh`systemctl stop kubelet; ${stopPods(STATIC_PODS)}`),
  }),
]);

export const restoreData = task('restore-data', "Swap etcd's data", async (context) => {
  const archive = archiveToRestore.requiredBy(context);
  const wiped = await isWiped(context);
  const old = wiped ? 'build the control plane around it' : `keep the present data in ${OLD_DATA}`;
  const summary = `take the cluster back to ${archive.created}, and ${old}`;
  return everyTime({ summary, risk: 'remove', apply: (host) => swapData(host, archive, wiped) });
});

async function swapData(context: ApplyContext, archive: Archive, wiped: boolean): Promise<void> {
  await restoreKeys(context, { config: archive.config, files: `${UNPACKED}/${FILES}`, data: dataFolder(archive) });
  const script = sh`# swap the data
          cd ${dataFolder(archive)}
          [ -d restored/data/member ]
          [ ! -e member ] || mv member "etcd.$(date +%Y%m%dT%H%M%S)"
          mv restored/data/member member
          rm -r restored
          [ ! -e /sys/fs/selinux/enforce ] || restorecon -R member || true
          [ ! -e ${FENCED_MANIFEST} ] || mv ${FENCED_MANIFEST} ${manifestPath('kube-apiserver')}
          ${wiped ? await rebuild(context, archive) : sh`systemctl start kubelet`}
          rm -rf ${UNPACKED}
          install -d -m 700 ${OLD_DATA}
          for old in etcd.2*; do [ ! -e "$old" ] || mv "$old" ${OLD_DATA}; done`;
  await context.job('restore', script);
}

export const restoreKubelet = task('restore-kubelet', 'Have the kubelet read the restored cluster', async (context) => {
  const archive = archiveToRestore.requiredBy(context);
  const isPlane = context.host.roles.includes('control-plane');
  if (!isPlane && !(await context.read(membership)).joined) {
    context.warn('it is no member, and stays so until `provision up` joins it');
    return [];
  }
  const restart = everyTime({
    summary: 'restart the kubelet once the API answers',
    async apply(host) {
      await waitForApi.apply(host);
      if (isPlane) await finishRebuild(host, archive);
      await host.run(sh`systemctl restart kubelet`);
    },
  });
  // The API's name may point at a control plane that is lost.
  return [lazily(pointedAtApi), restart];
});
