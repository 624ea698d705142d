// The logins of `registries`, in the format that Docker, the kubelet and Helm all read.
import type { FleetReader } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { fileState } from '../facts/files.js';
import { valueAt, type Mapping } from '../inventory/data.js';
import { lazily } from '../resources/compose.js';
import { editJson } from '../resources/shared-file.js';
import { basicLogin } from './settings/mirrors.js';
import { registrySettings } from './settings/registries.js';

export const KUBELET_LOGINS = '/var/lib/kubelet/config.json';
export const DOCKER_LOGINS = '/root/.docker/config.json';

const DOCKER_HUB = /^((index|registry-1)\.)?docker\.io$/;
/** It marks the entries that go when they leave the inventory. The programs pass over a key that they do not know. */
const MARK = 'managedByProvision';

/** The value of `auths`. */
export function registryAuths({ inventory, conceal }: FleetReader): Mapping {
  const entries = Object.entries(inventory.get(registrySettings)).map(([registry, login]): [string, Mapping] => {
    const auth = basicLogin(login) ?? '';
    conceal(auth);
    return [DOCKER_HUB.test(registry) ? 'https://index.docker.io/v1/' : registry, { auth, [MARK]: true }];
  });
  return Object.fromEntries(entries);
}

/** Other logins in the file stay. */
export function loginsIn(path: string): Resource {
  return lazily(async (context) => {
    const wanted = registryAuths(context);
    const hasOurs = (await context.read(fileState(path)))?.content.includes(MARK);
    if (!hasOurs && Object.keys(wanted).length === 0) return [];
    return [
      editJson({ path, secret: true }, (config) => {
        const others = Object.entries(config['auths'] ?? {}).filter(([, entry]) => !valueAt(entry, [MARK]));
        return { ...config, auths: { ...Object.fromEntries(others), ...wanted } };
      }),
    ];
  });
}

export const kubeletLogins: Resource = loginsIn(KUBELET_LOGINS);
