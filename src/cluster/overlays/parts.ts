import { merge, valueAt, type Mapping } from '../../inventory/data.js';
import type { Inventory } from '../../inventory/model.js';
import { certificateNames } from '../endpoint.js';
import { kubernetesSettings } from '../settings/kubernetes.js';
import { kubeadmOverlay, kubeletOverlay } from './implied.js';
import { flatten, keyOf, setLeaf, unflatten, type Path } from './leaves.js';

/** The three configs that kubeadm keeps in the cluster, by their overlay's key in the inventory. */
export const PARTS = ['kubeadm', 'kubelet', 'kubeProxy'] as const;
export type Part = (typeof PARTS)[number];

export function byPart<T>(make: (part: Part) => T): Record<Part, T> {
  return { kubeadm: make('kubeadm'), kubelet: make('kubelet'), kubeProxy: make('kubeProxy') };
}

/** The settings of a part that Kubespray's variables give to a new cluster only, each with its variable. */
export function fixedIn({ kubespray }: Inventory, part: Part): [Path, string][] {
  const start = `kubernetes.${part}.`;
  return [...(kubespray?.fixed ?? [])].flatMap(([key, variable]): [Path, string][] =>
    key.startsWith(start) ? [[key.slice(start.length).split('.'), variable]] : [],
  );
}

/** The user's overlay, with what the other settings add to it. */
export function writtenAndImplied(inventory: Inventory, part: Part): Mapping {
  const settings = inventory.get(kubernetesSettings);
  if (part === 'kubeProxy') return settings.kubeProxy;
  return part === 'kubeadm' ? kubeadmOverlay(settings) : kubeletOverlay(settings, inventory);
}

function keepingFixed(inventory: Inventory, part: Part, stored: Mapping | undefined): Mapping {
  const [overlay, fixed] = [writtenAndImplied(inventory, part), fixedIn(inventory, part)];
  if (!stored || fixed.length === 0) return overlay;
  const [wanted, live] = [flatten(overlay), flatten(stored)];
  for (const [path] of fixed) setLeaf(wanted, keyOf(path), live.get(keyOf(path)));
  return unflatten(wanted);
}

/** What the inventory asks of a part. `stored` is that part in a running cluster. */
export function overlayOf(inventory: Inventory, part: Part, stored?: Mapping): Mapping {
  const overlay = keepingFixed(inventory, part, stored);
  if (part !== 'kubeadm') return overlay;
  // kubeadm puts the endpoint into the certificate unasked.
  const listed = (valueAt(stored, ['apiServer', 'certSANs']) ?? []) as string[];
  const [implied] = ((stored?.['controlPlaneEndpoint'] ?? '') as string).split(':');
  const certSANs = certificateNames(inventory).filter((name) => name !== implied || listed.includes(name));
  return merge(overlay, { apiServer: { certSANs } }) as Mapping;
}

/** What has to be done anew after a setting has changed. `later`: it counts from the next renewal of certificates. */
export type Effect = 'pods' | 'etcd' | 'certificates' | 'dns' | 'proxy' | 'kubelet' | 'later';

const EFFECTS: readonly (readonly [setting: RegExp, effects: readonly Effect[]])[] = [
  [/^kubeadm\.(apiServer\.certSANs|etcd\.local\.(server|peer)CertSANs)\./, ['certificates']],
  [/^kubeadm\.(apiServer|controllerManager|scheduler)\./, ['pods']],
  [/^kubeadm\.etcd\.local\.(extraArgs|extraEnvs|image)/, ['pods', 'etcd']],
  [/^kubeadm\.featureGates\./, ['pods', 'etcd']],
  [/^kubeadm\.imageRepository$/, ['pods', 'etcd', 'dns', 'proxy']],
  [/^kubeadm\.dns\.image/, ['dns']],
  [/^kubeadm\.certificateValidityPeriod$/, ['later']],
  [/^kubelet\.(?!(staticPodPath|containerRuntimeEndpoint|apiVersion|kind)$)/, ['kubelet']],
  [/^kubeProxy\.(?!(apiVersion|kind)$)/, ['proxy']],
];

/** Empty for a setting that cannot change while the cluster lives. */
export function effectsOf(part: Part, path: Path): readonly Effect[] {
  return EFFECTS.find(([setting]) => setting.test([part, ...path].join('.')))?.[1] ?? [];
}

/** A setting's name as the inventory spells it. */
export function settingName(part: Part, path: Path): string {
  return path[1] === 'certSANs' ? `certificateNames (${path[2]})` : [part, ...path].join('.');
}
