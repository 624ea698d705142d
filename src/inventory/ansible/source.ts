import { dirname, resolve } from 'node:path';
import { valueAt } from '../data.js';
import { roles as rolesSchema } from '../core-schema.js';
import type { LoadOptions } from '../load.js';
import type { Source } from '../source.js';
import { misspellings, translateConnection } from './connection.js';
import { Documents } from './documents.js';
import { extraLayer } from './extra-vars.js';
import { groupsOf, variable } from './graph.js';
import {
  bastionJump,
  clusterSettings,
  isClusterNode,
  reportEtcd,
  translateNode,
  type AnsibleHost,
} from './kubespray.js';
import { layersByHost } from './precedence.js';
import { readGraph, type Origin } from './read.js';
import { addKubesprayGroups, rolesFromGroups } from './roles.js';
import { Scope } from './scope.js';
import { applySetting, isHostSetting, provisionLayers, settingsIn, SharedSettings } from './settings.js';
import { Translation } from './translation.js';

/** A host that Ansible reaches by other means is left out, or is an error if it has a role. */
function isReachedBySsh({ member, scope, roles }: AnsibleHost, out: Translation): boolean {
  const connection = scope.get('ansible_connection');
  if (typeof connection?.data !== 'string' || /(^|\.)(ssh|smart|paramiko|paramiko_ssh|libssh)$/.test(connection.data))
    return true;
  const message = `"${connection.data}" is not supported, as hosts are reached only by SSH`;
  if (roles.length > 0) out.error(connection, `${message}; remove it and give ${member.name} an ansible_host`);
  else out.warn(connection, `${message}; such hosts are left out`);
  return roles.length > 0;
}

function translateHost(host: AnsibleHost, folder: string, shared: SharedSettings, out: Translation): void {
  const { member, scope, roles } = host;
  const path = ['hosts', member.name];
  const own = {
    roles,
    groups: groupsOf(member)
      .map(({ name }) => name)
      .sort(),
    vars: scope.plain(),
  };
  out.open(path, { name: member.name, ...variable({}, member.at) });
  for (const [key, data] of Object.entries(own))
    out.set([...path, key], { name: member.name, ...variable(data, member.at) });
  translateNode(host, out);
  for (const setting of settingsIn([
    ...(isClusterNode(host) ? clusterSettings(scope) : []),
    ...provisionLayers(scope, out),
  ])) {
    if (isHostSetting(setting)) applySetting(setting, path, out);
    else shared.offer(setting, member.name, setting.path[0] === 'db2' ? roles.includes('db2') : isClusterNode(host));
  }
  translateConnection(scope, member.name, folder, out);
}

/** Reads an Ansible inventory, with its group_vars and host_vars, into the native shape. */
export async function ansibleSource(origin: Origin, options: LoadOptions): Promise<Source> {
  const file = 'file' in origin ? origin.file : 'folder' in origin ? origin.folder : origin.list;
  const folder = 'folder' in origin ? file : dirname(file);
  const documents = new Documents(options.vaultPassword);
  const graph = await readGraph(origin, documents);
  addKubesprayGroups(graph);

  const out = new Translation();
  const extraVars = extraLayer(options.overrides?.extraVars ?? {});
  const rolesOf = rolesFromGroups(graph);
  const layered = await layersByHost(graph, folder, documents);
  const hosts = [...layered]
    .map(([member, layers]): AnsibleHost => {
      const facts = {
        inventory_hostname: member.name,
        inventory_hostname_short: member.name.split('.')[0],
        inventory_dir: resolve(folder),
      };
      const scope = new Scope([...layers, extraVars], facts, documents.verbatim);
      const stated = provisionLayers(scope, out)
        .map(({ data }) => valueAt(data, ['roles']))
        .findLast(Boolean);
      return { member, scope, roles: rolesSchema.safeParse(stated).data ?? rolesOf(member) };
    })
    .filter((host) => isReachedBySsh(host, out));

  const shared = new SharedSettings(out);
  const jump = graph.groups.has('k8s_cluster') ? bastionJump(hosts) : undefined;
  for (const host of hosts) {
    const { name } = host.member;
    out.set(['hosts', name, 'ssh', 'host'], { name, ...variable(name, host.member.at) });
    translateHost(host, resolve(folder), shared, out);
    const hasRoute =
      out.has(['hosts', name, 'ssh', 'jump']) || out.has(['hosts', name, 'ssh', 'options', 'ProxyCommand']);
    if (name !== 'bastion' && !hasRoute) out.set(['hosts', name, 'ssh', 'jump'], jump);
  }
  shared.apply();
  reportEtcd(hosts, graph.groups.get('etcd'), out);

  return {
    ...out.over(variable({}, { file })),
    format: 'ansible',
    groups: graph.listing(),
    decrypted: [...documents.decrypted],
    errors: out.errors,
    warnings: [
      ...documents.warnings,
      ...graph.warnings,
      ...misspellings(new Set([...layered.values()].flat())),
      ...out.warnings,
    ],
  };
}
