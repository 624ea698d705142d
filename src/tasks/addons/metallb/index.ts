import { isIPv4 } from 'node:net';
import { images, type Addon, type Artifact } from '../../../cluster/feature.js';
import { liveCluster, type LiveCluster } from '../../../cluster/live.js';
import { balancerAddress, type Service } from '../../../cluster/objects/exposure.js';
import { namedObjects, objectQuery, queryApi, unlessInstalled } from '../../../cluster/objects/live.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { imagesOf, podsIn } from '../../../cluster/objects/pods.js';
import { loadManifests, sourceArtifacts, type Source } from '../../../cluster/objects/sources.js';
import { closed, NODES, rulesFor, type Port } from '../../../cluster/ports.js';
import { PROBE_NAMESPACE, PROBE_PORT, withProbes } from '../../../cluster/probes.js';
import { clusterTest, connects } from '../../../cluster/proof.js';
import { osSettings } from '../../../cluster/settings/hosts.js';
import { hasCluster } from '../../../cluster/settings/kubernetes.js';
import {
  hostAddresses,
  metallbSettings,
  overlapFault,
  UPSTREAM_MANIFEST,
  VERSION,
  type MetallbSettings,
} from '../../../cluster/settings/metallb.js';
import { clusterSpec } from '../../../cluster/spec.js';
import type { ApplyContext, FleetReader } from '../../../engine/context.js';
import { Refusal, StepError } from '../../../engine/errors.js';
import { skip, task, type Resource } from '../../../engine/task.js';
import { CONTROL_PLANE_LABEL, internalAddress, readiness } from '../../../facts/kubectl.js';
import { InputError } from '../../../inventory/errors.js';
import { hostsWithRole, type Inventory } from '../../../inventory/model.js';
import { resolveSecrets } from '../../../inventory/secrets.js';
import { contains, spanOf } from '../../../inventory/values.js';
import { firewallRules } from '../../../resources/firewall.js';
import { sh } from '../../../ssh/script.js';

const POOL = 'provision';
const ANNOUNCE_SECONDS = 30;

/** The speakers agree on who announces an address over this port. */
const SPEAKER_PORTS = ['7946/tcp', '7946/udp'].map((port): Port => ({
  port,
  from: NODES,
  purpose: 'MetalLB',
  when: (inventory) => !!inventory.get(metallbSettings),
  separate: true,
}));

const metallbFirewall = task('metallb-firewall', "Open MetalLB's port between nodes", ({ inventory }) => {
  if (inventory.get(osSettings).firewall === 'unmanaged') return skip('os.firewall is unmanaged');
  return inventory.get(metallbSettings) ? firewallRules(rulesFor(SPEAKER_PORTS)) : closed(SPEAKER_PORTS);
});

/** MetalLB would hand out a node's own address. The running cluster may have nodes and ranges that the file omits. */
async function refuseOverlap({ addresses }: MetallbSettings, fleet: FleetReader): Promise<[]> {
  const [cluster, { podCidr, serviceCidr }] = await Promise.all([liveCluster(fleet), clusterSpec(fleet)]);
  const nodes = cluster?.nodes ?? [];
  const occupied = [
    ...hostAddresses(fleet.inventory),
    ...nodes.map((node) => ({ range: internalAddress(node) ?? '', by: `the node ${node.metadata.name}` })),
    ...podCidr.split(',').map((range) => ({ range, by: "the cluster's pod range" })),
    ...serviceCidr.split(',').map((range) => ({ range, by: "the cluster's service range" })),
  ];
  const fault = addresses.map((range) => overlapFault(range, occupied)).find(Boolean);
  if (fault) throw new Refusal(`addons.metallb.addresses: ${fault}`);
  return [];
}

const isUpstream = (from: Source): boolean => typeof from !== 'string' && from.sha256 === UPSTREAM_MANIFEST.sha256;

/** Another manifest may be of another release, or name another registry. */
async function imagesOfOwnManifest(inventory: Inventory, { download }: { download: boolean }): Promise<Artifact[]> {
  const settings = hasCluster(inventory) && inventory.get(metallbSettings);
  if (!settings || isUpstream(settings.manifest)) return [];
  if (typeof settings.manifest !== 'string') {
    if (!download) return [];
    await resolveSecrets(inventory, ['proxy']);
  }
  return images(...imagesOf(podsIn(await loadManifests([settings.manifest], { inventory }))));
}

export const metallb: Addon<MetallbSettings> = {
  name: 'metallb',
  label: 'MetalLB',
  section: metallbSettings,
  skipReason: unlessInstalled(/metallb[/-](speaker|controller)/),
  prepare: (_, fleet) => fleet.once(metallbObjects),
  objects: (_, fleet) => fleet.once(metallbObjects),
  before: refuseOverlap,
  proofs: (settings) => [givesAddresses(settings)],
  artifacts: ({ manifest }) => [
    ...sourceArtifacts(manifest),
    ...(isUpstream(manifest)
      ? images(`quay.io/metallb/controller:${VERSION}`, `quay.io/metallb/speaker:${VERSION}`)
      : []),
  ],
  readFiles: imagesOfOwnManifest,
  tasks: [metallbFirewall],
  ports: SPEAKER_PORTS,
  cleanUp: task('reset-metallb', "Close MetalLB's port", () => closed(SPEAKER_PORTS)),
};

interface PodSpec {
  containers: { args?: string[] }[];
  tolerations?: unknown[];
}

/** Upstream's objects, then the pool and what announces it. */
export async function metallbObjects(fleet: FleetReader): Promise<Manifest[]> {
  const settings = fleet.inventory.get(metallbSettings);
  if (!settings) return [];
  const objects = await loadManifests([settings.manifest], fleet);
  const speaker = objects.find(({ kind }) => kind === 'DaemonSet');
  const controller = objects.find(({ kind }) => kind === 'Deployment');
  if (!speaker || !controller || !objects.some(({ metadata }) => metadata.name === 'ipaddresspools.metallb.io')) {
    const file = typeof settings.manifest === 'string' ? settings.manifest : settings.manifest.url;
    throw new InputError([{ at: { file }, message: 'this is not metallb-native.yaml of MetalLB 0.13 or later' }]);
  }
  const podSpec = ({ spec }: Manifest): PodSpec => (spec as { template: { spec: PodSpec } }).template.spec;
  // Upstream expects a plain worker: its controller does not run on control planes, and its speakers announce nothing there.
  if (hostsWithRole(fleet.inventory, 'worker').every(({ roles }) => roles.includes('control-plane'))) {
    (podSpec(controller).tolerations ??= []).push({ key: CONTROL_PLANE_LABEL, effect: 'NoSchedule' });
    const [container = {}] = podSpec(speaker).containers;
    (container.args ??= []).push('--ignore-exclude-lb');
  }

  const common = { apiVersion: 'metallb.io/v1beta1', metadata: { name: POOL, namespace: speaker.metadata.namespace } };
  const addresses = settings.addresses.map((range) => (isIPv4(range) ? `${range}/32` : range));
  return [
    ...objects,
    { ...common, kind: 'IPAddressPool', spec: { addresses } },
    { ...common, kind: 'L2Advertisement', spec: { ipAddressPools: [POOL] } },
  ];
}

const allServices = objectQuery<Service>('services', sh`get services --all-namespaces`);

function givesAddresses({ addresses }: MetallbSettings): Resource {
  return clusterTest('a LoadBalancer Service has an address from the pool', async (context, cluster) => {
    const services = await queryApi(context, cluster.via, allServices);
    const given = new Set(services.flatMap((service) => balancerAddress(service) ?? []));
    const inUse = [...given].filter((address) => addresses.some((range) => contains(range, address)));
    const spans = addresses.flatMap((range) => spanOf(range) ?? []);
    const size = spans.reduce((sum, { first, last }) => sum + last - first + 1, 0);
    if (inUse.length < size) await testNewService(context, cluster);
    else context.warn("every address of MetalLB's pool is in use, so no new Service was tried");
  });
}

async function testNewService(context: ApplyContext, cluster: LiveCluster): Promise<void> {
  const { via } = cluster;
  const nodes = cluster.nodes.filter((node) => readiness(node) === true).map(({ metadata }) => metadata.name);
  await withProbes(context, via, { nodes: nodes.slice(0, 1), serviceTypes: ['LoadBalancer'] }, async ([probe]) => {
    const created = probe?.service;
    if (!created) throw new StepError('no node is Ready');
    // Nodes reach such an address through kube-proxy whether or not anyone answers ARP, so only a speaker can tell.
    const about = `involvedObject.uid=${created.metadata.uid}`;
    const query = sh`get events -n ${PROBE_NAMESPACE} --field-selector ${about}`;
    const events = objectQuery<{ reason: string; message: string }>('probe events', query);
    let address: string | undefined;
    await context.waitFor('MetalLB', ANNOUNCE_SECONDS, async () => {
      const [[service], said] = await Promise.all([
        queryApi(context, via, namedObjects<Service>([created])),
        queryApi(context, via, events),
      ]);
      address = service && balancerAddress(service);
      if (!address) return ['a new Service got no address', ...said.map(({ message }) => message)].join('\n');
      return said.some(({ reason }) => reason === 'nodeAssigned') || `no speaker announces ${address}`;
    });
    await connects(context, cluster, address ?? '', PROBE_PORT);
  });
}
