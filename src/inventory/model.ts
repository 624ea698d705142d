import { getOrAdd } from './data.js';
import type { ZodType } from 'zod';
import type { InputProblem, Position } from './errors.js';
import type { Secret } from './secret.js';

export const ROLES = ['control-plane', 'worker', 'db2'] as const;
export type Role = (typeof ROLES)[number];

/** The built-in group of all control planes and workers. */
export const NODES_GROUP = 'kubernetes';

export type KeyPath = readonly (string | number)[];

/** What the inventory and the flags say about reaching a host. What they leave out comes from ssh_config. */
export interface SshSettings {
  readonly host: string;
  readonly port?: number;
  readonly user?: string;
  /** An absolute path. */
  readonly key?: string;
  readonly passphrase?: Secret;
  readonly password?: Secret;
  readonly sudoPassword?: Secret;
  /** As OpenSSH's ProxyJump: `[user@]host[:port]`, hops joined by commas, or `none`. */
  readonly jump?: string;
  readonly knownHosts?: string;
  readonly hostKeys?: 'accept-new' | 'strict' | 'off';
  /** `local`: the host is the machine that provision runs on, so there is no SSH. */
  readonly client?: 'builtin' | 'openssh' | 'local';
  /** An ssh_config file to read in place of ~/.ssh/config. */
  readonly config?: string;
  /** ssh_config options, as `ssh -o` takes them. */
  readonly options?: Readonly<Record<string, string>>;
  /** Seconds allowed for connecting and logging in. */
  readonly timeout?: number;
}

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: 'NoSchedule' | 'PreferNoSchedule' | 'NoExecute';
}

export interface Host {
  readonly name: string;
  /** The address that other nodes use. With `discoverAddress` it is a first guess, and may be a DNS name. */
  readonly address: string;
  readonly discoverAddress: boolean;
  readonly roles: readonly Role[];
  readonly groups: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
  readonly vars: Readonly<Record<string, unknown>>;
  readonly ssh: SshSettings;
}

/** A variable that shapes the cluster and has no equivalent, until its owner has chosen what to do. */
export interface Unmet extends InputProblem {
  readonly name: string;
  /** It asks for another pod network than Flannel. */
  readonly isNetwork: boolean;
}

/** What became of the variables that an Ansible inventory has for Kubespray. */
export interface Kubespray {
  /** The settings that they were translated to. */
  readonly settings: readonly (readonly [path: KeyPath, value: unknown])[];
  /** The variable behind each of those settings that only a new cluster takes, by the setting's key. */
  readonly fixed: ReadonlyMap<string, string>;
  readonly unmet: readonly Unmet[];
}

/** The flags for which ansible.cfg gives an Ansible inventory a default. */
export interface AnsibleRun {
  readonly forks?: number;
  readonly askPass?: boolean;
  readonly askBecomePass?: boolean;
}

export interface Inventory {
  readonly name: string;
  /** The file or folder that was loaded, as the user named it. */
  readonly file: string;
  /** Holds every absolute path that a setting names on this machine, and perhaps others. */
  readonly localPaths: ReadonlySet<string>;
  /** Where relative paths start, unless a base wrote them. */
  readonly folder: string;
  /** Where a `{ file }` or `{ command }` among the hosts' variables starts, if the inventory has bases. */
  folderOf(reference: object): string | undefined;
  readonly hosts: readonly Host[];
  /** The groups of an Ansible inventory, empty ones too, each with its hosts' names in Ansible's order. */
  readonly groups?: ReadonlyMap<string, readonly string[]>;
  readonly kubespray?: Kubespray;
  readonly ansibleRun?: AnsibleRun;
  readonly warnings: readonly InputProblem[];
  /** What `-e` gave. Each host's `vars` has it already; playbooks let it beat their own variables too. */
  readonly extraVars?: Readonly<Record<string, unknown>>;
  /** Every secret in the inventory, resolved or not. */
  readonly secrets: readonly Secret[];
  /** The validated settings of a feature's Section. */
  get<T>(section: { readonly key: string; schema(fields: never): ZodType<T> }): T;
  /** Whether the user wrote a key, such as `os.selinux`, with whatever value. `get` cannot tell that from a default. */
  names(key: string): boolean;
  /** Where a key, or else its nearest parent, was written. */
  locate(path: KeyPath): Position;
}

/** Each task of each host asks for the control planes, which would take time in the square of the hosts. */
const roleLists = new WeakMap<readonly Host[], Map<Role, Host[]>>();

export function hostsWithRole(inventory: Pick<Inventory, 'hosts'>, role: Role): Host[] {
  const byRole = getOrAdd(roleLists, inventory.hosts, () => new Map<Role, Host[]>());
  return [...getOrAdd(byRole, role, () => inventory.hosts.filter((host) => host.roles.includes(role)))];
}

export function isNode({ roles }: Pick<Host, 'roles'>): boolean {
  return roles.includes('control-plane') || roles.includes('worker');
}

/** A control plane that also runs pods is not one. */
export function isWorker({ roles }: Pick<Host, 'roles'>): boolean {
  return roles.includes('worker') && !roles.includes('control-plane');
}
