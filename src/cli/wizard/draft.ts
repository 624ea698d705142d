import type { Role, SshSettings, Taint } from '../../inventory/model.js';
import type { Profile } from './probe.js';

/** A host, as far as the wizard has got with it. */
export interface DraftHost {
  name?: string;
  address?: string;
  ssh: SshSettings;
  roles: readonly Role[];
  /** Absent until a login has worked. */
  profile?: Profile;
  /** The Vagrant machine that it is. */
  readonly machine?: { readonly name: string; readonly ssh: SshSettings };
  readonly groups?: readonly string[];
  readonly labels?: Readonly<Record<string, string>>;
  readonly taints?: readonly Taint[];
}

export interface ClusterChoices {
  readonly version?: string;
  readonly podCidr?: string;
  readonly serviceCidr?: string;
  readonly virtualIp?: string;
  readonly endpoint?: string;
}

export interface AddonChoices {
  readonly dashboard: boolean;
  readonly headlamp: boolean;
  readonly metallbAddresses?: readonly string[];
  readonly dse: boolean;
}

export interface Db2Choices {
  readonly installer?: string;
}

/** Where the hosts came from. */
export interface Found {
  readonly hosts: DraftHost[];
  readonly vagrant?: string;
  readonly cluster?: ClusterChoices;
}

export interface Draft extends Found {
  readonly addons?: AddonChoices;
  readonly db2?: Db2Choices;
}

export function labelOf({ name, ssh }: DraftHost): string {
  return name ?? (ssh.port ? `${ssh.host}:${ssh.port}` : ssh.host);
}

export function nodesIn(hosts: readonly DraftHost[]): DraftHost[] {
  return hosts.filter(({ roles }) => roles.some((role) => role !== 'db2'));
}
