// Puts the control plane's files in place before any pod needs them, and takes them away once none does.
import { basename } from 'node:path';
import { API_SERVER_FILES } from '../../cluster/api-server-files.js';
import { controlPlaneFiles, controlPlaneFilesThat, loadControlPlaneFiles } from '../../cluster/control-plane-files.js';
import { KEY_FILE } from '../../cluster/encryption/keys.js';
import { controlPlanes, liveCluster } from '../../cluster/live.js';
import { difference } from '../../cluster/overlays/difference.js';
import { controlPlaneFile } from '../../cluster/overlays/implied.js';
import { OWN_FILES } from '../../cluster/settings/api-server.js';
import { restoredShape } from '../../cluster/spec.js';
import { staticPods } from '../../cluster/static-pods.js';
import type { CheckContext } from '../../engine/context.js';
import { Blocked } from '../../engine/errors.js';
import { task, type Change, type Resources, type Task } from '../../engine/task.js';
import { folderEntries } from '../../facts/folders.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { consentToEnforce } from './pod-security.js';

/** A new control plane gets its files as it starts or joins, and a restored one from its backup. */
async function newFiles(context: CheckContext): Promise<Resources> {
  if ((await context.once(loadControlPlaneFiles)).length === 0 || context.parameter(restoredShape)) return [];
  const own = (await controlPlanes(context)).find(({ host }) => host.name === context.host.name);
  if (!own?.membership?.controlPlane) return [];
  // An API server that is down may be waiting for a mended file, and has nothing to lose by one.
  return [consentToEnforce, own.api ? controlPlaneFilesThat('are missing') : controlPlaneFiles];
}

export const filesTask: Task = {
  ...task('control-plane-files', 'Give the control plane its files', newFiles),
  prepare: async (fleet) => void (await fleet.once(loadControlPlaneFiles)),
};

function removal(path: string): Change {
  const isOurs = Object.values<string>(OWN_FILES).includes(basename(path));
  return {
    summary: `remove ${path}`,
    risk: isOurs ? undefined : 'remove',
    async apply({ read, run }) {
      if (JSON.stringify(await read(staticPods)).includes(`${path}"`))
        throw new Blocked(`a static pod still reads ${path} (control-plane-settings)`);
      await run(sh`rm -f -- ${path}`);
    },
  };
}

export const oldFilesTask = task(
  'old-control-plane-files',
  'Remove files that the inventory has dropped',
  async (context) => {
    const [names, wanted, cluster] = await Promise.all([
      context.read(folderEntries(API_SERVER_FILES)),
      context.once(loadControlPlaneFiles),
      liveCluster(context),
    ]);
    const kept = [KEY_FILE, ...wanted.map(({ path }) => path)];
    const others = names
      .filter((name) => !/^\.|\.rejected$/.test(name))
      .map(controlPlaneFile)
      .filter((path) => !kept.includes(path));
    if (others.length === 0 || !cluster?.config) return [];
    const config = JSON.stringify([...(await difference(context, cluster)).kubeadm.next.values()]);
    return others.filter((path) => !config.includes(`${path}"`)).map((path) => change(removal(path)));
  },
);
