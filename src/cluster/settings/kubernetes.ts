import * as z from 'zod';
import { valueAt } from '../../inventory/data.js';
import { hostsWithRole, isNode, type Inventory } from '../../inventory/model.js';
import { section, type Findings, type SectionFindings } from '../../inventory/section.js';
import {
  checkedText,
  cidr,
  contains,
  flag,
  ipv4,
  nonEmptyText,
  oneOrList,
  overlaps,
  overlay,
  version,
} from '../../inventory/values.js';
import { KEY_FILE, keyFileIn } from '../encryption/keys.js';
import { minorOf, NEWEST_MINOR, OLDEST_MINOR } from '../versions.js';
import { checkEndpoint, endpointText } from './endpoint.js';
import { checkImplied } from '../overlays/implied-checks.js';
import { apiServerShape, checkApiServer, type ApiServerSettings } from './api-server.js';

export const DEFAULT_POD_CIDR = '10.244.0.0/16';
export const DEFAULT_SERVICE_CIDR = '10.96.0.0/12';
const NODE_PREFIX_LENGTH = 24;

/** IP protocols go by their numbers, as hosts' lists of names differ. */
const PROTOCOLS: Partial<Record<string, string>> = { icmp: '1', ipip: '4', gre: '47', esp: '50' };

const networkPort = checkedText((value) => {
  const [, first, last = first] = /^([1-9]\d*)(?:-([1-9]\d*))?\/(?:tcp|udp)$/i.exec(value) ?? [];
  const isPort = Number(first) <= Number(last) && Number(last) <= Math.min(65_535, Number(first) + 99);
  const expected = `expected a port such as 4789/udp, a range of up to 100, or one of ${Object.keys(PROTOCOLS).join(', ')}`;
  return !isPort && !Object.hasOwn(PROTOCOLS, value.toLowerCase()) && expected;
}).transform((value) => PROTOCOLS[value.toLowerCase()] ?? value.toLowerCase());

const maxUnavailable = checkedText((value) => {
  const [, amount, percent] = /^(\d+) ?(%?)$/.exec(value) ?? [];
  const fits = Number(amount) >= 1 && Number(amount) <= (percent ? 100 : 10_000);
  return !fits && 'expected a number of workers from 1 to 10000, or a percentage from 1% to 100%';
}).transform((value) => (value.endsWith('%') ? `${parseInt(value)}%` : Number(value)));

// What is left out stays undefined: a running cluster keeps its own value, and only a new one gets the default.
const common = z.strictObject({
  version: version.optional(),
  podCidr: cidr.optional(),
  serviceCidr: cidr.optional(),
  endpoint: endpointText.optional().describe('Your load balancer in front of the control planes, as HOST[:PORT].'),
  virtualIp: ipv4
    .optional()
    .describe("A free address in the control planes' subnet, for keepalived to keep on one of them."),
  certificateNames: oneOrList(nonEmptyText).default([]),
  encryptSecrets: flag
    .optional()
    .describe('Whether Secrets are encrypted in etcd. They are by default, except in a cluster that was adopted.'),
  renewCertificates: flag.default(true).describe('Whether a timer and `up` renew the certificates before they expire.'),
  maxUnavailable: maxUnavailable
    .optional()
    .describe(
      'How many workers may be out at once for an upgrade, a patch or a restart, such as 3 or 10%. 1 by default.',
    ),
  networkPorts: oneOrList(networkPort)
    .default([])
    .describe('What a pod network of your own needs between the nodes, such as 4789/udp, 179/tcp or ipip.'),
  ignorePreflightErrors: oneOrList(nonEmptyText).default([]),
  kubeadm: overlay.default({}),
  kubelet: overlay.default({}),
  kubeProxy: overlay.default({}),
});

export type KubernetesSettings = z.output<typeof common> & ApiServerSettings;

export const kubernetesSettings = section<KubernetesSettings>(
  'kubernetes',
  (fields) => (common.extend(apiServerShape(fields)) as z.ZodType<KubernetesSettings>).prefault({}),
  check,
);

function check(settings: KubernetesSettings, inventory: Inventory, findings: SectionFindings): void {
  checkVersion(settings, findings);
  checkNetworks(settings, inventory, findings);
  checkEndpoint(settings, inventory, findings);
  checkOverlays(settings, findings);
  checkApiServer(settings, inventory, findings);
  checkImplied(settings, inventory, findings);
  if (settings.ignorePreflightErrors.some((name) => name.toLowerCase() === 'all')) {
    findings.error(['ignorePreflightErrors'], 'name each check to ignore; "all" would hide a half-built host');
  }
}

export function hasCluster(inventory: Inventory): boolean {
  return hostsWithRole(inventory, 'control-plane').length > 0;
}

function checkVersion({ version }: KubernetesSettings, findings: Findings): void {
  if (version === undefined) return;
  if (!version.startsWith('1.') || minorOf(version) < OLDEST_MINOR) {
    findings.error(['version'], `Kubernetes ${version} is not supported; use 1.${OLDEST_MINOR} or later`);
  } else if (minorOf(version) > NEWEST_MINOR) {
    const message = `Kubernetes ${version} is newer than 1.${NEWEST_MINOR}, the newest that provision knows`;
    findings.warn(['version'], message);
  }
}

function checkNetworks({ podCidr, serviceCidr }: KubernetesSettings, inventory: Inventory, findings: Findings): void {
  const prefixLength = (network: string): number => Number(network.split('/')[1]);
  const nodes = inventory.hosts.filter(isNode);
  if (podCidr && serviceCidr && overlaps(podCidr, serviceCidr)) {
    findings.error(['podCidr'], `the pod range ${podCidr} overlaps the service range ${serviceCidr}`);
  }
  if (serviceCidr && prefixLength(serviceCidr) < 12) findings.error(['serviceCidr'], 'kubeadm allows a /12 at most');
  if (podCidr && prefixLength(podCidr) > NODE_PREFIX_LENGTH) {
    findings.error(['podCidr'], `${podCidr} is smaller than the /${NODE_PREFIX_LENGTH} that each node takes`);
  }
  for (const [key, network] of Object.entries({ podCidr, serviceCidr })) {
    const inside = network && nodes.find((host) => !host.discoverAddress && contains(network, host.address));
    if (inside) findings.error([key], `${network} overlaps the address of ${inside.name}, ${inside.address}`);
  }
}

const OWN_SETTINGS: readonly (readonly [path: readonly string[], instead: string])[] = [
  [['kubeadm', 'kubernetesVersion'], 'kubernetes.version'],
  [['kubeadm', 'controlPlaneEndpoint'], 'kubernetes.endpoint'],
  [['kubeadm', 'networking', 'podSubnet'], 'kubernetes.podCidr'],
  [['kubeadm', 'networking', 'serviceSubnet'], 'kubernetes.serviceCidr'],
  [['kubeadm', 'apiServer', 'certSANs'], 'kubernetes.certificateNames'],
  [['kubelet', 'cgroupDriver'], 'runtime.cgroupDriver'],
  [['kubeProxy', 'clusterCIDR'], 'kubernetes.podCidr'],
];

function checkOverlays(settings: KubernetesSettings, findings: Findings): void {
  if (keyFileIn(settings.kubeadm) === KEY_FILE) {
    findings.error(['kubeadm', 'apiServer', 'extraArgs'], `take ${KEY_FILE} out, as kubernetes.encryptSecrets sets it`);
  }
  for (const [path, instead] of OWN_SETTINGS) {
    const value = valueAt(settings, path);
    if (value !== undefined) findings.error(path, `set ${instead} instead, as other steps need this value too`);
  }
}
