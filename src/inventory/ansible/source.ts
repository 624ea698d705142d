import { isIP } from 'node:net';
import { dirname, resolve } from 'node:path';
import type { LoadOptions } from '../build.js';
import { roles as rolesSchema } from '../core-schema.js';
import { getOrAdd, isMapping, valueAt, type Mapping } from '../data.js';
import { limitVariables, measure } from '../limits.js';
import { isNode } from '../model.js';
import type { Source } from '../source.js';
import { AnsibleConfig } from './config-file.js';
import { ConnectionDefaults, mergesMappings, runSettings } from './config.js';
import { isLocal, misspellings, translateConnection } from './connection.js';
import { Documents } from './documents.js';
import { groupsOf, variable, type Graph, type Member, type Variables } from './graph.js';
import { bastionJump, checkLayout, clusterSettings, translateNode, type AnsibleHost } from './kubespray/hosts.js';
import { listOf } from './kubespray/rule.js';
import { IGNORE, KubesprayVariables } from './kubespray/translate.js';
import { layersByHost } from './precedence.js';
import { readGraph, type Origin } from './read.js';
import { givesRole, rolesFromGroups } from './roles.js';
import { Scope, type Value } from './scope.js';
import { applySetting, isHostSetting, provisionLayers, settingsIn, SharedSettings } from './settings.js';
import { Templates } from './templates.js';
import { Translation } from './translation.js';

/** Kubespray's groups, and the older or smaller groups that it gathers into each. */
const KUBESPRAY_GROUPS = {
  kube_control_plane: ['kube-master'],
  kube_node: ['kube-node'],
  k8s_cluster: ['kube_control_plane', 'kube_node', 'k8s-cluster'],
};

/** Kubespray makes these groups at run time, so its inventories have group_vars for them without declaring them. */
function addKubesprayGroups(graph: Graph): void {
  for (const [name, members] of Object.entries(KUBESPRAY_GROUPS)) {
    for (const member of members.flatMap((child) => graph.groups.get(child) ?? [])) {
      const group = graph.group(name, member.at);
      if (!groupsOf(group).includes(member)) graph.addChild(group, member);
    }
  }
}

/** A host that is not reached by SSH is left out, unless it has a role. Then it must be this machine. */
function isKept({ member, scope, roles }: AnsibleHost, out: Translation): boolean {
  const connection = scope.get('ansible_connection');
  if (typeof connection?.data !== 'string' || /(^|\.)(ssh|smart|paramiko|paramiko_ssh|libssh)$/.test(connection.data))
    return true;
  const unsupported = `"${connection.data}" is not supported, as other machines are reached only by SSH`;
  if (roles.length === 0) {
    // Many inventories list localhost for their own plays, and `exec all` must not run here as root by surprise.
    const why = isLocal(scope) ? 'this machine is managed only if it has a role' : unsupported;
    out.warn(connection, `${why}; such hosts are left out`);
  } else if (!isLocal(scope)) {
    out.error(connection, `${unsupported}; remove it and give ${member.name} an ansible_host`);
  }
  return roles.length > 0;
}

function translateHost(host: AnsibleHost, folder: string, shared: SharedSettings, out: Translation): void {
  const { member, scope, roles } = host;
  const path = ['hosts', member.name];
  const own = (data: unknown): Value => ({ name: member.name, ...variable(data, member.at) });
  const groups = groupsOf(member).map(({ name }) => name);
  out.open(path, own({}));
  out.set([...path, 'ssh', 'host'], own(member.name));
  const group = groupsOf(member).find(({ name }) => givesRole(name, roles[0]));
  out.set([...path, 'roles'], group ? { name: group.name, ...variable(roles, group.at) } : own(roles));
  out.set([...path, 'groups'], own(groups.sort()));
  out.set([...path, 'vars'], own(scope.plain()));
  translateNode(host, out);
  const layers = [...(isNode(host) ? clusterSettings(scope) : []), ...provisionLayers(scope, out)];
  for (const setting of settingsIn(layers)) {
    if (isHostSetting(setting)) applySetting(setting, path, out);
    else if (setting.path[0] !== IGNORE)
      shared.offer(setting, member.name, setting.path[0] === 'db2' ? roles.includes('db2') : isNode(host));
  }
  translateConnection(scope, member.name, folder, out);
}

/** The variables that Ansible itself gives a host. */
function factsOf(member: Member, folder: string): Mapping {
  const { name, at } = member;
  const groups = groupsOf(member).map((group) => group.name);
  return {
    inventory_hostname: name,
    inventory_hostname_short: isIP(name) ? name : name.split('.')[0],
    inventory_dir: resolve(folder),
    inventory_file: resolve(at.file),
    group_names: groups.length > 0 ? groups.sort() : ['ungrouped'],
  };
}

/** Reads an Ansible inventory, with its group_vars and host_vars, into the native shape. */
export async function ansibleSource(origin: Origin, options: LoadOptions): Promise<Source> {
  const file = 'file' in origin ? origin.file : 'folder' in origin ? origin.folder : origin.list;
  const folder = 'folder' in origin ? file : dirname(file);
  const config = new AnsibleConfig();
  const documents = new Documents(options.vaultPassword);
  const graph = await readGraph(origin, documents);
  // The groups that Kubespray adds during its run do not change the order of `all`.
  const all = graph.listing().get('all') ?? [];
  addKubesprayGroups(graph);
  const groups = graph.listing().set('all', all);

  const out = new Translation();
  const extraVars = extraLayer(options.overrides?.extraVars ?? {});
  const rolesOf = rolesFromGroups(graph);
  const layered = await layersByHost(graph, folder, documents);
  limitVariables(valuesIn([...layered.values()].flat()), { file });
  const defaults = new ConnectionDefaults(config, options.overrides ?? {}, out);
  const shares = { templates: new Templates(groups, documents), mergesMappings: mergesMappings(config) };
  // Every host has its scope before any template is evaluated, as `hostvars` may name any of them.
  const scopes = [...layered].map(([member, layers]) => {
    const implied = { ...defaults.implied, ansible_host: member.name };
    const scope = new Scope([...layers, extraVars], { ...shares, facts: factsOf(member, folder), implied });
    shares.templates.hosts.set(member.name, scope);
    return { member, scope };
  });
  const hosts = scopes
    .map(({ member, scope }): AnsibleHost => {
      const stated = provisionLayers(scope, out)
        .map(({ data }) => valueAt(data, ['roles']))
        .findLast(Boolean);
      return { member, scope, roles: rolesSchema.safeParse(stated).data ?? rolesOf(member) };
    })
    .filter((host) => isKept(host, out));

  const shared = new SharedSettings(out);
  const jump = graph.groups.has('k8s_cluster') ? bastionJump(hosts) : undefined;
  for (const host of hosts) {
    const { name } = host.member;
    translateHost(host, resolve(folder), shared, out);
    const ssh = ['hosts', name, 'ssh'];
    const hasRoute = out.has([...ssh, 'jump']) || out.has([...ssh, 'options', 'ProxyCommand']);
    if (name !== 'bastion' && !hasRoute && !isLocal(host.scope)) out.set([...ssh, 'jump'], jump);
    defaults.applyTo(name, host.scope);
  }
  shared.apply();
  const variables = new KubesprayVariables(out, ignoredVariables(hosts, out));
  variables.translate(hosts, graph.groups.has('k8s_cluster'));
  checkLayout(hosts, graph.groups.get('etcd'), variables);
  const misspelt = misspellings(new Set([...layered.values()].flat()));

  return {
    ...out.over(variable({}, { file })),
    format: 'ansible',
    groups,
    ansibleRun: runSettings(config),
    kubespray: variables.result,
    decrypted: [...documents.decrypted],
    errors: out.errors,
    warnings: [...config.warnings, ...documents.warnings, ...graph.warnings, ...misspelt, ...out.warnings],
  };
}

/** The lists of all levels count, so that one from -e adds to that of a file. */
function ignoredVariables(hosts: readonly AnsibleHost[], out: Translation): Set<string> {
  const layers = hosts.flatMap(({ scope }) => provisionLayers(scope, out));
  return new Set(layers.flatMap(({ data }) => listOf(valueAt(data, [IGNORE]) ?? [])));
}

/** How many values these layers hold. One that many hosts share is counted for each of them. */
function valuesIn(layers: readonly Variables[]): number {
  const sizes = new Map<Variables, number>();
  const sizeOf = (layer: Variables): number => measure([...layer.values()].map(({ data }) => data)).values;
  return layers.reduce((sum, layer) => sum + getOrAdd(sizes, layer, () => sizeOf(layer)), 0);
}

function extraLayer(extraVars: Readonly<Mapping>): Variables {
  return new Map(Object.entries(extraVars).map(([name, data]) => [name, variable(data, { file: '--extra-vars' })]));
}

/** Lays the ansible_* and `provision` variables of -e over a native inventory. */
export function withExtraVars(source: Source, extraVars: Readonly<Mapping>, folder: string): Source {
  const hosts = valueAt(source.data, ['hosts']);
  if (!isMapping(hosts)) return source;
  const out = new Translation();
  const layers = [extraLayer(extraVars)];
  const templates = new Templates();
  for (const name of Object.keys(hosts)) {
    const scope = new Scope(layers, { templates, facts: { inventory_hostname: name } });
    for (const setting of settingsIn(provisionLayers(scope, out))) {
      applySetting(setting, isHostSetting(setting) ? ['hosts', name] : [], out);
    }
    translateConnection(scope, name, folder, out);
  }
  return { ...source, ...out.over(source), errors: [...source.errors, ...out.errors], warnings: out.warnings };
}
