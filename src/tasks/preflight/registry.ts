import { usesBundle } from '../../cluster/bundled/version.js';
import { REGISTRY_HOSTS } from '../../cluster/closed-network.js';
import { problems } from '../../cluster/guards.js';
import { isOutOfReach } from '../../cluster/reachability.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { mirrorSettings, proxySettings } from '../../cluster/settings/mirrors.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { folderEntries } from '../../facts/folders.js';
import { ownProxyOf } from './old-proxies.js';

const STORED_IMAGES = '/var/lib/containerd/io.containerd.content.v1.content/blobs';

/** Whether a new node could not pull Kubernetes' images. Where it may have another way to them, the pull has to tell. */
export async function registryProblems(context: CheckContext): Promise<string[]> {
  const { read, inventory } = context;
  if (usesBundle(inventory)) return [];
  const [{ imageRepository }, ownProxy, ownMirrors, stored] = await Promise.all([
    clusterSpec(context),
    ownProxyOf(context, 'containerd'),
    read(folderEntries(REGISTRY_HOSTS)),
    read(folderEntries(STORED_IMAGES)),
  ]);
  const [registry = ''] = imageRepository.split('/');
  const mirror = inventory.get(mirrorSettings).registries[registry]?.url;
  const isRedirected =
    (!mirror && (ownMirrors.includes(registry) || ownMirrors.includes('_default'))) ||
    JSON.stringify(inventory.get(runtimeSettings).containerd).includes('"registry"');
  // A name without a dot or a port is an account on Docker Hub.
  if (inventory.get(proxySettings) || ownProxy || isRedirected || stored.length > 0 || !/[.:]/.test(registry))
    return [];
  for (const url of problems(mirror, `https://${registry}`)) if (!(await isOutOfReach(context, url))) return [];
  return [
    `it cannot connect to ${mirror ? new URL(mirror).host : registry} for Kubernetes' images; ` +
      'check its resolver and its way out, or set proxy or mirrors.registries',
  ];
}
