import type { Survey } from '../../../engine/context.js';
import { Refusal } from '../../../engine/errors.js';
import { internalAddress } from '../../../facts/nodes.js';
import { liveCluster } from '../../kubernetes/cluster.js';
import { clusterSpec } from '../../kubernetes/spec.js';
import { addonFeature, images } from '../addon.js';
import { unlessInstalled } from '../foreign-copy.js';
import { sourceArtifacts } from '../sources.js';
import { metallbFirewall } from './firewall.js';
import { metallbObjects } from './objects.js';
import { givesAddresses } from './proof.js';
import { hostAddresses, metallbSettings, overlapFault, VERSION, type MetallbSettings } from './settings.js';

/** MetalLB would hand out a node's own address. The running cluster may have nodes and ranges that the file omits. */
async function refuseOverlap({ addresses }: MetallbSettings, survey: Survey): Promise<[]> {
  const [cluster, { podCidr, serviceCidr }] = await Promise.all([liveCluster(survey), clusterSpec(survey)]);
  const occupied = [
    ...hostAddresses(survey.inventory),
    ...(cluster?.nodes ?? []).map((node) => ({
      range: internalAddress(node) ?? '',
      by: `the node ${node.metadata.name}`,
    })),
    ...podCidr.split(',').map((range) => ({ range, by: "the cluster's pod range" })),
    ...serviceCidr.split(',').map((range) => ({ range, by: "the cluster's service range" })),
  ];
  const fault = addresses.map((range) => overlapFault(range, occupied)).find(Boolean);
  if (fault) throw new Refusal(`addons.metallb.addresses: ${fault}`);
  return [];
}

export const metallb = addonFeature({
  name: 'metallb',
  label: 'MetalLB',
  section: metallbSettings,
  standsAside: unlessInstalled(/metallb[/-](speaker|controller)/),
  prepare: (_, survey) => survey.once(metallbObjects),
  objects: (_, survey) => survey.once(metallbObjects),
  before: refuseOverlap,
  proofs: (settings) => [givesAddresses(settings)],
  artifacts: ({ manifest }) => [
    ...sourceArtifacts(manifest),
    ...images(`quay.io/metallb/controller:${VERSION}`, `quay.io/metallb/speaker:${VERSION}`),
  ],
  tasks: [metallbFirewall],
});
