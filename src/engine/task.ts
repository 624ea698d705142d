import type { Host } from '../inventory/model.js';
import type { ApplyContext, CheckContext, FleetReader } from './context.js';

export const RISKS = ['restart', 'reboot', 'upgrade', 'remove', 'adopt', 'restrict'] as const;
export type Risk = (typeof RISKS)[number];

/** The risks that `--yes` does not grant, as they reach beyond what the user runs today. */
export const NAMED_RISKS: readonly Risk[] = ['adopt', 'restrict'];

/** What a plan shows of a change. */
export interface ChangeNote {
  readonly summary: string;
  readonly diff?: string;
  /** It needs the user's consent. `restart`, `reboot` and `upgrade` also make the hosts take turns. */
  readonly risk?: Risk;
  /** With the risk `restrict`: the inventory line that keeps things as they are, such as `addons.networkPolicy: false`. */
  readonly keep?: string;
  /** Its details depend on earlier steps, and are settled at its turn. */
  readonly deferred?: boolean;
  /** What it makes reachable from outside the cluster. */
  readonly exposes?: readonly string[];
}

interface BaseChange extends ChangeNote {
  /** The engine checks these before it plans or applies the change. */
  readonly guards?: readonly Guard[];
  apply(context: ApplyContext): Promise<unknown>;
}

/** A change that alters the host or the cluster. */
export interface Write extends BaseChange {
  readonly passive?: false;
  /** It leaves no trace that a check could find, so it is not read back. */
  readonly repeats?: boolean;
  /** What its risk is to. Consent at the prompt covers these names, or else the exact summary that was shown. */
  readonly affects?: readonly string[];
  /** Workloads must leave the host first. `later`: they will have to, once what the change waits for has happened. */
  readonly drains?: boolean | 'later';
  /** The SHA-256 that each path will have (null: absent), for later checks in the same plan. */
  readonly writes?: Readonly<Record<string, string | null>>;
  /** The packages that it installs or changes, for later checks in the same plan. */
  readonly packages?: readonly string[];
  /** Brings to the host what `apply` would download, so that this can happen before a drain. It changes only caches. */
  readonly download?: (context: ApplyContext) => Promise<unknown>;
}

/** A wait, a test or the filling of a cache. It is neither drift nor counted as a change, and can have no risk. */
export type Passive = BaseChange & { readonly passive: true } & {
  readonly [key in 'risk' | Exclude<keyof Write, keyof BaseChange | 'passive'>]?: undefined;
};

export type Change = Write | Passive;

/** Compares what is wanted with the host, and returns the difference. It cannot write. */
export type Resource = (context: CheckContext) => Promise<readonly Change[]>;

/**
 * A condition for making a change. It passes by returning nothing, refuses by throwing, and asks for consent by
 * returning a risky change, which is then made first.
 */
export type Guard = Resource;

/** `false` and `undefined` are left out, so that `condition && resource` reads naturally. */
export type Resources = readonly (Resource | false | undefined)[];

export interface Skip {
  readonly skip: string;
}

/** What a task wants on a host: one resource, several, or nothing for a stated reason. */
export type Wanted = Resource | Resources | Skip;

export interface Task {
  /** Stable: playbooks, `--tags` and JSON output name it. */
  readonly id: string;
  readonly title: string;
  readonly resources: (context: CheckContext) => Wanted | Promise<Wanted>;
  /** They apply to each of its changes, so no tag or playbook can leave them out. */
  readonly guards?: readonly Guard[];
  /** Called for each of its hosts before the run connects. An InputError from it is thrown by the run. */
  readonly prepare?: (fleet: FleetReader, host: Host) => Promise<void>;
}

export interface Play {
  readonly name: string;
  readonly hosts: readonly Host[];
  readonly tasks: readonly Task[];
  /** Earlier plays that must have succeeded on all their hosts. */
  readonly needs?: readonly string[];
  /** Earlier plays that must have ended, well or not. */
  readonly after?: readonly string[];
  /** So many hosts at a time, in order, halting at the first failure. */
  readonly serial?: number;
  /** Its hosts take turns in order, as they do for a disruptive change, halting at the first failure. */
  readonly rolling?: boolean;
  /** Only on the first of its hosts that is still in the run. */
  readonly once?: boolean;
}

export function task(id: string, title: string, resources: Task['resources'], guards?: readonly Guard[]): Task {
  return { id, title, resources, guards };
}

export function skip(reason: string): Skip {
  return { skip: reason };
}

export function isDisruptive(change: ChangeNote): boolean {
  return change.risk === 'restart' || change.risk === 'reboot' || change.risk === 'upgrade';
}
