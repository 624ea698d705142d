import type { ApplyContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { NOTES_NAME } from '../../facts/cluster-objects.js';
import { fromJson } from '../../facts/documents.js';
import { kubectl, type KubeNode } from '../../facts/kubectl.js';
import type { Inventory } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';
import { API_RETRY } from '../kubeadm.js';
import { requireCluster, type LiveCluster } from '../live.js';
import { flatten, pathOf, type Path } from './leaves.js';
import { byPart, effectsOf, overlayOf, PARTS, type Part } from './parts.js';
import type { Made } from './reconcile.js';

// A ConfigMap notes which settings provision made, and under a key (a mark) for each component, which ones it has yet to
// take up. These notes can only add work: whether a setting holds is read from the configs, manifests and certificates.
const NOTES_VERSION = 1;
const NOTES = `the ConfigMap kube-system/${NOTES_NAME}`;
const MADE = 'made';

export type MadeByPart = Record<Part, readonly Made[]>;

/** A setting that the cluster's config has, and that something has yet to take up. */
export interface Pending {
  readonly part: Part;
  readonly path: Path;
  /** What the cluster stored before the change, and what provision had noted of that. */
  readonly old?: { readonly value?: unknown; readonly made?: Made };
}

export const ADDONS = 'addons';

/** A node's mark has its uid, so that a host that joins again under its old name starts with nothing to do. */
export function markOf(what: 'control-plane' | 'kubelet', node: KubeNode): string {
  return `${what}.${node.metadata.uid}`;
}

export function madeIn({ notes }: LiveCluster): MadeByPart {
  const stored = fromJson(NOTES, notes[MADE] ?? '{}') as Partial<MadeByPart> & { version?: number };
  if ((stored.version ?? NOTES_VERSION) > NOTES_VERSION) {
    throw new Refusal(`a newer provision wrote ${NOTES}`, { hint: 'Use that one.' });
  }
  return byPart((part) => stored[part] ?? []);
}

export function pendingAt({ notes }: LiveCluster, mark: string): Pending[] {
  return fromJson(NOTES, notes[mark] ?? '[]') as Pending[];
}

export function writeNotes(made: MadeByPart, marks: ReadonlyMap<string, readonly Pending[]>): Script {
  const data: Record<string, string> = { [MADE]: JSON.stringify({ version: NOTES_VERSION, ...made }) };
  for (const [mark, pending] of marks) if (pending.length > 0) data[mark] = JSON.stringify(pending);
  const metadata = { namespace: 'kube-system', name: NOTES_NAME };
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
  return sh`printf %s ${JSON.stringify(object)} | ${kubectl} apply --server-side --force-conflicts --field-manager provision -f -`;
}

/** Notes the overlays that `kubeadm init` was given, so that a key which leaves them can be taken back. */
export function recordInitialSettings(inventory: Inventory): Script {
  const made = byPart((part) =>
    [...flatten(overlayOf(inventory, part))]
      .map(([key, value]): Made => ({ path: pathOf(key), value }))
      .filter(({ path }) => effectsOf(part, path).length > 0),
  );
  return PARTS.some((part) => made[part].length > 0) ? writeNotes(made, new Map()) : sh``;
}

export async function clearMark(context: ApplyContext, mark: string): Promise<void> {
  const { via, notes } = await requireCluster(context);
  if (notes[mark] === undefined) return;
  const patch = JSON.stringify({ data: { [mark]: null } });
  const script = sh`${kubectl} -n kube-system patch configmap ${NOTES_NAME} --type=merge -p ${patch}`;
  await context.on(via).run(script, { retry: API_RETRY });
}
