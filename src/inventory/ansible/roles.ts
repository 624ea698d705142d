import { ROLES, type Role } from '../model.js';
import { groupsOf, type Graph, type Member } from './graph.js';

const GROUP_NAMES: Record<Role, RegExp> = {
  'control-plane': /^((kube|k8s|kubernetes)[-_])?(masters?|control[-_]?planes?)([-_]nodes?)?$/i,
  worker: /^(((kube|k8s|kubernetes)[-_])?workers?([-_]nodes?)?|(kube|k8s)[-_]nodes?)$/i,
  db2: /^db2$/i,
};

/** Gives the roles that a host's groups stand for. */
export function rolesFromGroups(graph: Graph): (host: Member) => Role[] {
  const declared = (role: Role): boolean => [...graph.groups.keys()].some((name) => GROUP_NAMES[role].test(name));
  // "nodes" means workers only beside a group of control planes, and where no other group does.
  const names =
    declared('control-plane') && !declared('worker') ? { ...GROUP_NAMES, worker: /^nodes?$/i } : GROUP_NAMES;
  return (host) => ROLES.filter((role) => groupsOf(host).some(({ name }) => names[role].test(name)));
}

export function givesRole(group: string, role: Role | undefined): boolean {
  return role !== undefined && GROUP_NAMES[role].test(group);
}
