import { ROLES, type Role } from '../model.js';
import { groupsOf, type Graph, type Member } from './graph.js';

const GROUP_NAMES: Record<Role, RegExp> = {
  'control-plane': /^((kube|k8s|kubernetes)[-_])?(masters?|control[-_]?planes?)([-_]nodes?)?$/i,
  worker: /^(((kube|k8s|kubernetes)[-_])?workers?([-_]nodes?)?|(kube|k8s)[-_]nodes?)$/i,
  db2: /^db2$/i,
};

/** Kubespray's groups, and the older or smaller groups that it gathers into each. */
const KUBESPRAY_GROUPS = {
  kube_control_plane: ['kube-master'],
  kube_node: ['kube-node'],
  k8s_cluster: ['kube_control_plane', 'kube_node', 'k8s-cluster'],
};

/** Kubespray makes these groups at run time, so its inventories have group_vars for them without declaring them. */
export function addKubesprayGroups(graph: Graph): void {
  for (const [name, members] of Object.entries(KUBESPRAY_GROUPS)) {
    for (const member of members.flatMap((child) => graph.groups.get(child) ?? [])) {
      const group = graph.group(name, member.at);
      if (!groupsOf(group).includes(member)) member.parents.add(group);
    }
  }
}

/** Gives the roles that a host's groups stand for. */
export function rolesFromGroups(graph: Graph): (host: Member) => Role[] {
  const declared = (role: Role): boolean => [...graph.groups.keys()].some((name) => GROUP_NAMES[role].test(name));
  // "nodes" means workers only beside a group of control planes, and where no other group does.
  const names =
    declared('control-plane') && !declared('worker') ? { ...GROUP_NAMES, worker: /^nodes?$/i } : GROUP_NAMES;
  return (host) => ROLES.filter((role) => groupsOf(host).some(({ name }) => names[role].test(name)));
}
