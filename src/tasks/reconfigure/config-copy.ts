// A control plane whose pods or kubelet have settings from the inventory keeps a copy of the cluster's config, so that those
// settings can be changed or taken back while the API is down.
import type { MadeByPart } from '../../cluster/overlays/notes.js';
import type { HostReader } from '../../engine/context.js';
import type { Resource } from '../../engine/task.js';
import { fromJson } from '../../facts/documents.js';
import { fileState } from '../../facts/files.js';
import type { Mapping } from '../../inventory/data.js';
import { quietly } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { WORK_FOLDER } from './trial.js';

export const CONFIG_COPY = `${WORK_FOLDER}/cluster-config.json`;

export interface ConfigCopy {
  readonly config: Mapping;
  readonly made: Pick<MadeByPart, 'kubeadm' | 'kubelet'>;
  readonly nodeName: string;
}

export async function readConfigCopy({ read }: Pick<HostReader, 'read'>): Promise<ConfigCopy | undefined> {
  const state = await read(fileState(CONFIG_COPY));
  const hint = 'Delete the file. provision writes it anew while the API answers.';
  return state && (fromJson(CONFIG_COPY, state.content.toString(), hint) as ConfigCopy);
}

/** Without `copy`, there must be none. */
export function configCopy(copy: ConfigCopy | undefined): Resource {
  const content = copy ? `${JSON.stringify({ ...copy, version: 1 })}\n` : null;
  return quietly("keep a copy of the control plane's settings", file({ path: CONFIG_COPY, content, secret: true }));
}
