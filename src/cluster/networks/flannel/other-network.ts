import type { FleetReader } from '../../../engine/context.js';
import { Refusal } from '../../../engine/errors.js';
import { namedFact } from '../../../engine/fact.js';
import { NO_FILE } from '../../../facts/files.js';
import { isNode } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import { settingApplies } from '../../defaults.js';
import { readOnEach } from '../../live.js';
import { foreignWorkloads, leftAsItIs, ownedBy, runs, type ClusterView, type Installed } from '../../objects/live.js';
import { nameOf, type Manifest } from '../../objects/object.js';
import { clusterSpec, isInherited } from '../../spec.js';

const CNI_FOLDER = '/etc/cni/net.d';
const NETWORKS = /calico|canal|cilium|weave-(net|kube)|kube-router|antrea|kube-ovn|ovn-?kube|kindnet/;
/** Plugins that work on top of a pod network, and the networks of other container tools. */
const NO_POD_NETWORK = /flannel|multus|whereabouts|istio|linkerd|kuma|consul|sriov|podman|nerdctl|crio|loopback/;

const cniConfigs = namedFact(
  'CNI configs',
  sh`ls ${CNI_FOLDER}`,
  ({ stdout }) => stdout.split('\n').filter((name) => /\.(conf|conflist|json)$/.test(name)),
  { absent: NO_FILE },
);

export function isOtherNetwork(workload: Installed): boolean {
  const { kind, metadata, spec } = workload;
  if (kind !== 'DaemonSet') return false;
  if (NETWORKS.test(metadata.name) || runs(workload, NETWORKS)) return true;
  const writesConfig = spec?.template?.spec?.volumes?.some(({ hostPath }) => hostPath?.path?.startsWith(CNI_FOLDER));
  return writesConfig === true && !NO_POD_NETWORK.test(metadata.name) && !runs(workload, NO_POD_NETWORK);
}

/** Two pod networks break each other, so another one stops the run. A Flannel that someone else installed is left alone. */
export async function existingNetwork(fleet: FleetReader, view: ClusterView | undefined): Promise<string | undefined> {
  const [spec, workloads] = await Promise.all([clusterSpec(fleet), foreignWorkloads(fleet, view)]);
  const other = workloads.find(isOtherNetwork);
  if (other) throw refusal(nameOf(other));
  const flannel = workloads.find((workload) => workload.kind === 'DaemonSet' && runs(workload, /flannel/));
  if (flannel && (isInherited(spec) || nameOf(flannel) !== 'DaemonSet kube-flannel/kube-flannel-ds'))
    return leftAsItIs(flannel);
  // While a cluster's API is down, its files cannot tell a network in use from one that is long gone.
  if (!view && spec.origin !== 'new') return undefined;

  const nodes = await readOnEach(fleet, fleet.selected.filter(isNode), cniConfigs);
  const [config] = nodes.flatMap(({ host, value }) =>
    value.filter((name) => !NO_POD_NETWORK.test(name)).map((name) => `${CNI_FOLDER}/${name} on ${host.name}`),
  );
  if (config) throw refusal(config, ' If that file is left over from an old cluster, remove it.');
  if (ownedBy('flannel', view).length === 0 && !(await settingApplies(fleet, 'addons.flannel'))) {
    throw new Refusal('the cluster was built by other means and has no pod network, and the inventory names none', {
      hint: 'Set `addons.flannel: true` to add Flannel, or `false` to bring your own.',
    });
  }
  return undefined;
}

/** For manifests that would bring another network on top of Flannel. */
export function refuseSecondNetwork(objects: readonly Manifest[]): void {
  const other = (objects as readonly Installed[]).find(isOtherNetwork);
  if (other) throw refusal(`${nameOf(other)} in addons.manifests`);
}

function refusal(sign: string, more = ''): Refusal {
  return new Refusal(`there is another pod network (${sign}); set \`addons.flannel: false\` to keep it`, {
    hint: `Flannel is never installed over another network.${more}`,
  });
}
