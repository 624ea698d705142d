// What `hardening: cis` needs beside flags and settings, and the test of all its items on a host.
import { CIS_FLAGS, CIS_SETTINGS } from '../../cluster/cis.js';
import { etcdFolder } from '../../cluster/etcd/data-folder.js';
import { liveCluster } from '../../cluster/live.js';
import { hostTest } from '../../cluster/proof.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { flagValues, manifestPath, staticPods } from '../../cluster/static-pods.js';
import type { CheckContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { skip, task } from '../../engine/task.js';
import { fromYaml } from '../../facts/documents.js';
import { fileText, NO_FILE } from '../../facts/files.js';
import { KUBELET_CONF, KUBELET_CONFIG } from '../../facts/kubeadm.js';
import { linesOf } from '../../facts/text.js';
import { valueAt } from '../../inventory/data.js';
import type { Inventory } from '../../inventory/model.js';
import { directory } from '../../resources/directory.js';
import { user } from '../../resources/user.js';
import { sh, type Script } from '../../ssh/script.js';

const isHardened = (inventory: Inventory): boolean => inventory.get(kubernetesSettings).hardening === 'cis';

/** etcd's pod runs as root, so the account only has to own the folder. */
export const etcdOwner = task('etcd-owner', "Give etcd's data to the account etcd", async (context) => {
  const folder = isHardened(context.inventory) ? await etcdFolder(context) : undefined;
  if (!folder) return [];
  return [
    user({ name: 'etcd', group: 'etcd', system: true, shell: '/sbin/nologin' }),
    directory({ path: folder.path, owner: 'etcd', group: 'etcd', mode: '0700' }),
  ];
});

const KUBELET_UNIT = [
  '/usr/lib/systemd/system/kubelet.service',
  '/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf',
];

/** The items about a file's mode and about its owner. */
const FILES: readonly (readonly [mode: string, owner: string, paths: readonly string[]])[] = [
  ['1.1.1', '1.1.2', [manifestPath('kube-apiserver')]],
  ['1.1.3', '1.1.4', [manifestPath('kube-controller-manager')]],
  ['1.1.5', '1.1.6', [manifestPath('kube-scheduler')]],
  ['1.1.7', '1.1.8', [manifestPath('etcd')]],
  ['1.1.13', '1.1.14', ['/etc/kubernetes/admin.conf', '/etc/kubernetes/super-admin.conf']],
  ['1.1.15', '1.1.16', ['/etc/kubernetes/scheduler.conf']],
  ['1.1.17', '1.1.18', ['/etc/kubernetes/controller-manager.conf']],
  ['4.1.1', '4.1.2', KUBELET_UNIT],
  ['4.1.5', '4.1.6', [KUBELET_CONF]],
  ['4.1.9', '4.1.10', [KUBELET_CONFIG]],
];

/** A line for each file that breaks an item. A host need not have them all. */
function fileFaults(etcdData: string | undefined): Fact<string[]> {
  const open = (id: string): Script => sh`-perm /077 -printf ${`${id}: %p has the mode %m\\n`}`;
  const notOf = (owner: string, id: string): Script => sh`-printf ${`${id}: %p belongs to %u:%g, not to ${owner}\\n`}`;
  const checks = [
    ...FILES.map(
      ([mode, owner, paths]) => sh`find -L ${paths} -maxdepth 0 \( ${open(mode)} , ${notOf('root', owner)} \);`,
    ),
    sh`find /etc/kubernetes/pki ${notOf('root', '1.1.19')};`,
    ...(etcdData ? [sh`find -L ${etcdData} -maxdepth 0 \( ${open('1.1.11')} , ${notOf('etcd', '1.1.12')} \);`] : []),
  ];
  const parse = ({ stdout }: { stdout: string }): string[] =>
    linesOf(stdout).filter((line) => !/belongs to (\w+):\1, not to \1$/.test(line));
  return namedFact("owners and modes of the node's files", sh`${checks} exit 0`, parse, { absent: NO_FILE });
}

async function unmetItems(context: CheckContext): Promise<string[]> {
  const { read } = context;
  const [pods, kubelet, cluster, etcd] = await Promise.all([
    read(staticPods),
    read(fileText(KUBELET_CONFIG)),
    liveCluster(context),
    etcdFolder(context),
  ]);
  if (kubelet === undefined) throw new StepError('it has not joined the cluster');
  if (!cluster) throw new StepError("no API server answers, so kube-proxy's settings cannot be read");
  const configs = { kubelet: fromYaml(KUBELET_CONFIG, kubelet), kubeProxy: cluster.kubeProxy };
  return [
    ...CIS_FLAGS.filter(({ pod, name, holds }) => pods[pod] && !holds(flagValues(pods[pod], name).at(-1))).map(
      ({ id, pod, name }) => `${id}: --${name} of ${pod}`,
    ),
    ...CIS_SETTINGS.filter(({ part, path, holds }) => !holds(valueAt(configs[part], path))).map(
      ({ id, part, path }) => `${id}: ${[part, ...path].join('.')}`,
    ),
    ...(await read(fileFaults(etcd?.path))),
  ];
}

export const verifyHardening = task('verify-hardening', 'Check the items of the CIS benchmark', ({ inventory }) => {
  if (!isHardened(inventory)) return skip('kubernetes.hardening is off');
  return hostTest('its flags, settings and files meet the scored items of the CIS benchmark', async (context) => {
    const unmet = await unmetItems(context);
    if (unmet.length === 0) return;
    throw new StepError(`it does not meet ${[...new Set(unmet.map((line) => line.split(':')[0]))].join(', ')}`, {
      output: unmet.join('\n'),
      hint: '`provision up` sets modes and its own flags. Put any other setting right under kubernetes in the inventory.',
    });
  });
});
