import { clusterToCompare } from '../../cluster/api-needed.js';
import { yamlDocuments } from '../../cluster/kubeadm-config.js';
import { signsKubelets } from '../../cluster/kubelet-certificates.js';
import { liveCluster, nodeOf } from '../../cluster/live.js';
import { difference, distinct, dueAt, having, isSameSetting, namesOf } from '../../cluster/overlays/difference.js';
import { flatten, isSame, keyOf, setLeaf, unflatten, type Leaves } from '../../cluster/overlays/leaves.js';
import { clearMark, markOf, pendingAt, type Pending } from '../../cluster/overlays/notes.js';
import type { ApplyContext } from '../../engine/context.js';
import { Blocked } from '../../engine/errors.js';
import { task, type Write } from '../../engine/task.js';
import { fromYaml } from '../../facts/documents.js';
import { fileText } from '../../facts/files.js';
import { KUBELET_CONFIG } from '../../facts/kubeadm.js';
import type { Mapping } from '../../inventory/data.js';
import { change } from '../../resources/compose.js';
import { settingsDiff } from '../../resources/diff.js';
import { httpUrl } from './manifests.js';
import { orUndone, takeBack } from './stored.js';
import { tryKubelet } from './trial.js';

/** The kubelet does not start while such a file records CPUs or memory assigned under other settings. */
const STATE_FILES = [
  { file: 'cpu_manager_state', setting: /^(cpuManagerPolicy|reservedSystemCPUs)/ },
  { file: 'memory_manager_state', setting: /^(memoryManagerPolicy|reservedMemory)/ },
];

/** Edits only the changed keys of the node's config, whereas kubeadm would replace the whole file. */
export const kubeletSettings = task('kubelet-settings', "Roll the kubelet's changed settings out", async (context) => {
  const [cluster, text] = await Promise.all([clusterToCompare(context), context.read(fileText(KUBELET_CONFIG))]);
  const node = cluster && nodeOf(cluster, context.host);
  if (!cluster?.kubelet || !node || text === undefined) return [];
  const found = await difference(context, cluster);
  const { wanted, next } = found.kubelet;
  const mark = markOf('kubelet', node);
  const fromInventory = wanted.map((path): Pending => ({ part: 'kubelet', path }));
  const managed = having([...dueAt(cluster, mark, found, ['kubelet']), ...fromInventory], 'kubelet');
  if (managed.length === 0) return [];

  const own = flatten(fromYaml(KUBELET_CONFIG, text));
  const isAhead = (one: Pending): boolean => signsKubelets(context.inventory) && isSameSetting(one, SIGNED);
  const due = distinct(managed).filter(
    (one) => !isAhead(one) && !isSame(own.get(keyOf(one.path)), next.get(keyOf(one.path))),
  );
  if (due.length === 0) {
    const summary = 'note that the kubelet has its settings';
    return [
      pendingAt(cluster, mark).length > 0 && change({ summary, passive: true, apply: (host) => clearMark(host, mark) }),
    ];
  }
  const restart = await restartWith(own, next, due);
  return change({ ...restart, apply: (host) => tryAmongOthers(host, restart, mark) });
});

/** This run's trials of the kubelet's settings, and the taking back that the first to fail has begun. */
const trialsOfRun = (): { trials: Promise<unknown>[]; takenBack?: Promise<void> } => ({ trials: [] });

/** A change is taken back once, and only after the trials beside it have ended, as the marks must say who has it. */
async function tryAmongOthers(host: ApplyContext, restart: Write, mark: string): Promise<void> {
  const state = host.once(trialsOfRun);
  if (state.takenBack) throw new Blocked('the settings are taken back, as another kubelet did not run with them');
  const trial = restart.apply(host);
  const noted = trial.then(() => clearMark(host, mark));
  state.trials.push(noted.catch(() => undefined));
  const undo = async (): Promise<void> => {
    host.rollout.halt(host.host);
    await Promise.all(state.trials);
    await takeBack(host, mark, 'kubelet');
  };
  await orUndone(host, trial, () => (state.takenBack ??= undo()));
  await noted;
}

const SIGNED: Pending = { part: 'kubelet', path: ['serverTLSBootstrap'] };

/** This one setting goes ahead of the control plane's, as an API server that checks kubelets reaches no other. */
export const kubeletServing = task(
  'kubelet-serving',
  'Have the kubelet ask for a signed certificate',
  async (context) => {
    if (!signsKubelets(context.inventory)) return [];
    const [cluster, text] = await Promise.all([liveCluster(context), context.read(fileText(KUBELET_CONFIG))]);
    if (!cluster || !nodeOf(cluster, context.host) || text === undefined) return [];
    const [own, key] = [flatten(fromYaml(KUBELET_CONFIG, text)), keyOf(SIGNED.path)];
    return [own.get(key) !== true && change(await restartWith(own, new Map([[key, true]]), [SIGNED]))];
  },
);

/** Restarts the kubelet with its `own` config, in which the settings that are due have their values from `next`. */
export async function restartWith(own: Leaves, next: Leaves, due: readonly Pending[]): Promise<Write> {
  const edited = new Map(own);
  for (const { path } of due) setLeaf(edited, keyOf(path), next.get(keyOf(path)));
  const [before, after] = [unflatten(own), unflatten(edited)];
  const stale = STATE_FILES.filter(({ setting }) => due.some(({ path }) => setting.test(path.join('.'))));
  const stateFiles = stale.map(({ file }) => `/var/lib/kubelet/${file}`);
  const urls = [healthUrl(after), healthUrl(before)] as const;
  return {
    summary: `restart the kubelet with the changed ${namesOf(due)}`,
    diff: await settingsDiff(KUBELET_CONFIG, 'kubelet', [before], [after], yamlDocuments),
    risk: 'restart',
    affects: ['kubelet'],
    drains: stale.length > 0,
    apply: (host) => tryKubelet(host, { config: yamlDocuments([after]), urls, stateFiles }),
  };
}

function healthUrl(config: Mapping): string {
  const { healthzBindAddress = '127.0.0.1', healthzPort = 10248 } = config;
  return Number(healthzPort) > 0 ? httpUrl('http', healthzBindAddress as string, Number(healthzPort), '/healthz') : '';
}
