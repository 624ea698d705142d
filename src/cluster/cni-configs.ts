import type { CheckContext } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { folderEntries } from '../facts/folders.js';
import type { Inventory } from '../inventory/model.js';
import { lazily } from '../resources/compose.js';
import { file } from '../resources/file.js';
import { jsonText } from '../resources/shared-file.js';
import { podNetwork } from './networks/index.js';

const CNI_FOLDER = '/etc/cni/net.d';

/** The paths of the host's CNI configs. containerd uses the first of them, whoever wrote it. */
export async function cniConfigs({ read }: Pick<CheckContext, 'read'>): Promise<string[]> {
  const names = await read(folderEntries(CNI_FOLDER));
  return names.filter((name) => /\.(conf|conflist|json)$/.test(name)).map((name) => `${CNI_FOLDER}/${name}`);
}

/** The config that provision's pod network writes once it runs on a node. */
export function ownCniConfig(inventory: Inventory): string | undefined {
  return podNetwork(inventory)?.leftovers.paths.find((path) => path.startsWith(`${CNI_FOLDER}/`));
}

/**
 * Keeps a new node from starting pods on podman's network, or another tool's, before the pod network has written its
 * config. A config without plugins holds that file's place, and the node is not Ready until it is replaced.
 */
export const cniPlaceholder: Resource = lazily(async (context) => {
  const path = ownCniConfig(context.inventory);
  const configs = await cniConfigs(context);
  if (!path || configs.length === 0 || configs.includes(path)) return [];
  return [file({ path, content: jsonText({ cniVersion: '0.3.1', name: 'awaiting-the-pod-network', plugins: [] }) })];
});
