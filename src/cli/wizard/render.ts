import { homedir } from 'node:os';
import { isAbsolute, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Document, isCollection, isScalar, visit } from 'yaml';
import { mapLeaves, mapValues, merge, valueAt, withoutUndefined, type Mapping } from '../../inventory/data.js';
import { Secret, Unavailable } from '../../inventory/secret.js';
import { labelOf, type Draft, type DraftHost } from './draft.js';
import { DB2_PASSWORD, type References } from './references.js';

const PATHS = ['key', 'knownHosts', 'config'];
/** Text that a YAML reader could take for a number or a boolean. An IPv4 address has too many dots for that. */
const NEEDS_QUOTES = /^(?=.)\d*(\.\d*){0,2}$|^(off|no|yes|on)$/;

/** Relative inside the inventory's folder, so that the two can move together, and from ~ inside the home folder. */
function shortPath(path: string, folder: string): string {
  for (const [prefix, base] of Object.entries({ './': folder, '~/': homedir() })) {
    const inside = relative(base, path);
    if (!inside.startsWith('..') && !isAbsolute(inside) && base !== '/') return prefix + inside;
  }
  return path;
}

/** Undefined for an empty list or mapping, so that its key is left out. */
function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(withoutUndefined(value)).length > 0 ? value : undefined;
}

/** The host's SSH settings, less those that its address, its name or Vagrant implies. */
function ownSsh(host: DraftHost, folder: string, references: References): Mapping {
  const implied =
    host.machine && host.machine.name === host.name && host.machine.ssh.host === host.ssh.host
      ? host.machine.ssh
      : { host: host.address ?? host.name };
  const entries = Object.entries({ user: undefined, ...host.ssh }).filter(
    ([key, value]) => value !== undefined && !isDeepStrictEqual(value, valueAt(implied, [key])),
  );
  return mapValues(Object.fromEntries<unknown>(entries), (value, key) => {
    if (value instanceof Secret) return references.to(key, value);
    return PATHS.includes(key) ? shortPath(String(value), folder) : value;
  });
}

/** One top-level key under a comment. Small collections go on one line. */
function block(comment: string, data: Mapping): string[] {
  if (!unlessEmpty(data)) return [];
  const document = new Document(data, { aliasDuplicateObjects: false });
  visit(document, {
    Pair: (_, { value }, path) => {
      if (isCollection(value) && path.length > 2) value.flow = true;
      if (isScalar(value) && typeof value.value === 'string' && NEEDS_QUOTES.test(value.value))
        value.type = 'QUOTE_DOUBLE';
    },
  });
  return [`${comment.replace(/^/gm, '# ')}\n${document.toString({ lineWidth: 0 })}`];
}

/** The inventory's text. `folder` is where it will be saved. */
export function renderInventory(
  { name, hosts, vagrant, cluster, addons, db2, settings = {}, lost }: Draft,
  folder: string,
  references: References,
): string {
  const {
    kubernetes: imported,
    addons: importedAddons,
    registries,
    ...others
  } = mapLeaves(settings, (leaf, path) =>
    path.at(-1) === 'password'
      ? references.to(`${path[0]}Password`, leaf instanceof Unavailable ? undefined : new Secret(String(leaf)))
      : leaf,
  ) as Record<string, Mapping | undefined>;
  const registry = addons?.team.registry;
  const ownAddress = (cluster?.endpoint ?? cluster?.virtualIp) && { endpoint: undefined, virtualIp: undefined };
  const own = hosts.map((host) => ownSsh(host, folder, references));
  const shared = Object.entries(own[0] ?? {}).filter(
    ([key, value]) => key !== 'host' && own.every((ssh) => isDeepStrictEqual(ssh[key], value)),
  );
  const unshared = (ssh: Mapping = {}): Mapping =>
    Object.fromEntries(Object.entries(ssh).filter(([key]) => !shared.some(([name]) => name === key)));
  const entries = hosts.map((host, index): [string, Mapping] => [
    labelOf(host),
    {
      address: host.address,
      roles: unlessEmpty(host.roles),
      groups: unlessEmpty(host.groups),
      labels: unlessEmpty(host.labels),
      taints: unlessEmpty(host.taints?.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`)),
      ssh: unlessEmpty(unshared(own[index])),
    },
  ]);
  return [
    '# An inventory for provision. "provision plan" shows what would change, and "provision up" makes it so.\n',
    ...(lost ? [`# It builds a cluster WITHOUT what Kubespray's inventory asks for with: ${lost}.\n`] : []),
    ...block('A cluster keeps the name that it is built with. Give a copy of this file another name and other hosts.', {
      name,
    }),
    ...block('SSH goes where this Vagrant project says.', { vagrant: vagrant && shortPath(vagrant, folder) }),
    ...block('For every host. A secret is { env: NAME }, { file: PATH } or { command: COMMAND }.', {
      ssh: unlessEmpty(Object.fromEntries(shared)),
    }),
    ...block('The address is the one that other nodes use. The roles are control-plane, worker and db2.', {
      hosts: Object.fromEntries(entries),
    }),
    ...block('To upgrade, raise the version by one minor and run "provision up".', {
      kubernetes: unlessEmpty(
        merge({ ...imported, ...ownAddress }, { ...cluster, ...addons?.team.kubernetes }) as Mapping,
      ),
    }),
    ...block('Kubernetes Dashboard is archived; Headlamp is the maintained choice. The pod network is an add-on too.', {
      addons:
        addons &&
        merge(importedAddons, {
          flannel: addons.flannel,
          dashboard: addons.dashboard,
          headlamp: addons.headlamp || undefined,
          metallb: addons.metallbAddresses && { addresses: addons.metallbAddresses },
          dse: addons.dse ? { acceptLicense: true } : undefined,
          ...(mapLeaves(addons.team.addons, (leaf, path) =>
            path.at(-1) === 'chart' && isAbsolute(String(leaf)) ? shortPath(String(leaf), folder) : leaf,
          ) as Mapping),
        }),
    }),
    ...block('The logins with which pods, Db2 and Helm pull.', {
      registries: unlessEmpty({
        ...registries,
        ...(registry && {
          [registry.name]: { username: registry.username, password: references.toUnknown('REGISTRY_PASSWORD') },
        }),
      }),
    }),
    ...block("From Kubespray's variables.", others),
    ...block('Db2 runs in Docker. For High Performance Unload destinations, add the key hpu (docs/db2.md).', {
      db2: db2 && {
        acceptLicense: true,
        password: references.toUnknown(DB2_PASSWORD),
        database: 'sample',
        allowFrom: db2.allowFrom,
        installer: db2.installer && shortPath(db2.installer, folder),
      },
    }),
  ].join('\n');
}
