// The files and flags that provision's own features give the API server.
import type { HostReader } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { fileState } from '../facts/files.js';
import { folderEntries } from '../facts/folders.js';
import { merge, nest, valueAt, type Mapping } from '../inventory/data.js';
import { file } from '../resources/file.js';

/**
 * A file here needs no volume, as kubeadm mounts pki/ into the API server under the same path. A control plane that
 * joins gets a copy, a backup holds it, and `kubeadm reset` removes it.
 */
export const API_SERVER_FILES = '/etc/kubernetes/pki/provision';

/** One of kubeadm's `extraArgs`. */
export interface Flag {
  readonly name: string;
  readonly value: string;
}

const EXTRA_ARGS = ['apiServer', 'extraArgs'];

export function apiServerFlags(config: unknown): Flag[] {
  const listed = valueAt(config, EXTRA_ARGS);
  return Array.isArray(listed) ? (listed as Flag[]) : [];
}

/** kubeadm's config with these flags, in place of any of the same names. */
export function withApiServerFlags(config: Mapping, flags: readonly Flag[]): Mapping {
  if (flags.length === 0) return config;
  const others = apiServerFlags(config).filter((one) => !flags.some(({ name }) => name === one.name));
  return merge(config, nest(EXTRA_ARGS, [...others, ...flags])) as Mapping;
}

/** The files that one control plane has, as resources for another. */
export async function apiServerFilesOf({ read }: HostReader): Promise<Resource[]> {
  const names = (await read(folderEntries(API_SERVER_FILES))).filter((name) => !name.startsWith('.'));
  const copies = names.map(async (name) => {
    const path = `${API_SERVER_FILES}/${name}`;
    const found = await read(fileState(path));
    return found ? [file({ path, content: found.content, secret: true })] : [];
  });
  return (await Promise.all(copies)).flat();
}
