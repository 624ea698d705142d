import type { Survey } from '../../engine/context.js';
import { hostsWithRole, type Inventory } from '../../inventory/model.js';
import { controlPlanes } from './cluster.js';
import { clusterSpec } from './spec.js';

export const API_PORT = 6443;
const OUR_NAME = /^api\.[a-z0-9-]+\.internal$/;

/** How the nodes reach the API. */
export interface Endpoint {
  readonly name: string;
  readonly port: number;
  /** Where /etc/hosts points the name. Undefined for a name that is not ours to point. */
  readonly address: string | undefined;
}

/** The inventory's name as one DNS label. */
export function clusterName({ name }: Inventory): string {
  const label = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 63);
  return label.replace(/^-|-$/g, '') || 'kubernetes';
}

/**
 * A new cluster gets a name of its own for the API, because kubeadm cannot change an endpoint later, while a line in
 * /etc/hosts can be pointed at a load balancer when the cluster grows.
 */
export function apiEndpoint(survey: Survey): Promise<Endpoint> {
  return survey.once(resolveEndpoint);
}

async function resolveEndpoint(survey: Survey): Promise<Endpoint> {
  const [spec, planes] = await Promise.all([clusterSpec(survey), controlPlanes(survey)]);
  const [name = '', port = API_PORT] = (spec.endpoint ?? `api.${clusterName(survey.inventory)}.internal`).split(':');
  const serving = planes.find(({ api }) => api) ?? planes.find(({ membership }) => membership?.controlPlane);
  const target = serving?.host ?? hostsWithRole(survey.inventory, 'control-plane')[0];
  return { name, port: Number(port), address: OUR_NAME.test(name) ? target?.address : undefined };
}
