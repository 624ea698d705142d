import type { CheckContext } from '../../engine/context.js';
import { folderEntries } from '../../facts/folders.js';
import { valueAt } from '../../inventory/data.js';
import { liveCluster } from '../live.js';
import { kubernetesSettings } from '../settings/kubernetes.js';

/** Every new ext4 file system has this folder, and etcd does not mind it. */
export const LOST_AND_FOUND = 'lost+found';

/** Where a control plane's etcd will keep its data, and what is there now. Undefined on a host that runs no etcd. */
export async function etcdFolder(context: CheckContext): Promise<{ path: string; entries: string[] } | undefined> {
  if (!context.host.roles.includes('control-plane')) return undefined;
  const config = (await liveCluster(context))?.config ?? context.inventory.get(kubernetesSettings).kubeadm;
  if (valueAt(config, ['etcd', 'external'])) return undefined;
  const chosen = valueAt(config, ['etcd', 'local', 'dataDir']);
  const path = typeof chosen === 'string' ? chosen : '/var/lib/etcd';
  return { path, entries: await context.read(folderEntries(path)) };
}

/** kubeadm's check that the folder is empty, if it would fail only because the folder is a disk of its own. */
export async function waivedFolderChecks(context: CheckContext): Promise<string[]> {
  const folder = await etcdFolder(context);
  return folder?.entries.join() === LOST_AND_FOUND ? [`DirAvailable-${folder.path.replaceAll('/', '-')}`] : [];
}
