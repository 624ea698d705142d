import { isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { nest } from '../../data.js';
import { isNode, type Role } from '../../model.js';
import { Unavailable } from '../../secret.js';
import { connectionValue } from '../connection.js';
import { groupsOf, type Member } from '../graph.js';
import type { Scope, Value } from '../scope.js';
import type { Translation } from '../translation.js';
import { isOn } from './rule.js';
import type { KubesprayVariables } from './translate.js';

export interface AnsibleHost {
  readonly member: Member;
  readonly scope: Scope;
  readonly roles: readonly Role[];
}

const CLUSTER_SETTINGS = {
  kube_version: 'version',
  kube_pods_subnet: 'podCidr',
  kube_service_addresses: 'serviceCidr',
};

/** Kubespray's cluster-wide variables, each as the part of `provision` that it stands for. */
export function clusterSettings(scope: Scope): Value[] {
  return Object.entries(CLUSTER_SETTINGS).flatMap(([name, key]) => {
    const value = scope.get(name);
    return value ? [{ ...value, data: nest(['kubernetes', key], value.data) }] : [];
  });
}

/** Kubespray also takes labels as `a=b,c=d`. */
function labelsOf(value: Value | undefined): Value | undefined {
  if (typeof value?.data !== 'string') return value;
  const pairs = value.data
    .split(',')
    .map((pair) => /^\s*([\w./-]+)=(.*)$/.exec(pair)?.slice(1, 3) as [string, string] | undefined);
  return pairs.every((pair) => pair !== undefined) ? { ...value, data: Object.fromEntries(pairs) } : value;
}

export function translateNode(host: AnsibleHost, out: Translation): void {
  const { member, scope } = host;
  if (host.roles.length > 0) out.set(['hosts', member.name, 'address'], scope.get('ip'));
  if (!isNode(host)) return;
  out.set(['hosts', member.name, 'labels'], labelsOf(scope.get('node_labels')));
  out.set(['hosts', member.name, 'taints'], scope.get('node_taints'));
  reportNode(scope, out);
}

/** What is worth a word, but makes no difference to the cluster. */
function reportNode(scope: Scope, out: Translation): void {
  const [user, helm] = [connectionValue(scope, 'user'), scope.get('helm_enabled')];
  if (user?.data === 'core') {
    out.warn(user, 'this is the usual login on Flatcar and CoreOS, which provision does not support');
  }
  if (helm && isOn(helm.data)) {
    out.warn(
      helm,
      'Helm is not installed for you to run; list your releases in provision.addons.helm, or run it on your own machine',
    );
  }
}

/** Where etcd runs, and at which addresses the nodes meet. */
export function checkLayout(
  hosts: readonly AnsibleHost[],
  etcd: Member | undefined,
  variables: KubesprayVariables,
): void {
  const nodes = hosts.filter(isNode);
  const members = new Set(hosts.filter(({ member }) => etcd && groupsOf(member).includes(etcd)));
  const differs = hosts.some((host) => members.has(host) !== host.roles.includes('control-plane'));
  if (etcd && members.size > 0 && differs && nodes.length > 0) {
    const instead = 'it differs from the control planes, and etcd runs on exactly those';
    variables.refuse('etcd', etcd.at, instead);
  }
  for (const { scope } of nodes) {
    const [access, own] = [scope.get('access_ip'), scope.get('ip') ?? connectionValue(scope, 'host')];
    if (access && !isDeepStrictEqual(access.data, own?.data)) {
      variables.refuse('access_ip', access.locate([]), 'nodes reach each other at "ip"');
    }
  }
}

/** Kubespray reaches every other host through the one named `bastion`. Gives it as a jump host. */
export function bastionJump(hosts: readonly AnsibleHost[]): Value | undefined {
  const bastion = hosts.find(({ member, roles }) => member.name === 'bastion' && roles.length === 0);
  if (!bastion) return undefined;
  const parts = (['user', 'host', 'port'] as const).map((setting) => connectionValue(bastion.scope, setting)?.data);
  // The bastion's own settings report what cannot be evaluated.
  if (parts.some((part) => part instanceof Unavailable)) return undefined;
  const [user, host = 'bastion', port] = parts as (string | undefined)[];
  const data = `${user ? `${user}@` : ''}${isIPv6(host) ? `[${host}]` : host}${port ? `:${port}` : ''}`;
  return { name: 'bastion', data, locate: () => bastion.member.at };
}
