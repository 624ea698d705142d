import type { Mapping } from '../../inventory/data.js';
import type { Host, Role, SshSettings } from '../../inventory/model.js';
import type { Profile } from './probe.js';

/** What the wizard knows of a host so far. */
export interface DraftHost extends Partial<Pick<Host, 'groups' | 'labels' | 'taints'>> {
  name?: string;
  address?: string;
  ssh: SshSettings;
  roles: readonly Role[];
  /** Absent until a login has worked. */
  profile?: Profile;
  /** Its machine, if it was imported from Vagrant. */
  readonly machine?: { readonly name: string; readonly ssh: SshSettings };
}

export interface ClusterChoices {
  readonly version?: string;
  readonly podCidr?: string;
  readonly serviceCidr?: string;
  readonly virtualIp?: string;
  readonly endpoint?: string;
}

/** What a team needs, by the section of the inventory that it goes into. */
export interface TeamChoices {
  readonly kubernetes: Mapping;
  readonly addons: Mapping;
  readonly registry?: { readonly name: string; readonly username: string };
}

export interface AddonChoices {
  /** False if the user brings the pod network. */
  readonly flannel?: false;
  readonly dashboard: boolean;
  readonly headlamp: boolean;
  readonly metallbAddresses?: readonly string[];
  readonly dse: boolean;
  readonly team: TeamChoices;
}

export interface Db2Choices {
  readonly installer?: string;
  readonly allowFrom?: readonly string[];
}

/** The hosts, and what an import from Vagrant or Ansible brought with them. */
export interface Found {
  readonly hosts: DraftHost[];
  readonly vagrant?: string;
  readonly cluster?: ClusterChoices;
  /** The imported inventory wants another pod network than Flannel. */
  readonly ownNetwork?: boolean;
  /** What Kubespray's variables were translated to. The answers go on top. */
  readonly settings?: Mapping;
  /** The variables that shape the cluster and have no equivalent. */
  readonly lost?: string;
}

export interface Draft extends Found {
  readonly name?: string;
  readonly addons?: AddonChoices;
  readonly db2?: Db2Choices;
}

export function labelOf({ name, ssh }: DraftHost): string {
  return name ?? (ssh.port ? `${ssh.host}:${ssh.port}` : ssh.host);
}
