import { Option } from 'commander';
import { commaList, loginFlags, vaultFlags } from '../flags.js';

export const ADDONS = ['dashboard', 'headlamp', 'metallb', 'dse', 'storage', 'metrics', 'ingress'] as const;

/** What `--security` can switch on. */
export const SECURITY = ['audit', 'pod-security', 'hardening'] as const;

/** Each answers one of the wizard's questions. */
export interface InitFlags {
  readonly name?: string;
  readonly host?: readonly string[];
  readonly controlPlane?: readonly string[];
  readonly worker?: readonly string[];
  readonly db2?: readonly string[];
  readonly fromAnsible?: string;
  readonly fromVagrant?: string;
  readonly jump?: string;
  readonly knownHosts?: string;
  readonly nodeNetwork?: string;
  readonly kubernetesVersion?: string;
  readonly virtualIp?: string;
  readonly endpoint?: string;
  readonly addons?: readonly string[];
  readonly security?: readonly string[];
  readonly metallbAddresses?: readonly string[];
  readonly db2Installer?: string;
  readonly db2AllowFrom?: readonly string[];
  readonly acceptDb2License?: boolean;
  readonly acceptDseLicense?: boolean;
  readonly offline?: boolean;
  readonly defaults?: boolean;
  readonly force?: boolean;
}

const hostsFlag = (name: string, description: string): Option =>
  new Option(`--${name} <HOSTS>`, description).argParser(commaList);

export const initFlags = [
  hostsFlag('host', 'hosts, as ADDRESS, NAME=ADDRESS, NAME=USER@ADDRESS:PORT or ranges'),
  hostsFlag('control-plane', 'hosts with this role, written as for --host or by name'),
  hostsFlag('worker', 'likewise'),
  hostsFlag('db2', 'likewise'),
  new Option('--from-ansible <PATH>', 'import the hosts of an Ansible inventory').conflicts('fromVagrant'),
  new Option('--from-vagrant <FOLDER>', 'import the running machines of a Vagrant project'),
  ...vaultFlags,
  ...loginFlags,
  new Option('--jump <HOSTS>', 'reach the hosts through [USER@]HOST[:PORT]'),
  new Option('--known-hosts <FILE>', 'keep host keys in this file'),
  new Option('--name <NAME>', "the cluster's name (default: that of FILE, or of its folder)"),
  new Option('--node-network <CIDR>', 'the network on which nodes reach each other').conflicts('offline'),
  new Option('--kubernetes-version <VERSION>', 'default: the newest that every node can run'),
  new Option('--virtual-ip <ADDRESS>', 'a free address for the API, which moves between control planes'),
  new Option('--endpoint <HOST[:PORT]>', 'your load balancer in front of the control planes'),
  new Option('--addons <NAMES>', `any of ${ADDONS.join(', ')}, or none (default: dashboard)`).argParser(commaList),
  new Option('--security <NAMES>', `any of ${SECURITY.join(', ')} (default: none)`).argParser(commaList),
  new Option('--metallb-addresses <RANGES>', 'free addresses for MetalLB to hand out').argParser(commaList),
  new Option('--db2-installer <FILE>', "build Db2 from IBM's installer tarball, not from the Community image"),
  new Option('--db2-allow-from <CLIENTS>', "db2.allowFrom: Db2's clients (default: hosts,pods,subnet)").argParser(
    commaList,
  ),
  new Option('--accept-db2-license', "accept IBM's licence for Db2"),
  new Option('--accept-dse-license', 'accept the licence for DataStax Enterprise'),
  new Option('--offline', 'write the inventory without connecting to the hosts'),
  new Option('--defaults', 'ask nothing and take every proposal, as without a terminal'),
  new Option('--force', 'replace FILE if it exists'),
];
