import { posix } from 'node:path';
import * as z from 'zod';
import { images, type Addon } from '../../../cluster/feature.js';
import { liveCluster } from '../../../cluster/live.js';
import { objectQuery, queryApi, unlessInstalled } from '../../../cluster/objects/live.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { image, verifySettings } from '../../../cluster/settings/addons.js';
import type { FleetReader } from '../../../engine/context.js';
import { task } from '../../../engine/task.js';
import type { Inventory } from '../../../inventory/model.js';
import { section } from '../../../inventory/section.js';
import { checkedText, flag, toggle } from '../../../inventory/values.js';
import { lazily, thenRun } from '../../../resources/compose.js';
import { directory, directoryState } from '../../../resources/directory.js';
import { sh } from '../../../ssh/script.js';
import { keepsAFile, STORAGE_CLASS } from './proof.js';

const DEFAULT_MARK = 'storageclass.kubernetes.io/is-default-class';

function folderFault(path: string): string | false {
  if (!/^\/[^\p{Cc}]+$/u.test(path)) return 'expected an absolute path';
  const isEmptied = /^\/($|(dev|proc|run|sys|tmp|etc\/kubernetes|var\/lib\/(etcd|kubelet|containerd))(\/|$))/;
  return isEmptied.test(posix.resolve(path)) && `volumes would not last in ${path}; choose another folder`;
}

const schema = z.strictObject({
  path: checkedText(folderFault)
    .transform((path) => posix.resolve(path))
    .default('/opt/local-path-provisioner')
    .describe('The folder on each node in which new volumes are made.'),
  default: flag.optional().describe('Whether it is the default StorageClass. It is, unless the cluster has another.'),
  image: image.default('docker.io/rancher/local-path-provisioner:v0.0.37'),
  helperImage: image.optional().describe('The busybox that makes and removes the folders. verify.image by default.'),
});

type StorageSettings = z.output<typeof schema>;

const storageSettings = section('addons.storage', () =>
  toggle(schema, false).describe("Volumes in a folder of the pod's node, by local-path-provisioner."),
);

const helperImageOf = ({ helperImage }: StorageSettings, inventory: Inventory): string =>
  helperImage ?? inventory.get(verifySettings).image;

/** Of two defaults the newer wins, so a second one would move everyone's new volumes unasked. */
async function hasOtherDefault(fleet: FleetReader): Promise<boolean> {
  const cluster = await liveCluster(fleet);
  const classes = cluster
    ? await queryApi(fleet, cluster.via, objectQuery('storage classes', sh`get storageclasses`))
    : [];
  return classes.some(
    ({ metadata }) => metadata.name !== STORAGE_CLASS && metadata.annotations?.[DEFAULT_MARK] === 'true',
  );
}

/** Each volume is open to all, as its pod may run as any user, so the folder around them keeps the host's users out. */
const storageFolder = task('storage-folder', 'Make the folder for volumes', ({ inventory }) => {
  const settings = inventory.get(storageSettings);
  if (!settings) return [];
  const { path } = settings;
  const label = sh`[ ! -e /sys/fs/selinux/enforce ] || restorecon -- ${path} || true`;
  const made = thenRun(directory({ path, mode: '0700' }), 'label it for SELinux', label);
  return lazily(async ({ read }) => [!(await read(directoryState(path))) && made]);
});

export const storage: Addon<StorageSettings> = {
  name: 'storage',
  label: 'local storage',
  section: storageSettings,
  skipReason: unlessInstalled(/local-path-provisioner/),
  async objects(settings, fleet) {
    const isDefault = settings.default ?? !(await hasOtherDefault(fleet));
    return renderManifests('storage', {
      ...settings,
      isDefault,
      helperImage: helperImageOf(settings, fleet.inventory),
    });
  },
  proofs: () => [keepsAFile],
  // The helper's pod is in a ConfigMap, and runs on the node of any volume.
  nodeImages: (settings, { inventory }) => [settings.image, helperImageOf(settings, inventory)],
  artifacts: (settings, inventory) => images(settings.image, helperImageOf(settings, inventory)),
  tasks: [storageFolder],
};
