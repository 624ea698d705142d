// Gives the static pods of one control plane the manifests of a config.
import { requireKeysFit } from '../../cluster/encryption/goal.js';
import { KEY_FLAG } from '../../cluster/encryption/keys.js';
import { having } from '../../cluster/overlays/difference.js';
import type { Pending } from '../../cluster/overlays/notes.js';
import { podOf } from '../../cluster/pod-programs.js';
import { flagValues, STATIC_PODS, type StaticPod, type StaticPods } from '../../cluster/static-pods.js';
import type { ApplyContext } from '../../engine/context.js';
import { merge, nest, type Mapping } from '../../inventory/data.js';
import { readManifest, renderManifest, type PodManifest } from './manifests.js';
import { filesOf } from './pod-files.js';
import { tryPod } from './trial.js';

/** The settings that one control plane has yet to take over from the cluster's config. */
export interface Rollout {
  readonly config: Mapping;
  readonly nodeName: string;
  readonly due: readonly Pending[];
}

/** The host's pods whose manifests these settings go into, in the order in which they rest on each other. */
export function podsTaking(settings: readonly Pending[], pods: StaticPods): StaticPod[] {
  const named = having(settings, 'pods').map(({ path }) => podOf(path));
  return STATIC_PODS.filter((pod) => pods[pod] && (named.includes(pod) || named.includes(undefined)));
}

export async function wantedManifest(context: ApplyContext, pod: StaticPod, rollout: Rollout): Promise<PodManifest> {
  const { config, nodeName, due } = rollout;
  // kubeadm would give etcd the version that it prefers, which is an upgrade's business.
  const keepsTag = pod === 'etcd' && !due.some(({ path }) => path.join('.') === 'etcd.local.imageTag');
  const tag = keepsTag ? /:([^:/@]+)$/.exec((await readManifest(context, pod)).image)?.[1] : undefined;
  const pinned = tag ? (merge(config, nest(['etcd', 'local', 'imageTag'], tag)) as Mapping) : config;
  return renderManifest(context, pod, pinned, nodeName);
}

/** Returns whether the pod was replaced. Without `probe`, it is enough that the new one keeps running. */
export async function switchPod(
  context: ApplyContext,
  pod: StaticPod,
  rollout: Rollout,
  { probe = true } = {},
): Promise<boolean> {
  const [now, next] = await Promise.all([readManifest(context, pod), wantedManifest(context, pod, rollout)]);
  if (next.text === now.text) return false;
  const keyFileOf = (manifest: PodManifest): string | undefined => flagValues(manifest, KEY_FLAG.name).at(-1);
  await requireKeysFit(context, keyFileOf(now), keyFileOf(next));
  const { changed } = await filesOf(context, pod);
  const urls = probe ? ([next.healthUrl, now.healthUrl] as const) : (['', ''] as const);
  await tryPod(context, { pod, manifest: next.text, files: changed, urls });
  return true;
}
