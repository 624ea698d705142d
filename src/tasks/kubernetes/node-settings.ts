import { clusterToCompare } from '../../cluster/api-needed.js';
import { isDeepStrictEqual } from 'node:util';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { CONTROL_PLANE_TAINT, isSchedulable, taintId, wantedTaints } from '../../cluster/kubeadm-config.js';
import { nodeOf, type LiveCluster } from '../../cluster/live.js';
import { clusterSpec, isInherited } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { skip, task, type Change } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { kubectl, type KubeNode } from '../../facts/kubectl.js';
import type { Taint } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';

// These annotations list the labels and taints that provision set, so that it never removes anyone else's.
const OUR_LABELS = 'provision/labels';
const OUR_TAINTS = 'provision/taints';
const NO_LOAD_BALANCERS = 'node.kubernetes.io/exclude-from-external-load-balancers';

export const nodeSettings = task('node-settings', 'Set the labels and taints', async (context) => {
  const { read, host } = context;
  const [cluster, own, spec] = await Promise.all([clusterToCompare(context), read(membership), clusterSpec(context)]);
  const node = cluster && nodeOf(cluster, host);
  if (cluster && node) return differences(context, cluster, node, isInherited(spec)).map(change);
  if (own.joined && !cluster) return skip('the API does not answer');
  return change({ summary: 'set the labels and taints', deferred: true, apply: () => Promise.resolve() });
});

function taintText({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

function differences(context: CheckContext, { via }: LiveCluster, node: KubeNode, inherited: boolean): Change[] {
  const { inventory, host } = context;
  const { name, labels = {}, annotations = {} } = node.metadata;
  // The inventory of an adopted cluster may list no workers, though it has some.
  const schedulable = inherited ? host.roles.includes('worker') : isSchedulable(inventory, host);
  const owned = (annotation: string): string[] => annotations[annotation]?.split(',').filter(Boolean) ?? [];

  const wantedLabels = {
    ...(host.roles.includes('worker') && { 'node-role.kubernetes.io/worker': '' }),
    ...host.labels,
  };
  const labelEdits = [
    ...Object.entries(wantedLabels).flatMap(([key, value]) => (labels[key] === value ? [] : `${key}=${value}`)),
    ...[...owned(OUR_LABELS), ...(schedulable && !inherited ? [NO_LOAD_BALANCERS] : [])]
      .filter((key) => key in labels && !(key in wantedLabels))
      .map((key) => `${key}-`),
  ];

  const taints = node.spec.taints ?? [];
  // An adopted control plane that its builder made schedulable stays so.
  const wanted = inherited ? host.taints : wantedTaints(inventory, host);
  const unwanted = [...owned(OUR_TAINTS), ...(schedulable ? [taintId(CONTROL_PLANE_TAINT)] : [])];
  const dropped = unwanted.filter((id) => !wanted.map(taintId).includes(id));
  const taintEdits = [
    ...wanted.map(taintText).filter((text) => !taints.map(taintText).includes(text)),
    ...taints.map(taintId).flatMap((id) => (dropped.includes(id) ? `${id}-` : [])),
  ];

  const record = { [OUR_LABELS]: Object.keys(host.labels), [OUR_TAINTS]: host.taints.map(taintId) };
  const recordEdits = Object.entries(record)
    .filter(([annotation, keys]) => !isDeepStrictEqual(owned(annotation), keys))
    .map(([annotation, keys]) => (keys.length > 0 ? `${annotation}=${keys.join()}` : `${annotation}-`));

  return Object.entries({ label: labelEdits, taint: taintEdits, annotate: recordEdits })
    .filter(([, edits]) => edits.length > 0)
    .map(([verb, edits]) => ({
      summary: `${verb} the Node: ${edits.join(' ')}`,
      apply: ({ on }) => on(via).run(sh`${kubectl} ${verb} node --overwrite -- ${name} ${edits}`, { retry: API_RETRY }),
    }));
}
