import type { Host, Inventory } from '../inventory/model.js';
import type { CommandResult } from '../ssh/connection.js';
import type { Script } from '../ssh/script.js';
import { Refusal } from './errors.js';
import type { Fact } from './fact.js';
import type { Rollout } from './rollout.js';
import type { Change, Resources } from './task.js';
import type { Stream } from './transfer.js';

export interface HostReader {
  readonly host: Host;
  /** Facts asked for in the same tick share a round trip. Rejects with a ConnectionError if the host is out of reach. */
  readonly read: <T>(fact: Fact<T>) => Promise<T>;
  /** The account that logged in, before sudo. */
  readonly loginUser: () => Promise<string>;
}

/** A read-only view of every host in the inventory. */
export interface FleetReader {
  readonly inventory: Inventory;
  /** The hosts that the run works on, after `--limit`. */
  readonly selected: readonly Host[];
  readonly on: (host: Host) => HostReader;
  readonly rollout: Rollout;
  /** Calls `compute` once a run, however many hosts ask, and keeps the answer whatever changes later. */
  readonly once: <T>(compute: (fleet: FleetReader) => T) => T;
  /** What the command was asked beside the inventory. Undefined in a run of another command. */
  readonly parameter: <T>(parameter: Parameter<T>) => T | undefined;
  /** Each distinct warning is shown once. */
  readonly warn: (message: string) => void;
  /** Masks this text in all later output. */
  readonly conceal: (secret: string) => void;
}

export interface CheckContext extends FleetReader, HostReader {
  /** The changes planned on this host before this resource and not yet made. Start your own reads before awaiting it. */
  readonly earlierChanges: () => Promise<readonly Change[]>;
  /**
   * Says that the check could not read all that it compares, and why. A plan is then incomplete. In a run, the check is
   * tried again for a while at its turn, and the step fails if it still cannot tell and has nothing to do about it.
   */
  readonly cannotTell: (reason: string) => void;
  /** Says who can connect to what the step sets up. A plan and a run end with it, even if nothing changes. */
  readonly tellAccess: (text: string) => void;
}

export interface RunOptions {
  readonly stdin?: string | Buffer;
  readonly timeoutSeconds?: number;
  /** Try again, for up to `seconds`, while the output shows a fault that is known to pass. */
  readonly retry?: { readonly on: RegExp; readonly unless?: RegExp; readonly seconds: number };
  /** What to say if it fails, in place of its exit code. */
  readonly failure?: string;
  /** The next step to suggest if it fails. */
  readonly hint?: string;
}

export interface UploadOptions {
  /** True unless set. A secret goes through the root shell, as what goes by SFTP can be read by the login user. */
  readonly secret?: boolean;
  /** The file's SHA-256, if it is known already. */
  readonly sha256?: string;
}

export interface HostWriter extends HostReader {
  /** Runs under `set -euo pipefail` and returns stdout. Any other exit code than 0 fails the step. */
  readonly run: (script: Script, options?: RunOptions) => Promise<string>;
  /** Runs as written, and leaves the exit code to the caller. */
  readonly attempt: (script: Script, options?: Pick<RunOptions, 'stdin' | 'timeoutSeconds'>) => Promise<CommandResult>;
  /** As `run`, but as a systemd unit that outlives the link, with its output shown as it comes. */
  readonly job: (name: string, script: Script, options?: Omit<RunOptions, 'stdin'>) => Promise<string>;
  /** Sends a file of any size into a folder that only root can write to. It is checked, and resumes if it was cut. */
  readonly upload: (local: string | Stream, remote: string, options?: UploadOptions) => Promise<void>;
  /** The same the other way, always through the root shell. Only its owner can read the copy. */
  readonly download: (remote: string, local: string) => Promise<void>;
  /** Drops the connection, so that the next command logs in and locks the host again. */
  readonly disconnect: () => Promise<void>;
}

/** What a change gets. Its reads are never served from the cache. */
export interface ApplyContext extends CheckContext, HostWriter {
  readonly on: (host: Host) => HostWriter;
  /** Polls until `probe` returns true. Text that it returns says why not yet, and ends up in the error at the limit. */
  readonly waitFor: (
    what: string,
    seconds: number,
    probe: () => Promise<true | string>,
    /** The next probe waits for this, such as a watch that ends when something happens. */
    watch?: () => Promise<unknown>,
  ) => Promise<void>;
  /** Waits, unless the run is interrupted. */
  readonly pause: (seconds: number) => Promise<void>;
  /** Checks and applies resources as a part of this change. A risk other than this change's own needs consent. */
  readonly converge: (resources: Resources, host?: Host) => Promise<void>;
  /** Says what the step is doing now. */
  readonly progress: (text: string) => void;
}

/** A request that a command passes to its tasks, such as the archive to restore. */
export class Parameter<T> {
  constructor(readonly command: string) {}

  is(value: T): Argument {
    return [this, value];
  }

  /** For a task that makes no sense without it. */
  requiredBy(fleet: FleetReader): T {
    const value = fleet.parameter(this);
    if (value === undefined) throw new Refusal(`this task is a part of \`provision ${this.command}\``);
    return value;
  }
}

export type Argument = readonly [parameter: object, value: unknown];
