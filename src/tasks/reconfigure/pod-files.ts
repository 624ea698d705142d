// A static pod reads files such as an audit policy only when it starts, and the kubelet does not watch them.
import { usersFilesOf } from '../../cluster/control-plane-files.js';
import { containerFunctions } from '../../cluster/pod-programs.js';
import { STATIC_PODS, staticPods, type StaticPod } from '../../cluster/static-pods.js';
import type { CheckContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Change, Resource } from '../../engine/task.js';
import { linesOf } from '../../facts/text.js';
import { requireActive, STOPPED } from '../../facts/units.js';
import { group } from '../../resources/compose.js';
import { sha256 } from '../../resources/replace-file.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import { hostPathOf, inputsOf, readManifest } from './manifests.js';
import { tryPod, WORK_FOLDER, type PodTrial } from './trial.js';

/** `unnoted`: the pod runs with it, and there is no copy of it yet. */
type FileState = 'same' | 'changed' | 'unnoted' | 'missing';
type PodFile = PodTrial['files'][number];

const copiesOf = (pod: StaticPod): string => `${WORK_FOLDER}/files/${pod}`;

/** Empty if the pod is not running, as it then reads the files anew. Without a copy from this container's time, the ctime tells. */
function fileStates(pod: StaticPod, files: readonly PodFile[]): Fact<FileState[]> {
  const script = sh`${requireActive('containerd.service')}
    ${containerFunctions(pod)}
    running=$(process) || exit 1
    [ -n "$running" ] || exit 0
    started=$(ctr -n k8s.io containers info "\${running% *}" | sed -n 's/^ *"CreatedAt": "\([^"]*\)".*/\1/p')
    [ -n "$started" ] && started=$(date -d "$started" +%s) || exit 1
    state() {
      if [ ! -e "$1" ]; then echo missing
      elif [ ! -f "$1" ]; then echo same
      elif [ -e "$2" ] && grep -qsxF "\${running% *}" "$2.container"; then
        if [ "$(sha256sum <"$1")" = "$(sha256sum <"$2")" ]; then echo same; else echo changed; fi
      elif [ "$(stat -L -c %Z -- "$1")" -gt "$started" ]; then echo changed
      else echo unnoted; fi
    }
    ${lines(files.map(({ path, copy }) => sh`state ${path} ${copy}`))}`;
  const parse = ({ stdout }: { stdout: string }): FileState[] => linesOf(stdout) as FileState[];
  return namedFact(`the files that ${pod} reads`, script, parse, { codes: [0, STOPPED], slow: true });
}

function noteFiles(pod: StaticPod, files: readonly PodFile[]): Script {
  return sh`# keep the files that ${pod} runs with
    ${containerFunctions(pod)}
    running=$(process)
    [ -n "$running" ] || exit 0
    install -d -m 700 ${WORK_FOLDER} ${copiesOf(pod)}
    note() { [ -f "$1" ] || return 0; cp -L -- "$1" "$2.new"; sync "$2.new"; mv "$2.new" "$2"; echo "\${running% *}" >"$2.container"; }
    ${lines(files.map(({ path, copy }) => sh`note ${path} ${copy}`))}`;
}

/** The host's files that a running pod reads, by their state. Without such a flag, nothing further is read. */
export async function filesOf(context: CheckContext, pod: StaticPod): Promise<Record<FileState, PodFile[]>> {
  const found: Record<FileState, PodFile[]> = { same: [], changed: [], unnoted: [], missing: [] };
  const [command, users] = [(await context.read(staticPods))[pod], usersFilesOf(context.inventory, pod)];
  if (!command || inputsOf(command.flags).length + users.length === 0) return found;
  const { flags, mounts } = await readManifest(context, pod);
  // A config may name further files, which then have volumes of their own.
  const paths = new Set([
    ...[...inputsOf(flags).map(({ path }) => path), ...users].flatMap((path) => hostPathOf(mounts, path) ?? []),
    ...mounts.flatMap(({ hostPath, pathType, readOnly }) => (pathType === 'File' && readOnly ? hostPath : [])),
  ]);
  const files = [...paths].map((path) => ({ path, copy: `${copiesOf(pod)}/${sha256(path).slice(0, 16)}` }));
  const [states, earlier] = await Promise.all([context.read(fileStates(pod, files)), context.earlierChanges()]);
  for (const [index, file] of files.entries()) {
    const state = states[index];
    if (state) found[earlier.some(({ writes }) => writes?.[file.path]) ? 'changed' : state].push(file);
  }
  return found;
}

function restartForFiles(pod: StaticPod): Resource {
  return async (context) => {
    const { same, changed, unnoted, missing } = await filesOf(context, pod);
    const names = (files: readonly PodFile[]): string => files.map(({ path }) => path).join(', ');
    if (missing.length > 0) {
      context.warn(`${pod} would not start again, as it reads ${names(missing)}, which is gone`);
      return [];
    }
    const note: Change = {
      summary: `note which ${names(unnoted)} ${pod} runs with`,
      passive: true,
      apply: ({ run }) => run(noteFiles(pod, unnoted)),
    };
    if (changed.length === 0) return unnoted.length > 0 ? [note] : [];
    return [
      {
        summary: `restart ${pod}: ${names(changed)} changed`,
        risk: 'restart',
        affects: ['control plane'],
        async apply(host) {
          const { healthUrl } = await readManifest(host, pod);
          await tryPod(host, { pod, files: changed, urls: [healthUrl, healthUrl] });
          await host.run(noteFiles(pod, [...changed, ...unnoted, ...same]));
        },
      },
    ];
  };
}

/** Restarts each static pod that runs with an older version of a file. */
export const podFiles: Resource = group(STATIC_PODS.map(restartForFiles));
