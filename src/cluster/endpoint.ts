import { isIPv4 } from 'node:net';
import type { FleetReader } from '../engine/context.js';
import { ifReachable } from '../engine/errors.js';
import { fileText } from '../facts/files.js';
import { resolvedAddress } from '../facts/network.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { hostsWithRole, type Inventory } from '../inventory/model.js';
import { hasDrainedNode } from './drained.js';
import { collect, controlPlanes, type ControlPlane } from './live.js';
import { splitEndpoint } from './settings/endpoint.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import { clusterSpec } from './spec.js';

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

/** Whether it is a name that provision made up. A cluster keeps it when its inventory is renamed. */
export function isOurName(name: string): boolean {
  return /^api\.[a-z0-9-]+\.internal$/.test(name);
}

/**
 * What a new cluster gets. Unless the user has a DNS name it is a name of our own, because kubeadm cannot change an
 * endpoint later, while a line in /etc/hosts can be pointed at a load balancer when the cluster grows.
 */
export function initialEndpoint(inventory: Inventory): Omit<Endpoint, 'address'> {
  const { endpoint } = inventory.get(kubernetesSettings);
  const ours = `api.${clusterName(inventory)}.internal`;
  const { name, port } = splitEndpoint(endpoint ?? ours);
  return { name: isIPv4(name) ? ours : name, port };
}

/** What the API's certificate must name, beside what kubeadm puts there. */
export function certificateNames(inventory: Inventory): string[] {
  const { certificateNames: listed, endpoint, virtualIp } = inventory.get(kubernetesSettings);
  return [...new Set([...listed, virtualIp, endpoint && splitEndpoint(endpoint).name].flatMap((name) => name ?? []))];
}

/** The address that the text of a hosts file gives a name. */
export function addressIn(hostsFile: string, name: string): string | undefined {
  const entries = linesOf(hostsFile).map((line) => wordsOf(line.replace(/#.*/, '')));
  return entries.find((words) => words.indexOf(name) > 0)?.[0];
}

/** `kubernetes.endpoint`, unless it comes from a variable of Kubespray's and the live cluster could never take it. */
export async function wantedEndpoint(fleet: FleetReader): Promise<string | undefined> {
  const { endpoint } = fleet.inventory.get(kubernetesSettings);
  if (!endpoint || !fleet.inventory.kubespray?.fixed.has('kubernetes.endpoint')) return endpoint;
  const [wanted, live] = [splitEndpoint(endpoint), splitEndpoint((await clusterSpec(fleet)).endpoint ?? endpoint)];
  return wanted.port === live.port && (wanted.name === live.name || isOurName(live.name)) ? endpoint : undefined;
}

export function apiEndpoint(fleet: FleetReader): Promise<Endpoint> {
  return fleet.once(resolveEndpoint);
}

async function resolveEndpoint(fleet: FleetReader): Promise<Endpoint> {
  const hosts = hostsWithRole(fleet.inventory, 'control-plane');
  const [spec, planes, hostsFiles, chosen] = await Promise.all([
    clusterSpec(fleet),
    controlPlanes(fleet),
    Promise.all(hosts.map((host) => ifReachable(fleet.on(host).read(fileText('/etc/hosts'))))),
    chosenAddress(fleet),
  ]);
  const { name, port } = spec.endpoint ? splitEndpoint(spec.endpoint) : initialEndpoint(fleet.inventory);
  const endpoint = await wantedEndpoint(fleet);
  if (!isOurName(name) || (endpoint && splitEndpoint(endpoint).name === name))
    return { name, port, address: undefined };
  const pointedAt = hostsFiles.flatMap((text) => addressIn(text ?? '', name) ?? []);
  const inService = await collect(planes, async (plane) => ((await hasDrainedNode(fleet, plane.host)) ? [] : [plane]));
  const candidates = inService.some(({ api }) => api) ? inService : planes;
  return { name, port, address: chosen ?? servingAddress(candidates, pointedAt) };
}

/** The address that the inventory names. A DNS name is looked up on the control planes, as the nodes would. */
export async function chosenAddress(fleet: FleetReader): Promise<string | undefined> {
  const { virtualIp } = fleet.inventory.get(kubernetesSettings);
  const endpoint = await wantedEndpoint(fleet);
  const name = virtualIp ?? (endpoint && splitEndpoint(endpoint).name);
  if (name === undefined || isIPv4(name)) return name;
  const hosts = hostsWithRole(fleet.inventory, 'control-plane');
  const answers = await Promise.all(hosts.map((host) => ifReachable(fleet.on(host).read(resolvedAddress(name)))));
  return answers.find(Boolean);
}

/** Where to point the API's name: at the control plane that it points to now, for as long as that one serves. */
export function servingAddress(planes: readonly ControlPlane[], pointedAt: readonly string[]): string | undefined {
  const serving = planes.filter(({ api }) => api);
  const members = planes.filter(({ membership, leftBehind }) => membership?.controlPlane && !leftBehind);
  const candidates = serving.length > 0 ? serving : members;
  const addresses = candidates.map(({ host }) => host.address);
  return pointedAt.find((address) => addresses.includes(address)) ?? addresses[0] ?? planes[0]?.host.address;
}
