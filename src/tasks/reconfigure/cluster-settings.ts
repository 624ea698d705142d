import { signsKubelets, unsignedAmong } from '../../cluster/kubelet-certificates.js';
import { KUBELET_CA_FLAG } from '../../cluster/overlays/implied.js';
import { clusterToCompare } from '../../cluster/api-needed.js';
import { requireKeysFit } from '../../cluster/encryption/goal.js';
import { keyFileIn } from '../../cluster/encryption/keys.js';
import { API_RETRY, scratchConfig } from '../../cluster/kubeadm.js';
import { yamlDocuments } from '../../cluster/kubeadm-config.js';
import { nodeOf, type LiveCluster } from '../../cluster/live.js';
import type { ObjectRef } from '../../cluster/objects/object.js';
import {
  changedIn,
  difference,
  distinct,
  dueAt,
  having,
  namesOf,
  requireNoHandEdits,
  type Difference,
} from '../../cluster/overlays/difference.js';
import { flatten, keyOf, unflatten } from '../../cluster/overlays/leaves.js';
import { ADDONS, clearMark, madeIn, pendingAt, writeNotes, type Pending } from '../../cluster/overlays/notes.js';
import { byPart, effectsOf, overlayOf, PARTS } from '../../cluster/overlays/parts.js';
import { awaitRollout } from '../../cluster/rollout/wait.js';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { task } from '../../engine/task.js';
import { kubectl, type KubeNode } from '../../facts/kubectl.js';
import { linesOf } from '../../facts/text.js';
import { change } from '../../resources/compose.js';
import { settingsDiff } from '../../resources/diff.js';
import { lines, sh } from '../../ssh/script.js';
import { ADDON_EFFECTS, configText, marksOf, uploads, withStoredValue } from './stored.js';

export const clusterSettings = task('cluster-settings', "Change the cluster's settings", async (context) => {
  const cluster = await clusterToCompare(context);
  if (!cluster?.config) return [];
  if (!cluster.kubeProxy && flatten(overlayOf(context.inventory, 'kubeProxy')).size > 0) {
    context.warn('kubernetes.kubeProxy has no effect while the cluster has no kube-proxy');
  }
  const found = await difference(context, cluster);
  const changed = changedIn(found);
  const addons = dueAt(cluster, ADDONS, found, ADDON_EFFECTS);
  if (changed.length + addons.length === 0) return [];
  await requireChangeable(context, cluster, found);

  const diffs = PARTS.filter((part) => found[part].changed.length > 0).map((part) => {
    const { live, next } = found[part];
    return settingsDiff(`${part} config`, part, [unflatten(live)], [unflatten(next)], yamlDocuments);
  });
  const restarted = addonsOf(cluster, addons).map(({ metadata }) => metadata.name);
  const steps = [
    changed.length > 0 && `change ${namesOf(changed)}`,
    restarted.length > 0 && `roll out ${restarted.join(' and ')} anew`,
  ];
  return change({
    summary: steps.filter(Boolean).join(', and ') || 'finish changing the settings',
    diff: (await Promise.all(diffs)).join('') || undefined,
    risk: 'restart',
    affects: ['settings'],
    apply: (host) => store(host, cluster, found, addons),
  });
});

function nextConfig(cluster: LiveCluster, found: Difference): string {
  const configs = byPart((part) => new Map(found[part].next));
  // Without a mode in the inventory, kube-proxy gets iptables as in a new cluster: its own default is due to change.
  const mode = keyOf(['mode']);
  const lostMode = found.kubeProxy.changed.some((path) => keyOf(path) === mode) && !configs.kubeProxy.has(mode);
  if (lostMode) configs.kubeProxy.set(mode, 'iptables');
  return configText(cluster, configs);
}

function validationErrors(config: string): Fact<string | undefined> {
  return namedFact(
    "kubeadm's verdict on the config",
    sh`kubeadm config validate --config /dev/stdin`,
    ({ code, stderr }) => (code === 0 ? undefined : linesOf(stderr).slice(-6).join('\n')),
    { codes: [0, 1, 3], stdin: config, slow: true },
  );
}

async function requireChangeable(context: CheckContext, cluster: LiveCluster, found: Difference): Promise<void> {
  const changed = changedIn(found);
  const output = await context.on(cluster.via).read(validationErrors(nextConfig(cluster, found)));
  if (output !== undefined) {
    const hint = 'A setting that only a later Kubernetes knows can be added after the upgrade.';
    throw new Refusal(`kubeadm rejects the change to ${namesOf(changed)}`, { output, hint });
  }
  const fixed = changed.filter(({ part, path }) => effectsOf(part, path).length === 0);
  if (fixed.length > 0) {
    const has = fixed.map(({ part, path }) => JSON.stringify(found[part].live.get(keyOf(path))) ?? 'none');
    throw new Refusal(`kubernetes.${namesOf(fixed)} cannot change while the cluster lives; it has ${has.join(', ')}`, {
      hint: 'Set it back, or leave it out. Only a new cluster can have another value.',
    });
  }
  if (having(changed, 'pods').length > 0) await requireNoHandEdits(context);
  const inRun = new Set(context.selected.map((host) => nodeOf(cluster, host)));
  await requireSignedKubelets(
    context,
    cluster,
    found,
    cluster.nodes.filter((node) => !inRun.has(node)),
  );
}

/** Logs, exec and port forwarding would stop for a node whose kubelet the API server cannot check. */
async function requireSignedKubelets(
  fleet: FleetReader,
  cluster: LiveCluster,
  { kubeadm: { live, next } }: Difference,
  nodes: readonly KubeNode[],
): Promise<void> {
  const flag = keyOf(['apiServer', 'extraArgs', KUBELET_CA_FLAG]);
  const unsigned =
    next.has(flag) && !live.has(flag) && signsKubelets(fleet.inventory)
      ? await unsignedAmong(fleet, cluster, nodes)
      : [];
  if (unsigned.length === 0) return;
  throw new Refusal(
    `the API server would no longer reach the kubelet of ${unsigned.join(', ')}, which has no signed certificate`,
    {
      hint: 'List every node in the inventory, and run `provision up` with no --limit or tags.',
    },
  );
}

function addonsOf(cluster: LiveCluster, due: readonly Pending[]): ObjectRef[] {
  const addon = (kind: string, name: string): ObjectRef[] => [
    { apiVersion: 'apps/v1', kind, metadata: { namespace: 'kube-system', name } },
  ];
  return [
    ...(cluster.hasKubeProxy && having(due, 'proxy').length > 0 ? addon('DaemonSet', 'kube-proxy') : []),
    ...(cluster.hasCoreDns && having(due, 'dns').length > 0 ? addon('Deployment', 'coredns') : []),
  ];
}

/** Marks the nodes as pending before it stores the configs, as afterwards nothing else shows that a key was removed. */
async function store(context: ApplyContext, cluster: LiveCluster, found: Difference, due: Pending[]): Promise<void> {
  await requireKeysFit(context, keyFileIn(cluster.config), keyFileIn(unflatten(found.kubeadm.next)));
  await requireSignedKubelets(context, cluster, found, cluster.nodes);
  const changed = changedIn(found).map((one) => withStoredValue(cluster, one));
  // A node that has yet to take up an earlier change still runs with the value from before that one.
  const marks = new Map(
    marksOf(cluster).map(([mark, effects]) => [
      mark,
      distinct([...having(changed, ...effects), ...pendingAt(cluster, mark)]),
    ]),
  );
  const before = madeIn(cluster);
  const via = context.on(cluster.via);
  const config = await scratchConfig(via, 'settings', nextConfig(cluster, found));
  const addons = addonsOf(cluster, due);
  const restartsProxy = addons.some(({ kind }) => kind === 'DaemonSet');
  const during = byPart((part) => [...found[part].made, ...before[part]]);
  const after = byPart((part) => found[part].made);
  const script = lines([
    writeNotes(during, marks),
    ...uploads(changed, config),
    ...addons.map(({ metadata }) => sh`kubeadm init phase addon ${metadata.name} --config ${config}`),
    ...(restartsProxy ? [sh`${kubectl} -n kube-system rollout restart daemonset/kube-proxy`] : []),
    writeNotes(after, marks),
  ]);
  await via.job('kubeadm-settings', script, { retry: API_RETRY });
  await awaitRollout(context, cluster.via, addons);
  await clearMark(context, ADDONS);
}
