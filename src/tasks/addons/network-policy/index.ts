import { settingApplies } from '../../../cluster/defaults.js';
import { images, type Addon } from '../../../cluster/feature.js';
import { NETWORK_IS_OFF, podNetwork } from '../../../cluster/networks/index.js';
import {
  clusterView,
  foreignWorkloads,
  leftAsItIs,
  ownedBy,
  runs,
  type ClusterView,
  type Installed,
} from '../../../cluster/objects/live.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { withLiveCluster } from '../../../cluster/objects/when-live.js';
import { clusterTest } from '../../../cluster/proof.js';
import { isWorkload } from '../../../cluster/rollout/workload.js';
import { networkPolicySettings, type NetworkPolicySettings } from '../../../cluster/settings/network-policy.js';
import { clusterSpec } from '../../../cluster/spec.js';
import type { CheckContext, FleetReader } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import { membership } from '../../../facts/kubeadm.js';
import { isNode, type Inventory } from '../../../inventory/model.js';
import { kernelProblems } from './kernel.js';
import { consentToEnforce } from './policies.js';
import { denyRuleHolds } from './proof.js';

const NAME = 'network-policy';
const { key: KEY } = networkPolicySettings;
/** Two enforcers would compete for the same packets. */
const ENFORCERS = /kube-network-policies|kube-router|calico|cilium|antrea|weave-npc|kindnet/;

const isInstalled = (view: ClusterView | undefined): boolean => ownedBy(NAME, view).some(isWorkload);

const NOT_DEPLOYED = 'nothing enforces NetworkPolicies yet; `provision up` deploys the enforcer';

const isDeployed = clusterTest('it is deployed', async (context) => {
  if (!isInstalled(await clusterView(context))) throw new StepError(NOT_DEPLOYED);
});

/** A pod network that the user brings gets no enforcer unasked, as most have their own. */
const isAskedFor = (inventory: Inventory): boolean => !!podNetwork(inventory) || inventory.names(KEY);

/** `usersManifests`: what `addons.manifests` deploys, which may be an enforcer or Flannel. */
export function networkPolicy(
  usersManifests: (fleet: FleetReader) => Promise<readonly Manifest[]>,
): Addon<NetworkPolicySettings> {
  async function skipReason(fleet: FleetReader, view: ClusterView | undefined): Promise<string | undefined> {
    const leftToTheNetwork = `${NETWORK_IS_OFF}, so policies are left to your pod network`;
    if (!isAskedFor(fleet.inventory)) return leftToTheNetwork;
    const found = await Promise.all([foreignWorkloads(fleet, view), usersManifests(fleet)]);
    const daemons = (found.flat() as Installed[]).filter(({ kind }) => kind === 'DaemonSet');
    const enforcer = daemons.find((daemon) => runs(daemon, ENFORCERS));
    if (enforcer) return leftAsItIs(enforcer);
    return podNetwork(fleet.inventory) || daemons.some((daemon) => runs(daemon, /flannel/))
      ? undefined
      : leftToTheNetwork;
  }

  /** Only for a host on which this run starts the enforcer. Nothing may block the repair of a node that has it. */
  async function hostProblems(context: CheckContext): Promise<string[]> {
    const { host, inventory } = context;
    if (!isNode(host) || !inventory.get(networkPolicySettings)) return [];
    const [view, { joined }, { origin }, applies] = await Promise.all([
      clusterView(context),
      context.read(membership),
      clusterSpec(context),
      settingApplies(context, KEY),
    ]);
    if (isInstalled(view)) return joined ? [] : kernelProblems(context);
    if (!applies || !isAskedFor(inventory) || (!view && origin !== 'new')) return [];
    const found = await kernelProblems(context);
    return found.length > 0 && (await skipReason(context, view)) ? [] : found;
  }

  return {
    name: NAME,
    label: 'the enforcer of NetworkPolicies',
    section: networkPolicySettings,
    skipReason,
    preflight: [hostProblems],
    before: () => [
      withLiveCluster(async (context, view) => (isInstalled(view) ? [] : consentToEnforce(context, view))),
    ],
    objects: (settings) => renderManifests(NAME, settings),
    whileAbsent: NOT_DEPLOYED,
    proofs: () => [isDeployed, denyRuleHolds],
    artifacts: ({ image }, inventory) => (isAskedFor(inventory) ? images(image) : []),
  };
}
