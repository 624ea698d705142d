// What a feature declares for `provision doctor`.
import { bundleSettings } from '../bundle/settings.js';
import type { FleetReader, HostReader } from '../engine/context.js';
import type { Host, Inventory } from '../inventory/model.js';
import { sh, type Script } from '../ssh/script.js';

/** What a finding is about. Each rests on those before it, so findings are shown in this order. */
export const AREAS = [
  'inventory',
  'host',
  'disk',
  'clock',
  'containerd',
  'docker',
  'certificate',
  'kubelet',
  'path',
  'etcd',
  'control-plane',
  'node',
  'image',
  'pod-network',
  'dns',
  'workload',
  'db2',
] as const;

export type Area = (typeof AREAS)[number];

/** Any fault in this area that concerns this host or the whole cluster. Without a host, it is any fault in the area. */
export interface Cause {
  readonly area: Area;
  readonly host?: string;
}

export interface Finding {
  readonly area: Area;
  /** Undefined when it is about the whole cluster. */
  readonly host?: string;
  /** What is wrong, in one line and without the host's name, such as `the kubelet is stopped`. */
  readonly summary: string;
  /** What was seen, in the program's own words where there are any. */
  readonly evidence?: readonly string[];
  /** What to do, in whole sentences. */
  readonly advice: string;
  /** A line of shell for the machine that runs provision, made by `provisionCommand` or `hostCommand`. */
  readonly command?: string;
  /** Nothing is broken yet. A warning explains no other finding, and leaves the exit code at 0. */
  readonly warning?: boolean;
  /** The faults that would explain this one. If one is found, in this area or an earlier one, this is its symptom. */
  readonly follows?: readonly Cause[];
}

/** One thing that `doctor` looks at. It can only read. If it throws, its subject is listed as not checked. */
export type Examination = HostExamination | ClusterExamination;

export interface HostExamination {
  /** As a sentence names it, such as `Db2` or `the clock`. */
  readonly subject: string;
  /** The hosts that it is for. Those that are out of reach are reported once, and left out. */
  readonly on: (host: Host, inventory: Inventory) => boolean;
  readonly examine: (context: FleetReader & HostReader) => Promise<Finding[]>;
}

export interface ClusterExamination {
  readonly subject: string;
  readonly on: 'cluster';
  /** The inventories that it is for. All by default. */
  readonly when?: (inventory: Inventory) => boolean;
  readonly examine: (fleet: FleetReader) => Promise<Finding[]>;
}

/** One file of `doctor --report`. Its text is redacted and cut to size, but its script should print no secret. */
export interface ReportFile {
  /** Its path in the host's folder, such as `logs/kubelet.log`. */
  readonly file: string;
  /** A read-only command. Both its outputs are kept, whatever its exit code. */
  readonly script: Script;
  /** For a config: its text without credentials. If this throws, the file is left out. */
  readonly mask?: (text: string) => string;
}

export function causesOn(host: string | undefined, ...areas: Area[]): Cause[] {
  return areas.map((area) => ({ area, host }));
}

export function causesAnywhere(...areas: Area[]): Cause[] {
  return areas.map((area) => ({ area }));
}

/** Such as `provision up inventory.yml --limit node1`. It repeats this command's `--bundle`. */
export function provisionCommand(inventory: Inventory, command: string, ...words: string[]): string {
  const bundle = inventory.get(bundleSettings).file;
  const repeats = bundle !== undefined && !inventory.localPaths.has(bundle) && /^(up|verify|doctor)$/.test(command);
  return sh`provision ${[command, inventory.file, ...(repeats ? ['--bundle', bundle] : []), ...words]}`.source;
}

/** The command that runs a line of shell as root on a host. */
export function hostCommand({ file }: Inventory, host: string, script: Script): string {
  return sh`provision exec ${host} -i ${file} -- ${script.source}`.source;
}
