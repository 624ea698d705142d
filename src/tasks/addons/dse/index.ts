import { posix } from 'node:path';
import { images, type Addon, type NextStep } from '../../../cluster/feature.js';
import { balancerAddress, type Service } from '../../../cluster/objects/exposure.js';
import { clusterView, namedObjects, queryApi } from '../../../cluster/objects/live.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { withLiveCluster } from '../../../cluster/objects/when-live.js';
import { clusterTest, connects } from '../../../cluster/proof.js';
import { atBaseline } from '../../../cluster/pod-security.js';
import { clusterSpec } from '../../../cluster/spec.js';
import type { CheckContext } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import { skip, task, type Resource, type Resources } from '../../../engine/task.js';
import { kubectl } from '../../../facts/kubectl.js';
import type { Host, Inventory } from '../../../inventory/model.js';
import { change } from '../../../resources/compose.js';
import { directory } from '../../../resources/directory.js';
import { sh } from '../../../ssh/script.js';
import { anyNodeAddress } from '../node-ports.js';
import { consentToClose } from './access.js';
import { datacenterNoted, requireDatacenter, requireDecommissioned } from './data.js';
import { liveRing, variableOf } from './live-ring.js';
import { memoryOf } from './memory.js';
import { hostnameOf, placeVolumes } from './placement.js';
import { claimsOf, dseSettings } from './section.js';
import { NAMESPACE, partsOf, ringsOf, studioOf, type DseSettings, type Part, type Ring } from './settings.js';

const GOSSIP_SECONDS = 30;

/** Kubernetes never makes the folder of a local volume. provision makes them, and never removes one. */
const dseVolumes = task('dse-volumes', "Make the folders for DSE's data", async (context) => {
  const settings = context.inventory.get(dseSettings);
  if (!settings) return skip('addons.dse is off');
  const view = await clusterView(context);
  return placeVolumes(settings, context.inventory, view)
    .filter(({ node }) => node === hostnameOf(context.host, view))
    .flatMap((volume) => {
      const { key, folders, uid } = volume.part;
      const owner = { owner: `${uid}`, group: `${uid}` };
      return [
        ...['', ...folders].map((folder) => directory({ path: posix.join(volume.path, folder), ...owner })),
        key !== 'studio' && datacenterNoted(settings.datacenter, volume, view),
      ];
    });
});

/** Refuses what would strand data, and asks before it cuts off clients. */
function checkEffects(settings: DseSettings): Resource {
  return withLiveCluster(async (context, view) => {
    const { inventory } = context;
    const { datacenter } = settings;
    const renamed = placeVolumes(settings, inventory, view).filter(
      ({ part }) => part.key !== 'studio' && variableOf(liveRing(part.name, view), 'DC') !== datacenter,
    );
    await Promise.all([
      ...renamed.map((volume) => requireDatacenter(context, datacenter, volume, view)),
      ...ringsOf(settings, inventory).map((ring) => requireDecommissioned(context, ring, view)),
    ]);
    return consentToClose(partsOf(settings, inventory), view);
  });
}

/** Warns of what does not follow the inventory, and rebinds the volumes whose claims were deleted. */
async function checkLiveRings(settings: DseSettings, context: CheckContext): Promise<Resources> {
  const { warn, inventory } = context;
  const view = await clusterView(context);
  if (!view) return [];
  for (const { name } of ringsOf(settings, inventory).filter((ring) => !memoryOf(ring, view).directMemory)) {
    warn(`${name} may outgrow its memory limit until its image, heap or memory next changes, which restarts it`);
  }
  const volumes = placeVolumes(settings, inventory, view);
  for (const { name, node, path, part } of volumes) {
    const host = inventory.hosts.find((candidate) => hostnameOf(candidate, view) === node);
    const asAsked = host && (part.nodes?.includes(host.name) ?? true) && posix.dirname(path) === settings.dataDir;
    if (!asAsked) warn(`the data of ${name} stays in ${path} on ${node}: a volume is never moved`);
  }
  return volumes.filter(({ live }) => live?.status?.phase === 'Released').map(({ name }) => rebind(view.via, name));
}

/** A volume whose claim was deleted still names that claim, and would never bind to the one that replaces it. */
function rebind(via: Host, name: string): Resource {
  const patch = JSON.stringify({ spec: { claimRef: { uid: null, resourceVersion: null } } });
  return change({
    summary: `give the volume ${name} back to its replica`,
    // Its phase changes only when the controller gets to it.
    repeats: true,
    apply: ({ on }) => on(via).run(sh`${kubectl} patch persistentvolume ${name} --type=merge -p ${patch}`),
  });
}

function howToConnect({ key, name, port, serviceType, address, nodePort }: Part, inventory: Inventory): NextStep {
  if (serviceType === 'ClusterIP') {
    const forward = `kubectl -n ${NAMESPACE} port-forward service/${name} ${port}`;
    return { label: name, text: `${name}.${NAMESPACE}:${port} inside the cluster; from outside, ${forward}` };
  }
  const place = address ? `${address}:${port}` : nodePort && `${anyNodeAddress(inventory)}:${nodePort}`;
  if (!place) return { label: name, text: `kubectl -n ${NAMESPACE} get service ${name}` };
  return { label: name, text: key === 'studio' ? `http://${place}/` : `cqlsh ${place.replace(':', ' ')}` };
}

export const dse: Addon<DseSettings> = {
  name: 'dse',
  label: 'DataStax Enterprise',
  section: dseSettings,
  async objects(settings, fleet) {
    const { inventory } = fleet;
    const [view, { dnsDomain }] = await Promise.all([clusterView(fleet), clusterSpec(fleet)]);
    const objects = renderManifests('dse', {
      namespace: NAMESPACE,
      dnsDomain,
      datacenter: settings.datacenter,
      parts: partsOf(settings, inventory),
      rings: ringsOf(settings, inventory).map((ring) => ({ ...ring, ...memoryOf(ring, view) })),
      studio: studioOf(settings, inventory),
      volumes: placeVolumes(settings, inventory, view),
    });
    return atBaseline(inventory, objects);
  },
  before: async (settings, context) => [checkEffects(settings), ...(await checkLiveRings(settings, context))],
  proofs: (settings, inventory) => [
    ...ringsOf(settings, inventory).map(formsOneRing),
    ...partsOf(settings, inventory).map(serviceAnswers),
  ],
  nodePorts: (settings, inventory) => claimsOf(partsOf(settings, inventory), 'nodePort'),
  // A replica runs only where its volume is.
  async nodeImages(settings, context) {
    const view = await clusterView(context);
    const own = placeVolumes(settings, context.inventory, view).filter(
      ({ node }) => node === hostnameOf(context.host, view),
    );
    return own.map(({ part }) => part.image);
  },
  artifacts: (settings, inventory) => images(...new Set(partsOf(settings, inventory).map(({ image }) => image))),
  nextSteps: (settings, inventory) => partsOf(settings, inventory).map((part) => howToConnect(part, inventory)),
  tasks: [dseVolumes],
};

/** Asks one replica how many it sees, as replicas that never found each other still look healthy one by one. */
function formsOneRing({ name, replicas }: Ring): Resource {
  return clusterTest(`${name} is one ring, with ${replicas} up`, (context, { via }) =>
    context.waitFor(`the ring of ${name}`, GOSSIP_SECONDS, async () => {
      const status = sh`${kubectl} -n ${NAMESPACE} exec ${name}-0 -- nodetool status 2>&1`;
      const output = (await context.on(via).attempt(status, { timeoutSeconds: 60 })).stdout.toString();
      const up = output.match(/^UN /gm)?.length ?? 0;
      return up === replicas || `${name}-0 sees ${up} of ${replicas} replicas as up\n${output}`;
    }),
  );
}

function serviceAnswers({ name, port, serviceType }: Part): Resource {
  return clusterTest(`${name} answers through its ${serviceType} Service`, async (context, cluster) => {
    const ref = { apiVersion: 'v1', kind: 'Service', metadata: { name, namespace: NAMESPACE } };
    const [service] = await queryApi(context, cluster.via, namedObjects<Service>([ref]));
    if (serviceType === 'NodePort')
      return connects(context, cluster, cluster.via.address, service?.spec?.ports?.[0]?.nodePort ?? 0);
    const address = service && (serviceType === 'LoadBalancer' ? balancerAddress(service) : service.spec?.clusterIP);
    if (address) return connects(context, cluster, address, port);
    throw new StepError(`the Service ${name} has no address`, {
      hint: `The pool may be used up, or the address taken: see \`kubectl -n ${NAMESPACE} describe service ${name}\`.`,
    });
  });
}
