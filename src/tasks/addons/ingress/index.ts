import { images, type Addon } from '../../../cluster/feature.js';
import { clusterView, objectQuery, ownedBy, queryApi, unlessInstalled } from '../../../cluster/objects/live.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { loadManifests, sourceArtifacts } from '../../../cluster/objects/sources.js';
import type { FleetReader } from '../../../engine/context.js';
import { inputError } from '../../../inventory/errors.js';
import { sh } from '../../../ssh/script.js';
import { anyNodeAddress } from '../node-ports.js';
import { passesRequests } from './proof.js';
import { ingressSettings, replicasOf, serviceTypeOf, type IngressSettings } from './settings.js';

const GATEWAY_CLASSES = 'gatewayclasses.gateway.networking.k8s.io';

async function gatewayApi(fleet: FleetReader): Promise<Manifest[]> {
  const settings = fleet.inventory.get(ingressSettings);
  const from = settings && settings.gatewayApi;
  if (!from) return [];
  const objects = await loadManifests([from], fleet);
  if (objects.some(({ metadata }) => metadata.name === GATEWAY_CLASSES)) return objects;
  throw inputError(
    { file: typeof from === 'string' ? from : from.url },
    "this is not the Gateway API's standard-install.yaml",
  );
}

const gatewayCrd = objectQuery('CRD of gateway classes', sh`get crd ${GATEWAY_CLASSES} --ignore-not-found`);
const ingressClasses = objectQuery('ingress classes', sh`get ingressclasses`);

async function objects(settings: IngressSettings, fleet: FleetReader): Promise<Manifest[]> {
  const { inventory } = fleet;
  const [view, definitions] = await Promise.all([clusterView(fleet), fleet.once(gatewayApi)]);
  const hasOurCrds = ownedBy('ingress', view).some(({ metadata }) => metadata.name === GATEWAY_CLASSES);
  const [theirCrds, classes] = await Promise.all([
    view && settings.gatewayApi && !hasOurCrds ? queryApi(fleet, view.via, gatewayCrd) : [],
    view && settings.default === undefined ? queryApi(fleet, view.via, ingressClasses) : [],
  ]);
  const own = renderManifests('ingress', {
    ...settings,
    address: settings.address,
    serviceType: serviceTypeOf(settings, inventory),
    replicas: replicasOf(settings, inventory),
    hasGateway: settings.gatewayApi !== false,
    // Another controller may be serving the Ingresses that name no class, whether or not its class is marked.
    isDefault: settings.default ?? classes.every(({ metadata }) => metadata.name === 'traefik'),
  });
  // CRDs are shared by all controllers, so those that someone else installed stay at their version.
  return [...(theirCrds.length > 0 ? [] : definitions), ...own];
}

export const ingress: Addon<IngressSettings> = {
  name: 'ingress',
  label: 'Traefik',
  section: ingressSettings,
  skipReason: unlessInstalled(/(^|[/-])traefik[:@]/),
  prepare: (_, fleet) => fleet.once(gatewayApi),
  objects,
  proofs: (settings, inventory) => [passesRequests(settings, inventory)],
  nodePorts: (settings) =>
    (['httpPort', 'httpsPort'] as const).map((key) => ({ value: settings[key], path: [key], by: 'Traefik' })),
  artifacts: ({ image, gatewayApi }) => [...images(image), ...(gatewayApi ? sourceArtifacts(gatewayApi) : [])],
  nextSteps(settings, inventory) {
    const { address, httpPort, httpsPort } = settings;
    const onNodes = `${anyNodeAddress(inventory)}, port ${httpPort} for HTTP and ${httpsPort} for HTTPS`;
    const balanced = `ports 80 and 443 of ${address ?? 'the address that `kubectl -n traefik get service` shows'}`;
    return [{ label: 'ingress', text: serviceTypeOf(settings, inventory) === 'NodePort' ? onNodes : balanced }];
  },
};
