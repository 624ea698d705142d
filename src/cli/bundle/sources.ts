// The inventory's ways out: its proxy, CAs, mirrors and logins, as the makers of a bundle use them.
import type { Downloads } from '../../bundle/make/downloads.js';
import { Repository, type Endpoint } from '../../bundle/make/registry.js';
import type { Web } from '../../bundle/make/web.js';
import type { WorkFolder } from '../../bundle/make/work-folder.js';
import { canonicalRegistry, type ImageName } from '../../bundle/names.js';
import { mirrorSettings } from '../../cluster/settings/mirrors.js';
import { registrySettings } from '../../cluster/settings/registries.js';
import type { Inventory } from '../../inventory/model.js';

/** What each part of the making works with. */
export interface Making {
  readonly inventory: Inventory;
  readonly web: Web;
  readonly downloads: Downloads;
  readonly folder: WorkFolder;
  /** Says what is being done. */
  readonly tell: (text: string) => void;
  readonly warn: (message: string) => void;
  readonly conceal: (secret: string) => void;
}

function entryFor<T>(byRegistry: Readonly<Record<string, T>>, registry: string): T | undefined {
  return Object.entries(byRegistry).find(([name]) => canonicalRegistry(name) === canonicalRegistry(registry))?.[1];
}

export function loginFor(inventory: Inventory, url: string): Omit<Endpoint, 'url'> | undefined {
  return entryFor(inventory.get(registrySettings), new URL(url).host);
}

export function registryEndpoint(inventory: Inventory, registry: string, plainHttp = false): Endpoint {
  const url = `${plainHttp ? 'http' : 'https'}://${registry === 'docker.io' ? 'registry-1.docker.io' : registry}`;
  return { ...loginFor(inventory, url), url };
}

/** As on the hosts, a mirror is the only server of its registry, and never gets that registry's login. */
export function imageRepository({ inventory, web }: Making, { registry, repository }: ImageName): Repository {
  const mirror = entryFor(inventory.get(mirrorSettings).registries, registry);
  const endpoint = mirror
    ? { ...(mirror.password ? mirror : loginFor(inventory, mirror.url)), url: mirror.url, mirrors: registry }
    : registryEndpoint(inventory, registry);
  return new Repository(web, endpoint, repository);
}
