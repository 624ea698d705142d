import type { Download } from '../bundle/collector.js';
import type { Bundle } from '../bundle/reader.js';
import type { CheckContext, FleetReader, HostReader } from '../engine/context.js';
import type { Guard, Resources, Task } from '../engine/task.js';
import type { Host, Inventory, KeyPath } from '../inventory/model.js';
import type { Section } from '../inventory/section.js';
import type { WantedPackage } from '../platform/index.js';
import type { Examination, ReportFile } from './diagnosis.js';
import type { Check } from './guards.js';
import type { ClusterView } from './objects/live.js';
import type { Manifest } from './objects/object.js';
import type { DeclaredPorts } from './ports.js';

export interface StatusItem {
  /** What sort of thing it is: `host`, `cluster`, `node`, `addon`, `db2`, `certificate`... */
  readonly kind: string;
  readonly name: string;
  readonly state: 'ok' | 'warning' | 'failed';
  readonly detail: string;
}

/** Something that the hosts or this machine download. */
export interface Artifact {
  readonly kind: 'repo' | 'package' | 'image' | 'url' | 'chart';
  readonly name: string;
  readonly note?: string;
  /** For a bundle: a package, unless its name says all. */
  readonly wanted?: WantedPackage;
  /** For a bundle: the package goes into an image with this OS, such as `rocky:9`, and not onto the hosts. */
  readonly imageOs?: string;
  /** For a bundle: how to fetch a URL. A signing key has none, as it comes with its repository. */
  readonly download?: Download;
}

/** An image that a node's containerd must have, in a run with a bundle. */
export interface NodeImage {
  readonly name: string;
  /** The node does without it, if neither it nor the bundle has it. */
  readonly optional?: boolean;
}

export type NodeContext = FleetReader & HostReader;

/** A way in to what `up` built, shown when it ends. */
export interface NextStep {
  readonly label: string;
  readonly text: string;
  /** The task that sets it up. It is not shown if that task was skipped. */
  readonly task?: string;
}

/** Everything about one part of the product. The CLI composes these and knows no more. */
export interface Feature {
  readonly sections?: readonly Section<unknown>[];
  readonly tasks: readonly Task[];
  /** For those of its tasks that name no guards of their own. `CLUSTER_GUARDS` by default. */
  readonly guards?: readonly Guard[];
  readonly ports?: DeclaredPorts;
  /** What the `preflight` task checks for it on each host. */
  readonly preflight?: readonly Check[];
  /** What `reset` and `remove-node` run for it on each node. */
  readonly cleanUp?: Task;
  readonly status?: (fleet: FleetReader) => Promise<StatusItem[]>;
  /** What `doctor` looks at for it. */
  readonly examinations?: readonly Examination[];
  /** The images that its pods may need on one node. It is asked only in a run with a bundle. */
  readonly nodeImages?: (context: NodeContext, bundle: Bundle) => Promise<NodeImage[]>;
  /** What `doctor --report` collects for it from a host. */
  readonly reportFiles?: (host: Host, inventory: Inventory) => ReportFile[];
  readonly artifacts?: (inventory: Inventory) => Artifact[];
  /** Reads the user's files that its settings name, and gives what they need downloaded. A bad file throws an InputError. */
  readonly readFiles?: (inventory: Inventory, options: { download: boolean }) => Promise<Artifact[]>;
  readonly nextSteps?: (inventory: Inventory) => NextStep[];
}

export function images(...names: string[]): Artifact[] {
  return names.map((name) => ({ kind: 'image', name }));
}

/** What is particular to one add-on. Applying, drift, waiting, removal and status are the same for all. */
export interface Addon<T> extends Pick<Feature, 'readFiles' | 'ports' | 'preflight' | 'cleanUp'> {
  /** Its task's id, its key under `addons`, and the value of its objects' label. */
  readonly name: string;
  /** As a sentence names it. */
  readonly label: string;
  /** `false` when it is off. */
  readonly section: Section<T | false>;
  objects(settings: T, fleet: FleetReader): Manifest[] | Promise<Manifest[]>;
  /** Why the cluster is left as it is, such as someone else's copy. Asked only while none of ours is running. */
  readonly skipReason?: (fleet: FleetReader, view: ClusterView | undefined) => Promise<string | undefined>;
  /** What its objects need first. It may also refuse the run. */
  before?(settings: T, context: CheckContext): Resources | Promise<Resources>;
  /** Reads this machine's files, so that a bad one is found before the run connects. */
  prepare?(settings: T, fleet: FleetReader): Promise<unknown>;
  /** For an add-on that clusters of an earlier release lack: what `status` warns of, in place of failing, until it is there. */
  readonly whileAbsent?: string;
  /** The images that one node needs, if the pods among its objects do not tell. */
  nodeImages?(settings: T, context: NodeContext): string[] | Promise<string[]>;
  /** What `verify` tests once its pods are ready. */
  proofs?(settings: T, inventory: Inventory): Resources;
  artifacts(settings: T, inventory: Inventory): Artifact[];
  nextSteps?(settings: T, inventory: Inventory): NextStep[];
  /** The fixed NodePorts that its settings ask for. No two add-ons may share one. */
  nodePorts?(settings: T, inventory: Inventory): Claim[];
  /** Its other tasks, such as those for every node. */
  readonly tasks?: readonly Task[];
}

/** A value that only one setting may have, such as a NodePort or an address. */
export interface Claim {
  readonly value: string | number | undefined;
  /** From the key of its section. */
  readonly path: KeyPath;
  readonly by: string;
}
