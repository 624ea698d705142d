import { posix } from 'node:path';
import * as z from 'zod';
import { image, nodePort } from '../../../cluster/settings/addons.js';
import { metallbSettings } from '../../../cluster/settings/metallb.js';
import type { Inventory } from '../../../inventory/model.js';
import {
  checkedText,
  choice,
  flag,
  integer,
  ipv4,
  megabytes,
  nonEmptyText,
  oneOrList,
  toggle,
} from '../../../inventory/values.js';

/** Each workload is a ring of its own, started with these arguments. */
export const WORKLOAD_ARGS = { database: [], search: ['-s'], graph: ['-g'], analytics: ['-k'] } as const;
export type WorkloadName = keyof typeof WORKLOAD_ARGS;

const sizeText = checkedText((value) => !(megabytes(value) > 0) && `"${value}" is not a size such as 2g or 512m`);
const size = sizeText.transform(megabytes);

// The image's start script puts these through sed as they are.
const ringWord = checkedText(
  (value) => !/^\w[\w.-]*$/.test(value) && `"${value}" may hold only letters, digits and _ . -`,
);

const dataDir = checkedText((path) => {
  if (!/^\/[\w./@+-]+$/.test(path)) return `"${path}" must be an absolute path of letters, digits and _ . / @ + -`;
  return /^\/(tmp|var\/tmp|run|dev|proc|sys)(\/|$)/.test(posix.resolve(path)) && `data in ${path} would not last`;
}).transform((path) => posix.resolve(path));

const access = {
  address: ipv4.optional().describe("A fixed address from MetalLB's pool."),
  nodePort: nodePort.optional().describe('A fixed port on every node.'),
  nodes: oneOrList(nonEmptyText).optional().describe('The hosts that may hold its data. Every worker by default.'),
};

const replicas = integer(1, 100).default(2);
const workload = toggle(z.strictObject({ ...access, replicas, heap: size.optional(), memory: size.optional() }), false);

const studioImage = image.default('docker.io/datastax/dse-studio:6.8.32');
const studio = toggle(z.strictObject({ ...access, image: studioImage }), false);

const settings = z.strictObject({
  acceptLicense: flag.default(false).describe("Set it to true to accept DataStax's licence."),
  image: image.default('docker.io/datastax/dse-server:6.9.18'),
  heap: size.default(1024).describe("Each replica's Java heap, such as 2g."),
  memory: size.optional().describe("Each replica's memory. Three times its heap by default."),
  dataDir: dataDir.default('/var/lib/dse').describe('The folder on the nodes that holds the volumes.'),
  datacenter: ringWord.default('DC1'),
  serviceType: choice(['LoadBalancer', 'NodePort', 'ClusterIP'])
    .optional()
    .describe('ClusterIP, inside the cluster, for each part without an address or a nodePort.'),
  database: workload,
  search: workload,
  graph: workload,
  analytics: workload,
  studio,
});

export type DseSettings = z.output<typeof settings>;

/** With no part named, the database runs. */
function withDefaultPart(written: unknown): unknown {
  if (typeof written !== 'object' || written === null || Array.isArray(written)) return written;
  const namesPart = [...Object.keys(WORKLOAD_ARGS), 'studio'].some((part) => part in written);
  return namesPart ? written : { ...written, database: true };
}

const withDefaults = z.preprocess(withDefaultPart, settings);
export const dseSchema = toggle(withDefaults, false).describe('DataStax Enterprise and Studio.');

export const NAMESPACE = 'dse';

/** A ring or Studio, with its defaults filled in. */
export interface Part {
  readonly key: WorkloadName | 'studio';
  /** Of its workload and its Service. */
  readonly name: string;
  readonly image: string;
  readonly port: number;
  /** The image's user and group, which own the volume. */
  readonly uid: number;
  /** The folders of each volume. */
  readonly folders: readonly string[];
  readonly replicas: number;
  readonly serviceType: 'LoadBalancer' | 'NodePort' | 'ClusterIP';
  readonly address?: string;
  readonly nodePort?: number;
  readonly nodes?: readonly string[];
}

export interface Ring extends Part {
  readonly args: readonly string[];
  readonly heapMb: number;
  readonly memoryMb: number;
}

/** DSE and Studio ask for no login, so only the inventory opens them to the outside. */
function serviceType(
  settings: DseSettings,
  { address, nodePort }: Pick<Part, 'address' | 'nodePort'>,
  inventory: Inventory,
): Part['serviceType'] {
  if (settings.serviceType) return settings.serviceType;
  if (!address && !nodePort) return 'ClusterIP';
  return address || inventory.get(metallbSettings) ? 'LoadBalancer' : 'NodePort';
}

export function ringsOf(settings: DseSettings, inventory: Inventory): Ring[] {
  return (Object.keys(WORKLOAD_ARGS) as WorkloadName[]).flatMap((key) => {
    const own = settings[key];
    if (!own) return [];
    const heapMb = own.heap ?? settings.heap;
    return {
      ...own,
      key,
      name: `dse-${key}`,
      image: settings.image,
      args: WORKLOAD_ARGS[key],
      port: 9042,
      uid: 999,
      folders: ['cassandra', 'spark', 'dsefs'],
      serviceType: serviceType(settings, own, inventory),
      heapMb,
      memoryMb: own.memory ?? settings.memory ?? heapMb * 3,
    };
  });
}

export function studioOf(settings: DseSettings, inventory: Inventory): Part | undefined {
  const { studio } = settings;
  if (!studio) return undefined;
  const fixed = { key: 'studio', name: 'dse-studio', port: 9091, uid: 997, folders: [], replicas: 1 } as const;
  return { ...studio, ...fixed, serviceType: serviceType(settings, studio, inventory) };
}

export function partsOf(settings: DseSettings, inventory: Inventory): Part[] {
  return [...ringsOf(settings, inventory), studioOf(settings, inventory) ?? []].flat();
}
